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
            averaged-rows))

(define most-unthinned 10000)

(define (cells-along x range count)
  "Return which of COUNT equal parts of RANGE, from 1, holds each of X.  All
that lies before is in part 0, and all that lies after in one more."
  (morph-cast (morph-clip (morph+ 1 (morph* (morph- x (car range))
                                            (/ count (range-span range))))
                          0 (1+ count))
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

(define (thin-line x y x-range width)
  "Return a list of X and Y for a line that looks the same on WIDTH pixels.  Y
is NaN at gaps."
  (if (<= (morph-size x) most-unthinned)
      (list x y)
      (rows-at (list x y)
               (turning-points
                (morph->srfi-4 (morph-where (morph-isnan y) -1
                                            (cells-along x x-range
                                                         (* 2 width))))
                (morph->srfi-4 y #:frozen? #t)))))

(define (thin-points columns ranges size)
  "Return COLUMNS, a list of x and y within RANGES and any more, with only the
last of the points that nearly cover each other on SIZE, a list of pixels."
  (define count (morph-size (first columns)))
  (if (<= count most-unthinned)
      columns
      (let* ((counts (map (lambda (pixels) (quotient (* 2 pixels) 5)) size))
             (cells (map cells-along columns ranges counts))
             (across (+ 2 (first counts)))
             (latest (morph-put (morph-full (* across (+ 2 (second counts))) -1)
                                (morph+ (first cells)
                                        (morph* (second cells) across))
                                (morph-iota count) #:combine 'max))
             (kept (morph-sort (morph-index latest (morph>= latest 0)))))
        (map (lambda (column) (morph-take column kept)) columns))))

(define (averaged-rows x group)
  "Return the mean of each GROUP rows of X, without NaN.  The last may be
fewer."
  (let* ((rows (car (shape-list x)))
         (whole (* group (quotient rows group))))
    (define (means start end group)
      (morph-nanmean (morph-reshape (morph-index x (slice start end))
                                    (cons* -1 group (cdr (shape-list x))))
                     #:axis 1))
    (cond ((= group 1) x)
          ((or (= whole rows) (zero? whole)) (means 0 rows (min rows group)))
          (else (morph-concat (list (means 0 whole group)
                                    (means whole rows (- rows whole))))))))
