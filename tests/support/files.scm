;;; Scratch files, and arrays of random bits to keep in them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support files)
  #:use-module (ice-9 binary-ports)
  #:use-module ((ice-9 ftw) #:select (scandir))
  #:use-module (ice-9 iconv)
  #:use-module (ice-9 textual-ports)
  #:use-module (morph)
  #:use-module (rnrs bytevectors)
  #:use-module (support harness)
  #:export (in-scratch-folder
            call-in-scratch-folder
            test-in-folder
            folder-files
            build-file
            write-file
            file-text
            warnings-of
            random-bits
            bits-of))

(define* (folder-files #:optional (folder "."))
  (scandir folder (lambda (name) (not (member name '("." ".."))))))

(define (delete-tree name)
  (cond ((eq? (stat:type (lstat name)) 'directory)
         (for-each (lambda (entry) (delete-tree (in-vicinity name entry)))
                   (folder-files name))
         (rmdir name))
        (else (delete-file name))))

(define (build-file name)
  "Return the path of NAME, which is relative to the build folder's top."
  (let ((config (%search-load-path "morph/config.scm")))
    (in-vicinity (dirname (dirname (dirname config))) name)))

(define (call-in-scratch-folder thunk)
  (let ((old (getcwd))
        (folder (mkdtemp (in-vicinity (or (getenv "TMPDIR") "/tmp")
                                      "morph-test-XXXXXX"))))
    (dynamic-wind
      (lambda () (chdir folder))
      thunk
      (lambda ()
        (chdir old)
        (delete-tree folder)))))

(define-syntax-rule (in-scratch-folder body ...)
  "Evaluate BODY in a new folder, which is then removed with its files."
  (call-in-scratch-folder (lambda () body ...)))

(define-syntax-rule (test-in-folder name body ...)
  (test name (in-scratch-folder body ...)))

(define* (write-file file text #:optional (encoding "ISO-8859-1"))
  "Write TEXT, by default a byte for each character, to FILE; return FILE."
  (call-with-output-file file
    (lambda (port) (put-bytevector port (string->bytevector text encoding)))
    #:binary #t)
  file)

(define (file-text file)
  "Return FILE's bytes, a character for each."
  (call-with-input-file file get-string-all #:encoding "ISO-8859-1"))

(define (warnings-of thunk)
  (call-with-output-string
    (lambda (port) (parameterize ((current-warning-port port)) (thunk)))))

(define (random-bits dtype rows columns)
  "Return a matrix of DTYPE, the same each time, whose bytes are random."
  (let ((bytes (make-bytevector (* rows columns 16)))
        (state (seed->random-state 5)))
    (do ((i 0 (1+ i))) ((= i (bytevector-length bytes)))
      (bytevector-u8-set! bytes i (random (if (eq? dtype 'bool) 2 256) state)))
    (make-morphism bytes (list rows columns) dtype)))

(define (bits-of x)
  "Return what tells X from any other array, even among NaNs and zeros."
  (let* ((elements (morph->srfi-4 (case (morph-dtype x)
                                    ((f16 bf16) (morph-bitcast x 'u16))
                                    (else x))))
         (bytes (make-bytevector (bytevector-length elements))))
    (bytevector-copy! elements 0 bytes 0 (bytevector-length bytes))
    (list (morph-dtype x) (morph-shape x) bytes)))
