;;; A CSV file's dialect, the rows sampled from it, and errors at its cells.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv rows)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:use-module (morph io sources)
  #:use-module (srfi srfi-1)
  #:export (dialect-ref dialect-with sample-rows data-rows row-at prefer
            row-dialect row-place row-end row-kinds set-row-kinds!
            row-comment? row-misquoted? row-count row-filled
            row-kind row-class word-at? row-has? adjacent?
            value-kinds word-kinds number-kinds fraction-kinds other-kinds
            row-texts row-text row-number year? quoted refuse check-quotes))

;; A dialect is a vector of these, which C reads as in struct csv_dialect.  END
;; is an offset, and NAMES the vector of the columns' names or #f.
(define fields
  '(source end delimiter comment decimal sure? dtype date-format missing-marks
           names))

(define (position field)
  (- (length fields) (length (memq field fields))))

(define (dialect-ref dialect field)
  (vector-ref dialect (position field)))

(define (dialect-with dialect field value)
  (let ((copy (vector-copy dialect)))
    (vector-set! copy (position field) value)
    copy))

;; A place is the pair of an offset in bytes and a line's number.  KINDS has a
;; letter for each cell, a capital if the cell is in quotes that it can do
;; without:
;;   space  empty          i  an integer       a  an amount   d  a date
;;   m      NA or NaN      n  another number   b  a truth     t  a time
;;   w      a word: any other text
(define-record-type <row>
  (make-row dialect place end kinds comment? misquoted?)
  row?
  (dialect row-dialect)
  (place row-place)
  (end row-end)
  (kinds row-kinds set-row-kinds!)
  (comment? row-comment?)
  (misquoted? row-misquoted?)
  (texts known-texts set-texts!))

(define-syntax-rule (define-kinds (name letters) ...)
  (begin (define name (string->char-set letters)) ...))

(define-kinds (value-kinds "inabdtINABDT") (word-kinds "wW")
  (number-kinds "inIN") (fraction-kinds "nN") (other-kinds "abdtwABDTW"))

(define (sample-rows dialect start)
  "Return the first rows from the place START on, leaving out blank ones."
  (map (lambda (fields) (apply make-row dialect fields))
       (%csv-sample dialect start)))

(define (row-at dialect place)
  (make-row dialect place #f #f #f #f))

(define (prefer keep? rows)
  (if (any keep? rows) (filter keep? rows) rows))

(define (data-rows dialect start)
  (remove row-comment? (sample-rows dialect start)))

(define (row-count row)
  (string-length (row-kinds row)))

(define (row-filled row)
  "Return the number of ROW's cells up to its last that is not empty."
  (1+ (string-skip-right (row-kinds row) #\space)))

(define (row-kind row column)
  (if (< column (row-count row)) (string-ref (row-kinds row) column) #\space))

(define (row-class row column)
  "Return the small letter of a cell, with n for all numbers; or #f if none."
  (match (char-downcase (row-kind row column))
    ((or #\space #\m) #f)
    (#\i #\n)
    (letter letter)))

(define (row-has? row kinds)
  (string-index (row-kinds row) kinds))

(define (word-at? row column)
  (eqv? (row-class row column) #\w))

(define (adjacent? above below)
  (equal? (row-end above) (row-place below)))

(define (row-texts row)
  "Return the vector of ROW's texts, with any padding that is inside quotes."
  (unless (known-texts row)
    (set-texts! row (%csv-texts (row-dialect row) (row-place row))))
  (known-texts row))

(define (row-text row column)
  (if (< column (vector-length (row-texts row)))
      (string-trim-both (vector-ref (row-texts row) column))
      ""))

(define number-chars (string->char-set "0123456789.+-"))

(define (row-number row column)
  "Return the exact number in a cell, if it is short and plain; or else #f."
  (let ((text (string-map (lambda (char) (if (eqv? char #\,) #\. char))
                          (row-text row column))))
    (and (< (string-length text) 30)
         (string-every number-chars text)
         (string->number (string-append "#e" text)))))

(define (year? number)
  (and (exact-integer? number) (<= 1800 number 2100)))

(define (quoted text)
  (object->string (if (> (string-length text) 40)
                      (string-append (string-take text 37) "...")
                      text)))

(define (refuse row column template . arguments)
  "Raise a format error at a cell."
  (let ((names (or (dialect-ref (row-dialect row) 'names) #())))
    (apply source-error (dialect-ref (row-dialect row) 'source) 'format
           (string-append "line ~a, column ~a~a: " template)
           (cdr (row-place row)) (1+ column)
           (match (and (< column (vector-length names))
                       (vector-ref names column))
             ((or #f "") "")
             (name (string-append " (" (brief name) ")")))
           arguments)))

(define (check-quotes rows)
  "A stray quote in one of ROWS, which are passed over, may hide others."
  (for-each (lambda (row)
              (when (and (row-misquoted? row)
                         (> (cdr (row-end row)) (1+ (cdr (row-place row)))))
                (refuse row 0 "a quote is not closed at the cell's end")))
            rows))
