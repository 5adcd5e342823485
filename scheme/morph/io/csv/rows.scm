;;; A CSV file's dialect, the rows sampled from it, and errors at its cells.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv rows)
  #:use-module (ice-9 iconv)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:use-module (morph io sources)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:export (make-dialect
            dialect-source
            dialect-delimiter
            dialect-decimal
            dialect-decimal-given?
            dialect-dtype
            with-delimiter
            with-decimal
            decimal-hint
            place-line
            sample-rows
            row-place row-end row-kinds row-numeric-bytes row-misquoted
            row-count row-filled row-kind row-has? with-kinds
            number-kinds
            bytes->text
            cell-texts
            cell-text
            cell-error))

;;; Dialects

;; C reads this vector too.  MISSING is a list of bytevectors.
(define (make-dialect source delimiter decimal dtype missing)
  (vector source delimiter (or decimal #\.) (and decimal #t) dtype missing))

(define (dialect-source dialect) (vector-ref dialect 0))
(define (dialect-delimiter dialect) (vector-ref dialect 1))
(define (dialect-decimal dialect) (vector-ref dialect 2))
(define (dialect-decimal-given? dialect) (vector-ref dialect 3))
(define (dialect-dtype dialect) (vector-ref dialect 4))

(define (dialect-with dialect index value)
  (let ((copy (vector-copy dialect)))
    (vector-set! copy index value)
    copy))

(define (with-delimiter dialect delimiter) (dialect-with dialect 1 delimiter))
(define (with-decimal dialect mark) (dialect-with dialect 2 mark))

(define decimal-hint "say #:decimal #\\. or #:decimal #\\,")

;;; Rows

;; A place is the pair of an offset in bytes and a line's number.
(define place-line cdr)

;; KINDS is a string, with a letter for each cell:
;;   space  empty        i  an integer        q  a number in quotes
;;   -      NA           n  another number    c  the same, with a decimal comma
;;   ~      "NA"         w  a word: any other text
(define-record-type <row>
  (make-row place end kinds numeric-bytes misquoted)
  row?
  (place row-place)
  (end row-end)
  (kinds row-kinds)
  (numeric-bytes row-numeric-bytes)
  (misquoted row-misquoted))            ;#f, or a column

(define number-kinds (string->char-set "inqc"))

(define (with-kinds row kinds)
  (make-row (row-place row) (row-end row) kinds (row-numeric-bytes row)
            (row-misquoted row)))

(define (row-count row)
  (string-length (row-kinds row)))

(define (row-filled row)
  "Return the number of ROW's cells up to its last that is not empty."
  (1+ (string-skip-right (row-kinds row) #\space)))

(define (row-kind row column)
  (if (< column (row-count row)) (string-ref (row-kinds row) column) #\space))

(define (row-has? row kinds)
  (and (string-index (row-kinds row) kinds) #t))

(define sample-count 200)
(define sample-size 65536)

(define (sample-rows dialect start)
  "Return the first rows from the place START on, leaving out blank ones."
  (map (lambda (fields) (apply make-row fields))
       (%csv-sample dialect start sample-count sample-size)))

;;; Cells

(define (bytes->text bytes)
  "Decode a cell as UTF-8 or else as Windows' extension of Latin-1."
  (catch 'decoding-error
    (lambda () (string-normalize-nfc (utf8->string bytes)))
    (lambda _ (bytevector->string bytes "WINDOWS-1252" 'substitute))))

(define* (cell-texts dialect place #:optional count #:key verbatim?)
  "Return the texts of the row at PLACE, or the first COUNT.  If VERBATIM?,
they keep any padding that is inside quotes."
  (map! bytes->text (%csv-cells dialect place count verbatim?)))

(define (cell-text dialect place column)
  "Return a short text, in quotes, for a cell of the row at PLACE."
  (let* ((cells (%csv-cells dialect place (1+ column) #f))
         (text (if (< column (length cells))
                   (bytes->text (list-ref cells column))
                   "")))
    (object->string (if (> (string-length text) 40)
                        (string-append (string-take text 37) "...")
                        text))))

(define (cell-error dialect names place column template . arguments)
  "Raise a format error at a cell.  NAMES is the list of columns' names, or #f."
  (apply source-error (dialect-source dialect) 'format
         (string-append "line ~a, column ~a~a: " template)
         (place-line place) (1+ column)
         (match (and names (< column (length names)) (list-ref names column))
           ((or #f "") "")
           (name (string-append " (" (brief name) ")")))
         arguments))
