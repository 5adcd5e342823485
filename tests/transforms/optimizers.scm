;;; (morph optim).  The tables' values are from PyTorch 2.16, in float64.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph optim)
             (support harness)
             (ice-9 match)
             (srfi srfi-11))

(define (descend step state params gradient count)
  "Return PARAMS after COUNT of STEP, with (GRADIENT params number) from 1."
  (let loop ((number 1) (params params) (state state))
    (if (> number count)
        params
        (let-values (((params state)
                      (step state params (gradient params number))))
          (loop (1+ number) params state)))))

(define (run optimizer params gradient count)
  (descend (lambda arguments (apply optimizer-step optimizer arguments))
           (optimizer-init optimizer params) params gradient count))

(define start (morph '(1. -2. .5)))

(define (cubic x number)
  (morph+ (morph* x x x) (exact->inexact number)))

(define (five-steps optimizer)
  (morph->list (run optimizer start cubic 5)))

(define adamw-values
  '(0.3847318439280014 -1.371133111764735 -0.03726505368628426))

(for-each
 (match-lambda
   ((name optimizer expected)
    (test (string-append name " takes PyTorch's steps")
      (assert-close expected (five-steps optimizer)))))
 `(("SGD" ,(sgd 0.1)
    (-0.6684994117083851 -1.666666175313227 -1.0047904324109669))
   ("SGD with momentum" ,(sgd 1/10 #:momentum 0.9)
    (-2.519874582219522 -1.0475057849406728 -2.442563471369253))
   ("Adam" ,(adam 0.1)
    (0.5017458277429051 -1.565215354238246 0.012055618835809329))
   ("Adam with weight decay"
    ,(adam 0.1 #:beta1 0.8 #:beta2 0.95 #:eps 1e-2 #:weight-decay 0.3)
    ,adamw-values)))

(test "so it does for each of hundreds of parameters, which it realizes"
  (let ((results (run (adam 0.1 #:beta1 0.8 #:beta2 0.95 #:eps 1e-2
                            #:weight-decay 0.3)
                      (map (lambda (_) (morph start)) (iota 300))
                      (lambda (xs number)
                        (map (lambda (x) (cubic x number)) xs))
                      5)))
    (assert-true (and-map concrete-array? results))
    (assert-close (make-list 300 adamw-values) (map morph->list results))))

(test "but not if an error would then lose a donation"
  (let* ((donors (map (lambda (i) (realize (morph+ start i))) (iota 300)))
         (params (map morph-donate donors))
         (results (run (sgd 0.5) params (const (make-list 300 start)) 1)))
    (assert-true (and-map abstract-morphism? results))
    (assert-equal '(299.5 298. 299.25) (morph->list (list-ref results 299)))))

(test "one trace serves all steps, with every setting a run-time argument"
  (let* ((traces 0)
         (step (morph-jit (lambda (settings . arguments)
                            (set! traces (1+ traces))
                            (apply optimizer-step (apply adam settings)
                                   arguments))))
         (settings '(0.1 #:beta1 0.8 #:beta2 0.95 #:eps 1e-2
                     #:weight-decay 0.3)))
    (assert-close adamw-values
                  (morph->list
                   (descend (lambda arguments (apply step settings arguments))
                            (optimizer-init (adam 0.1) start) start cubic 5)))
    (assert-equal 1 traces)))

(test "parameters keep their tree and dtypes, whatever those of the settings"
  (let* ((params `((a . ,(morph '(1) #:dtype 'f32))
                   (b . ,(vector (morph 2 #:dtype 'bf16) 'tag #f64(3)))))
         (result (run (sgd (morph 0.25) #:momentum 0) params
                      (lambda (params _) params) 1)))
    (assert-equal '((a . f32) (b . #(bf16 tag f64)))
                  (morph-tree-map morph-dtype result))
    (assert-equal '((a 0.75) (b . #(1.5 tag (2.25))))
                  (morph-tree-map morph->list result))))

(test "Adam's first step is the rate, even for tiny f16 gradients; 0 stays put"
  (assert-equal '(0.75 1.25 1.)
                (morph->list (run (adam 0.25) (morph '(1 1 1) #:dtype 'f16)
                                  (const (morph '(1e-4 -1e-4 0) #:dtype 'f16))
                                  1))))

(test "the gradients of morph-grad lead a complex parameter to the minimum"
  (let ((gradient (morph-grad
                   (lambda (z) (morph-square (morph-abs (morph- z 1+2i)))))))
    (for-each (lambda (optimizer)
                (let ((z (run optimizer (morph +0.5i)
                              (lambda (z _) (gradient z)) 200)))
                  (assert-true (< (magnitude (- (morph->scalar z) 1+2i))
                                  1e-3))))
              (list (sgd 0.1) (adam 0.1)))))

(test "bad settings are refused"
  (for-each (lambda (rate)
              (assert-error 'value 'sgd (sgd rate) "the rate"))
            (list -1 +nan.0 +inf.0 +i 'fast (morph '(0.1 0.2))))
  (assert-error 'value 'sgd (sgd 0.1 #:momentum 1) "#:momentum")
  (assert-error 'value 'adam (adam 0.1 #:beta2 1.0) "#:beta2")
  (assert-error 'value 'adam (adam 0.1 #:eps -1) "#:eps"))

(test "parameters, gradients and states that do not fit are refused"
  (let* ((optimizer (adam 0.1))
         (params `((a . ,start) (b . ,start)))
         (state (optimizer-init optimizer params)))
    (define (step state grads) (optimizer-step optimizer state params grads))
    (assert-error 'value 'optimizer-init (optimizer-init adam params)
                  "optimizer")
    (assert-error 'value 'optimizer-init (optimizer-init optimizer '(1 2))
                  "no arrays")
    (assert-error 'dtype 'optimizer-init (optimizer-init optimizer (morph 1)))
    (assert-error 'shape 'optimizer-step (step state (reverse params))
                  "((b . _) (a . _)) and ((a . _) (b . _))")
    (assert-error 'shape 'optimizer-step
                  (step state (morph-tree-map morph-sum params))
                  "gradients have the shape ()")
    (assert-error 'dtype 'optimizer-step
                  (step state
                        (morph-tree-map (lambda (x) (morph* x +i)) params)))
    (assert-error 'value 'optimizer-step (step params params) "not a state")
    (assert-error 'value 'optimizer-step
                  (step (optimizer-init (sgd 0.1) params) params)
                  "not a state")))

(test "steps too small for narrow weights add up"
  (for-each (lambda (dtype)
              (for-each (lambda (optimizer)
                          (let ((start (list (morph '(1) #:dtype dtype)
                                             #f32(1))))
                            (assert-close '((0.98) (0.98))
                                          (map morph->list
                                               (run optimizer start
                                                    (const start) 200))
                                          #:atol 2e-3)))
                        (list (sgd 1e-4) (adam 1e-4))))
            '(bf16 f16)))

(test "a parameter whose gradient is #f is left alone, with its averages"
  (let*-values (((optimizer) (adam 0.25 #:weight-decay 1))
                ((params) (list (morph '(4.)) (morph '(2.)) (morph '(7)) 3))
                ((next state)
                 (optimizer-step optimizer (optimizer-init optimizer params)
                                 params (list (morph '(0.)) #f #f #f))))
    (assert-equal '((3.) (2.) (7) 3) (morph-tree-map morph->list next))
    (assert-equal '(1 ((0.) (0.) #f #f) ((0.) (0.) #f #f))
                  (morph-tree-map morph->list state))
    (assert-error 'dtype 'optimizer-step
                  (optimizer-step optimizer state params params) "no floats")))

(test "records and hash tables of parameters are stepped"
  (let* ((<pair> (make-record-type 'pair '(a b)))
         (table (make-hash-table))
         (rule (sgd 0.5 #:momentum 0.5)))
    (hashq-set! table 'p ((record-constructor <pair>) 4. 7))
    (let* ((a-of (lambda (table)
                   ((record-accessor <pair> 'a) (hashq-ref table 'p))))
           (grads ((morph-grad (lambda (table) (morph* 3 (a-of table)))
                               #:skip-integers? #t)
                   table)))
      (define-values (next state)
        (optimizer-step rule (optimizer-init rule table) table grads))
      (assert-equal 2.5 (morph->scalar (a-of next))))))
