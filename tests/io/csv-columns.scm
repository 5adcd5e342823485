;;; morph-read-columns: each column's dtype, its levels, and dates.  The seconds
;;; are those of Python's datetime.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (ice-9 match)
             (ice-9 receive)
             (morph)
             (srfi srfi-1))

(define (read-text text . options)
  "Return (NAME DTYPE ELEMENT ...) for each column, and then the levels."
  (receive (columns levels)
      (apply morph-read-columns (open-input-string text) options)
    (append (map (match-lambda
                   ((name . x) `(,name ,(morph-dtype x) ,@(morph->list x))))
                 columns)
            levels)))

(define (lines . texts)
  (string-join texts "\n"))

(define (read-cells cells . options)
  (cdar (apply read-text (apply lines "x" cells) #:delimiter #\; options)))

(define (assert-refused cells cause . options)
  (assert-error 'format 'morph-read-columns (apply read-cells cells options)
                cause))

(test "each column has the dtype that its cells allow"
  (assert-equal '(("n" s64 1 -2) ("x" f64 1.0 2.0) ("ok" bool #t #f)
                  ("k" s64 0 1) ("gap" f64 3.0 +nan.0)
                  ("none" f64 +nan.0 +nan.0) ("k" "b" "a"))
                (read-text (lines "n,x,ok,k,gap,none" "1,1.0,True,b,3,"
                                  "-2,2,FALSE,a,,")))
  (assert-equal '((0 s64 1200 3) (1 f64 0.5 +inf.0))
                (read-text "\"1,200\",0.5\n3,inf\n"))
  (assert-equal '(("a" f64) ("b" f64)) (read-text "a,b\n")))

(test "the options are those of morph-read-csv"
  (let ((text "n,k,ok\n1,a,true\n,,\n,b,\n3,nan,false"))
    (assert-equal '(("n" s64 1 -1 3) ("k" s64 0 1 -1) ("ok" s64 1 -1 0)
                    ("k" "a" "b"))
                  (read-text text #:missing -1))
    (assert-equal '(("n" f64 1.0 +inf.0 3.0) ("ok" f64 1.0 +inf.0 0.0))
                  (read-text text #:text 'skip #:missing +inf.0))
    (assert-equal '(("n" f32 1.0 +nan.0 3.0))
                  (read-text text #:columns '(n) #:dtype 'f32))
    (assert-error 'format 'morph-read-columns (read-text text #:text 'error))))

(test "an integer is never rounded"
  (assert-equal '(s64 9223372036854775807)
                (read-cells '("9223372036854775807")))
  (assert-equal '(f64 9007199254740992.0 +nan.0)
                (read-cells '("9007199254740992" "NA")))
  (assert-refused '("9007199254740993" "NA") "cannot be held exactly in f64")
  (assert-refused '("1" "9223372036854775808") "#:text-columns"))

(test "a cell far down decides a column's type, as one at the top would"
  (for-each (match-lambda
              ((usual last dtype first-value last-value)
               (let ((column (cdar (read-text
                                    (apply lines "x\tn"
                                           (map (lambda (cell)
                                                  (string-append cell "\t1"))
                                                `(,@(make-list 500 usual)
                                                  ,last)))))))
                 (assert-equal (list dtype first-value last-value)
                               (list (first column) (second column)
                                     (list-ref column 501))))))
            '(("1" "2.5" f64 1.0 2.5) ("1" "" f64 1.0 +nan.0)
              ("true" "" f64 1.0 +nan.0) ("" "word" f64 +nan.0 0.0)
              ("" "$5" f64 +nan.0 5.0) ("1,234" "0,5" f64 1.234 0.5)
              ("1,234" "0.5" f64 1234.0 0.5) ("1.234" "0,5" f64 1234.0 0.5)
              ("02/01/1970" "13/01/1970" s64 86400 1036800))))

