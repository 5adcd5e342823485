;;; Where the results of constructors go.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops arguments placed)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module ((morph graph quantized) #:select (with-parts))
  #:use-module (morph primitives place)
  #:use-module (morph run realize)
  #:export (moved
            placed
            define-constructor))

(define (broadcast? x)
  (let ((strides (buffer-strides (buffer-of x))))
    (let next ((axis 0))
      (and (< axis (vector-length strides))
           (or (and (eq? (vector-ref strides axis) 0) (> (extent-of x axis) 1))
               (next (1+ axis)))))))

(define (moved x placement)
  "Return X on PLACEMENT.  It is concrete if X is, unless X is a broadcast,
which may be too large to store."
  (cond ((quantized? x)
         (with-parts x (map (lambda (part) (moved part placement))
                            (operands-of x))))
        ((and (concrete? x) (not (variable-array? x)) (not (broadcast? x)))
         (realized (make-place x placement)))
        (else (make-place x placement))))

(define (placed name placement x)
  "Return X, the result of the constructor NAME, on the PLACEMENT that it was
given, or else where its arguments are, or else on the default.  What another
operation constructs for its own use is left to float."
  (cond (placement (moved x (check-placement placement)))
        ((or (placement-of x) (not (eq? (current-origin) name))) x)
        (else (moved x (default-placement)))))

(define-syntax-rule (define-constructor (name formal ... placement)
                      docstring body ...)
  "Like define-operation, where the last keyword is the result's placement."
  (define-operation (name formal ... placement)
    docstring
    (placed 'name placement (let () body ...))))
