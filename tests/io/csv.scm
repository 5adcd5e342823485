;;; Reading CSV as people save it: the same numbers, or an error with a place.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support files)
             (support harness)
             (ice-9 match)
             (ice-9 receive)
             (morph)
             (srfi srfi-1))

(define (listed matrix names levels)
  (list (morph->list matrix) names levels))

(define (read-from file . options)
  (call-with-values (lambda () (apply morph-read-csv file options)) listed))

(define (read-text text . options)
  (apply read-from (open-input-string text) options))

(define (rows-of text . options)
  (car (apply read-text text options)))

(define (assert-refused text cause . options)
  (assert-error 'format 'morph-read-csv (apply read-text text options) cause))

(define clean '(((1.5 2.0) (-3.0 0.25)) ("a" "b") ()))

(define (assert-all expected . texts)
  (for-each (lambda (text)
              (assert-equal (cons text expected) (cons text (read-text text))))
            texts))

;;; Dialects

(test "delimiters, decimal commas, quotes and padding change no number"
  (assert-all clean
              "a,b\n1.5,2\n-3,0.25\n"
              "a;b\n1.5;2\n-3;0.25\n"
              "a\tb\n1.5\t2\n-3\t0.25\n"
              "a|b\n1.5|2\n-3|0.25\n"
              "  a   b\n1.5 \t 2 \n -3 0.25\n"
              "a;b\n1,5;2\n-3;0,25\n"
              "a\tb\n1,5\t2\n-3\t0,25\n"
              "a b\n1,5 2\n-3 0,25\n"
              "a,b\n\"1,5\",2\n-3,\"0,25\"\n"
              "\"a\",\"b\"\n\"1.5\",\"2\"\n\"-3\",\"0.25\"\n"
              " a , \"b\" \n 1.5\t, 2\u00a0\n\u22123 ,\" .25 \"\n"
              "a,b,\n1.5,2,\n-3,0.25,\n"
              "a,b\n1.5,2,\n-3,0.25,\n"
              "a,b,\n1.5,2\n-3,0.25\n"
              "a,b\n+15E-1,2.\n-3e0,2.5e-01\n"))

(test "line ends and blank rows change no number"
  (assert-all clean
              "a,b\r\n1.5,2\r\n-3,0.25\r\n"
              "a,b\r1.5,2\r-3,0.25\r"
              "a,b\r\n1.5,2\n-3,0.25"
              "\n\na,b\n\n1.5,2\n  \n,\n\"\",\"\"\n-3,0.25\n,,,\n\n"))

(test "titles, comments and units are passed over"
  (for-each (lambda (top)
              (assert-all clean (string-append top "1.5,2\n-3,0.25\n")))
            '("Results\na,b\n" "Results,\n,\na,b\n"
              "One\nTwo\nThree\nFour\na,b\n"
              "Run 7, day 2, lab C\na,b\n" "Rows,2\nBy,me\n\na,b\n"
              "\"Results\" so far\na,b\n" "sep=,\na,b\n"
              "# Made, by hand\na,b\n" "2024\na,b\n" "2024,\na,b\n"
              "# a,b\n" "a,b\n[m],(s)\n"))
  (assert-all clean "Results, final\na;b\n1,5;2\n-3;0,25\n")
  (assert-all '(((1.0 2.0 3.0)) ("a" "b" "c") ())
              "Rows,1,\na,b,c\n1,2,3\n" "left,,right\na,b,c\n1,2,3\n")
  (assert-all '(((1.0 2.0) (3.0 4.5)) #f ())
              "1,2\n3,4.5\n" "Results\n1,2\n3,4.5\n" "Results,\n1,2\n3,4.5\n"
              "2,1,no,yes\n1,2\n3,4.5\n"
              "\"2\",\"1\",\"no\"\n\"1\",\"2\"\n3,\"4.5\""))

(test "spaces and digits in titles and names do not choose the delimiter"
  (assert-all '(((1.5 +nan.0) (3.0 4.0)) ("Probe 1" "Probe 2") ())
              "Probe 1\tProbe 2\n1.5\t\n3\t4\n"
              "May 2024\nProbe 1\tProbe 2\n1,5\t\n3\t4\n"))

