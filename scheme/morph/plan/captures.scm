;;; The arrays that a loop or a branch only reads.  A large view is read where
;;; it lies, by a nested plan that is made for its strides, unless a copy of it
;;; is repaid.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan captures)
  #:use-module (ice-9 match)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph plan values)
  #:use-module (srfi srfi-1)
  #:export (read-in-place?))

;; Views of up to so many bytes are copied, and share the plans of arrays.
(define most-copied-for-branch (* 64 1024))
(define most-copied-for-loop (* 8 1024 1024))

(define (viewed value)
  "Return the value whose memory VALUE is a view of, which may be itself; or #f
if the strides there would be known only at run time."
  (define (below) (car (value-operands value)))
  (define (given fixed result) (and (not (has-sizes? fixed)) result))
  (case (value-kind value)
    ((leaf) (given (value-strides value) value))
    ((check) (viewed (below)))
    ((view) (given (cdr (value-params value)) (viewed (below))))
    ((reshape) (given (list (value-shape value) (value-shape (below)))
                      (viewed (below))))
    (else (given (contiguous-strides (value-shape value)) value))))

(define (dense-rows? value)
  "Return true if VALUE's elements are neighbours along its last axis."
  (define (below) (car (value-operands value)))
  (define (last-axis x) (1- (vector-length (value-shape x))))
  (or (negative? (last-axis value))
      (case (value-kind value)
        ((leaf) (eqv? (vector-ref (value-strides value) (last-axis value)) 1))
        ((check reshape) (dense-rows? (below)))
        ((view) (and (equal? (last (value-params value))
                             `((,(last-axis (below)) . 1)))
                     (dense-rows? (below))))
        (else #t))))

(define (stored-size value)
  "Return how many elements VALUE takes at most.  A leaf may repeat them."
  (define (reach extent stride)
    (* (abs stride) (1- (present-value extent))))
  (let ((size (present-value (value-size value))))
    (if (eq? (value-kind value) 'leaf)
        (min size (apply + 1 (map reach (vector->list (value-shape value))
                                  (vector->list (value-strides value)))))
        size)))

(define (copy-wasted? view source loop? in-block?)
  (let ((part (present-value (value-size view)))
        (whole (stored-size source)))
    (cond ((> part whole))
          ;; Each turn would gather the elements again.
          ((and loop? (not (dense-rows? view))) #f)
          ;; Only the part would be computed, straight into the copy.
          ((memq (value-kind source) '(map reduce iota constant)) #f)
          ;; A reader of the whole may keep a state from an update in place.
          (else (or (not in-block?) (>= (* 2 part) whole))))))

(define (read-in-place? call position operand in-block?)
  "Return true if CALL is a loop or a branch that should read its OPERAND, at
POSITION, with whatever strides that has.  IN-BLOCK? is true if it is nested."
  (match (kernel-call-control call)
    (#f #f)
    ((form _ read seeds)
     (let ((loop? (not (memq form '(if scope)))))
       (and (> (present-bytes (value-node operand))
               (if loop? most-copied-for-loop most-copied-for-branch))
            (not (memv (- position read) seeds))
            (and=> (viewed operand)
                   (lambda (source)
                     (copy-wasted? operand source loop? in-block?))))))))
