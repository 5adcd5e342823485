;;; least-squares on NIST's reference sets for nonlinear regression.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support nist)
             (morph)
             (morph operators)
             (morph solve)
             (srfi srfi-1))

(define (decay x size rate) (* size (exp (- (* rate x)))))
(define (rise x size rate) (* size (- 1 (exp (- (* rate x))))))
(define (peak x size middle width)
  (* size (exp (- (expt (/ (- x middle) width) 2)))))

(define (cycle x period a b)
  (let ((angle (/ (* 2 (acos -1) x) period)))
    (+ (* a (cos angle)) (* b (sin angle)))))

(define (polynomial x . coefficients)
  (reduce-right (lambda (coefficient rest) (+ coefficient (* x rest))) 0
                coefficients))

(define (gauss x a b c d e f g h)
  (+ (decay x a b) (peak x c d e) (peak x f g h)))
(define (lanczos x a b c d e f) (+ (decay x a b) (decay x c d) (decay x e f)))

(define models
  `(("Bennett5" ,(lambda (x a b c) (* a (expt (+ b x) (/ -1 c)))))
    ("BoxBOD" ,rise)
    ("Chwirut2" ,(lambda (x a b c) (/ (decay x 1 a) (+ b (* c x)))))
    ("DanWood" ,(lambda (x a b) (* a (expt x b))))
    ("ENSO" ,(lambda (x a b c d e f g h i)
               (+ a (cycle x 12 b c) (cycle x d e f) (cycle x g h i))))
    ("Gauss1" ,gauss)
    ("Gauss2" ,gauss)
    ("Gauss3" ,gauss)
    ("Hahn1" ,(lambda (x a b c d e f g)
                (/ (polynomial x a b c d) (polynomial x 1 e f g))))
    ("Kirby2" ,(lambda (x a b c d e)
                 (/ (polynomial x a b c) (polynomial x 1 d e))))
    ("Lanczos1" ,lanczos)
    ("Lanczos2" ,lanczos)
    ("Lanczos3" ,lanczos)
    ("MGH09" ,(lambda (x a b c d)
                (/ (* a (polynomial x 0 b 1)) (polynomial x d c 1))))
    ("MGH10" ,(lambda (x a b c) (* a (exp (/ b (+ x c))))))
    ("MGH17" ,(lambda (x a b c d e) (+ a (decay x b d) (decay x c e))))
    ("Misra1a" ,rise)
    ("Misra1b" ,(lambda (x a b) (* a (- 1 (expt (+ 1 (/ (* b x) 2)) -2)))))
    ("Misra1d" ,(lambda (x a b) (/ (* a b x) (+ 1 (* b x)))))
    ("Nelson" ,(lambda (x1 x2 a b c) (- a (* x1 (decay x2 b c)))) ,log)
    ("Rat42" ,(lambda (x a b c) (/ a (+ 1 (exp (- b (* c x)))))))))

(define* (check-set name model #:optional (response identity))
  (define-values (data figures squares)
    (read-nonlinear-set (shared-data (format #f "nist-nonlinear/~a.dat" name))))
  (define columns (morph-unstack data 1))
  (define (residuals b)
    (- (apply model (append (cdr columns) (morph-unstack b)))
       (response (car columns))))
  (define (certified row) (morph->list (morph-index figures row)))
  (for-each
   (lambda (start)
     (define-values (b info)
       (least-squares residuals (morph-index figures start)))
     (define found (morph->scalar (assq-ref info 'value)))
     (define deviations (sqrt (morph-diagonal (assq-ref info 'covariance))))
     (assert-close (certified 2) (morph->list b) #:rtol 1e-6)
     ;; Lanczos1's residuals are 1e-13, so rounding its data to f64 already
     ;; moves the fourth digit of their size.  The rest is held to all four.
     (if (string=? name "Lanczos1")
         (begin
           (assert-close (sqrt squares) (sqrt found) #:rtol 0 #:atol 1e-15)
           (assert-close (certified 3)
                         (morph->list (* deviations (sqrt (/ squares found))))
                         #:rtol 1e-4))
         (begin
           (assert-close squares found #:rtol 1e-8)
           (assert-close (certified 3) (morph->list deviations) #:rtol 1e-4))))
   '(1 0)))

(for-each (lambda (entry)
            (test (format #f "~a has its certified digits from both starts"
                          (car entry))
              (apply check-set entry)))
          models)
