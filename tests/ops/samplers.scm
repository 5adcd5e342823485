;;; The samplers beyond the uniform and the normal: seeded tests of fit against
;;; SciPy's distributions, and their parameters.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 match)
             (morph)
             (srfi srfi-1)
             (support harness)
             (support witness))

(define key (morph-key 7))
(define count 200000)

(define (text template . arguments)
  (apply simple-format #f template arguments))

;;; Fit

(define (named sampler name . parameters)
  (list sampler
        (text "~a(~a)" name (string-join (map number->string parameters) ","))
        parameters))

(define distributions
  `(,@(map (lambda (rate)
             (list morph-exponential (text "expon(scale=1/~a)" rate)
                   (list rate)))
           '(1e-200 1 3e9))
    ,@(map (lambda (k) (named morph-gamma "gamma" k))
           '(0.01 0.3 0.999 1 1.001 2.5 40 1e4 1e15))
    ,@(map (lambda (a b) (named morph-beta "beta" a b))
           '(0.01 0.5 1 0.2 2 1e4 3 1e7) '(0.3 0.5 1 7 0.5 3e4 1e6 1e7))
    ,@(map (lambda (rate) (named morph-poisson "poisson" rate))
           '(1e-3 0.5 3 9.99 10 14.5 100 1e4 1e9))
    ,@(map (lambda (n p) (named morph-binomial "binomial" n p))
           '(1 5 19 20 30 100 1000 1000000000000 1000000000000 100000000)
           '(0.3 0.9 0.5 0.5 0.6 0.099 0.97 4e-12 2e-11 0.4))
    ;; At these sizes the counts are normal, to within what a test can see.
    (,morph-poisson "norm(4e15, 4e15**.5)" (4e15))
    (,morph-binomial "norm(2.**50, (3 * 2.**48)**.5)" (,(expt 2 52) 1/4))
    (,(lambda* (shape #:key key)
        (morph-normal shape #:key key #:mean 5 #:std 3))
     "norm(5, 3)" ())))

(define fit
  "from scipy.stats import *; from scipy.stats import binom as binomial
def fit(x, d):
    tails = 10. ** -np.arange(2, 4.1, .5)
    edges = np.unique(d.ppf([*tails, *np.arange(.02, 1, .02), *1 - tails]))
    top = d.support()[1]
    # Floats cannot tell apart what lies this near an end.
    edges = edges[edges < top * (1 - 1e-12)]
    edges = edges[(edges > 1e-300) | (d.cdf(0) > 0)]
    seen = np.bincount(np.searchsorted(edges, x), minlength=len(edges) + 1)
    wanted = len(x) * np.diff([0, *d.cdf(edges), 1])
    if wanted[-1] < 5:
        seen, wanted = ([*a[:-2], a[-2:].sum()] for a in (seen, wanted))
    return chisquare(seen, wanted).pvalue")

(test "each sampler fits its distribution, from small parameters to large"
  (let* ((names (map (lambda (i) (text "x~a" i)) (iota (length distributions))))
         (samples (map (match-lambda*
                         (((sampler _ parameters) key)
                          (apply sampler (list count)
                                 `(,@parameters #:key ,key))))
                       distributions (morph-key-split key (length names))))
         (chances (python-values fit
                                 (map cons (map string->symbol names) samples)
                                 (map (lambda (name distribution)
                                        (text "fit(~a, ~a)" name
                                              (second distribution)))
                                      names distributions))))
    (assert-equal '() (remove (lambda (entry) (< 1e-4 (cdr entry) 0.9999))
                              (map (lambda (distribution chance)
                                     (cons (second distribution)
                                           (morph->scalar (car chance))))
                                   distributions chances)))))

