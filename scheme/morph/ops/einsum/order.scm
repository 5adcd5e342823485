;;; Choosing which two of einsum's operands to contract next.  Here a set of
;;; labels is an integer with a bit for each.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops einsum order)
  #:use-module (srfi srfi-1)
  #:export (cheapest-pair))

;; Every order of this many operands is tried.  More are first reduced greedily.
(define exhaustive-limit 5)

(define (without sets i j)
  (filter-map (lambda (set position)
                (and (not (= position i)) (not (= position j)) set))
              sets (iota (length sets))))

(define (least-pair count cost)
  "Return (cost i j) for the positions I < J < COUNT with the least (COST I J)."
  (reduce (lambda (pair best) (if (< (car pair) (car best)) pair best))
          #f
          (append-map (lambda (j)
                        (map (lambda (i) (list (cost i j) i j)) (iota j)))
                      (iota count))))

(define (cheapest-pair terms output extents)
  "Return the positions (I J) of the two of TERMS to contract first.  TERMS are
lists of labels, like OUTPUT, and EXTENTS is an alist from each label."
  (define (->set labels)
    (fold (lambda (entry bit set)
            (if (memq (car entry) labels) (logior set (ash 1 bit)) set))
          0 extents (iota (length extents))))
  (define (size set)
    (let loop ((set set) (extents extents) (size 1))
      (if (zero? set)
          size
          (loop (ash set -1) (cdr extents)
                (if (odd? set) (* size (cdar extents)) size)))))
  (define kept (->set output))
  (define (search sets)
    (least-pair
     (length sets)
     (lambda (i j)
       (let* ((a (list-ref sets i))
              (b (list-ref sets j))
              (others (without sets i j))
              (result (logand (logior a b) (apply logior kept others))))
         (cond ((> (length terms) exhaustive-limit)
                ;; What shrinks the data most; outer products come last.
                (if (logtest a b)
                    (- (size result) (size a) (size b))
                    (* (1+ (size result)) (expt 2 64))))
               ((null? others) (size (logior a b)))
               (else (+ (size (logior a b))
                        (car (search (cons result others))))))))))
  (if (null? (cddr terms))
      '(0 1)
      (cdr (search (map ->set terms)))))
