;;; Donation: when storage is overwritten, and when it must not be.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             ((morph graph node) #:select (buffer-of peek-storage))
             ((morph plan describe) #:select (step-bytes))
             ((morph plan overwrite) #:select (overwriting-predicate))
             ((morph plan plan) #:select (plan-overwrites plan-steps))
             ((morph run realize) #:select (step-observer))
             (srfi srfi-1)
             (srfi srfi-4)
             (support counting)
             (support harness))

(define (fresh . shape)
  "Return an s64 array that counts from 0, in storage of its own."
  (realize (pending (apply counting shape))))

(define (storage x)
  (peek-storage (buffer-of (realize x))))

(define (check-update update shape in-place?)
  "Check UPDATE of a donated array against that of a plain one: eagerly, donated
to a jitted procedure, and donated inside one."
  (define expected (morph->list (update (apply counting shape))))
  (for-each (lambda (call)
              (let* ((x (apply fresh shape))
                     (before (storage x))
                     (y (realize (call x))))
                (assert-equal expected (morph->list y))
                (assert-equal in-place? (eq? before (storage y)))
                (assert-error 'donated 'morph->list (morph->list x))))
            (list (lambda (x) (update (morph-donate x)))
                  (lambda (x) ((morph-jit update) (morph-donate x)))
                  (morph-jit (lambda (x) (update (morph-donate x)))))))

(test "updates write over the donated storage"
  (for-each
   (lambda (update)
     (check-update update '(5 7) #t)
     (check-update update '(301 259) #t))
   (list (lambda (x) (morph-set x -1 2))
         (lambda (x) (morph-set x -1 #t (slice 1 #f 3)))
         (lambda (x) (morph-set x -1 (slice 1 #f)))
         (lambda (x) (morph-set x -1 (morph '(4 0))))
         (lambda (x) (morph-set (morph-set x -1 0) -2 3))
         (lambda (x) (morph-dynamic-update-slice x (counting 2 3) '(1 2)))
         (lambda (x) (morph-put x '(3 1 3) 10 #:combine 'add))
         (lambda (x) (morph-put (morph-put x '(3) 10) '(2) 20 #:axis 1))
         (lambda (x)
           (morph-scatter x '((1 2) (9000 0)) '(5 6)
                          #:inserted-window-dims '(0 1)
                          #:scatter-dims-to-operand-dims '(0 1)
                          #:index-vector-dim 1))
         (lambda (x) (morph+ x 1))
         (lambda (x) (morph-where (morph> x 9) (morph* x x) (morph- 3 x))))))

(test "what reads an element after writing it gets new storage"
  (for-each
   (lambda (update) (check-update update '(40 40) #f))
   (list (lambda (x) (morph+ x (morph-transpose x)))
         (lambda (x) (morph+ 1 (morph-reverse x)))
         (lambda (x) (morph+ x (morph-index x 0)))
         (lambda (x) (morph-set x (morph-index x (slice 0 9)) (slice 1 10)))
         (lambda (x) (morph-put x (morph-reverse (morph-iota 40)) x))
         (lambda (x) (morph-matmul x x)))))

(test "a result that needs the old value sees it"
  (let* ((d (morph-donate (fresh 4)))
         (y (morph-set d 9 0)))
    (assert-equal '((9 1 2 3) (9 2 4 6))
                  (map morph->list (realize (list y (morph+ y d)))))))

(test "several states are updated in place by one kernel"
  (define (step weights speed slope)
    (let ((speed (morph+ (morph* speed 0.9) slope (morph* weights 0.01))))
      (list (morph- weights (morph* speed 0.1)) speed)))
  (define jitted (morph-jit step))
  (for-each
   (lambda (dtype count)
     (define (noise seed)
       (realize (morph-normal (list count) #:key (morph-key seed)
                              #:dtype dtype)))
     (let* ((expected (realize (step (noise 1) (noise 2) (noise 3))))
            (states (list (noise 1) (noise 2)))
            (before (map storage states))
            (results (apply jitted `(,@(map morph-donate states) ,(noise 3)))))
       (assert-true (every morph-equal? expected results))
       (assert-true (lset= eq? before (map storage results)))))
   '(f32 f64 f32 f16) '(7 1001 700001 333)))

(test "a view, a pending expression and a vector keep their values"
  (for-each
   (lambda (share read)
     (let* ((x (fresh 4))
            (other (share x))
            (y (realize (morph-set (morph-donate x) 9 0))))
       (assert-elements (9 1 2 3) y)
       (assert-equal '(0 1 2 3) (read other))
       (assert-error 'donated 'morph->list (morph->list x))))
   (list (lambda (x) (morph-reshape x '(2 2)))
         pending
         morph->srfi-4
         morph->array
         (lambda (x)
           (let ((f (morph-jit (lambda () x))))
             (f)
             f))
         (lambda (x)
           (call-with-values
               (lambda () (morph-vjp (lambda (w) (morph* w x)) (morph-ones 4)))
             (lambda (value pullback) (realize value) pullback))))
   (list (lambda (view) (concatenate (morph->list view)))
         morph->list
         s64vector->list
         array->list
         (lambda (f) (morph->list (f)))
         (lambda (pullback)
           (map inexact->exact
                (morph->list (car (pullback (morph-ones 4)))))))))

(test "a pending reader of the donated value keeps it"
  (let* ((d (morph-donate (fresh 4)))
         (other (morph* d 2)))
    (assert-elements (9 1 2 3) (morph-set d 9 0))
    (assert-elements (0 2 4 6) other)))

(test "a user's vector, and the array that a view is of, are not written"
  (let ((vector (s64vector 0 1 2 3))
        (whole (fresh 2 2)))
    (realize (morph+ (morph-donate (make-morphism vector '(4) 's64)) 1))
    (realize (morph+ (morph-donate (morph-reshape whole '(4))) 1))
    (assert-equal #s64(0 1 2 3) vector)
    (assert-elements ((0 1) (2 3)) whole)))

(test "equal results of one plan do not overwrite each other"
  (for-each (lambda (twins)
              (assert-elements (1 1) (morph+ (morph-donate (car twins)) 1))
              (assert-elements (0 0) (cadr twins)))
            (let ((make (lambda ()
                          (list (morph-zeros 2 #:dtype 's64)
                                (morph-zeros 2 #:dtype 's64)))))
              (list (realize (make)) ((morph-jit make))))))

(test "an array that is two arguments is not overwritten"
  (let ((f (lambda (a b) (morph+ a (morph-reverse b)))))
    (let ((d (morph-donate (fresh 3000))))
      (assert-true (morph-all? (morph= 2999 ((morph-jit f) d d)))))
    (let ((x (fresh 3000))
          (g (morph-jit (lambda (a b) (f (morph-donate a) b)))))
      (assert-true (morph-all? (morph= 2999 (g x x)))))))

(test "reading an array, or realizing its readers, does not share it"
  (let* ((x (fresh 4))
         (before (storage x)))
    (morph->list x)
    (morph-ref x 1)
    (realize (morph-sum x))
    (assert-true (eq? before (storage (morph+ (morph-donate x) 1))))))

(test "every later use is an error"
  (let* ((x (fresh 4))
         (d (morph-donate x)))
    (assert-error 'donated 'morph+ (morph+ x 1))
    (assert-error 'donated 'morph-reshape (morph-reshape x '(2 2)))
    (assert-error 'donated 'morph-donate (morph-donate x))
    (assert-error 'donated 'realize (realize (list x)))
    (assert-error 'donated 'morph-jit ((morph-jit identity) x))
    (assert-equal "#<morph s64 (4) donated>" (object->string x display))
    (realize (morph+ d 1))
    (assert-error 'donated 'morph->list (morph->list d)))
  (assert-error 'donated 'morph*
                ((morph-jit (lambda (x) (morph+ (morph-donate x) (morph* x 2))))
                 (fresh 4))))

(test "after an error each of many donors is intact, and can be donated again"
  (define lengths (map (lambda (i) (+ 10 (modulo (* 37 i) 101))) (iota 50)))
  (define mark
    (morph-jit (lambda (xs indices)
                 (map (lambda (x index) (morph-put (morph-donate x) index -1))
                      xs indices))))
  (define (indices bad)
    (list-tabulate 50 (lambda (i) (morph (list (if (eqv? i bad) 999 0))))))
  (let ((xs (map fresh lengths)))
    (for-each (lambda (bad)
                (assert-error 'index 'morph-put (mark xs (indices bad))))
              '(0 25 49))
    (assert-equal (map iota lengths) (map morph->list xs))
    (assert-equal (map (lambda (n) (cons -1 (iota (1- n) 1))) lengths)
                  (map morph->list (mark xs (indices #f))))))

(test "after an error the donor is intact"
  (for-each
   (lambda (kind origin update)
     (for-each (lambda (call)
                 (let ((x (fresh 60 50)))
                   (assert-error kind origin (realize (call x)))
                   (assert-true (morph-equal? (counting 60 50) x))))
               (list (lambda (x) (update (morph-donate x)))
                     (lambda (x) ((morph-jit update) (morph-donate x)))
                     (morph-jit (lambda (x) (update (morph-donate x)))))))
   '(index index index index value value value)
   '(morph-set morph-put morph-put morph-take morph-check morph-modulo
     morph-check)
   (list (lambda (x) (morph-set x 1 99))
         (lambda (x) (morph-put x '(0 1 99) -1))
         (lambda (x)
           (let ((y (morph-put x (make-list 70 3) -1)))
             (morph-put y '(99) -2)))
         (lambda (x)
           (let ((y (morph-put x '(7) -1 #:axis 1)))
             (list y (morph-take y '(99)))))
         (lambda (x)
           (let ((y (morph-set x -1 #t 3)))
             (list y (morph-check y (morph>= y 0) "negative"))))
         (lambda (x) (morph-modulo 7 (morph- x 2999)))
         (lambda (x)
           (let ((y (morph- x 1)))
             (list y (morph-check y (morph>= y 0) "negative")))))))

(test "under a gradient nothing is donated"
  (let ((x (morph '(1.0 2.0))))
    (assert-elements (2.0 4.0)
                     ((morph-grad
                       (lambda (x) (morph-sum (morph* x (morph-donate x)))))
                      x))
    (assert-elements (1.0 2.0) x)))

(test "random updates agree with and without donation"
  (define state (seed->random-state 7))
  (define (random-update)
    (let ((row (random 12 state))
          (column (random 12 state))
          (kind (random 8 state)))
      (lambda (x)
        (case kind
          ((0) (morph-set x row row))
          ((1) (morph-set x (morph-index x row) column))
          ((2) (morph-set x (morph-index x row) #t column))
          ((3) (morph-put x (list row column) row #:combine 'add))
          ((4) (morph- (morph* x 3) row))
          ((5) (morph- x (morph-max x #:axis (modulo row 2))))
          ((6) (morph-cumsum x #:axis (modulo row 2)))
          (else (morph-dynamic-update-slice x (counting 3 4)
                                            (list row column)))))))
  (do ((i 0 (1+ i))) ((= i 150))
    (let* ((updates (list-tabulate (1+ (random 4 state))
                                   (lambda (_) (random-update))))
           (both? (zero? (random 2 state)))
           (f (lambda (x)
                (let* ((first ((car updates) x))
                       (last (fold (lambda (update x) (update x)) first
                                   (cdr updates))))
                  (if both? (list first last) (list last))))))
      (assert-equal (map morph->list (f (counting 12 12)))
                    (map morph->list
                         (realize ((if (even? i) (morph-jit f) f)
                                   (morph-donate (fresh 12 12)))))))))

(test "an interrupted update leaves the donor intact or unusable"
  (define (slow x)
    (fold (lambda (_ x) (morph+ 1.0 (morph-sin x))) x (iota 40)))
  (define outcomes
    (map (lambda (microseconds)
           (let ((x (realize (morph-zeros 1000000))))
             (catch 'stop
               (lambda ()
                 (let ((y (slow (morph-donate x))))
                   (sigaction SIGALRM (lambda (signal) (throw 'stop)))
                   (setitimer ITIMER_REAL 0 0 0 microseconds)
                   (realize y)
                   (let wait () (usleep 1000) (wait))))
               (const #f))
             (catch 'morph-error
               (lambda () (morph-all? (morph= x 0)))
               (lambda (key origin template messages kinds) (car kinds)))))
         '(100 1000 5000 20000)))
  (assert-equal '() (lset-difference eq? outcomes '(#t donated))))

(test "a profile counts the rows that an update in place moves, not the table"
  (for-each
   (lambda (update)
     (let* ((x (morph-donate (fresh 100000 8)))
            (bytes 0))
       (with-fluids ((step-observer
                      (lambda (plan seconds sizes)
                        (for-each
                         (lambda (step)
                           (define in-place?
                             ((overwriting-predicate (plan-overwrites plan))
                              step))
                           (set! bytes
                                 (+ bytes (step-bytes step sizes in-place?))))
                         (plan-steps plan)))))
         (realize (update x)))
       (assert-true (<= 64 bytes 512))))
   (list (lambda (x) (morph-put x '(7) (counting 1 8)))
         (lambda (x) (morph-set x (counting 8) 7))
         (lambda (x) (morph-dynamic-update-slice x (counting 1 8) '(7 0)))
         (lambda (x) (morph-take x '(7))))))
