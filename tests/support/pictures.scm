;;; Folders for tests to draw in, and what the files there hold.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support pictures)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 ftw)
  #:use-module (rnrs bytevectors)
  #:export (files-here
            in-new-folder
            png-size))

(define (files-here)
  (scandir "." (lambda (name) (not (member name '("." ".."))))))

(define (in-new-folder thunk)
  "Call THUNK in an empty folder, and then remove that with its files."
  (let ((home (getcwd))
        (folder (mkdtemp (in-vicinity (or (getenv "TMPDIR") "/tmp")
                                      "morph-test-XXXXXX"))))
    (dynamic-wind
      (lambda () (chdir folder))
      thunk
      (lambda ()
        (for-each delete-file (files-here))
        (chdir home)
        (rmdir folder)))))

(define (png-size file)
  "Return the list of FILE's width and height, or #f if it is no whole PNG."
  (let* ((bytes (call-with-input-file file get-bytevector-all #:binary #t))
         (word (lambda (place) (bytevector-u32-ref bytes place 'big))))
    (and (= (word 0) #x89504e47)
         (= (word (- (bytevector-length bytes) 8)) #x49454e44)
         (list (word 16) (word 20)))))
