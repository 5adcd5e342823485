;;; Costly values are not computed again and again, and keeping them takes
;;; little memory.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             ((morph plan plan) #:select (plan-results))
             ((morph run realize) #:select (step-observer))
             (support harness)
             (support memory)
             (srfi srfi-1))

(define (runs-of kernel thunk)
  "Return how often THUNK runs kernels whose description contains KERNEL."
  (apply + (filter-map (lambda (row)
                         (and (string-contains row kernel)
                              (string->number (cadr (string-tokenize row)))))
                       (string-split (call-with-output-string
                                      (lambda (port)
                                        (morph-profile thunk port)))
                                     #\newline))))

(test "a large pending array is kept by its second reader"
  (for-each
   (lambda (finish)
     (let ((data (finish (morph-uniform '(11000 100)))))
       (assert-equal 2 (runs-of "random"
                                (lambda ()
                                  (do ((i 0 (1+ i))) ((= i 10))
                                    (morph->scalar
                                     (morph-sum (morph-index data i)))))))))
   (list identity morph-exp)))

(define (layer w x)
  (morph+ x (morph-gelu (morph-matmul (morph-layer-norm x) w))))

(define (random-matrix . _)
  (realize (morph* 0.05 (morph-normal '(32 32)))))

(define (network batch)
  (lambda (weights) (morph-sum (fold layer batch weights))))

(define (by-pullback loss)
  "Return the gradient of LOSS, by a transform that is cut at the usual depth."
  (lambda (x)
    (call-with-values (lambda () (morph-vjp loss x))
      (lambda (value pullback) (car (pullback 1.))))))

(for-each
 (lambda (name transform layers repeats)
   (test name
     (let* ((weights (list-tabulate layers random-matrix))
            (gradient (transform (network (random-matrix))))
            (runs (runs-of "contract" (lambda () (realize (gradient weights)))))
            ;; Three for each layer, but none for the batch's cotangent.
            (needed (1- (* 3 layers))))
       (assert-equal needed (if (<= needed runs (+ needed repeats))
                                needed
                                runs))
       (for-each (lambda (a b) (assert-close (morph->list a) (morph->list b)))
                 (take-right (gradient weights) 40)
                 (take-right ((morph-jit gradient) weights) 40)))))
 '("a deep gradient repeats no product"
   "a pullback that is cut repeats at most 3 of its 119 products"
   "a gradient that is too deep for one plan repeats at most 1% of them")
 (list morph-grad by-pullback morph-grad) '(40 40 700) '(0 3 21))

(test "a deep gradient is one plan, which stores only what is returned"
  (let* ((weights (list-tabulate 40 random-matrix))
         (gradient (morph-value-and-grad
                    (lambda (weights)
                      (let ((loss ((network (morph-ones '(2000 32))) weights)))
                        (values loss (list 'double (morph* 2 loss)))))
                    #:aux? #t))
         (kept '()))
    (define (observe plan . _)
      (set! kept (cons (length (plan-results plan)) kept)))
    (with-fluids ((step-observer observe))
      (realize (call-with-values (lambda () (gradient weights)) list)))
    (assert-equal '(42) kept)))

(define (kept-states step start)
  "Return how many of the first 200 states are concrete after 600 STEPs."
  (count concrete-array?
         (take-right (fold (lambda (_ states) (cons (step (car states)) states))
                           (list start) (iota 600))
                     200)))

(test "a cut keeps only what something else reads"
  (assert-equal 0 (kept-states morph-tan (morph-zeros '(100000)))))

(test "readers that are never computed make a cut keep at most 64 MiB"
  (assert-true (<= 1
                   (kept-states (lambda (x) (morph-sin x) (morph+ x 1))
                                (realize (morph-zeros '(1048576))))
                   8)))

(test "a cut does not store a large broadcast that has other readers"
  (let* ((x (realize (morph-zeros '(2000))))
         (wide (morph-gelu (morph* (morph-unsqueeze x 1) x)))
         (other (morph-max wide)))
    (fold (lambda (_ y) (morph+ y 1)) (morph-sum wide) (iota 600))
    (assert-true (abstract-morphism? wide))
    (assert-equal 0. (morph->scalar other))))

(test "a cut keeps nothing inside a checkpoint"
  (let* ((inner '())
         (w (random-matrix))
         (block (morph-checkpoint
                 (lambda (x)
                   (set! inner (cons (morph-matmul x w) inner))
                   (morph-tanh (car inner))))))
    ((by-pullback (lambda (x)
                    (morph-sum (fold (lambda (_ x) (block x)) x (iota 150)))))
     w)
    (assert-equal 0 (count concrete-array? inner))))

(define (steady-products step start)
  "Return the products that 100 STEPs run, after the first ten."
  (let ((state (fold step start (iota 10))))
    (runs-of "contract" (lambda () (fold step state (iota 100))))))

(test "a loop that reads as it goes soon computes each product once"
  (let* ((a (random-matrix))
         (step (lambda (_ p)
                 (let* ((ap (morph-matmul a p))
                        (size (morph->scalar (morph-sum (morph-abs ap)))))
                   (morph/ ap size)))))
    (assert-equal 100 (steady-products step (morph-index a 0)))))

(test "so does one that reads its loss, and then steps along the gradient"
  (let* ((x (random-matrix))
         (descend (morph-value-and-grad
                   (lambda (w) (morph-sum (morph-sin (morph-matmul x w))))))
         (step (lambda (_ w)
                 (define-values (loss gradient) (descend w))
                 (morph->scalar loss)
                 (morph- w (morph* 0.01 gradient)))))
    (assert-equal 200 (steady-products step x))))

(test "a loop of two states comes to keep them at each cut, and not every step"
  (define most 0)
  (define (observe plan . _)
    (set! most (max most (length (plan-results plan)))))
  (define inside (slice 1 -1))
  (with-fluids ((step-observer observe))
    (let next ((turn 0) (a (morph-ones 3000)) (b (morph-ones 3000)))
      (if (< turn 2000)
          (next (1+ turn)
                (morph-set b (morph* 0.5 (morph+ (morph-index a (slice 2 #f))
                                                 (morph-index a (slice #f -2))))
                           inside)
                a)
          (assert-equal 3000. (morph->scalar (morph-sum a))))))
  (assert-equal 4 (max 4 most)))

(test "checkpoints save memory in a gradient that is cut several times"
  (define w (random-matrix))
  (define (block x)
    (fold (lambda (_ x) (morph-tanh (morph-matmul x w))) x (iota 12)))
  (define (needed wrap)
    (define (loss x)
      (morph-sum (fold (lambda (_ x) ((wrap block) x)) x (iota 24))))
    (define-values (steps bytes)
      (steps-and-memory
       1 (lambda () (realize ((by-pullback loss) (morph-ones '(2000 32)))))))
    bytes)
  ;; A stale word on a stack can keep a stretch of dead arrays through one run.
  (let ((saving (apply min (map needed (make-list 3 morph-checkpoint))))
        (plain (needed identity)))
    (assert-equal (list plain saving) (list (max plain (* 2 saving)) saving))))
