;;; Checks that native code gives the interpreter's bits.  A process keeps the
;;; code that it has, so each compiler needs a process of its own.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support native)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (support explanations)
  #:use-module (support harness)
  #:use-module (support nests)
  #:export (check-operations
            check-large-programs
            check-special-loops
            check-nests))

(define (outcome mode thunk)
  "Return the elements that THUNK gives in MODE, or its error's words."
  (parameterize ((morph-native mode))
    (catch 'morph-error
      (lambda () (morph-tree-map morph->srfi-4 (realize (thunk))))
      (lambda (key origin template arguments kinds)
        (list origin (apply simple-format #f template arguments) kinds)))))

(define (elements tree)
  ;; All NaNs are eqv, but not the two zeros.
  (cond ((pair? tree) (cons (elements (car tree)) (elements (cdr tree))))
        ((and (array? tree) (not (string? tree))) (array->list tree))
        (else tree)))

(define* (check name thunk #:key fails?)
  "Assert that THUNK runs some native code, to the interpreter's result."
  (let ((expected (outcome 'off thunk)))
    (assert-equal (list name fails?)
                  (list name (and (pair? expected) (symbol? (car expected)))))
    ;; The first run finds the plans that the second has code for.
    (do ((run 0 (1+ run))) ((= run 2))
      (let ((actual (outcome 'wait thunk)))
        (unless (equal? expected actual)
          (assert-equal (list name (elements expected))
                        (list name (elements actual))))))
    (assert-equal (list name #t)
                  (list name (and (member "yes" (native-lines (thunk))) #t)))))

(define (noise seed dtype . shape)
  (realize (morph-normal shape #:dtype dtype #:key (morph-key seed))))

;;; Each scalar operation, on awkward values

(define (awkward dtype)
  (define reals
    '(0. -0. 1. -1. 0.5 -2.5 3.5 7. 1e-40 5e-324 1e30 -1e300 +inf.0 -inf.0
         +nan.0))
  (case dtype
    ((bool) (morph '(#t #f)))
    ((f32 f64) (morph-cast (morph reals) dtype))
    ((c32 c64)
     (morph-cast (morph-complex reals (append (cddr reals) '(0. 2.))) dtype))
    (else (morph-cast (morph `(0 1 -1 2 7 -8 31 64 127 -128 255 ,(expt 2 31)
                                 ,(- (expt 2 63)) ,(1- (expt 2 63))))
                      dtype))))

(define (applications a b)
  (filter-map
   (lambda (proc) (catch 'morph-error (lambda () (proc a b)) (const #f)))
   (append
    (list morph+ morph- morph* morph/ morph-maximum morph-minimum morph-and
          morph-or morph-xor morph= morph< morph<= morph!=
          morph-shift-left morph-shift-right morph-complex morph-hypot
          (lambda (a b) (morph-where (morph< a b) b a))
          (lambda (a b) (morph- (morph* a b) (morph* b b)))
          (lambda (a b)
            ((morph-grad (lambda (a) (morph-sum (morph/ (morph* a a) b)))) a)))
    (map (lambda (proc) (lambda (a _) (proc a)))
         (list morph- morph-abs morph-sign morph-not morph-sqrt morph-floor
               morph-ceiling morph-round morph-truncate morph-real morph-imag
               morph-conj morph-isnan morph-isinf morph-isfinite morph-exp))
    (map (lambda (dtype) (lambda (a _) (morph-cast a dtype)))
         '(bool s8 u16 s32 u64 f16 f32 f64 c64)))))

(define (check-operations dtypes)
  (for-each
   (lambda (dtype)
     (let* ((x (awkward dtype))
            (n (morph-size x))
            ;; Each turn has all pairs of the values.
            (pairs (realize (map (lambda (x)
                                   (morph-reshape
                                    (morph-broadcast-to x (list 2 n n))
                                    '(2 -1)))
                                 (list x (morph-unsqueeze x 1))))))
       (check dtype
              (lambda ()
                (call-with-values
                    (lambda ()
                      (morph-fold-map (lambda (pair state)
                                        (values state
                                                (apply applications pair)))
                                      0 pairs))
                  (lambda (_ results) results))))))
   dtypes))

;;; Programs of many tiles, and of several threads

(define (check-large-programs)
  (define (terms x y)
    (morph* (morph-maximum (morph- x y) (morph* x y)) (morph+ (morph-abs x) y)))
  (define (standardized x y axis)
    (let* ((e (morph-exp (morph-minimum (terms x y) 3)))
           (mean (morph-mean e #:axis axis #:keepdims? #t)))
      (morph/ (morph- (terms e y) mean)
              (morph-max (morph-abs (morph- e mean))
                         #:axis axis #:keepdims? #t))))
  (for-each
   (match-lambda
     ((name dtype shape other proc)
      (let ((x (apply noise 1 dtype shape))
            (y (apply noise 2 dtype other)))
        (check name (lambda () (proc x y))))))
   `((map f32 (300001) (300001) ,terms)
     (calls f64 (37 1003) (1003)
            ,(lambda (x y) (terms (morph-sin (terms x y)) (morph-exp y))))
     (stencil f64 (20 30 41) ()
              ,(lambda (x y)
                 (terms (morph-index x (slice 1 #f) (slice 2 #f) (slice 1 #f))
                        (morph* y (morph-index x (slice #f -1) (slice #f -2)
                                               (slice #f -1))))))
     (total f32 (500003) (500003) ,(lambda (x y) (morph-sum (terms x y))))
     (rows f32 (41 5003) (5003) ,(lambda (x y) (standardized x y 1)))
     (short-rows f64 (3001 7) (3001 1) ,(lambda (x y) (standardized x y 1)))
     (columns f64 (301 500) (500) ,(lambda (x y) (standardized x y 0)))
     (positions f32 (9 30001) (9 1)
                ,(lambda (x y) (morph-argmax (terms x y) #:axis 1))))))

;;; Loops

(define (check-special-loops)
  (define x (noise 3 'f64 6000))
  (define (total from to proc)
    (lambda () (morph-for from to (lambda (i sum) (morph+ sum (proc i))) 0.)))
  (define (before i) (morph-index x (slice 0 (morph* 50 i))))
  (define starts (realize (morph '(0 0 1 3 6 6 10))))
  (define (row-of columns)
    (lambda (i)
      (let ((part (slice (morph-index starts i)
                         (morph-index starts (morph+ i 1)))))
        (morph-dot (morph-index x part)
                   (morph-index x (morph-index (morph columns) part))))))
  (define (checked-below limit)
    (lambda (i) (morph-check (morph-index x i) (morph< i limit) "too late")))
  ;; These lengths pass those up to which a step is in the loop's own code.
  (check 'sums (total 0 120 (lambda (i) (morph-sum (morph-square (before i))))))
  (check 'deviations (total 1 120 (lambda (i) (morph-std (before i)))))
  (check 'sorts
         (total 1 9 (lambda (i) (morph-index (morph-sort (before i)) 7))))
  (check 'scheme (total 0 9 (lambda (i) (morph-map sin (morph-index x i)))))
  (check 'sparse (total 0 6 (row-of '(5 3 -1 8 0 0 5999 4 -6000 2))))
  (check 'bad-index (total 0 6 (row-of '(5 3 1 8 0 0 9 6000 1 2))) #:fails? #t)
  (check 'bad-turn
         (total 0 9 (lambda (i)
                      ((total 0 9 (lambda (j)
                                    (morph-index x (morph* i j 100)))))))
         #:fails? #t)
  (check 'checks (total 0 9 (checked-below 9)))
  (check 'bad-check (total 0 9 (checked-below 7)) #:fails? #t)
  (check 'division
         (total 0 9 (lambda (i)
                      (morph-floor-quotient (morph-index starts 3)
                                            (morph- i 7))))
         #:fails? #t))

(define (check-nests first count)
  (for-each (lambda (seed)
              (check-nest (random-nest seed)
                          (if (zero? (modulo seed 4)) cotangents identity)
                          #:native? #t))
            (iota count first)))
