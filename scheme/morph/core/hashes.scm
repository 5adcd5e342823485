;;; Hashes of graphs' structure.  All run-time lengths hash alike.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core hashes)
  #:export (mix-hash
            datum-hash))

(define (mix-hash hash number)
  ;; The masks let the compiler keep all of this in machine integers.
  (let ((hash (logand hash #xfffffff)))
    (logand (+ (ash hash 5) hash (ash hash -19) (logand number #xfffffff))
            #xfffffff)))

(define (datum-hash datum hash)
  "Mix DATUM into HASH.  Guile's own hash ignores most of a long list."
  (cond ((exact-integer? datum) (mix-hash hash datum))
        ((pair? datum) (datum-hash (cdr datum) (datum-hash (car datum) hash)))
        ((vector? datum)
         (let loop ((i 0) (hash hash))
           (if (< i (vector-length datum))
               (loop (1+ i) (datum-hash (vector-ref datum i) hash))
               hash)))
        ((symbol? datum) (mix-hash hash (symbol-hash datum)))
        (else (mix-hash hash (if datum 1 2)))))
