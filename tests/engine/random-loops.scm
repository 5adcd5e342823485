;;; Random loops, with reads, updates and old versions kept alive, give lazily
;;; what they give step by step, in no more kernels and little more memory.
;;; TEST_GRAPHS=COUNT or COUNT:SEED sets how many are on small arrays.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness) (ice-9 match) (srfi srfi-1)
             ((support graphs check) #:select (seeds-to-check))
             (support memory) ((morph plan steps) #:select (step-call)))

(define variables 3)

(define kinds
  '(mix mix wave stencil product element part prefix swap read peek keep log))

(define (random-body state)
  (list-tabulate (+ 2 (random 8 state))
                 (lambda (_)
                   (cons (list-ref kinds (random (length kinds) state))
                         (list-tabulate 3 (lambda (_)
                                            (random variables state)))))))

(define (run-loop body steps n finish)
  "Run BODY for STEPS on vectors of N, with FINISH on each operation's result.
Return the numbers that it has read, and the arrays that it has in the end."
  (define-syntax-rule (op procedure argument ...)
    (finish (procedure argument ...)))
  (define arrays
    (list->vector
     (map (lambda (k) (realize (morph-sin (morph* k (morph-iota n)))))
          (iota variables 1.))))
  (define mixing (realize (morph/ (morph-cos (morph-eye 16)) 16)))
  (define numbers '())
  (define kept '())
  (define (perform! t kind to a b)
    (define i (modulo (* t 7) (- n 8)))
    (define (set-to! x) (vector-set! arrays to x))
    (let ((x (vector-ref arrays to))
          (a (vector-ref arrays a))
          (b (vector-ref arrays b)))
      (match kind
        ('mix (set-to! (op morph* (/ 1. (+ 2 (modulo t 3))) (op morph+ a b))))
        ('wave (set-to! (op morph-cos (op morph- a b))))
        ('stencil
         (set-to! (op morph-set x
                      (op morph* 0.5 (op morph+ (morph-index a (slice 2 #f))
                                         (morph-index a (slice #f -2))))
                      (slice 1 -1))))
        ('product
         (set-to! (morph-flatten
                   (op morph-matmul (morph-reshape a '(-1 16)) mixing))))
        ('element (set-to! (op morph-set x (op morph* -1 (morph-index a i)) i)))
        ('part (set-to! (op morph-set x (morph-index a (slice 0 5))
                            (slice i (+ i 5)))))
        ('prefix
         (set-to! (op morph-set x
                      (op morph/ (op morph-sum (morph-index a (slice 0 i))) n)
                      i)))
        ('swap (let ((first (morph-index x i)))
                 (set-to! (op morph-set (op morph-set x (morph-index x -1) i)
                              first -1))))
        ('read (set! numbers (cons (morph->scalar (op morph-max a)) numbers)))
        ('peek (set! numbers (cons (morph-ref a i) numbers)))
        ('keep (when (zero? (modulo t 23)) (set! kept (cons a kept))))
        ('log (set! kept (cons (op morph-min (op morph* a b)) kept))))))
  (do ((t 0 (1+ t))) ((= t steps))
    (for-each (lambda (statement) (apply perform! t statement)) body))
  (values numbers (realize (append (vector->list arrays) (reverse kept)))))

(define (measure body steps n finish)
  "Return the list of the kernels that the loop runs, its products, and the most
memory that it is seen to need."
  ;; An update that is done at once writes its part without a plan.
  (define unplanned 0)
  (define (counted x)
    (when (concrete-array? x)
      (set! unplanned (1+ unplanned)))
    (finish x))
  (define-values (kernels bytes)
    (steps-and-memory (if (> n 1000) 40 1000)
                      (lambda () (run-loop body steps n counted))))
  (list (+ (length kernels) unplanned) (count step-call kernels) bytes))

(define (contents finish body steps n)
  (call-with-values (lambda () (run-loop body steps n finish))
    (lambda (numbers arrays) (cons numbers (map morph->srfi-4 arrays)))))

(define (assert-at-most what limit value)
  (assert-equal (list what limit) (list what (max limit value))))

(define (check-loop seed steps n)
  (define body (random-body (seed->random-state seed)))
  (unless (equal? (contents realize body steps n)
                  (contents identity body steps n))
    (assert-equal "the same values" body))
  (match (list (measure body steps n identity) (measure body steps n realize))
    (((kernels products memory) (own-kernels own-products own-memory))
     (assert-at-most (cons 'kernels body) (+ own-kernels 40) kernels)
     (assert-at-most (cons 'products body) (+ (* 11/10 own-products) 8)
                     products)
     ;; The manual lets pending work hold 64 MiB.
     (assert-at-most (cons 'memory body) (+ (* 3 own-memory) (ash 64 20))
                     memory))))

(test "random loops on small arrays are as good as step by step"
  (define-values (start count) (seeds-to-check 0 24))
  (for-each (lambda (seed) (check-loop seed 200 64)) (iota count start)))

(test "so are those on larger ones"
  (for-each (lambda (seed) (check-loop seed 200 65536)) (iota 3 100)))