(define (assert-shares expected x)
  "Assert that the integers X occur with the list of probabilities EXPECTED."
  (for-each (lambda (p seen)
              (let ((mean (* p (morph-size x))))
                (assert-close mean seen
                              #:atol (* 4.5 (sqrt (* mean (- 1 p)))))))
            expected
            (morph->list (morph-bincount x #:length (length expected)))))

(test "a beta of tiny parameters is 0 or 1, in their proportion"
  (for-each (lambda (a)
              (let ((x (morph-beta (list count) a (* 3 a) #:key key)))
                (assert-true (morph-all? (morph-or (morph= x 0) (morph= x 1))))
                (assert-shares '(3/4 1/4) (morph-cast x 's64))))
            '(1e-30 1e-310)))

;;; Parameters

(define samplers
  `((,morph-exponential (0.5 2 30)) (,morph-gamma (0.5 2 30))
    (,morph-beta (0.5 2 0.9) (3 0.4 0.1)) (,morph-poisson (0.5 12 300))
    (,morph-binomial (5 100 100) (0.3 0.2 0.9))))

(test "an array of parameters gives each element what its own would"
  (for-each
   (match-lambda
     ((sampler . lists)
      (define (draw parameters)
        (apply sampler '(50 3) `(,@parameters #:key ,key)))
      (for-each (lambda (i)
                  (define (column x) (morph->list (morph-index x #t i)))
                  (assert-close (column (draw (map (lambda (own)
                                                     (list-ref own i))
                                                   lists)))
                                (column (draw lists))))
                '(0 1 2))))
   samplers))

(test "a sample depends neither on the threads nor on how many are drawn"
  (for-each (match-lambda
              ((sampler . lists)
               (define (draw n)
                 (realize (apply sampler (list n)
                                 `(,@(map second lists) #:key ,key))))
               (assert-true (morph-equal? (parameterize ((morph-threads 1))
                                            (draw 9000))
                                          (morph-index (draw 20000)
                                                       (slice 0 9000))))))
            samplers))

(test "the ends of the parameters' ranges give constants"
  (assert-equal '(0 0) (morph->list (morph-poisson '(2) 0)))
  (assert-equal '(0 0 40)
                (morph->list (morph-binomial '(3) '(0 40 40) '(0.5 0 1))))
  (assert-equal '(2. 2.) (morph->list (morph-normal '(2) #:mean 2 #:std 0))))

(test "floats come in the dtype that is asked for"
  (assert-equal '(f32 f16 bf16 f32)
                (map morph-dtype
                     (list (morph-normal 2 #:dtype 'f32 #:mean '(1. 2.) #:std 2)
                           (morph-exponential 2 1 #:dtype 'f16)
                           (morph-gamma 2 1 #:dtype 'bf16)
                           (morph-beta 2 1 1 #:dtype 'f32)))))

(test "a parameter out of range is an error: at once, or for an array, later"
  (define-syntax-rule (refused (sampler argument ... bad) text)
    (begin (assert-error 'value 'sampler (sampler '(2) argument ... bad) text)
           (assert-error 'value 'sampler
                         (realize (sampler '(2) argument ... (list bad)))
                         text)))
  (refused (morph-normal #:std -1) "#:std")
  (refused (morph-normal #:mean +nan.0) "#:mean")
  (refused (morph-exponential 0) "above 0")
  (refused (morph-gamma +inf.0) "finite")
  (refused (morph-gamma +nan.0) "k must")
  (refused (morph-beta 1 -1) "b must")
  (refused (morph-poisson -1) "the rate")
  (refused (morph-poisson 1e16) "2^52")
  (refused (morph-binomial 5 1.5) "probability")
  (assert-error 'value 'morph-binomial (morph-binomial '(2) -1 0.5) "trials")
  (assert-error 'dtype 'morph-binomial (morph-binomial '(2) 2.5 0.5) "integer"))

(test "on a mesh, a sampler gives the same numbers, even of a bounded parameter"
  (define mesh (make-mesh (make-list 2 (morph-device 'cpu)) '(2) '(x)))
  (define n (make-extent 'n #:capacity 3))
  (define (draw placement)
    (with-extents ((n 2))
      (morph->list (morph-beta '(2 2) (morph-bound (morph '(0.5 2 3)) 0 n) 2
                               #:key key #:placement placement))))
  (assert-equal (draw #f) (draw (sharded mesh '(x #f)))))

;;; Derivatives

(test "a gamma number moves with its shape as its quantile does"
  (let ((k (morph-repeat '(1 1.5 4 50 1e4) 200)))
    (define-values (x slopes)
      (morph-jvp (lambda (k) (morph-gamma '(1000) k #:key key))
                 (list k) (list (morph-ones-like k))))
    (assert-agreements
     "from scipy.special import gammainc as p, gammaincinv as q"
     `((x . ,x) (k . ,k))
     (list (agrees slopes
                   "(q(k * 1.00001, p(k, x)) - q(k * .99999, p(k, x))) \
/ (2e-5 * k)"))
     #:rtol 1e-7)))

(test "the gradient of a sample's mean is that of the distribution's"
  (define (slope sampler x)
    (morph->scalar ((morph-grad (lambda (x) (morph-mean (sampler x)))) x)))
  (assert-close 1 (slope (lambda (k) (morph-gamma 20000 k #:key key)) 0.4)
                #:rtol 0.03)
  (assert-close 3/25 (slope (lambda (a) (morph-beta 20000 a 3 #:key key)) 2.)
                #:rtol 0.03))

;;; Choices

(test "choices follow their weights, however large, and never take one of 0"
  (assert-shares '(1/3 1/3 1/3) (morph-choice (list count) 3 #:key key))
  (assert-shares '(0 1/8 0 4/8 3/8 0)
                 (morph-choice (list count) 6 #:key key
                               #:weights (morph* 4e307 '(0 1 0 4 3 0)))))

(define (pairs n . options)
  "Return many ordered pairs without replacement, a row for each."
  ((morph-vmap (lambda (key)
                 (apply morph-choice '(2) n #:replace? #f #:key key options)))
   (morph-stack (morph-key-split key 3000))))

(test "without replacement, each choice is among those that are left"
  (assert-shares '(0 1/6 1/6 1/6 0 1/6 1/6 1/6 0)
                 (morph-matmul (pairs 3) '(3 1)))
  (assert-shares '(0 1/12 1/6 0  1/12 0 1/6 0  1/4 1/4 0 0  0 0 0 0)
                 (morph-matmul (pairs 4 #:weights '(1 1 2 0)) '(4 1))))

(test "choices without replacement are distinct and even, in any range"
  (for-each (lambda (n)
              (let ((x (morph-choice '(6000) n #:replace? #f #:key key)))
                (assert-equal 6000 (morph-size (morph-unique x)))
                (assert-shares '(1/4 1/4 1/4 1/4)
                               (morph-floor-quotient x (/ n 4)))))
            (list 6000 40000 100000 (expt 2 60))))

(test "the entries of an array are chosen along its first axis"
  (let ((rows (morph-choice '(1 3) '((1 2) (3 4) (5 6)) #:replace? #f)))
    (assert-equal '(((1 2) (3 4) (5 6)))
                  (morph->list (morph-sort rows #:axis 1))))
  (assert-equal '() (morph->list (morph-choice '(0) 0))))

(test "impossible choices and bad weights are errors"
  (define-syntax-rule (refused kind text argument ...)
    (assert-error kind 'morph-choice (realize (morph-choice argument ...))
                  text))
  (refused 'value "4 from 3 without" '(2 2) 3 #:replace? #f)
  (refused 'value "from 0" '(1) '())
  (refused 'shape "do not match" '(1) 3 #:weights '(1 2))
  (refused 'value "not negative" '(1) 2 #:weights '(2 -1))
  (refused 'value "finite" '(1) 2 #:weights '(2 +nan.0))
  (refused 'value "too few" '(1) 2 #:weights '(0 0))
  (refused 'value "too few" '(2) 3 #:weights '(0 1 0) #:replace? #f))
