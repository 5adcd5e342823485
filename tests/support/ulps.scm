;;; Errors in units of the last place, against the C library's scalar functions.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support ulps)
  #:use-module (morph)
  #:use-module (support exact)
  #:use-module (srfi srfi-1)
  #:use-module (system foreign)
  #:export (libm
            ulps
            inaccuracies))

(define (libm name arity)
  "Return the C library's function NAME, of ARITY doubles."
  (pointer->procedure double (dynamic-func (symbol->string name) (dynamic-link))
                      (make-list arity double)))

(define (ulps actual exact dtype)
  "Return how far ACTUAL is from EXACT, in steps of DTYPE.  It is infinite if
a special value or the sign of a zero is wrong."
  (let ((rounded (convert exact dtype)))
    (cond ((eqv? actual rounded) 0)
          ((and (finite? actual) (finite? rounded) (not (= actual rounded)))
           (/ (abs (- actual exact)) (spacing exact dtype)))
          (else +inf.0))))

(define specials
  '(0.0 -0.0 1.0 -1.0 0.5 -0.5 2.0 -2.0 3.0 -3.0 1e-45 5e-324 3.4e38 -3.4e38
        1.7e308 88.7 -103.5 709.7 -745.0 +inf.0 -inf.0 +nan.0))

(define (samples dtype seed)
  "Return floats of DTYPE: some of any size, and more of moderate sizes."
  (let ((state (seed->random-state seed))
        (range (if (eq? dtype 'f32) 149 1074)))
    (list-tabulate 1500
                   (lambda (i)
                     (* (- (random 2.0 state) 1)
                        (expt 2.0 (if (< i 500)
                                      (- (random (* 2 range) state) range)
                                      (- (random 10 state) 2))))))))

(define (inaccuracies operation reference arity dtype limit)
  "Return the first (OPERAND ... RESULT), as a list, that OPERATION on DTYPE
puts more than LIMIT ulp from REFERENCE; or the empty list."
  (let* ((columns
          (list (append (append-map (const specials) specials)
                        (samples dtype 1))
                (append (append-map (lambda (x) (map (const x) specials))
                                    specials)
                        (samples dtype 2))))
         (operands (map (lambda (column) (morph column #:dtype dtype))
                        (take columns arity))))
    (or (apply any
               (lambda (actual . inputs)
                 (and (> (ulps actual (apply reference inputs) dtype) limit)
                      (append inputs (list actual))))
               (map morph->list (cons (apply operation operands) operands)))
        '())))
