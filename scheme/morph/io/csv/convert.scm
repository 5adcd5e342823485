;;; Converting a CSV table's cells.  The first rows suggest a type for each
;;; column, and one that later rows contradict is converted again.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv convert)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core extension)
  #:use-module (morph graph node)
  #:use-module (morph io csv rows)
  #:use-module (morph io csv table)
  #:use-module (morph io csv types)
  #:use-module (morph io names)
  #:use-module (morph io sources)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-26)
  #:export (convert))

;; A column is a vector that C reads and sets: see %csv-fill.
(define (index-of column) (vector-ref column 0))
(define (type-of column) (vector-ref column 1))
(define (facts-of column) (vector-ref column 2))
(define (column-dtype column) (vector-ref column 3))
(define (storage-of column) (vector-ref column 4))
(define (levels-of column) (vector-ref column 7))

(define (make-column index)
  (vector index 0 0 #f #f 0 #f '()))

(define (missing-element missing dtype)
  "Return the storage of MISSING as DTYPE; or #f if it is #f, or not an integer
where DTYPE needs one."
  (and missing
       (or (dtype-inexact? dtype)
           (and (integer? missing) (< (abs missing) (ash 1 64))))
       (let ((storage (%make-storage dtype 1)))
         (%element-set! storage dtype 0 (scalar->element missing dtype))
         storage)))

(define (raise-fault dialect table names columns cause place index)
  (define texts (%csv-texts dialect place))
  (define text (quoted (if (< index (length texts)) (list-ref texts index) "")))
  (define column (find (lambda (column) (= (index-of column) index)) columns))
  (define (refuse hint . message)
    (apply cell-error dialect names place index `(,@message #:hint ,hint)))
  ;; In the order of enum csv_cause.
  (case (list-ref '(#f quote ragged comment kind mark unit order unfit missing)
                  cause)
    ((quote) (refuse "inside quotes, a quote is written twice"
                     "the quote in ~a is not closed at the cell's end" text))
    ((ragged) (refuse (simple-format #f "the delimiter is taken to be ~s; see \
#:delimiter, #:decimal, #:skip-lines and #:skip-footer"
                                     (dialect-ref dialect 'delimiter))
                      "this row has ~a cell~a, but the table has ~a"
                      (length texts) (if (null? (cdr texts)) "" "s")
                      (table-width table)))
    ((comment) (refuse "say #:comment #\\# or #:comment #f"
                       "this line may be a comment, or a row of data"))
    ((kind) (refuse "#:missing-marks lists texts that mean no value, and \
#:date-format spells dates; for text, say #:text 'skip or 'encode, and list a \
column that has values or bounds in #:text-columns"
                    "~a is not a ~a" text
                    (let ((type (type-of column)))
                      (cond ((has? type amount) "number with a unit")
                            ((has? type date time) "date or time like the rest")
                            ((has? type truth) "boolean")
                            (else "number")))))
    ((mark) (refuse "say #:decimal #\\. or #:decimal #\\,"
                    (if (dialect-ref dialect 'sure?)
                        "~a does not go with the file's decimal mark"
                        "~a may have a decimal mark, or one between thousands")
                    text))
    ((unit) (refuse "give the column one unit, or list it in #:text-columns"
                    "~a has another unit than the ~a above it" text
                    (quoted (car (levels-of column)))))
    ((order) (refuse "spell it, as with #:date-format \"%d/%m/%Y\""
                     "the column leaves the date ~a in doubt" text))
    ((unfit) (refuse "use a wider or a floating #:dtype, or #:text-columns"
                     "~a cannot be held exactly in ~a" text
                     (column-dtype column)))
    ((missing) (refuse "#:missing gives one that the dtype can hold"
                       "a value is missing"))))

(define (check-levels source label levels)
  "Warn if two of a few LEVELS look like one, mistyped."
  (define (key level)
    (string-trim-right (string-downcase (string-normalize-nfkc level)) #\.))
  (and=> (and (< (length levels) 10000) (repeated-name (map key levels)))
         (lambda (twin)
           (apply source-warning source "column ~s has both ~s and ~s as levels"
                  label
                  (take (filter (lambda (level) (string=? (key level) twin))
                                levels)
                        2)))))

(define (results source columns names count matrix)
  "Return the values of morph-read-csv, if MATRIX is its dtype, or else those of
morph-read-columns."
  (define labels (and names (list->vector names)))
  (define (label column)
    (if labels (vector-ref labels (index-of column)) (index-of column)))
  (define (entries value columns)
    (map (lambda (column) (cons (label column) (value column))) columns))
  (define levels
    (entries levels-of
             (filter (lambda (column) (has? (type-of column) word)) columns)))
  (for-each (lambda (entry) (check-levels source (car entry) (cdr entry)))
            levels)
  (if matrix
      (values (make-concrete matrix (vector count (length columns))
                             (if (null? columns)
                                 (%make-storage matrix 0)
                                 (storage-of (car columns))))
              (and names (map label columns)) levels)
      (values (entries (lambda (column)
                         (make-concrete (column-dtype column) (vector count)
                                        (storage-of column)))
                       columns)
              levels)))

(define (prepare! columns types count matrix missing)
  "Give COLUMNS their TYPES, each (TYPE DTYPE), and room for COUNT rows.
Return those that are kept."
  (for-each (lambda (column type) (vector-set! column 1 (car type)))
            columns types)
  (let* ((kept (remove (compose zero? type-of) columns))
         (shared (and matrix (%make-storage matrix (* count (length kept)))))
         (filler (and matrix (missing-element missing matrix))))
    (for-each (match-lambda*
                ((column (_ dtype) offset)
                 (vector-copy! column 3
                               (if matrix
                                   (vector dtype shared offset filler)
                                   (vector dtype (%make-storage dtype count) 0
                                           (missing-element missing dtype))))))
              kept (remove (compose zero? car) types) (iota (length kept)))
    kept))

(define (convert dialect table names rows fill count width indices text-columns
                 text matrix? dtype missing)
  "Return the user's values for the table of COUNT rows, which begin with ROWS.
Unless INDICES lists columns, all are read, but for empty ones past WIDTH.
(FILL dialect count stride columns) converts the first rows."
  (define source (dialect-ref dialect 'source))
  (define all (map make-column (iota (table-count table))))
  (define (text? column)
    (or (memv (index-of column) text-columns)
        (and (not (eq? text 'error))
             (text-facts? (facts-of column) rows (index-of column)
                          (and matrix? (not (eq? dtype 'bool)))))))
  (define (guess dialect columns)
    "Return the dialect, and then each column's type, for the facts so far."
    (let ((dialect (find-decimal
                    dialect
                    (map facts-of
                         (remove text? (if indices (append columns all) all)))))
          (used (fold (lambda (column used)
                        (if (memv (facts-of column) (list 0 (facts missing)))
                            used
                            (max used (1+ (index-of column)))))
                      width columns)))
      (define decimal (dialect-ref dialect 'decimal))
      (define (type column)
        (let* ((index (index-of column))
               (set (facts-of column))
               (type (cond ((>= index used) 0)
                           ((text? column) (if (eq? text 'skip) 0 (facts word)))
                           (else (value-type set (table-class table index)
                                             decimal (not dtype))))))
          (list type (or dtype (dtype-for type set missing)))))
      (cons dialect (map type columns))))
  (fill dialect (min count (length rows)) 0 all)
  (let ((columns (if indices
                     (map vector-copy
                          (map (let ((all (list->vector all)))
                                 (cut vector-ref all <>))
                               indices))
                     all))
        (matrix (and matrix? dtype)))
    (let pass ((old (guess dialect columns)))
      (let* ((kept (prepare! columns (cdr old) count matrix missing))
             (fault (fill (car old) count (if matrix (length kept) 1) columns))
             (new (guess (car old) columns)))
        (cond ((or (not (equal? (cdr old) (cdr new)))
                   (not (eqv? (dialect-ref (car old) 'decimal)
                              (dialect-ref (car new) 'decimal)))
                   (and fault (not (equal? (car old) (car new)))))
               (pass new))
              (fault (apply raise-fault (car new) table names columns fault))
              ((and (null? kept) (pair? columns))
               (source-error source 'format
                             "every column is text, and would be skipped"
                             #:hint "see #:delimiter and #:text"))
              (else (results source kept names count matrix)))))))
