;;; Finding where a CSV file's titles end, and which row is its header.  A row
;;; that may be data is never passed over: where in doubt, the user is asked.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv header)
  #:use-module (ice-9 match)
  #:use-module (morph io csv rows)
  #:use-module (morph io csv table)
  #:use-module (morph io names)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-26)
  #:export (find-header))

(define header-hint "say #:header? #t if the row has the columns' names, and \
#:header? #f if it is data; #:skip-lines passes over titles")

(define (data? table row)
  "Return true if ROW is no title, setting or row of words."
  (cond ((null? (value-columns table)) (complete? table row))
        ((and (lone? table row) (year? (row-number row 0))) #f)
        (else (or (only-numbers? row)
                  (and (fits? table row) (pair? (valued table row))
                       (null? (odd table row))
                       (or (not (word-at? row 0))
                           (>= (row-filled row)
                               (min 3 (table-width table)))))))))

(define (sizes? table row)
  "Return true if ROW gives the counts of rows and of features, and then the
names of classes, as the first line of scikit-learn's files does."
  (and (eqv? (row-class row 0) #\n) (word-at? row 2)
       (string-every word-kinds (row-kinds row) 2 (row-filled row))
       (eqv? (row-number row 1) (1- (table-width table)))))

(define (title? table row)
  "Return true if ROW, with no header below it, holds nothing of the table."
  (or (sizes? table row)
      (and (row-has? row word-kinds) (not (row-has? row value-kinds))
           (or (not (fits? table row))
               (and (lone? table row) (table-class table 0))))))

(define (units? row)
  "Return true if ROW has only units in brackets, or is a rule of dashes."
  (define (unit? text)
    (or (string-null? text)
        (and (string-prefix? "[" text) (string-suffix? "]" text))
        (and (string-prefix? "(" text) (string-suffix? ")" text)
             (or (string-index text char-set:letter)
                 (not (string-index text char-set:digit))))))
  (and (not (row-has? row value-kinds))
       (let ((texts (map (cut row-text row <>) (iota (row-count row)))))
         (or (every unit? texts)
             (and (every (cut string-every (char-set #\- #\= #\+) <>) texts)
                  (any (lambda (text) (> (string-length text) 2)) texts))))))

(define (labels table row next)
  "Say whether ROW's numbers may label the columns, unlike those of the row
NEXT: `sure', `maybe' or #f."
  (define corner? (eqv? (row-kind row 0) #\space))
  (define label? (or corner? (word-at? row 0)))
  (define (decimals? row) (row-has? row fraction-kinds))
  (define (pattern row columns)
    (let ((numbers (map (cut row-number row <>) columns)))
      (and (pair? numbers) (every identity numbers)
           (cond ((every year? numbers)
                  (if (or (apply < numbers) (apply > numbers)) 'years 'year))
                 ((equal? numbers (iota (length numbers))) 'count)
                 (else (and (apply < numbers) 'rise))))))
  ;; Two years may be chance, unless NEXT has none.
  (define (years?)
    (and (eq? (pattern row (valued table row)) 'years)
         (or (> (row-count row) 2)
             (not (any (compose year? (cut row-number next <>)) '(0 1))))))
  (and next
       (or label? (and (not (decimals? row)) (or (decimals? next) (years?))))
       (let* ((columns (valued table row))
              (count (length columns))
              (own (pattern row columns))
              (other (pattern next columns)))
         (case (and (not (eq? own other)) own)
           ((years year) (and (not (memq other '(years year)))
                              (if (and label? (> count 2) (eq? own 'years))
                                  'sure
                                  (and (or label? (> count 1)) 'maybe))))
           ((count) (if (and corner? (> count 2))
                        'sure
                        (and (or corner? (> count (if label? 1 2))) 'maybe)))
           ((rise) (and (or (> count 3)
                            (and label? (eqv? (row-number row 3) 3))
                            (and corner? (not (table-class table 0))))
                        'maybe))
           (else #f)))))

(define (names? table row next)
  "Return true if ROW has names in the columns of values.  A bare sign, such as
a question mark, is a missing value sooner than a name."
  (and (fits? table row) (not (lone? table row))
       (any (lambda (column)
              (not (and (eqv? (row-kind row column) #\w)
                        (string-every (string->char-set "?-.*:")
                                      (row-text row column)))))
            (odd table row))
       (or (null? (valued table row)) (labels table row next))))

(define (short-header? table row below)
  "Return true if ROW names all columns but the first, which labels the rows."
  (and (= (row-count row) (row-filled row) (1- (table-width table)))
       (string-every (char-set #\w #\W #\I #\N) (row-kinds row))
       (or (eqv? (row-kind row 0) #\W)
           (and (> (row-count row) 1) (pair? (value-columns table))))
       (string-index "wWI" (row-kind below 0))
       (= (row-filled below) (table-width table))))

(define (sound? table row)
  "Return true if the header ROW has no gaps or repeats, as group names do."
  (and (or (complete? table row) (not (fits? table row)))
       (not (repeated-name (vector->list (row-texts row))))))

(define (repeated? row below)
  "Return true if a text of ROW comes again in the same column of a row BELOW."
  (any (lambda (column)
         (and (row-class row column)
              (any (lambda (other)
                     (string=? (string-normalize-nfc (row-text row column))
                               (string-normalize-nfc (row-text other column))))
                   below)))
       (iota (row-count row))))

(define (check-headless table title rows)
  "Raise an error if ROWS, under TITLE or #f, may begin with a header or follow
one."
  (define row (car rows))
  (define dialect (row-dialect row))
  (define (padded? row)
    (and (< (row-count row) 8) (eqv? (row-kind row 1) #\i)
         (string-prefix? "0" (row-text row 1))
         (> (string-length (row-text row 1)) 1)))
  (define one-name? (and title (= (row-count title) 1)))
  (cond
   ((and (fits? table row) (pair? (value-columns table))
         (or (pair? (odd table row)) (and (lone? table row) (word-at? row 0))))
    (let ((column (car (append (odd table row) '(0)))))
      (refuse row column "~a is not a number, but this row may be data"
              (quoted (row-text row column)) #:hint header-hint)))
   ((and (null? (cdr rows)) (row-has? row word-kinds)
         (row-has? row #\I) (not (row-has? row fraction-kinds)))
    (refuse row 0 "this row may be data, or names" #:hint header-hint))
   ((and (> (table-width table) 1) (or one-name? (any padded? rows))
         (memv (dialect-ref dialect 'delimiter)
               (if (dialect-ref dialect 'sure?) '(#\space) '(#\space #\,)))
         (or (every only-numbers?
                    (data-rows (dialect-with dialect 'delimiter #\newline)
                               (row-place row)))
             (and one-name? (eqv? (dialect-ref dialect 'delimiter) #\space)
                  (adjacent? title row) (row-has? row #\w))))
    (refuse (or (find padded? rows) row) 1 "this may be a column, or part of \
one with decimal commas, spaces between thousands or several words"
            #:hint "for one column, say #:delimiter #\\; and for several, \
#:header? #f"))
   ((and title (adjacent? title row) (> (row-filled title) 1)
         (not (sizes? table title)))
    (refuse title (min (row-filled title) (table-width table))
            "this row has ~a cells, but the rows below have ~a"
            (row-filled title) (table-width table)
            #:hint "if it is a title, not a header, say #:header? #f"))))

(define (find-header table sample header? top)
  "Return the texts of the header, or #f, and the place of the data.  SAMPLE has
the rows and comments from the place TOP on.  HEADER? may be `detect'."
  (define rows (remove row-comment? sample))
  (define (after row rows)
    (match (memq row rows) ((_ next . _) next) (_ #f)))
  (define above (take-while (negate (cut data? table <>)) rows))
  (define titles (take-while (cut title? table <>) rows))
  (define data (find (cut data? table <>) rows))
  (define first (find (negate (cut title? table <>)) rows))
  (define comment
    (let ((row (after first (reverse sample))))
      (and row (row-comment? row) row)))
  (define (either upper lower)
    (if (eq? header? #t)
        upper
        (let ((column (match (odd table lower) (() 0) (odd (car odd)))))
          (refuse lower column "~a is not a number, and line ~a is words too: \
either may be the header"
                  (quoted (row-text lower column)) (cdr (row-place upper))
                  #:hint "#:skip-lines passes over titles, and with \
#:header? #f over the header too; if the lower is data, say #:header? #t"))))
  (define (row-of-names)
    (match (fold prefer
                 (filter (lambda (row) (names? table row (after row rows)))
                         above)
                 (list (negate units?) (cut complete? table <>)))
      (() #f)
      ((_ ... row)
       ;; Settings above a narrow table fill its columns too.
       (match (filter (lambda (other)
                        (and (complete? table other)
                             (or (> (table-width table) 2)
                                 (adjacent? other row))))
                      (take-while (negate (cut eq? <> row)) above))
         (() row)
         ((upper . _) (either upper row))))))
  (define (row-of-words)
    (cond ((row-of-names))
          ((and (pair? above) data (short-header? table (last above) data))
           (last above))
          ((pair? (value-columns table))
           (and comment (names? table comment first) comment))
          ((not (and data (row-has? data word-kinds))) #f)
          ((repeated? data (cdr (memq data rows)))
           (and comment (complete? table comment) comment))
          ((and comment (> (table-width table) 1) (complete? table comment))
           (either comment data))
          (else data)))
  (define (header)
    (let* ((words (row-of-words))
           (doubt (and data (not (and words (sound? table words)))
                       (labels table data (after data rows)))))
      (cond ((and doubt (or (eq? header? #t) (eq? doubt 'sure))) data)
            (doubt (refuse data 0 "this row may be data, or the columns' \
numbers" #:hint header-hint))
            ((or words (not first)) words)
            ((not (eq? header? #t))
             (check-headless table (and (pair? titles) (last titles))
                             (memq first rows))
             #f)
            ((find (cut complete? table <>) above))
            ((and (fits? table first)
                  (or (eq? first (car sample)) (null? (value-columns table))))
             first)
            (else (refuse first 0 "this row may be the header, or data under \
one that does not fit"
                          #:hint "say #:header? #f if it is data, or else pass \
over what is above the header with #:skip-lines")))))
  (define (texts row)
    (let ((texts (vector->list (row-texts row))))
      (cond ((row-comment? row)
             (map (cut string-trim-both <> (char-set #\" #\,)) texts))
            ((fits? table row) texts)
            (else (cons "" texts)))))
  (let* ((row (and header? (header)))
         (next (after row rows))
         (last (cond ((not row) (and (pair? titles) (last titles)))
                     ((and next (pair? (value-columns table)) (units? next))
                      next)
                     (else row))))
    (check-quotes (or (memq last (reverse sample)) '()))
    (values (and row (texts row)) (if last (row-end last) top))))
