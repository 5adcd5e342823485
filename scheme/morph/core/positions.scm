;;; Searching a long list again and again, in constant time.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core positions)
  #:use-module (srfi srfi-1)
  #:export (position-finder
            without-repeats))

(define (position-finder items)
  "Return the procedure that gives the first position in the list ITEMS of what
is eq? to its argument, or #f."
  (let ((table (make-hash-table (length items))))
    (let next ((items items) (position 0))
      (when (pair? items)
        (hashq-create-handle! table (car items) position)
        (next (cdr items) (1+ position))))
    (lambda (item) (hashq-ref table item))))

(define (without-repeats items)
  "Like delete-duplicates with eq?, for a list of ITEMS that are not #f."
  (let ((position-of (position-finder items)))
    (filter-map (lambda (item position)
                  (and (= position (position-of item)) item))
                items (iota (length items)))))
