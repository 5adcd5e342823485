;;; Finding where a CSV file's titles end, and which row is its header.  A row
;;; that may be data is never passed over: where in doubt, the user is asked.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv layout)
  #:use-module (ice-9 match)
  #:use-module (ice-9 receive)
  #:use-module (morph core records)
  #:use-module (morph io csv delimiter)
  #:use-module (morph io csv rows)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-26)
  #:export (find-layout
            layout-header
            layout-start
            layout-width
            layout-count))

(define-record-type <layout>
  (make-layout header start width count)
  layout?
  (header layout-header)                ;a row, or #f
  (start layout-start)                  ;the place of the data
  ;; A row has at least WIDTH cells, and any past the first COUNT are empty.
  (width layout-width)
  (count layout-count))

;; What the sampled rows have in common.  NUMERIC lists columns.
(define-record-type <table>
  (make-table dialect width count numeric)
  table?
  (dialect table-dialect)
  (width table-width)
  (count table-count)
  (numeric table-numeric))

(define (number-at? row column)
  (char-set-contains? number-kinds (row-kind row column)))

(define (word-at? row column)
  (eqv? (row-kind row column) #\w))

(define (only-numbers? row)
  (and (row-has? row number-kinds) (not (row-has? row #\w))))

(define (numeric-column? rows column)
  "Return true unless words outnumber the numbers, from the first number on."
  (let loop ((rows rows) (lead #f))
    (cond ((null? rows) (and lead (>= lead 0)))
          ((number-at? (car rows) column) (loop (cdr rows) (1+ (or lead 0))))
          ((word-at? (car rows) column) (loop (cdr rows) (and lead (1- lead))))
          (else (loop (cdr rows) lead)))))

(define (count-of rows)
  "Return how many cells ROWS should have: as the first with only numbers, if
the row above it agrees, or else as most."
  (let* ((index (list-index only-numbers? rows))
         (count (and index (row-count (list-ref rows index)))))
    (if (and index (> count 1)
             (or (zero? index)
                 (= count (row-count (list-ref rows (1- index))))))
        count
        (usual-count rows))))

(define (describe-table dialect rows)
  (let* ((count (count-of rows))
         (usual (filter (lambda (row) (= (row-count row) count)) rows))
         (width (apply max (map row-filled usual))))
    (make-table dialect width count
                (filter (cut numeric-column? usual <>) (iota width)))))

(define (fits? table row)
  (and (>= (row-count row) (table-width table))
       (<= (row-filled row) (table-count table))))

(define (texts table row)
  (cell-texts (table-dialect table) (row-place row)))

(define (first-text table row)
  (car (cell-texts (table-dialect table) (row-place row) 1)))

(define (adjacent? above below)
  (equal? (row-end above) (row-place below)))

(define (refuse table row column template . arguments)
  (apply cell-error (table-dialect table) #f (row-place row) column
         template arguments))

;;; Sorts of row

(define (lone? table row)
  "Return true if ROW fills only the first of several columns, as titles do."
  (and (= (row-filled row) 1) (> (table-width table) 1)))

(define (remark? table row)
  "Return true if ROW is a comment, or a title or setting padded with cells."
  (or (comment? table row)
      (and (word-at? row 0)
           (< (row-filled row) (min 3 (table-width table))))))

(define (comment? table row)
  (and (word-at? row 0) (string-prefix? "# " (first-text table row))))

(define (data? table row)
  "Return true if ROW can be nothing but data."
  (or (only-numbers? row)
      (and (fits? table row)
           (any (cut number-at? row <>) (table-numeric table))
           (not (any (cut word-at? row <>) (table-numeric table)))
           (not (remark? table row)))))

(define (words? table row)
  "Return true if ROW may be a header: in the columns of numbers, it begins with
a word and has more words than numbers."
  (let* ((columns (match (table-numeric table)
                    (() (iota (table-width table)))
                    (columns columns)))
         (words (count (cut word-at? row <>) columns)))
    (and (fits? table row)
         (not (and (number-at? row 0) (memv 0 columns)))
         (> words (count (cut number-at? row <>) columns))
         (or (> (row-filled row) 1) (= (table-width table) 1)))))

(define (complete? table row)
  "Return true if ROW names every column, but perhaps the first."
  (and (>= (row-filled row) (table-width table))
       (not (string-index (row-kinds row) #\space 1 (table-width table)))))

(define (unit? text)
  "Return true if TEXT is in brackets, unless as an accountant's negative."
  (or (string-null? text)
      (and (string-prefix? "[" text) (string-suffix? "]" text))
      (and (string-prefix? "(" text) (string-suffix? ")" text)
           (or (string-index text char-set:letter)
               (not (string-index text char-set:digit))))))

(define (units? table row)
  (and (unit? (first-text table row)) (every unit? (texts table row))))

(define (year? number)
  (and (exact-integer? number) (<= 1800 number 2100)))

(define (caption? table row)
  "Return true if ROW is a text or a year alone: above a header, a title."
  (and (lone? table row)
       (or (word-at? row 0)
           (and (eqv? (row-kind row 0) #\i)
                (year? (string->number (first-text table row)))))))

(define (sizes? table row)
  "Return true if ROW gives the counts of rows and of features, and then the
names of classes, as the first line of scikit-learn's files does."
  (and (number-at? row 0) (number-at? row 1) (word-at? row 2)
       (string-every #\w (row-kinds row) 2 (row-filled row))
       (string=? (cadr (texts table row))
                 (number->string (1- (table-width table))))))

(define (title? table row)
  "Return true if ROW, with no header below it, holds nothing of the table."
  (or (comment? table row)
      (sizes? table row)
      (and (row-has? row #\w)
           (not (row-has? row number-kinds))
           (or (not (fits? table row))
               (and (lone? table row) (memv 0 (table-numeric table)))))))

(define (unquote-labels rows)
  "Where numbers are bare, a first row of quoted ones is made of names."
  (let* ((quoted? (lambda (row) (row-has? row (char-set #\q #\~))))
         (tail (find-tail (cut row-has? <> (string->char-set "q~inc")) rows))
         (row (and tail (car tail))))
    (if (and row (quoted? row)
             (not (row-has? row (char-set #\i #\n)))
             (not (any quoted? (cdr tail)))
             (any (cut row-has? <> (char-set #\i #\n)) (cdr tail)))
        (map (lambda (each)
               (if (eq? each row)
                   (with-kinds row (string-map (lambda (kind)
                                                 (if (eqv? kind #\space)
                                                     kind
                                                     #\w))
                                               (row-kinds row)))
                   each))
             rows)
        rows)))

;;; Doubts

(define header-hint "say #:header? #t if the row has the columns' names, and \
#:header? #f if it is data; #:skip-lines passes over titles")

(define (numbering? table row below)
  "Return true if ROW counts years, or from 0, above rows that look otherwise."
  (let* ((kinds (row-kinds row))
         (first (string-index kinds #\i))
         (count (and first (- (row-filled row) first))))
    (and first (>= count 2) (pair? below)
         (string-every #\i kinds first (row-filled row))
         (or (> first 0) (any (cut row-has? <> #\n) below))
         (match (map string->number
                     (take (drop (texts table row) first) count))
           ((and numbers ((? integer? start) . _))
            (and (equal? numbers (iota count start))
                 (or (year? start)
                     (and (zero? start)
                          (if (zero? first)
                              (>= count 3)
                              (not (row-has? row #\w)))))))
           (_ #f)))))

(define (spaced-thousands? table row)
  (every thousands-group? (cdr (texts table row))))

(define (numbers-with-commas? table row)
  "Return true if each line from ROW on, if not cut at commas, is a number."
  (let ((dialect (table-dialect table)))
    (and (eqv? (dialect-delimiter dialect) #\,)
         (not (dialect-decimal-given? dialect))
         (> (table-width table) 1)
         (not (any (cut row-has? <> #\w)
                   (sample-rows (with-delimiter dialect #\;)
                                (row-place row)))))))

(define (padded-with-zeros? table row)
  "Return true if ROW's second cell begins as a fraction or a group may."
  (and (number-at? row 1)
       (let ((text (cadr (cell-texts (table-dialect table) (row-place row) 2))))
         (and (string-prefix? "0" text)
              (> (string-length text) 1)
              (char-numeric? (string-ref text 1))))))

(define (check-headless table titles rows)
  "Raise an error if ROWS, below TITLES, may begin with or follow a header."
  (match rows
    (() #t)
    ((row . below)
     (let ((title (and (pair? titles) (last titles)))
           (word (find (cut word-at? row <>) (table-numeric table))))
       (cond
        ((and word (fits? table row))
         (refuse table row word "~a is not a number, but others in its row are"
                 (cell-text (table-dialect table) (row-place row) word)
                 #:hint header-hint))
        ((numbering? table row below)
         (refuse table row 0 "this row may be data, or the columns' numbers"
                 #:hint header-hint))
        ((and (lone? table row) (word-at? row 0) (fits? table row)
              (pair? (table-numeric table)))
         (refuse table row 0 "this row may be a title, or data with every \
number missing"
                 #:hint "#:skip-lines passes over titles; if it is data, say \
#:header? #f"))
        ((and (numbers-with-commas? table row)
              (find (cut padded-with-zeros? table <>) rows))
         => (cut refuse table <> 1 "this may be a column of its own, or digits \
after a decimal comma" #:hint decimal-hint))
        ((or (not title) (comment? table title) (sizes? table title)))
        ((and (= (row-count title) 1) (numbers-with-commas? table row))
         (refuse table row 0 "this may be columns under a title, or one with \
decimal commas under a header"
                 #:hint decimal-hint))
        ((not (adjacent? title row)))
        ((> (row-filled title) 1)
         (refuse table title (min (row-filled title) (table-width table))
                 "this row has ~a cells, but the rows below have ~a"
                 (row-filled title) (table-width table)
                 #:hint "if it is a title, not a header, say #:header? #f"))
        ((and (eqv? (dialect-delimiter (table-dialect table)) #\space)
              (= (row-count title) 1)
              (every (cut spaced-thousands? table <>) rows))
         (refuse table row 0 "this may be columns under a title, or one with \
spaces between thousands under a header"
                 #:hint "if it is a title, say #:header? #f")))))))

;;; The header

(define (last-block candidates rows)
  "Return those of CANDIDATES that no blank line in ROWS parts from the last."
  (let loop ((above (cdr (memq (last candidates) (reverse rows))))
             (block (last-pair candidates)))
    (if (and (pair? above) (adjacent? (car above) (car block)))
        (loop (cdr above) (cons (car above) block))
        (lset-intersection eq? candidates block))))

(define (prefer keep? rows)
  (if (any keep? rows) (filter keep? rows) rows))

(define (header-among table rows header?)
  "Return the header among ROWS, which precede the first sure data, or #f."
  (let ((candidates (filter (cut words? table <>) rows)))
    (and (pair? candidates)
         (let ((block (fold prefer
                            (last-block candidates rows)
                            (list (negate (cut comment? table <>))
                                  (negate (cut units? table <>))
                                  (cut complete? table <>)))))
           (cond ((or (null? (cdr block)) (comment? table (car block))
                      (not (complete? table (car block))))
                  (last block))
                 ((eq? header? #t) (car block))
                 (else
                  (let ((column (car (table-numeric table))))
                    (refuse
                     table (cadr block) column
                     "~a is not a number, and line ~a is words too: either may \
be the header"
                     (cell-text (table-dialect table) (row-place (cadr block))
                                column)
                     (place-line (row-place (car block)))
                     #:hint "#:skip-lines passes over titles; with #:header? \
#f, it can pass over the header too"))))))))

(define (text-header table rows)
  "Return the header of ROWS that have no numbers, or #f: the first full row,
unless one of its texts comes again in the same column."
  (match (find-tail (cut complete? table <>)
                    (prefer (cut words? table <>) rows))
    (#f (find (cut words? table <>) rows))
    ((row . below)
     (let ((names (texts table row)))
       (and (row-has? row #\w)
            (not (any (lambda (other)
                        (any (lambda (name text)
                               (and (not (string-null? name))
                                    (string=? name text)))
                             names (texts table other)))
                      below))
            row)))))

(define (find-header table rows header?)
  (and header?
       (if (null? (table-numeric table))
           (text-header table rows)
           (header-among table
                         (take-while (negate (cut data? table <>))
                                     (drop-while (cut caption? table <>) rows))
                         header?))))

(define (check-quotes table rows)
  "A stray quote in one of ROWS, which are passed over, may hide others."
  (for-each (lambda (row)
              (when (and (row-misquoted row)
                         (> (place-line (row-end row))
                            (1+ (place-line (row-place row)))))
                (refuse table row (row-misquoted row)
                        "a quote is not closed at the cell's end")))
            rows))

(define (find-layout dialect sample header?)
  "Return the layout of a table, from the SAMPLE of its rows, which is not
empty.  HEADER? is a boolean, or `detect'."
  (let* ((rows (if header? (unquote-labels sample) sample))
         (table (describe-table dialect rows)))
    (define (layout header start)
      (check-quotes table (take-while (lambda (row)
                                        (< (car (row-place row)) (car start)))
                                      rows))
      (make-layout header start (table-width table) (table-count table)))
    (define (under header)
      (let ((below (cdr (memq header rows))))
        (layout header
                (row-end (if (and (pair? below) (pair? (table-numeric table))
                                  (units? table (car below)))
                             (car below)
                             header)))))
    (receive (titles rest) (span (cut title? table <>) rows)
      (cond ((find-header table rows header?) => under)
            ((and (eq? header? #t) (find (cut fits? table <>) rest)) => under)
            (else
             (when header?
               (check-headless table titles rest))
             (layout #f (if (null? rest)
                            (row-end (last rows))
                            (row-place (car rest)))))))))
