;;; What the sampled rows of a CSV table have in common, and how one row stands
;;; to that.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv table)
  #:use-module (ice-9 match)
  #:use-module (morph core records)
  #:use-module (morph io csv rows)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-26)
  #:export (usual-rows only-numbers? describe-table table-width table-count
            table-class value-columns fits? complete? lone? valued odd))

(define-record-type <table>
  (make-table width count classes value-columns)
  table?
  ;; A row has at least WIDTH cells, and any past the first COUNT are empty.
  (width table-width)
  (count table-count)
  (classes table-classes)
  (value-columns value-columns))

(define (table-class table column)
  "Return the class of COLUMN's values, or #f if it is not a column of values."
  (and (< column (table-width table))
       (vector-ref (table-classes table) column)))

(define (of-count count rows)
  (filter (lambda (row) (= (row-count row) count)) rows))

(define (usual-rows rows)
  "Return the ROWS of the length that accounts for most cells, among lengths at
which some row has a value.  A tie goes to later rows, since titles come first."
  (fold (lambda (count best)
          (let ((rows (of-count count rows)))
            (if (> (* count (length rows)) (apply + (map row-count best)))
                rows
                best)))
        '()
        (delete-duplicates
         (map row-count
              (reverse (prefer (cut row-has? <> value-kinds) rows))))))

(define (only-numbers? row)
  (and (row-has? row number-kinds) (not (row-has? row other-kinds))))

(define (column-class rows column)
  "Return the class of COLUMN's middle value in ROWS; or #f if, from the first
value on, words are the majority."
  (let loop ((rows rows) (values '()) (lead 0))
    (match (and (pair? rows) (row-class (car rows) column))
      (#f (cond ((pair? rows) (loop (cdr rows) values lead))
                ((or (null? values) (negative? lead)) #f)
                (else (list-ref values (quotient (1- (length values)) 2)))))
      (#\w (loop (cdr rows) values (if (null? values) 0 (1- lead))))
      (class (loop (cdr rows) (cons class values) (1+ lead))))))

(define (unquote-names! rows)
  "Make words of the first of ROWS with a value, if its quotes set it apart."
  (let* ((kinds (char-set-adjoin value-kinds #\m #\M))
         (tail (or (find-tail (cut row-has? <> kinds) rows) '(#f)))
         (row (car tail)))
    (define (has? kinds column row)
      (string-index kinds (row-kind row column)))
    (define (below? kinds column)
      (any (cut has? kinds column <>) (cdr tail)))
    (define quoted
      (filter (cut has? "IMNABDT" <> row) (iota (if row (row-count row) 0))))
    (when (and row (not (row-has? row (char-set #\i #\m #\n)))
               (not (any (cut below? "IMNABDT" <>) quoted))
               (any (cut below? "imn" <>) quoted)
               (eq? row (find (lambda (other)
                                (>= (row-filled other) (row-filled row)))
                              rows)))
      (set-row-kinds! row (string-map (lambda (kind)
                                        (if (eqv? kind #\space) kind #\W))
                                      (row-kinds row))))))

(define (describe-table rows)
  "Return the table of ROWS, which have as many cells as the first with only
numbers, if the row above it agrees, or else as most."
  (let* ((index (list-index only-numbers? rows))
         (count (and index (row-count (list-ref rows index))))
         (above (and index (list-ref rows (max 0 (1- index)))))
         (usual (if (and index (> count 1) (= count (row-count above)))
                    (of-count count rows)
                    (usual-rows rows)))
         (columns (iota (apply max (map row-filled usual)))))
    (unquote-names! usual)
    (let ((classes (list->vector (map (cut column-class usual <>) columns))))
      (make-table (length columns) (row-count (car usual)) classes
                  (filter (cut vector-ref classes <>) columns)))))

(define (fits? table row)
  (and (>= (row-count row) (table-width table))
       (<= (row-filled row) (table-count table))))

(define (complete? table row)
  "Return true if ROW fills every column, but perhaps the first."
  (and (fits? table row)
       (not (string-index (row-kinds row) #\space 1 (table-width table)))))

(define (lone? table row)
  "Return true if ROW fills only the first of several columns, as titles do."
  (and (= (row-filled row) 1) (> (table-width table) 1)))

(define (valued table row)
  "Return the columns of values in which ROW has such a value."
  (filter (lambda (column)
            (eqv? (row-class row column) (table-class table column)))
          (value-columns table)))

(define (odd table row)
  "Return the columns of values in which ROW has something else."
  (filter (lambda (column)
            (let ((class (row-class row column)))
              (and class (not (eqv? class (table-class table column))))))
          (value-columns table)))
