;;; Files of weights, published or built byte by byte, and what they hold.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support weights)
  #:use-module (ice-9 match)
  #:use-module (ice-9 textual-ports)
  #:use-module (morph)
  #:use-module ((morph core dtypes) #:select (dtype-narrow?))
  #:use-module (rnrs bytevectors)
  #:use-module (support files)
  #:use-module (support harness)
  #:export (weights-file
            little-endian u32 u64
            member-bits
            mapping-count
            assert-mutants-are-harmless))

(define (weights-file name)
  (canonicalize-path (shared-data (in-vicinity "weights" name))))

(define (little-endian size number)
  "Return NUMBER's SIZE bytes, a character for each."
  (list->string (map integer->char
                     (bytevector->u8-list
                      (uint-list->bytevector (list number) 'little size)))))

(define (u32 number) (little-endian 4 number))
(define (u64 number) (little-endian 8 number))

(define (member-bits members)
  "Return what tells the alist MEMBERS from any other."
  (map (match-lambda
         ((name . x)
          (cons* name (morph-dtype x)
                 (bits-of (if (dtype-narrow? (morph-dtype x))
                              (morph-cast x 'f32)
                              x)))))
       members))

(define (mapping-count name)
  "Return how many of the process's mappings are of a file called NAME."
  (length (filter (lambda (line) (string-contains line name))
                  (string-split (call-with-input-file "/proc/self/maps"
                                  get-string-all)
                                #\newline))))

(define (assert-mutants-are-harmless file)
  "Assert that FILE, cut anywhere or with any byte changed, loads and can be
read through, or else is refused as a file."
  (define text (file-text file))
  (define state (seed->random-state 7))
  (define (refused? mutant)
    (write-file "mutant" mutant)
    (let ((error (with-exception-handler identity
                   (lambda ()
                     (morph-load-metadata "mutant")
                     (member-bits (morph-load "mutant"))
                     #f)
                   #:unwind? #t)))
      (delete-file "mutant")
      (when error
        (assert-true (memq (morph-error-kind error) '(format unsupported))))
      error))
  (assert-false (refused? text))
  (do ((i 0 (1+ i))) ((= i (string-length text)))
    (assert-true (refused? (string-take text i)))
    (for-each (lambda (byte)
                (refused? (string-replace text (string (integer->char byte))
                                          i (1+ i))))
              (list 255 (random 128 state)))))
