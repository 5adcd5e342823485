;;; morph-group-by, against a plain reference over lists.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support harness)
             (ice-9 receive)
             (srfi srfi-1))

(define (grouped op keys x . options)
  (receive (keys results) (apply morph-group-by op keys x options)
    (list (if (list? keys) (map morph->list keys) (morph->list keys))
          (morph->list results))))

(define operations '(count sum mean min max var std median))

(define (plain op numbers)
  (define count (length numbers))
  (define (mean numbers) (/ (apply + numbers) count))
  (case op
    ((count) count)
    ((sum) (apply + numbers))
    (else
     (if (null? numbers)
         +nan.0
         (case op
           ((mean) (mean numbers))
           ((min) (apply min numbers))
           ((max) (apply max numbers))
           ((var) (let ((centre (mean numbers)))
                    (mean (map (lambda (x) (expt (- x centre) 2)) numbers))))
           ((std) (sqrt (plain 'var numbers)))
           ((median) (let ((sorted (sort numbers <)))
                       (/ (+ (list-ref sorted (quotient (1- count) 2))
                             (list-ref sorted (quotient count 2)))
                          2))))))))

(define (assert-as-plain operations keys numbers)
  (let ((groups (make-hash-table)))
    (for-each (lambda (key x)
                (unless (nan? key)
                  (hashv-set! groups key
                              (append (if (nan? x) '() (list x))
                                      (hashv-ref groups key '())))))
              keys numbers)
    (let ((distinct (sort (hash-map->list (lambda (key _) key) groups) <))
          (keys (morph keys))
          (x (morph numbers)))
      (for-each (lambda (op)
                  (let ((got (grouped op keys x)))
                    (assert-equal distinct (first got))
                    (assert-close (map (lambda (key)
                                         (plain op (hashv-ref groups key)))
                                       distinct)
                                  (second got) #:atol 1e-9)))
                operations))))

(define state (seed->random-state 19))

(define (draws count make)
  (list-tabulate count (lambda (i) (make))))

(define (gappy)
  (if (zero? (random 4 state)) +nan.0 (random:normal state)))

(test "each operation agrees with its definition, for every sort of key"
  (for-each (lambda (key)
              (assert-as-plain operations (draws 60 key) (draws 60 gappy))
              (assert-as-plain operations (draws 60 key)
                               (draws 60 (lambda () (- (random 9 state) 4)))))
            (list (lambda () (- (random 20 state) 7))
                  (lambda () (* 86400 (+ 19000 (random 9 state))))
                  (lambda () (* (- (random 3 state) 1) (1- (ash 1 63))))
                  (lambda () (expt 7 (random 20 state)))
                  (lambda () (/ (random 9 state) 4.))
                  (lambda () (list-ref '(+nan.0 1. 3. -2.) (random 4 state)))
                  (lambda () (list-ref '(-inf.0 +inf.0 0.) (random 3 state))))))

(test "long columns agree too, with rare keys and with values that nearly tie"
  (let ((count 70001))
    (assert-as-plain '(sum min max median)
                     (draws count (lambda () (random 5 state)))
                     (draws count gappy))
    (assert-as-plain '(count)
                     (cons* 0 1 (draws count (lambda ()
                                               (* 1000000 (random 9 state)))))
                     (make-list (+ count 2) 1))
    (assert-as-plain '(count)
                     (draws 20000 (lambda () (random (ash 1 60) state)))
                     (make-list 20000 1))
    (let* ((ulps (map (lambda (i) (- (modulo (* i 7919) 20001) 10000))
                      (iota 20001)))
           (x (map (lambda (ulp) (+ 1.5 (* ulp (expt 2. -52)))) ulps)))
      (assert-equal '((0 900) (-1.5 1.5))
                    (grouped 'median
                             (append (map (const 900) x) (map (const 0) x))
                             (append x (map - x)))))))

(test "several keys come back as a list, in the order of the first"
  (assert-equal '(((#f #f #t #t) (0.5 7.0 0.5 2.5) (3 3 3 -1)) (2 16 4 9))
                (grouped 'sum
                         '((#t #f #t #t #f #f) (2.5 0.5 0.5 2.5 7.0 +nan.0)
                           (-1 3 3 -1 3 3))
                         '(1 2 4 8 16 32)))
  (assert-equal '(((1 2)) (1 2)) (grouped 'count '((2 1 2)) '(0 0 0))))

(test "both zeros are one key"
  (assert-equal '(2 1) (cadr (grouped 'count '(-0.0 0.5 0.0) '(1 1 1)))))

(test "each column of a matrix is grouped apart"
  (assert-equal '((1 2) ((3.0 +nan.0) (3.0 2.0)))
                (grouped 'mean '(2 1 2) '((1 2) (3 +nan.0) (5 +nan.0)))))

(test "keys keep their dtype, and results have that of the reduction"
  (for-each (lambda (op dtypes)
              (for-each (lambda (from to)
                          (receive (keys results)
                              (morph-group-by op (morph '(1 0) #:dtype from)
                                              (morph '(1 0) #:dtype from))
                            (assert-equal (list op from to)
                                          (list op (morph-dtype keys)
                                                (morph-dtype results)))))
                        '(bool u8 f16 f32) dtypes))
            '(count sum mean max std median)
            '((s64 s64 s64 s64) (s64 u64 f16 f32) (f64 f64 f16 f32)
              (bool u8 f16 f32) (f64 f64 f16 f32) (f64 f64 f16 f32)))
  (assert-equal '((-128 127) (1 2))
                (grouped 'count #s8(127 -128 127) '(0 0 0)))
  (assert-equal '((18446744073709551614 18446744073709551615) (2 1))
                (grouped 'max #u64(18446744073709551615 18446744073709551614)
                         '(1 2))))

(test "#:ddof lessens the divisor"
  (assert-equal '((1 2) (2.0 +nan.0))
                (grouped 'var '(1 1 2) '(1 3 5) #:ddof 1)))

(test "no mean or deviation overflows, vanishes or cancels on the way"
  (let ((keys '(0 0 1 1 2 2))
        (x '(1.5e308 1.7e308 1e-200 3e-200 1000000000.25 1000000000.75)))
    (assert-close '(1.6e308 2e-200 1000000000.5) (cadr (grouped 'mean keys x)))
    (assert-close '(1e307 1e-200 0.25) (cadr (grouped 'std keys x)))))

(test "no rows make no groups"
  (for-each (lambda (op)
              (assert-equal '(() ()) (grouped op '() '()))
              (assert-equal '((() ()) ())
                            (grouped op '((+nan.0) (1)) '(1.0))))
            operations))

(test "a skipped value has no gradient, and spoils none"
  (for-each (lambda (op gradient)
              (assert-close gradient
                            (morph->list
                             ((morph-grad
                               (lambda (x)
                                 (receive (keys results)
                                     (morph-group-by op '(0 0 0) x)
                                   (morph-sum results))))
                              #f64(1 +nan.0 5)))))
            '(sum mean var max median)
            '((1 0 1) (0.5 0 0.5) (-2 0 2) (0 0 1) (0.5 0 0.5))))

(test "wrong arguments are refused"
  (assert-error 'value 'morph-group-by (grouped 'mode '(1) '(1)) "median")
  (assert-error 'value 'morph-group-by (grouped 'var '(1) '(1) #:ddof 'a))
  (assert-error 'shape 'morph-group-by (grouped 'sum '(1 2) '(1)) "(2) and (1)")
  (assert-error 'shape 'morph-group-by (grouped 'sum (morph-eye 2) '(1 2)))
  (assert-error 'shape 'morph-group-by (grouped 'sum '(1) 1))
  (assert-error 'dtype 'morph-group-by (grouped 'sum '(1+i) '(1)) "real"))
