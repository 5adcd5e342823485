;;; Leaving out of large data what a picture has no room to show.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot thinning)
  #:use-module (morph)
  #:use-module (morph ops arguments axes)
  #:use-module (morph plot ranges)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-4)
  #:export (thin-line
            thin-points
            fit-pixels))

(define most-unthinned 10000)

(define (cells-along x range count)
  "Return which of COUNT equal parts of RANGE holds each of X; 0 for NaN."
  (morph-cast (morph-clip (morph* (morph- x (car range))
                                  (/ count (range-span range)))
                          0 (1- count))
              's32))

(define (rows-at columns positions)
  (let ((positions (morph-from-list positions (list (length positions)) 's64)))
    (map (lambda (column) (morph-take column positions)) columns)))

(define (turning-points strips ys)
  "Return the positions of the first, least, greatest and last of YS in each run
of equal STRIPS, in order."
  (define count (f64vector-length ys))
  (let next-run ((start 0) (kept '()))
    (if (= start count)
        (reverse! kept)
        (let scan ((i start) (low start) (high start))
          (if (and (< i count)
                   (= (s32vector-ref strips i) (s32vector-ref strips start)))
              (let ((y (f64vector-ref ys i)))
                (scan (1+ i)
                      (if (< y (f64vector-ref ys low)) i low)
                      (if (> y (f64vector-ref ys high)) i high)))
              (next-run i (append! (delete-duplicates
                                    (list (1- i) (max low high) (min low high)
                                          start))
                                   kept)))))))

(define (thin-line x y x-range)
  "Return a list of X and Y for a line that looks the same.  Y is NaN at gaps."
  (if (<= (morph-size x) most-unthinned)
      (list x y)
      (rows-at (list x y)
               (turning-points
                (morph->srfi-4 (morph-where (morph-isnan y) -1
                                            (cells-along x x-range 1600)))
                (morph->srfi-4 y #:frozen? #t)))))

(define (thin-points columns x-range y-range)
  "Return COLUMNS, a list of finite x, y and any more, with only the last of the
points that nearly cover each other."
  (define count (morph-size (first columns)))
  (define-values (across down) (values 320 240))
  (if (<= count most-unthinned)
      columns
      (let* ((cells (morph+ (cells-along (first columns) x-range across)
                            (morph* (cells-along (second columns) y-range down)
                                    across)))
             (latest (morph-put (morph-full (* across down) -1) cells
                                (morph-iota count) #:combine 'max))
             (kept (morph-sort (morph-index latest (morph>= latest 0)))))
        (map (lambda (column) (morph-take column kept)) columns))))

(define (fit-pixels matrix least most)
  "Return MATRIX with at most MOST rows, by averaging, and at least LEAST, by
repeating; and how many of MATRIX's own rows each of them stands for."
  (let* ((rows (car (shape-list matrix)))
         (group (ceiling-quotient rows most))
         (copies (ceiling-quotient least rows)))
    (if (> group 1)
        (let ((padded (morph-pad matrix `((0 ,(modulo (- rows) group)) (0 0))
                                 'constant +nan.0)))
          (values (morph-nanmean
                   (morph-reshape padded
                                  (list (ceiling-quotient rows group) group -1))
                   #:axis 1)
                  group))
        (values (morph-repeat matrix copies #:axis 0) (/ copies)))))
