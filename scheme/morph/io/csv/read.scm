;;; Reading a CSV table: the user's options, and the way from bytes to rows.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv read)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph io csv columns)
  #:use-module (morph io csv convert)
  #:use-module (morph io csv delimiter)
  #:use-module (morph io csv footer)
  #:use-module (morph io csv header)
  #:use-module (morph io csv rows)
  #:use-module (morph io csv table)
  #:use-module (morph io names)
  #:use-module (morph io sources)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-26)
  #:export (read-table))

(define (check-option keyword value valid? expected)
  (unless (valid? value)
    (raise-morph-error 'value "~a takes ~a, not ~a"
                       keyword expected (brief value)))
  value)

(define (->mark keyword object marks expected)
  "Return OBJECT, which is #f or one of the string MARKS, as a character."
  (check-option keyword
                (if (and (string? object) (= (string-length object) 1))
                    (string-ref object 0)
                    object)
                (lambda (mark)
                  (or (not mark) (and (char? mark) (string-index marks mark))))
                expected))

(define punctuation "!#$%&'()*,/:;<=>?@[\\]^_`{|}~")

(define (->columns keyword object)
  (define (column? object)
    (or (name? object) (exact-integer? object)))
  (check-option keyword (cond ((vector? object) (vector->list object))
                              ((column? object) (list object))
                              (else object))
                (lambda (all) (and (list? all) (every column? all)))
                "a list of names and numbers"))

(define (check-count keyword count)
  (min (ash 1 56)
       (check-option keyword count
                     (lambda (count) (and (exact-integer? count) (>= count 0)))
                     "an integer from 0 up")))

(define (check-text keyword text)
  (check-option keyword text
                (lambda (text)
                  (and (string? text) (< 0 (string-utf8-length text) 128)
                       (not (string-index text #\nul))))
                "a string of 1 to 127 bytes"))

(define (c-strings . texts)
  (string->utf8 (string-append (string-join texts "\x00" 'suffix) "\x00")))

(define (check-source source)
  (cond ((any (cut source-begins? source <>)
              '("PK\x03\x04" "\x93NUMPY" "\xd0\xcf\x11" "PAR1\x15" "\xfd7zXZ"
                "(\xb5/\xfd"))
         (source-error source 'format "this is a binary file, not CSV"
                       #:hint "export a workbook as CSV, or decompress the \
file; morph-load reads .npy and .npz"))
        ;; The first name may begin with one, in quotes.
        ((let ((start (source-prefix source 4)))
           (and (string-index start #\nul 0 (min 2 (string-length start)))
                (or (not (string-prefix? "\"" start))
                    (string-suffix? "\x00" start))))
         (source-error source 'format "the text begins with zero bytes"
                       #:hint "name its encoding, as with #:encoding \
\"UTF-16LE\""))))

(define (without-footer dialect top count)
  "Return DIALECT, ending before the last COUNT lines from the place TOP on."
  (let ((lines (- (cdr (%csv-skip dialect top (ash 1 56))) (cdr top) -1 count)))
    (dialect-with dialect 'end (caar (%csv-skip dialect top lines)))))

(define (last-rows dialect start)
  (match (sample-rows dialect start)
    (() '())
    (rows (append (remove row-comment? rows)
                  (last-rows dialect (row-end (last rows)))))))

(define (read-table file matrix? columns dtype delimiter decimal header? comment
                    skip-lines skip-footer missing missing-marks text
                    text-columns date-format encoding)
  "Do the work of morph-read-csv if MATRIX?, or else of morph-read-columns."
  (let* ((columns (and columns (->columns #:columns columns)))
         (text-columns (->columns #:text-columns text-columns))
         (delimiter (->mark #:delimiter delimiter
                            (string-append " \t" punctuation)
                            "a space, a tab or ASCII punctuation but \" . + -"))
         (mark (if (eq? comment 'usual)
                   (and (not (eqv? delimiter #\#)) #\#)
                   (->mark #:comment comment
                           (string-delete (or delimiter #\,) punctuation)
                           "#f, or ASCII punctuation but the delimiter")))
         (decimal (->mark #:decimal decimal ".," "#\\. or #\\,"))
         (format (and date-format (check-text #:date-format date-format)))
         (marks (delete "" (->names #:missing-marks missing-marks)))
         (skipped (check-count #:skip-lines skip-lines))
         (footer (check-count #:skip-footer (or skip-footer 0))))
    (define (find-dialect source)
      (let* ((dialect (vector source (source-size source) delimiter mark
                              (or decimal #\.) (and decimal #t) (or dtype 'f64)
                              (and=> format c-strings) (apply c-strings marks)
                              #f))
             (bom (if (source-begins? source "\xef\xbb\xbf") 3 0))
             (top (car (%csv-skip dialect (cons bom 1) skipped)))
             (dialect (if (zero? footer)
                          dialect
                          (without-footer dialect top footer))))
        (values (dialect-with dialect 'delimiter
                              (or delimiter (find-delimiter dialect top)))
                top)))
    (define (read source)
      (check-source source)
      (define-values (dialect top) (find-dialect source))
      (define sample (sample-rows dialect top))
      (when (every row-comment? sample)
        (source-error source 'format "there are no rows: it is empty"
                      #:hint (and (pair? sample) "with #:comment #f, no line \
is a comment")))
      (define table (describe-table (remove row-comment? sample)))
      (define-values (texts start) (find-header table sample header? top))
      ;; In a column of values, nothing that begins with # can be one.
      (define-values (count tail survey)
        (%csv-survey dialect start (table-width table) (table-count table)
                     (and (eq? comment 'usual) (not (table-class table 0)))))
      (define names
        (and texts (header->names texts (table-count table) (zero? count))))
      (define named (drop-while string-null? (reverse (or texts '()))))
      (define width
        (max (table-width table) (min (length named) (table-count table))))
      (convert (dialect-with dialect 'names (and=> names list->vector)) table
               (drop-while (lambda (row) (< (car (row-place row)) (car start)))
                           (remove row-comment? sample))
               survey
               (- count (count-notes table (last-rows dialect tail)
                                     (equal? tail start) (not skip-footer)))
               width (and columns (find-columns source names width columns))
               (find-columns source names width text-columns)
               text matrix? dtype missing))
    (when (and (or matrix? dtype) (dtype-narrow? (check-dtype dtype)))
      (raise-morph-error 'dtype "cannot read text as the narrow dtype ~a" dtype
                         #:hint "read it as f64, and then use morph-cast"))
    (check-option #:missing missing (lambda (x) (or (not x) (number? x)))
                  "a number or #f")
    (check-option #:header? header? (cut memq <> '(#t #f detect)) "#t or #f")
    (check-option #:text text (cut memq <> '(error skip encode))
                  "error, skip or encode")
    (call-with-text-source
     file
     (cond (encoding (check-text #:encoding encoding))
           ((and (port? file) (not (port-closed? file))
                 (not (bytewise-port? file)))
            (port-encoding file))
           (else "UTF-8"))
     read)))
