;;; Targets for tests/programs/fuzz/scheme.c.  Each takes a bytevector, and
;;; returns a hash of the outcome; it raises only if the library is at fault.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support fuzz)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 exceptions)
  #:use-module (ice-9 iconv)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:export (fuzz-einsum
            fuzz-read-csv
            fuzz-load))

(define (wording message)
  "Return the start of MESSAGE, less most of what it quotes from the input."
  (let ((words (filter (lambda (word)
                         (and (<= 2 (string-length word) 4)
                              (string-every char-set:lower-case word)))
                       (string-tokenize message))))
    (take words (min 4 (length words)))))

(define (outcome thunk)
  "Return a hash of THUNK's value, or of the morph-error that it raises."
  (string-hash
   (object->string
    (guard (error ((morph-error? error) (wording (exception-message error))))
      (parameterize ((current-warning-port (%make-void-port "w")))
        (thunk))))))

(define (with-options bytes proc)
  "Return the outcome of PROC on the first of BYTES, and on the others as a
Latin-1 string."
  (let ((text (bytevector->string bytes "ISO-8859-1")))
    (outcome (lambda ()
               (and (not (string-null? text))
                    (proc (char->integer (string-ref text 0))
                          (string-drop text 1)))))))

(define (choose options position choices)
  (list-ref choices (modulo (ash options (- position)) (length choices))))

;;; Einsum

(define (label-extent letter)
  (case letter ((#\a #\c #\e) 2) ((#\b #\d) 3) ((#\z) 0) (else 1)))

(define (term-shape term ellipsis)
  (let loop ((chars (string->list term)))
    (cond ((null? chars) '())
          ((char-alphabetic? (car chars))
           (cons (label-extent (car chars)) (loop (cdr chars))))
          ((list= eqv? '(#\. #\. #\.) (take chars (min 3 (length chars))))
           (append ellipsis (loop (cdddr chars))))
          (else (loop (cdr chars))))))

(define (fuzz-einsum bytes)
  "Contract arrays of ones that fit the subscripts.  The result must add up to
the number of ways to give each label a value."
  (with-options bytes
    (lambda (options spec)
      (let* ((inputs (string-take spec (or (string-contains spec "->")
                                           (string-length spec))))
             (ellipsis (choose options 0 '(() (2) (3 1) (1 2))))
             (dtype (choose options 2 '(f64 f32 s32 s64)))
             (one (morph-ones '() #:dtype dtype))
             (operands (map (lambda (term)
                              (morph-broadcast-to one
                                                  (term-shape term ellipsis)))
                            (string-split inputs #\,)))
             (result (apply morph-einsum spec operands))
             (extents (map label-extent
                           (delete-duplicates (string->list inputs)))))
        (unless (= (morph->scalar (morph-sum result))
                   (apply * (append (if (string-contains inputs "...")
                                        ellipsis
                                        '())
                                    extents)))
          (error "wrong sum" spec))
        (map integer-length
             (list (length operands) (morph-rank result) (length extents)))))))

;;; Files

(define (describe x)
  "Read the elements of X, if it is small, and return its dtype and rank."
  (when (every (lambda (extent) (< extent 4096))
               (vector->list (morph-shape x)))
    (morph-any? (morph= x x)))
  (list (morph-dtype x) (morph-rank x)))

(define (fuzz-read-csv bytes)
  (with-options bytes
    (lambda (options text)
      (define (read reader . more)
        (apply reader
               (open-bytevector-input-port
                (string->bytevector text "ISO-8859-1"))
               #:header? (choose options 4 '(detect detect #t #f))
               #:skip-footer (choose options 6 '(#f 1))
               #:columns (choose options 7 '(#f (1 0)))
               more))
      (if (= 3 (logand options 3))
          (call-with-values
              (lambda ()
                (read morph-read-columns
                      #:date-format (choose options 2 '(#f "%d/%m/%y %S.%f"))
                      #:encoding (choose options 3 '(#f "windows-1252"))))
            (lambda (columns levels)
              (delete-duplicates (map (compose describe cdr) columns))))
          (call-with-values
              (lambda ()
                (read morph-read-csv
                      #:text (choose options 0 '(error skip encode #f))
                      #:dtype (choose options 2 '(f64 s8 c32 bool))
                      #:missing (choose options 2 '(+nan.0 0 0 #f))
                      #:skip-lines (choose options 6 '(0 1))))
            (lambda (table names levels)
              (let ((shape (vector->list (morph-shape table))))
                (unless (or (not names) (= (length names) (second shape)))
                  (error "wrong number of names" names shape))
                (list (map integer-length shape) (not names)
                      (null? levels)))))))))

(define (fuzz-load bytes)
  (let* ((port (mkstemp (in-vicinity (or (getenv "TMPDIR") "/tmp")
                                     "morph-XXXXXX")))
         (file (port-filename port)))
    (put-bytevector port bytes)
    (close-port port)
    (let ((hash (outcome
                 (lambda ()
                   (let ((content (morph-load file)))
                     (cons (length (morph-load-metadata file))
                           (map describe (if (list? content)
                                             (map cdr content)
                                             (list content)))))))))
      (delete-file file)
      hash)))
