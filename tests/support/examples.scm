;;; Running the programs in examples/, and reading the figures that they print.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support examples)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 regex)
  #:use-module (morph)
  #:use-module (rnrs bytevectors)
  #:use-module (support harness)
  #:export (example-file
            example-program
            example-output
            run-example
            example-text
            example-export
            llama-reader
            successful-output
            numbers-in
            skip-without-fashion-mnist
            skip-without-json
            write-patterns))

;; Absolute, since the tests run them in scratch folders.
(define folder (canonicalize-path (source-file "examples")))

(define (example-file name)
  (in-vicinity folder name))

(define (example-program name . arguments)
  "Return the expression that runs the example NAME with these ARGUMENTS."
  `(begin (set-program-arguments ',(cons name arguments))
          (primitive-load ,(example-file name))))

(define (successful-output run . arguments)
  "Return the output of RUN, such as run-guile, on ARGUMENTS.  It must succeed."
  (define-values (status output) (apply run arguments))
  (assert-equal (list 0 output) (list status output))
  output)

(define (example-output name . arguments)
  "Return what the example NAME prints in a new Guile.  It must succeed."
  (successful-output run-guile (apply example-program name arguments)
                     #:timeout 300))

(define (call-with-load-path path thunk)
  (let ((old %load-path))
    (dynamic-wind (lambda () (set! %load-path path))
                  thunk
                  (lambda () (set! %load-path old)))))

(define (run-example name arguments)
  "Run the example NAME in this process.  Return its exit status, its standard
output and its standard error."
  (define output (open-output-string))
  (define errors (open-output-string))
  (define (run)
    (set-current-module (make-fresh-user-module))
    (eval (apply example-program name arguments) (current-module))
    0)
  (let ((status (parameterize ((current-output-port output)
                               (current-error-port errors))
                  ;; A script that is on the path cannot tell its own folder.
                  (call-with-load-path
                   %load-path
                   (lambda ()
                     (catch 'quit
                       (lambda () (save-module-excursion run))
                       (lambda (_ status) status)))))))
    (values status (get-output-string output) (get-output-string errors))))

(define (example-text name arguments)
  "Return the standard output of run-example, which must succeed."
  (define-values (status output errors) (run-example name arguments))
  (assert-equal (list 0 errors) (list status errors))
  output)

(define (example-export module name)
  "Return the value of NAME in the MODULE that is beside the examples."
  (call-with-load-path (cons folder %load-path)
                       (lambda () (eval `(@ ,module ,name) (current-module)))))

(define (llama-reader file capacity choose)
  "Return make-reader's procedure for the model in FILE."
  ((example-export '(models llama) 'make-reader)
   ((example-export '(models llama-files) 'model-network)
    ((example-export '(models llama-files) 'load-model) file))
   capacity choose))

(define (numbers-in text pattern)
  "Return the number in the first group of each match of PATTERN in TEXT."
  (map (lambda (found) (string->number (match:substring found 1)))
       (list-matches pattern text)))

(define (skip-without-fashion-mnist)
  (unless (file-exists? "/usr/share/datasets/fashion-mnist")
    (skip "Debian's dataset-fashion-mnist is not installed")))

(define (skip-without-json)
  (unless (%search-load-path "json")
    (skip "guile-json is not installed")))

(define (write-idx file bytes)
  "Write the array of u8 BYTES to FILE.gz, as Fashion-MNIST's files are."
  (call-with-output-file file
    (lambda (port)
      (put-bytevector port (uint-list->bytevector
                            (cons (+ #x800 (morph-rank bytes))
                                  (vector->list (morph-shape bytes)))
                            'big 4))
      (put-bytevector port (morph->srfi-4 bytes)))
    #:binary #t)
  (assert-equal 0 (system* "gzip" "-1" file)))

(define (write-patterns for-training for-testing)
  "Write a small data set in the form of Fashion-MNIST, with these counts of
noisy copies of ten patterns."
  (define (noise seed count)
    (morph-normal (list count 784) #:key (morph-key seed)))
  (define (write-part part count)
    (let* ((labels (morph-modulo (morph-iota count) 10))
           (images (morph+ 64 (morph* 25 (morph-take (noise 0 10) labels))
                           (morph* 30 (noise count count)))))
      (write-idx (string-append part "-images-idx3-ubyte")
                 (morph-cast images 'u8))
      (write-idx (string-append part "-labels-idx1-ubyte")
                 (morph-cast labels 'u8))))
  (write-part "train" for-training)
  (write-part "t10k" for-testing))