(test "levels are numbered in order of appearance, on any thread count"
  (let* ((codes (map (lambda (i) (if (odd? i) 0 (quotient i 2))) (iota 90000)))
         (level (lambda (code) (format #f "k\"\u00e9~a" code)))
         (cell (lambda (code) (format #f "\"k\"\"\u00e9~a\"" code)))
         (text (apply lines "k" (map cell codes))))
    (for-each (lambda (threads)
                (parameterize ((morph-threads threads))
                  (assert-equal `(("k" s64 ,@codes)
                                  ("k" ,@(map level (iota 45000))))
                                (read-text text #:header? #t))))
              '(1 3))))

;;; Dates

(define day 1705276800)                 ;2024-01-15
(define morning (+ day (* 8 3600) (* 30 60)))

(define (assert-each expected . cells)
  (for-each (lambda (cell)
              (assert-equal (list cell expected)
                            (list cell (cadr (read-cells (list cell))))))
            cells))

(test "ISO 8601 needs no option, and a time without an offset is in UTC"
  (assert-each day "2024-01-15" "2024-01-14T24:00")
  (assert-each morning "2024-01-15T08:30" "2024-01-15 08:30:00"
               "2024-01-15T08:30:00Z" "2024-01-15T14:00:00+05:30"
               "2024-01-15T03:30:00.000-0500" "2024-01-15 09:30:00+01"
               "20240115T083000Z" "2024-01-15 08:30:00 UTC")
  (assert-each (+ morning 0.25)
               "2024-01-15T08:30:00.25" "2024-01-15T08:30:00,25")
  (assert-each 1704067200 "2024-01" "Jan 2024")
  (assert-each 30600 "08:30" "8:30:00 AM")
  (assert-each -0.5 "1969-12-31T23:59:59.5"))

(test "every day of four centuries is where the C library puts it"
  (let ((seconds (iota 11300 -3000000000 (+ 1 (* 13 86400)))))
    (assert-equal (cons 's64 seconds)
                  (read-cells (map (lambda (time)
                                     (strftime "%FT%T" (gmtime time)))
                                   seconds)))))

(test "other spellings are read where day and month are beyond doubt"
  (assert-each day "15/01/2024" "1/15/2024" "15.01.2024" "2024/1/15" "1/15/24"
               "15 Jan 2024" "January 15, 2024" "15-JAN-24")
  (assert-each morning "1/15/2024 8:30 AM" "15.01.2024 08:30")
  (assert-each (+ day 60) "1/15/2024 12:01:00 AM")
  (assert-equal `(s64 1704153600 ,day)
                (read-cells '("02/01/2024" "15/01/2024")))
  (assert-equal `(s64 1706745600 ,day)
                (read-cells '("02/01/2024" "01/15/2024")))
  (assert-equal `(("x" s64 ,day)) (read-text "x\nJan 15, 2024\n"))
  (assert-equal `((0 s64 ,morning)) (read-text "2024-01-15 08:30\n")))

(test "a date in doubt is an error that names #:date-format"
  (for-each (lambda (cells) (assert-refused cells "#:date-format"))
            '(("01/02/2024" "03/04/2024") ("13/02/2024" "02/13/2024")
              ("24/01/15") ("2023-02-28" "2023-02-29")
              ("2024-01-15" "2024-01-16" "08:30") ("Jan-24")
              ("Mon Jan 15 08:30:00 2024") ("2024-01-15 08:30 EST")))
  (assert-refused '("02/01/2024" "01/15/2024") "line 3"
                  #:date-format "%d/%m/%Y")
  (assert-refused '("2024-01-15 08:30:01") "cannot be held" #:dtype 'f32))

(test "#:date-format spells dates as for strptime"
  (assert-equal '(s64 1706745600)
                (read-cells '("01/02/2024") #:date-format "%d/%m/%Y"))
  (assert-equal `(f64 ,(+ morning 0.5))
                (read-cells '("Mon 15|01|24 09h30m00.5 +0100")
                            #:date-format "%a %d|%m|%y %Hh%Mm%S.%f %z"))
  (assert-equal `(("d" s64 ,day) ("n" s64 123456))
                (read-text "d,n\n20240115,123456" #:date-format "%Y%m%d")))

(test "versions, scores and spans of time are text"
  (for-each (lambda (cell)
              (assert-equal (list "x" cell)
                            (cadr (read-text (lines "x" cell)
                                             #:delimiter #\;))))
            '("1.2.10" "3:1" "09:00-12:00" "Marketing 2024" "2020-01/2020-02"
              "15 janv. 2024")))

;; The figures are those of pandas.
(test "the penguins' masses are grouped by species"
  (receive (columns levels)
      (morph-read-columns (shared-data "datasets/penguins.csv"))
    (receive (species means)
        (morph-group-by 'mean (assoc-ref columns "species")
                        (assoc-ref columns "body_mass_g"))
      (assert-equal '("Adelie" "Gentoo" "Chinstrap")
                    (assoc-ref levels "species"))
      (assert-close '(3700.662251655629 5076.016260162602 3733.0882352941176)
                    (morph->list means)))))