(test "encodings are recognized"
  (in-scratch-folder
   (for-each (match-lambda
               ((mark encoding)
                (assert-equal
                 '(((1.5 2.0)) ("\u00e9" "\u20ac") ())
                 (read-from (write-file "a" (string-append
                                             mark "\u00e9;\u20ac\r\n1,5;2\r\n")
                                        encoding)))))
             '(("" "UTF-8") ("\ufeff" "UTF-8") ("" "WINDOWS-1252")
               ("\ufeff" "UTF-16LE") ("\ufeff" "UTF-16BE") ("" "UTF-16LE")
               ("" "UTF-16BE") ("\ufeff" "UTF-32LE")))
   (assert-equal clean (call-with-input-file
                           (write-file "a" "a,b\n1.5,2\n-3,.25" "UTF-16BE")
                         read-from #:encoding "UTF-16BE"))))

(test "marks between thousands are read where they leave no doubt"
  (assert-equal '((1234.5 1234567.0)) (rows-of "\"1,234.5\",\"1,234,567\""))
  (assert-equal '((1234.5 2.0)) (rows-of "1.234,5;2"))
  (assert-equal '((1234.567 2000.0)) (rows-of "1\u202f234,567;2'000"))
  (assert-equal '((1.234 2.0)) (rows-of "1,234;2"))
  (assert-equal '((1.234 2.0)) (rows-of "1.234,2"))
  (assert-equal '((1.234 0.5)) (rows-of "1.234;0.5"))
  (assert-equal '((1234.0 2.0)) (rows-of "1.234;2" #:decimal #\,))
  (assert-equal '((1234.0 2.0)) (rows-of "1,234\t2" #:decimal #\.)))

(test "a mark that may mean two things is an error"
  (assert-refused "a;b\n2;1.234" "line 2, column 2 (\"b\"): the point in")
  (assert-refused "1,234\t2" "thousands")
  (assert-refused "\"1,234\",2" "thousands")
  (assert-refused "1.5;2\n3;2,5" "line 2, column 2: \"2,5\" does not go with")
  (assert-refused "1,5;1.234" "#:decimal")
  (assert-refused "x\n1,5\n2,5\n" "decimal commas")
  (assert-refused "x\n\n1,5\n2,5\n" "decimal commas")
  (assert-refused "x\n1,5E-03\n2,5E-03\n" "decimal commas")
  (assert-refused "x\n1.234,5\n2.345,5\n" "decimal commas")
  (assert-refused "x\n1,234.5\n2,345.5\n" "decimal commas")
  (assert-refused "1 234,5\t2 345,5\n" "line 1, column 1")
  (assert-refused "1,5\n2\n" "line 2")
  (assert-refused "1,50\n2,05\n" "line 2, column 2: this may be a column")
  (assert-equal '((1.5) (2.05)) (rows-of "1,50\n2,05\n" #:decimal #\,))
  (assert-refused "x\n1 234\n2 000.5\n" "spaces between thousands")
  (assert-equal '(((1.5) (2.5)) ("x") ())
                (read-text "x\n1,5\n2,5\n" #:decimal #\,))
  (assert-equal '((1.0 5.0)) (rows-of "x\n1,5\n" #:decimal #\.)))

;;; Headers

(test "headers of one column, of numbers in quotes, and without rows are found"
  (assert-all '(((1.0) (2.0)) ("my x") ()) "my x\n1\n\n2\n"
              "Title\n\nmy x\n1\n2")
  (assert-all '(((1.0 2.0)) ("7" "NA") ()) "\"7\",\"NA\"\n1,2\n")
  (assert-all '(((1.0 2.0)) ("" "x") ()) ",x\n1,2\n")
  (assert-all '(((1.0 2.0)) ("a,\"b\"" "c\nd") ())
              "\"a,\"\"b\"\"\",\"c\nd\"\n1,2")
  (assert-all '(() ("a" "b") ()) "a,b\n"))

(test "a row that may be a header or data is an error, until told"
  (assert-refused "12a,3\n4,5\n" "line 1, column 1: \"12a\" is not a number")
  (assert-refused "1,x,y\n2,3,4\n" "line 1, column 2")
  (assert-refused "land,2019,2020\nFR,1,2\n" "#:header?" #:text 'skip)
  (assert-refused ",0,1\n0,5,6\n" "#:header?")
  (assert-refused "x\noops\n1\n" "line 2, column 1")
  (assert-refused "a,b\nm,s\n1,2\n" "#:skip-lines")
  (assert-refused "a,b\n1,5,2,5\n" "has 2 cells, but the rows below have 4")
  (assert-equal '(((1.0 2.0)) ("2019" "2020") ())
                (read-text "land,2019,2020\nFR,1,2" #:text 'skip #:header? #t))
  (assert-equal '(((3.0 4.0)) ("1" "2") ()) (read-text "1,2\n3,4" #:header? #t))
  (assert-equal '(((1.0 2.0)) ("m" "s") ())
                (read-text "\"a,b\nm,s\n1,2\n" #:skip-lines 1))
  (assert-refused "a,b\n1,2\n" "line 1, column 1" #:header? #f))

(test "no row of data is taken for a title or a header"
  (assert-refused "1,2\nx,y\n3,4\n" "line 2, column 1")
  (assert-refused "a,b\n1,2\na,b\n3,4\n" "line 3, column 1")
  (assert-refused "a,b\n1,x\n3,4\n" "line 2, column 2")
  (assert-refused "a,b\n(500),(1.5)\n3,4\n" "line 2, column 1")
  (assert-refused "Results,,\nAnn,1,2\n" "may be a title" #:text 'skip)
  (assert-refused "a,b\n5,\n6,\n\nc,d\n1,2\n" "line 5, column 1")
  (assert-refused "5,\n?,?\n1,2\n" "line 2, column 1")
  (assert-refused "7\n1,2\n3,4\n" "line 1")
  (assert-refused "1,x\n1,2,3\n4,5,6\n" "line 1")
  (assert-equal '((+nan.0 +nan.0) (1.0 2.0)) (rows-of "NA,NA\n1,2\n"))
  (assert-equal '((+nan.0) (1.0))
                (rows-of "u,\nv,1\n" #:text 'skip #:header? #f))
  (assert-equal '((+nan.0) (1.0)) (rows-of "k,x\nu,\nv,1\n" #:text 'skip)))

;;; Cells and columns

(test "empty cells and NA are missing, and nan and inf are numbers"
  (assert-equal '((1.0 -1.0 -1.0) (-1.0 +nan.0 -inf.0) (-1.0 -1.0 +inf.0))
                (rows-of "1,,NA\n#N/A,NaN,-Infinity\n?,-999,+inf.0\n"
                         #:missing -1 #:missing-marks '("?" "-999")))
  (assert-equal '((1 0)) (rows-of "a,b\n1,\n" #:dtype 's8 #:missing 0))
  (assert-refused "a,b\n1,\n" "line 2, column 2 (\"b\"): a value is missing"
                  #:dtype 's8)
  (assert-refused "1,NA\n" "missing" #:missing #f))

(test "a column that is empty at first is kept"
  (assert-equal '(1.0 7.0)
                (last (rows-of (string-append
                                (string-concatenate (make-list 300 "1,\n"))
                                "1,7\n")))))

(define people
  "name,Body_Mass,sex\nAnn,61.5,f\n\"Bo, Jr\",80,m\nCy,NA,\nAnn,7,f")

(test "a text column is an error, left out, or numbered"
  (assert-refused people "line 2, column 1 (\"name\"): \"Ann\" is not a number")
  (assert-equal '(((61.5) (80.0) (+nan.0) (7.0)) ("Body_Mass") ())
                (read-text people #:text 'skip))
  (assert-equal '(((0.0 61.5 0.0) (1.0 80.0 1.0) (2.0 +nan.0 +nan.0)
                   (0.0 7.0 0.0))
                  ("name" "Body_Mass" "sex")
                  (("name" "Ann" "Bo, Jr" "Cy") ("sex" "f" "m")))
                (read-text people #:text 'encode))
  (assert-equal '(((0) (1) (0)) #f ((0 "\u00e9" "b")))
                (read-text "\u00e9\nb\ne\u0301\n" #:text 'encode #:dtype 'u8))
  (assert-refused "a\nb\nc\n" "line 3"
                  #:text 'encode #:dtype 'bool #:header? #f))

(test "a stray word does not turn a column of numbers into text unnoticed"
  (assert-refused (string-append (string-concatenate (make-list 20 "1,2\n"))
                                 "1,2x\n")
                  "line 21, column 2" #:text 'skip)
  (assert-refused "1,2\n1,2\n1,x" "line 3, column 2" #:text 'encode)
  (assert-true (string-contains
                (warnings-of
                 (lambda () (read-text "1,2\n1,x\n1,y" #:text 'skip)))
                "column 2 holds numbers")))

(test "levels that differ only in case stay apart, with a warning"
  (assert-true
   (string-contains
    (warnings-of (lambda ()
                   (assert-equal '((0.0) (1.0))
                                 (rows-of "k\nOslo\nOSLO" #:text 'encode))))
    "both \"Oslo\" and \"OSLO\"")))

(test "columns are picked by name or number, in any order"
  (assert-equal '(((3.0 1.0 3.0)) ("c" "a" "c") ())
                (read-text "a,b,c\n1,x,3" #:columns '(c 0 -1)))
  (assert-equal '("Body_Mass")
                (cadr (read-text people #:columns '("body mass"))))
  (for-each (match-lambda
              ((kind text column cause)
               (assert-error kind 'morph-read-csv
                             (read-text text #:columns (list column)) cause)))
            '((value "a,b\n1,2" "z" "it has \"a\" \"b\"")
              (value "a,a\n1,2" "a" "all called")
              (value "1,2" "a" "no header")
              (index "1,2" 2 "no column 2"))))

;;; Bad input

(test "ragged rows and broken quotes are errors with their place"
  (assert-refused "a,b\n1,2\n3\n"
                  "line 3, column 2 (\"b\"): this row has 1 cell")
  (assert-refused "a,b\r\n1,2\r\n3,4,5\r\n" "line 3, column 3")
  (assert-refused "a,b\n1,2\n3,4,5,6,7\n" "line 3, column 3")
  (assert-refused "1,2\n3,4,5\n" "line 2, column 3")
  (assert-refused "a,\"b\nb\"\n1,2\n3,\"4\n5,6\n" "line 4, column 2")
  (assert-refused "a,b\n1,\"2\"3\n" "line 2, column 2")
  (assert-refused "\"a,b\n1,2\n" "quote")
  (assert-refused "" "empty")
  (assert-refused " \n,,\n" "empty")
  (assert-refused "PK\x03\x04" "binary")
  (assert-refused (make-string 1048576 #\,) "limit of 1048576"))

(test "wrong arguments are value errors"
  (for-each (lambda (options)
              (assert-error 'value 'morph-read-csv (apply read-text "1" options)
                            (object->string (car options))))
            '((#:delimiter "ab") (#:delimiter #\") (#:decimal #\;) (#:header? 1)
              (#:text keep) (#:columns (1.5)) (#:missing "NA") (#:skip-lines -1)
              (#:missing-marks (1))))
  (assert-error 'value 'morph-read-csv (morph-read-csv 1) "file name")
  (assert-error 'value 'morph-read-csv (morph-read-csv (open-output-string)))
  (assert-error 'io 'morph-read-csv (morph-read-csv "/no/such.csv") "such.csv"))

;;; Size

(define (numbered-lines count line)
  (string-concatenate (map line (iota count))))

(test "a long file keeps its order and its line numbers, on any thread count"
  (let* ((count 40000)
         (text (numbered-lines count
                               (lambda (i)
                                 (format #f "~a;\"x\r\ny\";1\r\n" i)))))
    (for-each
     (lambda (threads)
       (parameterize ((morph-threads threads))
         (assert-equal (map (lambda (i) (list (* i 1.0) 1.0)) (iota count))
                       (drop-right (rows-of (string-append text "0;z;0,5")
                                            #:text 'skip)
                                   1))
         (assert-refused (string-append text "a;;1\n" text "b;;1\n")
                         "line 80001, column 1" #:columns '(0 2))))
     '(1 3))))

(test "rows longer than the reader's window are read"
  (let ((row (string-join (map number->string (iota 30000 5)) ",")))
    (assert-equal (make-list 2 (iota 30000 5))
                  (rows-of (string-append row "\n" row) #:dtype 's32))))

(test "reading takes little memory beside the result, however long the text"
  (in-scratch-folder
   (write-file "a" (string-concatenate
                    (make-list 250000 "0.12345678901234567890,left out\n")))
   (receive (status output)
       (run-guile '(begin
                     (use-modules (morph))
                     (morph-read-csv "a" #:columns '(0))
                     (write (assq-ref (morph-memory-stats) 'peak-bytes))))
     (assert-true (< (string->number output) (* 2.5 8 250000))))))

(test "a wide, short table leaves little memory in use or kept"
  (in-scratch-folder
   (let ((row (string-join (make-list 50000 "0.1234567890123456") ",")))
     (write-file "a" (string-join (make-list 20 row) "\n")))
   (receive (status output)
       (run-guile '(begin
                     (use-modules (morph))
                     (morph-read-csv "a")
                     (let ((stats (morph-memory-stats)))
                       (write (+ (assq-ref stats 'peak-bytes)
                                 (assq-ref stats 'pooled-bytes))))))
     (assert-true (< (string->number output) (* 2.5 8 20 50000))))))

;; The sums are those of Python's csv module and math.fsum.
(test "published data sets are read whole"
  (for-each (match-lambda
              ((file shape name sum)
               (receive (matrix names levels)
                   (morph-read-csv (shared-data (in-vicinity "datasets" file))
                                   #:text 'skip #:missing 0)
                 (assert-equal (list shape name)
                               (list (morph-shape matrix) (and=> names car)))
                 (assert-close sum (morph->scalar (morph-sum matrix))))))
            '(("iris.csv" #(150 5) #f 2228.7)
              ("breast_cancer.csv" #(569 31) #f 1056831.4596356)
              ("digits.csv" #(1797 65) #f 569788.0)
              ("penguins.csv" #(344 5) "bill_length_mm" 2217362.0)
              ("sunspots.csv" #(309 2) "YEAR" 588259.4)
              ("winequality-red.csv" #(1599 12) "fixed acidity" 152084.78194))))
