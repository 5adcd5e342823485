;;; Random operands and a plain reference, for the tests of contractions.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support products)
  #:use-module (morph)
  #:use-module (morph blas)
  #:use-module (srfi srfi-1)
  #:export (random-below
            pick
            shuffle
            random-array
            random-view
            reference-einsum
            summed-products
            with-backend
            for-each-backend))

(define state (seed->random-state 2718))

(define (random-below n)
  (random n state))

(define (pick choices)
  (list-ref choices (random-below (length choices))))

(define (shuffle items)
  (map cdr (sort (map (lambda (item) (cons (random-below 1000000) item)) items)
                 (lambda (a b) (< (car a) (car b))))))

(define (random-array shape dtype)
  "Return a concrete array of small integers, so that sums of their products are
exact in any order."
  (define (integers least count)
    (let ((elements (make-s8vector (apply * shape))))
      (do ((i 0 (1+ i)))
          ((= i (s8vector-length elements)))
        (s8vector-set! elements i (+ least (random-below count))))
      (morph-cast (make-morphism elements shape 's8) 'f64)))
  (realize (morph-cast (case dtype
                         ((bool) (integers 0 2))
                         ((u8 u16 u32 u64) (integers 0 5))
                         ((c32 c64) (morph-complex (integers -3 7)
                                                   (integers -3 7)))
                         (else (integers -3 7)))
                       dtype)))

(define (random-view shape dtype)
  "Like random-array, in a layout that may be permuted, offset, stepped,
reversed or broadcast."
  (let* ((axes (iota (length shape)))
         (order (if (zero? (random-below 2)) axes (shuffle axes)))
         (extents (map (lambda (axis) (list-ref shape axis)) order))
         (steps (map (lambda (extent)
                       (if (zero? extent) 1 (pick '(1 1 1 1 1 1 2 -1 0))))
                     extents))
         (margin (random-below 2))
         (base (random-array (map (lambda (extent step)
                                    (+ margin (max (min extent 1)
                                                   (* extent (abs step)))))
                                  extents steps)
                             dtype)))
    (morph-transpose
     (morph-broadcast-to
      (apply morph-index base
             (map (lambda (extent step)
                    (case step
                      ((0) (slice 0 1))
                      ((-1) (slice (1- extent) #f -1))
                      (else (slice margin (+ margin (* extent step)) step))))
                  extents steps))
      extents)
     (map (lambda (axis) (list-index (lambda (a) (= a axis)) order)) axes))))

(define (reference-einsum inputs output operands)
  "Return the nested list of the sums of products of OPERANDS, whose axes have
the lists of labels INPUTS, for each value of the labels OUTPUT."
  (define extents
    (append-map (lambda (labels x)
                  (map cons labels (vector->list (morph-shape x))))
                inputs operands))
  (define nested (map morph->list operands))
  (define (element data labels position)
    (let ((value (fold (lambda (label data)
                         (list-ref data (assv-ref position label)))
                       data labels)))
      (case value ((#t) 1) ((#f) 0) (else value))))
  (define (over labels position combine proc)
    (if (null? labels)
        (proc position)
        (combine (map (lambda (i)
                        (over (cdr labels) (acons (car labels) i position)
                              combine proc))
                      (iota (assv-ref extents (car labels)))))))
  (over output '() identity
        (lambda (position)
          (over (lset-difference eqv? (delete-duplicates (map car extents))
                                 output)
                position
                (lambda (terms) (apply + terms))
                (lambda (position)
                  (apply * (map (lambda (data labels)
                                  (element data labels position))
                                nested inputs)))))))

(define (summed-products a b dtype)
  "Return the matrix product of A and B in DTYPE, by a map and a reduction."
  (define (wide x)
    (morph-cast x (if (memq dtype '(c32 c64)) 'c64 'f64)))
  (let ((sums (morph-sum (morph* (morph-unsqueeze (wide a) -1)
                                 (morph-unsqueeze (wide b) -3))
                         #:axis -2)))
    (morph-cast (if (memq dtype '(f16 bf16 f32 f64 c32 c64))
                    sums
                    (morph-cast sums 's64))
                dtype)))

(define* (with-backend backend thunk #:key (threshold 64) (enabled? #t))
  "Call THUNK with these settings of (morph blas), and then restore them."
  (let ((saved-backend *active-backend*)
        (saved-threshold *blas-size-threshold*))
    (dynamic-wind
      (lambda ()
        (register-blas-backend! backend)
        (set! *blas-size-threshold* threshold)
        (unless enabled? (disable-blas!)))
      thunk
      (lambda ()
        (register-blas-backend! saved-backend)
        (set! *blas-size-threshold* saved-threshold)
        (enable-blas!)))))

(define (for-each-backend thunk)
  "Call THUNK under OpenBLAS, under the fallback backend and with BLAS off."
  (with-backend (make-openblas-backend) thunk)
  (with-backend (make-fallback-backend) thunk)
  (with-backend (make-openblas-backend) thunk #:enabled? #f))
