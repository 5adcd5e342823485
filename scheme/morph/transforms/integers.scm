;;; Integer arrays of rank 0, as sizes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms integers)
  #:use-module (morph core extension)
  #:use-module (morph core size)
  #:use-module (morph graph node)
  #:use-module (morph primitives control)
  #:use-module (morph primitives map)
  #:use-module (morph run realize)
  #:use-module (srfi srfi-1)
  #:export (symbolic-size
            integer->size
            with-integers))

(define (value-of x)
  (let ((buffer (buffer-of (on-host x))))
    (%element-ref (peek-storage buffer) (dtype-of x) (buffer-offset buffer))))

(define (divided a b)
  (and (>= (car (size-range a)) 0) (positive? (car (size-range b)))
       (divide-sizes a b)))

(define (applied op a . others)
  (case (op-name op)
    ((add) (add-sizes a (car others)))
    ((subtract) (add-sizes a (car others) -1))
    ((negate) (add-sizes 0 a -1))
    ((multiply) (multiply-sizes a (car others)))
    ((minimum) (size-min a (car others)))
    ((maximum) (size-max a (car others)))
    ((floor-quotient) (divided a (car others)))
    ((modulo remainder)
     (and=> (divided a (car others))
            (lambda (count)
              (add-sizes a (multiply-sizes count (car others)) -1))))
    (else #f)))

(define (as-size x otherwise)
  "Return X as a size, with (OTHERWISE part) for what is not arithmetic."
  (define operands (operands-of x))
  (cond ((not (without-value? x)) (value-of x))
        ((not (eq? (dtype-of x) 's64)) (otherwise x))
        ((eq? (kind-of x) 'constant) (argument-of x))
        ((and (eq? (kind-of x) 'reshape) (zero? (rank-of (car operands))))
         (as-size (car operands) otherwise))
        ((and (eq? (kind-of x) 'map)
              (memq (op-name (params-of x))
                    '(add subtract negate multiply minimum maximum
                      floor-quotient modulo remainder)))
         (let ((sizes (map (lambda (x) (as-size x otherwise)) operands)))
           (or (and (every identity sizes) (apply applied (params-of x) sizes))
               (otherwise x))))
        (else (otherwise x))))

(define (symbolic-size x)
  "Return the integer X as a size, if it follows from loops' counters; or #f."
  (as-size x (const #f)))

(define (integer->size x)
  "Return the integer X as a size, which is read at run time if it must be."
  (as-size x (lambda (x) (read-integer (cast x 's64)))))

(define (with-integers integers procedure)
  "Return the list that PROCEDURE returns for the sizes of the list INTEGERS."
  (if (any without-value? integers)
      (let ((variables (map (lambda (_) (make-dynamic-size 0 (expt 2 57)))
                            integers)))
        (make-scope variables integers (lambda () (apply procedure variables))))
      (apply procedure (map value-of integers))))
