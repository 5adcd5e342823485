;;; realize and its kin, errors found while running, and looking at plans.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness) (ice-9 exceptions)
             (srfi srfi-1))

(define (output-of proc)
  (call-with-output-string proc))

(test "realize returns its tree, with every morphism concrete"
  (let* ((a (morph+ '(1 2) 1))
         (b (morph* a 2))
         (tree `((a . ,a) #(,b "other") ,a)))
    (assert-true (every abstract-morphism? (list a b)))
    (assert-true (eq? tree (realize tree)))
    (assert-true (every concrete-array? (list a b)))
    (assert-equal '((2 3) (4 6)) (map morph->list (list a b)))))

(test "a long chain can be cut at an operation with several results"
  (define (repeated step x) (fold (lambda (i x) (step x)) x (iota 600)))
  (define (factor x)
    (call-with-values (lambda () (morph-qr x)) (lambda (q r) r)))
  (define (plus-one n) (morph-for 1 2 morph+ n))
  (assert-equal 600 (morph->scalar (repeated plus-one 0)))
  (assert-equal '((3.))
                (morph->list (morph-abs (repeated factor (morph '((3.))))))))

(test "a circular tree is refused"
  (assert-error 'value 'realize (realize (circular-list 1 2)) "circular"))

(test "realize-into! writes in row-major order"
  (let ((x (morph '((1. 2. 3.) (4. 5. 6.))))
        (vector (make-f64vector 6 0)))
    (assert-true (eq? vector (realize-into! (morph-transpose x) vector)))
    (assert-equal #f64(1 4 2 5 3 6) vector)
    (realize-into! (morph* x 2) vector)
    (assert-equal #f64(2 4 6 8 10 12) vector)))

(test "realize-into! is right when the expression reads the vector"
  (let* ((size 5000)
         (vector (list->s32vector (iota size)))
         (x (make-morphism vector (list size) 's32)))
    (realize-into! (morph+ (morph-reverse x) 1) vector)
    (assert-equal (iota size size -1) (s32vector->list vector))
    (realize-into! (morph-reverse x) vector)
    (assert-equal (iota size 1) (s32vector->list vector))))

(test "writing to the vector afterwards does not change the morphism"
  (let ((x (morph+ '(1. 2.) 1))
        (vector (make-f64vector 2 0)))
    (morph->scalar (morph-sum x))
    (realize-into! x vector)
    (f64vector-set! vector 0 9)
    (assert-equal '(2. 3.) (morph->list x))))

(test "a failed realize-into! leaves the vector as it was"
  (let ((vector (make-s64vector 5000 7)))
    (assert-error 'value 'morph-floor-quotient
                  (realize-into!
                   (morph-floor-quotient 1 (morph-range 4999 -1 -1))
                   vector))
    (assert-equal (make-s64vector 5000 7) vector)))

(test "realize-into! refuses a vector of the wrong kind or length"
  (let ((x (morph '(1. 2.))))
    (assert-error 'dtype 'realize-into! (realize-into! x (make-f32vector 2)))
    (assert-error 'dtype 'realize-into! (realize-into! x (vector 1 2)))
    (assert-error 'shape 'realize-into! (realize-into! x (make-f64vector 3)))))

(test "morph-check passes its value through while the condition holds"
  (let ((x (morph '(1 2))))
    (assert-equal '(2 3)
                  (morph->list (morph+ 1 (morph-check x (morph> x 0) "no"))))
    (assert-equal '(1 2)
                  (morph->list
                   (morph-check x (morph-zeros 0 #:dtype 'bool) "")))))

(test "a failed check has the user's message, and comes before what it guards"
  (let* ((x (morph '(1 0)))
         (checked (morph-check x (morph> x 0) "100% ~a wrong")))
    (assert-error 'value 'morph-check
                  (realize (morph-floor-quotient 1 checked)) "100% ~a wrong")
    (assert-error 'value 'morph-check (realize (morph-index checked 0)))
    (assert-error 'dtype 'morph-check (morph-check x x "not a mask"))))

(test "an error in a cached plan names the call of this run"
  (let ((zero (morph '(0))))
    (do ((i 0 (1+ i))) ((= i 2))
      (assert-error 'value 'morph-modulo
                    (morph->list (morph+ 1 (morph-modulo 1 zero)))))))

(test "80 TB is a memory error that guard catches, as a result or as scratch"
  (let ((huge (morph-ones '(10000000 1000000))))
    (assert-equal 'memory
                  (guard (error ((morph-error? error) (morph-error-kind error)))
                    (realize huge)))
    (assert-error 'memory 'morph-exp (realize (morph-exp huge))
                  "(10000000 1000000)")
    (assert-error 'memory 'morph-pad (realize (morph-sum (morph-pad huge 1))))
    (assert-equal 2. (morph->scalar (morph+ 1. 1.)))))

(test "catch sees the key morph-error"
  (assert-equal 'morph+
                (catch 'morph-error
                  (lambda () (morph+ '(1 2) '(1 2 3)))
                  (lambda (key origin . rest) origin))))

(test "an operation in an error's handler names itself"
  (assert-error 'shape 'morph*
                (with-exception-handler (lambda (_) (morph* '(1 2) '(1 2 3)))
                  (lambda () (morph+ '(1 2) '(1 2 3))))))

(test "morph-threads takes only a count, and defaults to MORPH_NUM_THREADS"
  (assert-error 'value 'morph-threads (parameterize ((morph-threads 0)) #t))
  (call-with-values
      (lambda ()
        (run-guile '(begin (use-modules (morph)) (display (morph-threads)))
                   #:env '(("MORPH_NUM_THREADS" . "5"))))
    (lambda (status output) (assert-equal "5" output))))

(test "sums have the same bits on any number of threads"
  (let* ((x (realize (morph-cast (morph-sin (morph-iota 3000000)) 'f32)))
         (sums (lambda (threads)
                 (parameterize ((morph-threads threads))
                   (map (lambda (shape axis)
                          (morph->list
                           (morph-sum (morph-reshape x shape) #:axis axis)))
                        '((-1) (-1 3) (-1 100) (5 -1)) '(0 0 0 1))))))
    (assert-equal (sums 1) (sums 2))
    (assert-equal (sums 1) (sums 7))))

(test "morph-explain says what is fused and who runs it, and computes nothing"
  (let* ((y (morph-sum (morph-exp (morph '(1. 2.)))))
         (text (output-of (lambda (port) (morph-explain y port)))))
    (for-each (lambda (part) (assert-true (string-contains text part)))
              '("1 kernel," "reduction f64 (2), on cpu" "exp sum" "result-1"))
    (assert-true (abstract-morphism? y))))

(test "morph->dot has a node for each term and an edge for each operand"
  (let* ((x (morph '(1. 2.)))
         (text (output-of (lambda (port) (morph->dot (morph* x x) port)))))
    (assert-equal '("digraph morphism {"
                    "  n1 [label=\"buffer\\nf64 (2)\", shape=box];"
                    "  n2 [label=\"multiply\\nf64 (2)\"];"
                    "  n1 -> n2;" "  n1 -> n2;" "  n2 [peripheries=2];" "}" "")
                  (string-split text #\newline))))

(test "morph-profile returns its thunk's values, and counts each kernel's runs"
  (let* ((x (morph '(1. 2.)))
         (port (open-output-string))
         (thunk (lambda ()
                  (do ((i 0 (1+ i))) ((= i 3)) (realize (morph-exp x)))
                  (values 1 2))))
    (assert-equal '(1 2)
                  (call-with-values (lambda () (morph-profile thunk port))
                    list))
    (let ((row (string-tokenize
                (cadr (string-split (get-output-string port) #\newline)))))
      (assert-equal "3" (cadr row))
      (assert-equal '("map" "f64" "(2):" "exp") (drop row 4)))))

(test "a reshaped view that is too large names the operation that made it"
  (assert-error 'memory 'morph-flatten
                (realize (morph-flatten
                          (morph-broadcast-to '(1. 2.) (list (expt 2 40) 2))))
                "(2199023255552)"))

(test "an index error leaves the vector of realize-into! as it was"
  (for-each (lambda (origin x)
              (let ((vector (f64vector 7 7 7)))
                (assert-error 'index origin (realize-into! x vector))
                (assert-equal #f64(7 7 7) vector)))
            '(morph-put morph-take)
            (list (morph-put (morph-ones 3) (morph '(0 9)) 2.0)
                  (morph-take (morph-ones 3) (morph '(0 1 9))))))
