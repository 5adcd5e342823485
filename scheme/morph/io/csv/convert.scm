;;; Converting a CSV table's cells.  The first rows suggest a type for each
;;; column, and if later rows contradict one, the table is converted again.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv convert)
  #:use-module (morph core dtypes)
  #:use-module (morph core extension)
  #:use-module (morph graph node)
  #:use-module (morph io csv rows)
  #:use-module (morph io csv table)
  #:use-module (morph io csv types)
  #:use-module (morph io names)
  #:use-module (morph io sources)
  #:use-module ((morph run realize) #:select (thread-count))
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-26)
  #:export (convert))

;; A column is a vector that C reads and sets: see %csv-fill.
(define* (make-column index #:optional (facts 0) (type 0) (dtype 'f64))
  (vector index facts '() type dtype #vu8() 0 #f))
(define (index-of column) (vector-ref column 0))
(define (facts-of column) (vector-ref column 1))
(define (levels-of column) (vector-ref column 2))
(define (type-of column) (vector-ref column 3))
(define (column-dtype column) (vector-ref column 4))
(define (storage-of column) (vector-ref column 5))
(define (kept? column) (positive? (type-of column)))
(define (before? a b) (< (index-of a) (index-of b)))

(define (missing-element missing dtype)
  "Return the storage of MISSING as DTYPE; or #f if it is #f, or not an integer
where DTYPE needs one."
  (and missing
       (or (dtype-inexact? dtype)
           (and (integer? missing) (< (abs missing) (ash 1 64))))
       (let ((storage (%make-storage dtype 1)))
         (%element-set! storage dtype 0 (scalar->element missing dtype))
         storage)))

(define (allocate! columns count matrix missing)
  "Give COLUMNS room for COUNT rows: in one storage, if MATRIX is its dtype."
  (let ((shared (and matrix (%make-storage matrix (* count (length columns)))))
        (filler (and matrix (missing-element missing matrix))))
    (for-each (lambda (column offset)
                (let ((dtype (column-dtype column)))
                  (vector-copy! column 5
                                (if matrix
                                    (vector shared offset filler)
                                    (vector (%make-storage dtype count) 0
                                            (missing-element missing dtype))))))
              columns (iota (length columns)))))

(define (raise-fault dialect table columns cause place index)
  (define row (row-at dialect place))
  (define text (quoted (row-text row index)))
  (define column (find (lambda (column) (= (index-of column) index)) columns))
  (define (fail hint . message)
    (apply refuse row index `(,@message #:hint ,hint)))
  ;; In the order of enum csv_cause, whose first two are no faults.
  (case (list-ref '(kind mark unit order unfit missing quote ragged comment)
                  (- cause 2))
    ((quote) (fail "inside quotes, a quote is written twice"
                   "the quote in ~a is not closed at the cell's end" text))
    ((ragged) (let ((count (vector-length (row-texts row))))
                (fail (simple-format #f "the delimiter is taken to be ~s; see \
#:delimiter, #:decimal, #:skip-lines and #:skip-footer"
                                     (dialect-ref dialect 'delimiter))
                      "this row has ~a cell~a, but the table has ~a"
                      count (if (= count 1) "" "s") (table-width table))))
    ((comment) (fail "say #:comment #\\# or #:comment #f"
                     "this line may be a comment, or a row of data"))
    ((kind) (fail "#:missing-marks lists texts that mean no value, and \
#:date-format spells dates; for text, say #:text 'skip or 'encode, and list a \
column that has values or bounds in #:text-columns"
                  "~a is not a ~a" text
                  (let ((type (type-of column)))
                    (cond ((has? type amount) "number with a unit")
                          ((has? type date time) "date or time like the rest")
                          ((has? type truth) "boolean")
                          (else "number")))))
    ((mark) (fail "say #:decimal #\\. or #:decimal #\\,"
                  (if (dialect-ref dialect 'sure?)
                      "~a does not go with the file's decimal mark"
                      "~a may have a decimal mark, or one between thousands")
                  text))
    ((unit) (fail "give the column one unit, or list it in #:text-columns"
                  "~a has another unit than the ~a above it" text
                  (quoted (car (levels-of column)))))
    ((order) (fail "spell it, as with #:date-format \"%d/%m/%Y\""
                   "the column leaves the date ~a in doubt" text))
    ((unfit) (fail "use a wider or a floating #:dtype, or #:text-columns"
                   "~a cannot be held exactly in ~a" text
                   (column-dtype column)))
    ((missing) (fail "#:missing gives one that the dtype can hold"
                     "a value is missing"))))

(define (check-levels source label levels)
  "Warn if two of a few LEVELS look like one, mistyped."
  (define (key level)
    (string-trim-right (string-downcase (string-normalize-nfkc level)) #\.))
  (let ((twin (and (< (length levels) 10000) (repeated-name (map key levels)))))
    (when twin
      (apply source-warning source "column ~s has both ~s and ~s as levels"
             label
             (take (filter (compose (cut equal? twin <>) key) levels) 2)))))

(define (results dialect columns count matrix)
  "Return the values of morph-read-csv, if MATRIX is its dtype, or else those of
morph-read-columns."
  (define names (dialect-ref dialect 'names))
  (define (label column)
    (if names (vector-ref names (index-of column)) (index-of column)))
  (define (level-entry column)
    (check-levels (dialect-ref dialect 'source) (label column)
                  (levels-of column))
    (cons (label column) (levels-of column)))
  (define levels
    (map level-entry
         (filter (lambda (column) (has? (type-of column) word)) columns)))
  (if matrix
      (values (make-concrete matrix (vector count (length columns))
                             (if (null? columns)
                                 (%make-storage matrix 0)
                                 (storage-of (car columns))))
              (and names (map label columns)) levels)
      (values (map (lambda (column)
                     (cons (label column)
                           (make-concrete (column-dtype column) (vector count)
                                          (storage-of column))))
                   columns)
              levels)))

(define (convert dialect table rows survey count width indices text-columns
                 text matrix? dtype missing)
  "Return the user's values for the SURVEY's first COUNT rows, which begin with
ROWS.  Unless INDICES lists columns, all are read but empty ones past WIDTH."
  (define matrix (and matrix? dtype))
  (define all (map make-column (iota (table-count table))))
  (define (fill dialect count stride columns)
    (%csv-fill dialect survey count stride (list->vector columns)
               (thread-count)))
  (define (text? column)
    (or (memv (index-of column) text-columns)
        (and (not (eq? text 'error))
             (text-facts? (facts-of column) rows (index-of column)
                          (and matrix? (not (eq? dtype 'bool)))))))
  (define (retype columns decimal)
    "Return COLUMNS, with new ones where the facts suggest another type."
    (define used
      (fold (lambda (column used)
              (if (memv (facts-of column) (list 0 (facts missing)))
                  used
                  (max used (1+ (index-of column)))))
            width columns))
    (map (lambda (column)
           (let* ((index (index-of column))
                  (set (facts-of column))
                  (type (cond ((>= index used) 0)
                              ((not (text? column))
                               (value-type set (table-class table index)
                                           decimal (not dtype)))
                              (else (if (eq? text 'skip) 0 (facts word)))))
                  (dtype (or dtype (dtype-for type set missing))))
             (if (and (= type (type-of column))
                      (eq? dtype (column-dtype column)))
                 column
                 (make-column index set type dtype))))
         columns))
  (fill dialect (min count (length rows)) 0 all)
  ;; FAULT is that of converting COLUMNS by the dialect OLD, or at first #t.
  (let pass ((old dialect) (fault #t)
             (columns (if indices
                          (map (cute vector-ref (list->vector all) <>) indices)
                          all)))
    ;; Columns that are not picked tell of the decimal mark by their first rows.
    (let* ((voters (remove text? (if indices (append columns all) columns)))
           (dialect (find-decimal old (map facts-of voters)))
           (decimal (dialect-ref dialect 'decimal))
           (new (retype columns decimal))
           (kept (filter kept? new)))
      (cond ((or (eq? fault #t) (not (list= eq? columns new))
                 (not (eqv? decimal (dialect-ref old 'decimal)))
                 (and fault (not (equal? old dialect))))
             (allocate! kept count matrix missing)
             (pass dialect
                   (fill dialect count (if matrix (length kept) 1)
                         (if indices (sort new before?) new))
                   new))
            (fault (apply raise-fault dialect table columns fault))
            ((and (null? kept) (pair? columns))
             (source-error (dialect-ref dialect 'source) 'format
                           "every column is text, and would be skipped"
                           #:hint "see #:delimiter and #:text"))
            (else (results dialect kept count matrix))))))
