;;; Arrays of more than 2^31 elements, and positions past 2^32.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support caps) (support harness) (morph))

;; A prime period, so that a position cut to 32 bits gives another element.
(define period 251)
(define rows 8555756)
(define size (* rows period))           ;2^31 + 11,108
(define far (+ (expt 2 31) 5))

(define pattern (realize (morph-iota period #:dtype 'u8)))
(define (element position) (modulo position period))
(define pattern-sum (/ (* period (1- period)) 2))

(define stored
  (delay (morph-flatten
          (realize (morph+ (morph-broadcast-to pattern (list rows period))
                           0)))))

(define-syntax-rule (test-with (x) name body ...)
  (test name
    (skip-without-memory (ash 6 30))
    (let ((x (force stored)))
      body ...)))

(define (elements x positions)
  (map (lambda (position) (morph-ref x position)) positions))

(define positions (list 0 (1- (expt 2 31)) (expt 2 31) far (1- size)))

(test-with (x) "such an array is stored whole"
  (assert-true (> size far))
  (assert-equal size (morph-nbytes x))
  (assert-equal (map element positions) (elements x positions)))

(test-with (x) "a map reads and writes every element"
  (let ((y (realize (morph+ x 3))))
    (assert-equal (map (lambda (position) (+ 3 (element position))) positions)
                  (elements y positions))
    (assert-equal size (morph->scalar
                        (morph-count-nonzero (morph= (morph- y x) 3))))
    ;; One element changes, in place.
    (let ((z (realize (morph-set (morph-donate y) 255 far))))
      (assert-equal far (morph->scalar (morph-argmax z))))))

(test-with (x) "reductions see every element once"
  (let ((table (morph-reshape x (list rows period))))
    (assert-equal (* rows pattern-sum) (morph->scalar (morph-sum x)))
    (assert-equal (map (lambda (k) (* k rows)) (iota period))
                  (morph->list (morph-sum table #:axis 0)))
    (assert-true (morph-all? (morph= (morph-max table #:axis 1) (1- period))))))

(test-with (x) "views reach the far end"
  (define (copied view) (morph->list (morph+ view 0)))
  (assert-equal (map element (iota 300 far))
                (copied (morph-index x (slice far (+ far 300)))))
  (assert-equal (map element (iota 3 (1- size) -1))
                (copied (morph-index (morph-reverse x) (slice 0 3))))
  (assert-equal (map element (list 0 far))
                (copied (morph-index x (slice 0 #f far))))
  (assert-equal (iota period)
                (copied (morph-index
                         (morph-transpose (morph-reshape x (list rows period)))
                         #t -1))))

(test-with (x) "so does a gather"
  (let ((many (append positions (iota 100 far 97))))
    (assert-equal (map element many) (morph->list (morph-take x many)))
    (assert-equal (map element many)
                  (morph->list (morph-take x (morph many #:dtype 'u32)))))
  (assert-equal (list (iota period))
                (morph->list (morph-take (morph-reshape x (list rows period))
                                         '(-1))))
  (assert-equal (map element (iota 2 far))
                (morph->list (morph-dynamic-slice x (list far) '(2))))
  (assert-error 'index 'morph-take (realize (morph-take x (list size)))))

(test "a count passes 2^32, in no memory"
  (let* ((count (+ (expt 2 32) 77))
         (ones (morph-broadcast-to (morph 1 #:dtype 'u8) count)))
    (assert-equal count (morph->scalar (morph-sum ones)))
    (assert-equal (1- count) (morph-ref (morph-iota count) -1))))
