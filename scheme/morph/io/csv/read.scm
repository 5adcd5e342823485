;;; Reading a CSV table.  Guesses come from a sample of its rows; then C checks
;;; every row against them, and converts the cells.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv read)
  #:use-module (ice-9 match)
  #:use-module (ice-9 receive)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:use-module (morph graph node)
  #:use-module (morph io csv columns)
  #:use-module (morph io csv delimiter)
  #:use-module (morph io csv layout)
  #:use-module (morph io csv rows)
  #:use-module (morph io names)
  #:use-module (morph io sources)
  #:use-module (morph run realize)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:export (read-csv))

;;; Options

(define (check-option keyword value valid? expected)
  (unless valid?
    (raise-morph-error 'value "~a takes ~a, not ~a"
                       keyword expected (brief value))))

(define (->char object)
  (if (and (string? object) (= (string-length object) 1))
      (string-ref object 0)
      object))

(define delimiters
  (char-set-adjoin (char-set-difference
                    (char-set-intersection char-set:ascii char-set:graphic)
                    char-set:letter+digit (string->char-set "\".+-"))
                   #\space #\tab))

(define (->columns object)
  (define (column? object)
    (or (name? object) (exact-integer? object)))
  (let ((columns (cond ((vector? object) (vector->list object))
                       ((column? object) (list object))
                       (else object))))
    (check-option #:columns object (and (list? columns) (every column? columns))
                  "a list of names and numbers")
    columns))

(define (check-cell-dtype dtype)
  (when (dtype-narrow? (check-dtype dtype))
    (raise-morph-error 'dtype "cannot read text as the narrow dtype ~a" dtype
                       #:hint "read it as f64, and then use morph-cast"))
  dtype)

(define (missing-element missing dtype)
  "Return the storage of MISSING as DTYPE; or #f if it is #f, or a NaN that
DTYPE lacks."
  (check-option #:missing missing (or (not missing) (number? missing))
                "a number or #f")
  (and missing
       (or (dtype-inexact? dtype) (not (and (real? missing) (nan? missing))))
       (let ((storage (%make-storage dtype 1)))
         (%element-set! storage dtype 0 (scalar->element missing dtype))
         storage)))

;;; Bytes to text

(define (call-with-text source proc)
  "Call PROC on SOURCE, recoded if it is wide, and the place where it begins."
  (let* ((prefix (source-prefix source 64))
         (begins? (lambda (magic) (string-prefix? magic prefix)))
         (zeros (string-map (lambda (char) (if (eqv? char #\nul) #\0 #\x))
                            prefix)))
    (define (start source)
      (proc source (cons (if (source-begins? source "\xef\xbb\xbf") 3 0) 1)))
    (define (recode encoding)
      (call-with-recoded-source source encoding start))
    (cond ((any begins? '("PK\x03\x04" "\x1f\x8b" "\x93NUMPY" "\xd0\xcf\x11"))
           (source-error source 'format "this is a binary file, not CSV"
                         #:hint "export a workbook as CSV, or decompress the \
file; morph-load reads .npy and .npz"))
          ((begins? "\xff\xfe\x00\x00") (recode "UTF-32LE"))
          ((begins? "\xff\xfe") (recode "UTF-16LE"))
          ((begins? "\xfe\xff") (recode "UTF-16BE"))
          ((string-contains zeros "x0x0x0")
           (recode (if (even? (string-contains zeros "x0x0x0"))
                       "UTF-16LE"
                       "UTF-16BE")))
          (else (start source)))))

;;; Faults

(define (mark-name mark)
  (if (eqv? mark #\.) "point" "comma"))

(define (raise-fault dialect names layout fault)
  (match fault
    ((cause place column)
     (define (refuse . message)
       (apply cell-error dialect names place column message))
     (define text (cell-text dialect place column))
     (case cause
       ((misquoted)
        (refuse "the quote in ~a is not closed at the cell's end" text
                #:hint "inside quotes, a quote is written twice"))
       ((ragged)
        (let ((count (length (%csv-cells dialect place #f #f))))
          (refuse "this row has ~a cell~a, but the table has ~a column~a"
                  count (if (= count 1) "" "s")
                  (layout-width layout) (if (= (layout-width layout) 1) "" "s")
                  #:hint (simple-format #f "the delimiter is taken to be ~s; \
see #:delimiter, #:decimal and #:skip-lines" (dialect-delimiter dialect)))))
       ((text)
        (refuse "~a is not a number" text
                #:hint "for a column of text, say #:text 'skip or 'encode, or \
pick others with #:columns; #:missing-marks lists texts that mean no value"))
       ((other-mark)
        (refuse "~a does not go with the decimal ~a of the file" text
                (mark-name (dialect-decimal dialect))
                #:hint (and (not (dialect-decimal-given? dialect))
                            (string-append
                             decimal-hint
                             " if the other mark is between thousands"))))
       ((unfit)
        (refuse "~a cannot be held exactly in ~a" text (dialect-dtype dialect)
                #:hint "use a wider or a floating #:dtype"))
       ((missing)
        (refuse "a value is missing"
                #:hint (simple-format #f "#:missing gives one that ~a can hold"
                                      (dialect-dtype dialect))))
       ((changed)
        (source-error (dialect-source dialect) 'io
                      "the file changed while it was being read"))))))

;;; What the survey found in each column

(define-record-type <tally>
  (make-tally column mark doubtful? marked numbers texts first-text)
  tally?
  (column tally-column)
  (mark tally-mark)
  (doubtful? tally-doubtful?)
  (marked tally-marked)
  (numbers tally-numbers)
  (texts tally-texts)
  (first-text tally-first-text))

(define (text-column? dialect names tally)
  "Return true if TALLY's column is text.  A few words among many numbers are
mistakes, which the conversion reports."
  (let ((numbers (tally-numbers tally))
        (texts (tally-texts tally)))
    (and (positive? texts)
         (or (> texts numbers) (and (> texts 2) (>= (* 9 texts) numbers)))
         (begin
           (when (>= (* 9 numbers) texts)
             (source-warning
              (dialect-source dialect)
              "column ~a~a holds numbers, but is taken as text: ~a, line ~a"
              (1+ (tally-column tally))
              (if names
                  (simple-format #f " (~s)"
                                 (list-ref names (tally-column tally)))
                  "")
              (cell-text dialect (tally-first-text tally) (tally-column tally))
              (place-line (tally-first-text tally))))
           #t))))

(define (find-decimal dialect names tallies)
  "Return the decimal mark of the numbers that TALLIES describe."
  (define (first tallies)
    (reduce (lambda (a b)
              (if (< (car (tally-marked a)) (car (tally-marked b))) a b))
            #f tallies))
  (let* ((marked (filter tally-mark tallies))
         (sure (first (remove tally-doubtful? marked)))
         (usual (if (eqv? (dialect-delimiter dialect) #\;) #\, #\.))
         (odd (first (remove (lambda (tally) (eqv? (tally-mark tally) usual))
                             marked))))
    (cond ((dialect-decimal-given? dialect) (dialect-decimal dialect))
          (sure (tally-mark sure))
          (odd (cell-error
                dialect names (tally-marked odd) (tally-column odd)
                "the ~a in ~a may be a decimal mark, or one between thousands"
                (mark-name (tally-mark odd))
                (cell-text dialect (tally-marked odd) (tally-column odd))
                #:hint decimal-hint))
          (else usual))))

;;; Levels

(define (make-encoder dtype)
  "Return a procedure that numbers a column's texts for %csv-fill, and one that
lists those of a column."
  (let ((codes (make-hash-table))       ;by column: a table of texts
        (counts (make-hash-table))
        (greatest (case dtype
                    ((bf16) 256) ((f16) 2048) ((f32 c32) (ash 1 24))
                    (else (ash 1 53)))))
    (define (table column)
      (or (hashv-ref codes column) (hashv-set! codes column (make-hash-table))))
    (values
     (lambda (column bytes)
       (let ((text (bytes->text bytes))
             (count (hashv-ref counts column 0)))
         (or (hash-ref (table column) text)
             (and (<= count greatest)
                  (hashv-set! counts column (1+ count))
                  (hash-set! (table column) text count)))))
     (lambda (column)
       (let ((levels (make-vector (hashv-ref counts column 0))))
         (hash-for-each (lambda (text code) (vector-set! levels code text))
                        (table column))
         (vector->list levels))))))

(define (check-levels source label levels)
  "Warn if two of the LEVELS of the column LABEL look like one, mistyped."
  (let ((seen (make-hash-table)))
    (any (lambda (level)
           (let* ((key (string-trim-right
                        (string-downcase (string-normalize-nfkc level)) #\.))
                  (twin (hash-ref seen key)))
             (hash-set! seen key level)
             (when twin
               (source-warning source "column ~s has both ~a and ~a as levels"
                               label (brief twin) (brief level)))
             twin))
         levels)))

;;; The table

(define (header-names dialect layout)
  "Return a name for each of LAYOUT's columns, or #f if it has no header."
  (and=> (layout-header layout)
         (lambda (row)
           (take! (append! (header->names
                            (cell-texts dialect (row-place row) #:verbatim? #t))
                           (make-list (max 0 (- (layout-count layout)
                                                (row-count row)))
                                      ""))
                  (layout-count layout)))))

(define (convert dialect names layout chunks rows columns missing)
  "Return morph-read-csv's values for COLUMNS, a list of (NUMBER . ENCODED?)."
  (receive (encode levels) (make-encoder (dialect-dtype dialect))
    (let ((result (%csv-fill dialect chunks columns missing encode
                             (thread-count)))
          (labels (and names (list->vector names))))
      (define (label column)
        (if labels (vector-ref labels (car column)) (car column)))
      (when (pair? result)
        (raise-fault dialect names layout result))
      (values (make-concrete (dialect-dtype dialect)
                             (vector rows (length columns)) result)
              (and names (map label columns))
              (map (lambda (column)
                     (let ((levels (levels (car column))))
                       (check-levels (dialect-source dialect) (label column)
                                     levels)
                       (cons (label column) levels)))
                   (filter cdr columns))))))

(define (kept-columns columns width texts text)
  "Return (NUMBER . ENCODED?) for those of COLUMNS, among the first WIDTH, that
the option TEXT keeps.  TEXTS lists the columns of text."
  (let ((table (make-hash-table)))
    (for-each (lambda (column) (hashv-set! table column #t)) texts)
    (filter-map (lambda (column)
                  (let ((text? (hashv-ref table column)))
                    (and (< column width)
                         (not (and text? (eq? text 'skip)))
                         (cons column text?))))
                columns)))

(define (read-table dialect layout wanted missing text)
  (let* ((names (header-names dialect layout))
         (width (max (layout-width layout)
                     (or (and=> (layout-header layout) row-filled) 0)))
         (columns (if wanted
                      (find-columns (dialect-source dialect) names width wanted)
                      (iota (layout-count layout)))))
    (match (%csv-survey dialect (layout-start layout) (layout-width layout)
                        (layout-count layout) columns (not (eq? text 'error)))
      ((#f rows widest chunks tallies)
       (receive (texts numeric)
           (partition (lambda (tally)
                        (and (not (eq? text 'error))
                             (text-column? dialect names tally)))
                      (map (lambda (fields) (apply make-tally fields)) tallies))
         (convert (with-decimal dialect (find-decimal dialect names numeric))
                  names layout chunks rows
                  (kept-columns columns (max width widest)
                                (map tally-column texts) text)
                  missing)))
      ((fault . _) (raise-fault dialect names layout fault)))))

(define* (read-csv file #:key columns dtype delimiter decimal header? missing
                   missing-marks text skip-lines)
  "Do the work of morph-read-csv."
  (let ((columns (and columns (->columns columns)))
        (delimiter (->char delimiter))
        (decimal (->char decimal))
        (missing (missing-element missing (check-cell-dtype dtype)))
        (marks (map string->utf8 (->names #:missing-marks missing-marks))))
    (define (read source top)
      (let* ((dialect (make-dialect source #\, decimal dtype marks))
             (start (%csv-skip dialect top (min skip-lines (ash 1 56))))
             (dialect (with-delimiter
                       dialect (or delimiter (find-delimiter dialect start))))
             (rows (sample-rows dialect start)))
        (when (null? rows)
          (source-error source 'format "there are no rows: it is empty"))
        (read-table dialect (find-layout dialect rows header?)
                    columns missing text)))
    (check-option #:delimiter delimiter
                  (or (not delimiter)
                      (and (char? delimiter)
                           (char-set-contains? delimiters delimiter)))
                  "a space, a tab or ASCII punctuation other than \" . + -")
    (check-option #:decimal decimal (memv decimal '(#f #\. #\,)) "#\\. or #\\,")
    (check-option #:header? header? (memq header? '(#t #f detect)) "#t or #f")
    (check-option #:text text (memq text '(error skip encode))
                  "error, skip or encode")
    (check-option #:skip-lines skip-lines
                  (and (exact-integer? skip-lines) (>= skip-lines 0))
                  "an integer from 0 up")
    (when (and (port? file) (or (port-closed? file) (not (input-port? file))))
      (raise-morph-error 'value "the port is not open for input"))
    ((if (port? file) call-with-port-source call-with-file-source)
     file (lambda (source) (call-with-text source read)))))
