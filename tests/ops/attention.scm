;;; Attention.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph blas)
             (morph graph node)
             (morph graph primitive)
             (srfi srfi-1)
             (support harness)
             (support layers))

(define (attend . arguments)
  (morph->list (apply attention-morphism arguments)))

(define (as-defined? . arguments)
  (agrees? (apply plain-attention arguments)
           (apply attention-morphism arguments)))

(define (zeros . shape)
  (morph-zeros shape #:dtype 'f32))

(define (waves . shape)
  "Return a large array of f32 quickly."
  (realize (morph-cast (morph-sin (morph-reshape (morph-iota (apply * shape))
                                                 shape))
                       'f32)))

;;; Values

(test "the weights are the softmax of the scaled scores"
  ;; The scores 0 and log 3 give the weights 1/4 and 3/4.
  (let ((k `((0 0 0 0) (,(log 3) 0 0 0)))
        (v '((4 0) (8 -4))))
    (assert-close '((7 -3)) (attend '((2 0 0 0)) k v))
    (assert-close '((7 -3)) (attend '((1 0 0 0)) k v 1))
    (assert-close '((7 -3)) (attend '((4 0 0 0)) k v (morph 0.25)))
    (assert-close '((6 -2)) (attend '((4 0 0 0)) k v 0))))

(test "a row with no key gives zeros"
  (let ((q '((1) (1))) (v '((10) (20))))
    (assert-equal '((15.) (0.)) (attend q q v #:mask '((#t #t) (#f #f))))
    (assert-equal '((15.) (0.)) (attend q q v #:mask '((0.) (-inf.0))))
    (assert-equal '((0.) (10.)) (attend q '((1)) '((10)) #:causal? #t))
    (assert-equal '((0. 0.)) (attend (zeros 1 3) (zeros 0 3) (zeros 0 2)))))

(test "causal attention lines up the last query with the last key"
  (assert-close '((1.5) (3))
                (attend (zeros 2 1) (zeros 3 1) '((1) (2) (6)) #:causal? #t)))

(test "each head of the keys serves consecutive heads of the queries"
  (assert-equal '(((1.)) ((1.)) ((2.)) ((2.)))
                (attend (zeros 4 1 1) (zeros 2 1 1) '(((1)) ((2))))))

(test "the result has the promoted dtype, whatever the mask's and the scale's"
  (define (dtype q k v)
    (morph-dtype (attention-morphism (morph '((1)) #:dtype q)
                                     (morph '((1)) #:dtype k)
                                     (morph '((1)) #:dtype v)
                                     (morph 1.) #:mask '(0.))))
  (assert-equal '(f16 f32 f64 f64)
                (map dtype '(f16 f16 f32 s32) '(f16 bf16 f32 s32)
                     '(f16 f16 f64 s32))))

(test "empty extents give empty results, and no width gives the mean"
  (assert-equal '() (attend (zeros 0 2) (zeros 3 2) (zeros 3 2)))
  (assert-equal '(() ()) (attend (zeros 2 2) (zeros 3 2) (zeros 3 0)))
  (assert-equal '() (attend (zeros 0 2 2) (zeros 0 3 2) (zeros 0 3 2)))
  (assert-equal '((2.)) (attend (zeros 1 0) (zeros 2 0) '((1) (3)))))

(test "huge scores do not overflow, nor does the lowest finite mask hide a key"
  (let ((v (morph '((1) (3)) #:dtype 'f32)))
    (assert-equal '((3.)) (attend (morph-full '(1 1) 1e30 #:dtype 'f32) v v))
    (assert-equal '((2.)) (attend (zeros 1 1) v v #:mask -3.4e38))))

(test "NaN or infinity in a hidden key or value reaches no result"
  (for-each
   (lambda (queries)
     (let* ((q (random-array (list queries 32) 'f32))
            (k (random-array '(200 32) 'f32))
            (v (random-array '(200 20) 'f32))
            (shown (morph!= (morph-iota 200) 199))
            (bad-k (morph-set k +nan.0 199 3))
            (bad-v (morph-set v +inf.0 199 19))
            (expected (plain-attention q k v #:mask shown)))
       (for-each (lambda (mask)
                   (assert-true (agrees? expected
                                         (attention-morphism q bad-k bad-v
                                                             #:mask mask))))
                 (list shown (morph-where shown 0. -inf.0)))
       (let ((causal (attention-morphism q bad-k bad-v #:causal? #t)))
         (assert-true (morph-all? (morph-isnan (morph-index causal -1))))
         (assert-true (agrees? (drop-right (plain-attention q k v #:causal? #t)
                                           20)
                               (morph-index causal '(slice 0 -1)))))))
   '(2 40)))

(test "a NaN score makes its own row NaN, and no other"
  (for-each
   (lambda (queries keys)
     (let ((nans (morph-isnan
                  (attention-morphism (morph-set (waves queries 32) +nan.0 1 0)
                                      (waves keys 32) (waves keys 4)))))
       (assert-equal (map (lambda (row) (make-list 4 (= row 1))) (iota queries))
                     (morph->list nans))))
   '(2 2 30 30) '(5 5000 5 5000)))

(test "transposed heads give what their copies give"
  (let* ((views (map (lambda (_)
                       (morph-swap-axes (random-array '(2 70 3 8) 'f32) 1 2))
                     '(q k v)))
         (copies (map (lambda (x) (morph (morph->list x) #:dtype 'f32)) views)))
    (assert-equal (apply attend copies) (apply attend views))))

;;; Against the definition

(test "random attentions agree with the definition"
  (assert-equal '() (failing-attentions 0 150)))

(test "random attentions agree under the fallback backend, and without BLAS"
  (let ((backend (active-blas-backend)))
    (register-blas-backend! (make-fallback-backend))
    (assert-equal '() (failing-attentions 1000 15))
    (register-blas-backend! backend)
    (disable-blas!)
    (assert-equal '() (failing-attentions 1100 15))
    (enable-blas!)))

(test "random attentions agree on each CPU variant"
  (for-each
   (lambda (variant)
     (call-with-values
         (lambda ()
           (run-guile '(write ((@ (support layers) failing-attentions) 2000 50))
                      #:env `(("MORPH_CPU" . ,variant))))
       (lambda (status output)
         (assert-equal '(0 "()") (list status output)))))
   '("baseline" "avx2")))

(test "the composed form agrees with the definition"
  (for-each
   (lambda (seed)
     (seed-cases! seed)
     (let* ((arguments (random-attention))
            (node (let unwrap ((x (apply attention-morphism arguments)))
                    (if (eq? (primitive-name (primitive-of x)) 'attention)
                        x
                        (unwrap (car (operands-of x)))))))
       (assert-true (agrees? (apply plain-attention arguments)
                             ((primitive-composed (primitive-of node))
                              (operands-of node) (params-of node))))))
   (iota 30 3000)))

(test "keys that are split among tasks agree with the definition"
  (let ((k (waves 5000 16))
        (v (morph-reverse (waves 5000 16)))
        (late (morph> (morph-iota 5000) 4000)))
    (for-each
     (lambda (q)
       (assert-true (as-defined? q k v 2 #:causal? #t))
       (assert-true (as-defined? q k v #:mask late))
       (assert-true (as-defined? q k v #:mask (morph #f))))
     (list (waves 1 16) (waves 2 1 16) (waves 9 16)))))

(test "very wide rows agree with the definition"
  ;; The scores of whole numbers are exact, however many terms they have.
  (assert-true (as-defined? (morph-round (waves 17 2000))
                            (morph-round (waves 20 2000))
                            (waves 20 3000) 1/512)))

(test "a million keys are averaged accurately"
  (for-each
   (lambda (queries)
     (let ((v (morph-broadcast-to (realize (morph-full '(16) 0.1 #:dtype 'f32))
                                  '(1000000 16))))
       (assert-close (make-list queries (make-list 16 0.1))
                     (attend (zeros queries 16) v v) #:rtol 5e-6)))
   '(1 16)))

;;; Resources

(test "no bit depends on the number of threads"
  (for-each
   (lambda (queries keys)
     (let ((q (waves 3 queries 32)) (k (waves 3 keys 32)))
       (define (bits threads)
         (parameterize ((morph-threads threads))
           (morph->srfi-4 (attention-morphism q k k #:causal? #t))))
       (assert-equal (list (bits 1) (bits 1)) (list (bits 2) (bits 5)))))
   '(1 300 70) '(20000 300 6000)))

(test "one plan serves every scale"
  (let ((x (realize (morph '((0.) (1.))))))
    (for-each (lambda (scale)
                (assert-close `((0.5) (,(/ (1+ (exp (- scale))))))
                              (attend x x x scale)))
              '(1 2.5 -3))))

(test "16384 positions take under 8 MB beyond the result"
  (call-with-values
      (lambda ()
        (run-guile
         '(begin
            (use-modules (morph) (srfi srfi-4))
            (let* ((x (make-morphism (make-f32vector (* 16384 64) 0.5)
                                     '(16384 64) 'f32))
                   (shown (morph< (morph-iota 16384) 16000))
                   (y (realize (attention-morphism x x x #:causal? #t
                                                   #:mask shown))))
              (write (list (morph-ref y -1 -1)
                           (assq-ref (morph-memory-stats) 'peak-bytes)))))
         #:env '(("MORPH_NUM_THREADS" . "8"))))
    (lambda (status output)
      (assert-equal 0 status)
      (let ((answer (call-with-input-string output read))
            (result-bytes (* 16384 64 4)))
        (assert-close 0.5 (first answer) #:rtol 1e-6)
        (assert-true (< 0 (- (second answer) result-bytes) 8e6))))))

;;; Bad input

(define-syntax-rule (assert-refused kind text argument ...)
  (assert-error kind 'attention-morphism (attention-morphism argument ...)
                text))

(test "shapes that do not match are errors"
  (assert-refused 'shape "two axes" (zeros 3) (zeros 2 3) (zeros 2 3))
  (assert-refused 'shape "widths" (zeros 2 3) (zeros 2 4) (zeros 2 3))
  (assert-refused 'shape "numbers of keys" (zeros 2 3) (zeros 2 3) (zeros 5 3))
  (assert-refused 'shape "do not divide"
                  (zeros 4 1 1) (zeros 3 1 1) (zeros 3 1 1))
  (assert-refused 'shape "broadcast" (zeros 4 1 1) (zeros 2 1 1) (zeros 4 1 1))
  (assert-refused 'shape "broadcast"
                  (zeros 4 1 1 1) (zeros 2 1 1 1) (zeros 2 1 1 1))
  (assert-refused 'shape "mask" (zeros 2 1) (zeros 3 1) (zeros 3 1)
                  #:mask (zeros 3 2)))

(test "complex operands, integer masks and scales that are no real are errors"
  (let ((x (zeros 2 2)))
    (assert-refused 'dtype "c64" x x '((1+i) (2)))
    (assert-refused 'dtype "mask" x x x #:mask '(1 0))
    (for-each (lambda (scale) (assert-refused 'value "scale" x x x scale))
              (list 'one 1+i x))))
