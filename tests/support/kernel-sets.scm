;;; Building the example kernel set as an outside author would.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support kernel-sets)
  #:use-module (ice-9 string-fun)
  #:use-module (srfi srfi-1)
  #:use-module (support files)
  #:use-module (support harness)
  #:export (build-toy-set))

(define (edited edit text)
  (unless (string-contains text (car edit))
    (error "the example no longer has this text:" (car edit)))
  (string-replace-substring text (car edit) (cdr edit)))

;; The dynamic linker takes two files of one name for the same.
(define built 0)

(define (build-toy-set . edits)
  "Build the example in the current folder, and return the library's name.  Each
of EDITS is a pair of a text and what replaces it."
  (set! built (1+ built))
  (let ((library (simple-format #f "toy-~a.so" built)))
    (write-file "toy.c"
                (fold edited
                      (file-text (source-file "examples/kernel-set/toy.c"))
                      edits))
    (unless (zero? (system* "cc" "-shared" "-fPIC"
                            "-I" (source-file "src/include")
                            "toy.c" "-o" library "-lm"))
      (error "the example kernel set does not build"))
    library))
