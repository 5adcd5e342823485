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

(define (numbered-lines count line)
  (string-concatenate (map line (iota count))))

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
              "# a,b\n" "a,b\n[m],(s)\n" "a,b\n---,---\n"))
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

(test "a list inside a cell does not choose the delimiter"
  (assert-equal '(((1.0 0.0) (2.0 1.0)) ("id" "l") (("l" "1;2;3" "4;5;6")))
                (read-text "id,l\n1,1;2;3\n2,4;5;6\n" #:text 'encode))
  (assert-equal '(((1.5 2.0) (2.5 3.0)) #f ())
                (read-text "Weights, May\n1,5;2\n2,5;3\n" #:text 'encode)))

(test "spaces part columns of text too, but not the words of a cell"
  (assert-equal '((0.41 0.22) (0.07 0.4))
                (rows-of "p1  0.41  0.22  cp\np2  0.07  0.40  im\n"
                         #:text 'skip))
  (assert-equal '((1.5 2.5) (3.5 4.5))
                (rows-of "name x y\nann 1.5 2.5\nbob 3.5 4.5\n"
                         #:columns '("x" "y")))
  (assert-equal '((18.0 8.0) (15.0 6.0))
                (rows-of "18.0  8\t\"chevy malibu\"\n15.0  6\t\"buick 320\"\n"
                         #:text 'skip))
  (assert-equal '((1.5) (2.5))
                (rows-of "k\tv\nProbe 1\t1.5\nProbe 2\t2.5\n" #:text 'skip))
  (assert-equal '((12.0) (7.0)) (rows-of "12 cat\n7 dog\n" #:text 'skip))
  (assert-equal '((12.0 5.0) (7.0 6.0)) (rows-of "12 kg,5\n7 kg,6\n"))
  (assert-equal '((60.0 5.0)) (rows-of "1970-01-01 00:01,5\n"))
  (assert-refused "road\nRoute 66\nRoute 67\n" "#:delimiter" #:text 'encode)
  (assert-refused "k\nann\nbob\n" "every column is text" #:text 'skip))

(define accented '(((1.5 2.0)) ("\u00e9" "\u20ac") ()))

(define (accented-file mark encoding)
  (write-file "a" (string-append mark "\u00e9;\u20ac\r\n1,5;2\r\n") encoding))

(test-in-folder "a byte-order mark, #:encoding or a port names the encoding"
  (for-each (lambda (encoding)
              (assert-equal accented
                            (read-from (accented-file "\ufeff" encoding)
                                       #:encoding "latin1")))
            '("UTF-8" "UTF-16LE" "UTF-16BE" "UTF-32LE" "UTF-32BE"))
  (for-each (lambda (encoding)
              (let ((file (accented-file "" encoding)))
                (assert-equal accented (read-from file #:encoding encoding))
                (assert-equal accented (call-with-input-file file read-from
                                         #:encoding encoding))))
            '("utf-8" "windows-1252" "UTF-16BE"))
  (let ((text (string-join (cons "k" (make-list 30000 "\u65e5\u672c")) "\n")))
    (assert-equal '(("k" "\u65e5\u672c"))
                  (caddr (read-from (write-file "a" text "SHIFT_JIS")
                                    #:encoding "SHIFT_JIS" #:text 'encode)))))

(test-in-folder "text that is not valid is an error, and nothing is guessed"
  (define (assert-invalid file cause . options)
    (assert-error 'format 'morph-read-csv (apply read-from file options) cause))
  (assert-invalid (accented-file "" "windows-1252") "#:encoding")
  (assert-invalid (write-file "a" "a,b\n1,2\n" "UTF-16LE") "#:encoding")
  (assert-invalid (write-file "a" "\xff\xfe1\x002") "not valid UTF-16LE")
  (assert-invalid (write-file "a" "a\x81\n1") "byte 1"
                  #:encoding "windows-1252")
  (assert-invalid (write-file "a" (string-append
                                   (string-concatenate
                                    (make-list 50000 "1,\xc3\xa9\n"))
                                   "1,\xe9\n"))
                  "line 50001" #:columns '(0)))

(test-in-folder "gzip is read, in one member or several, unless it is damaged"
  (let ((packed (list->string
                 (map integer->char
                      '(31 139 8 0 0 0 0 0 0 3 75 212 73 226 50 212 49 226 50
                           214 49 225 2 0 229 233 214 206 12 0 0 0)))))
    (define (read-bytes text . options)
      (apply read-from (write-file "a" text) options))
    (assert-equal '(((1.0 2.0) (3.0 4.0)) ("a" "b") ()) (read-bytes packed))
    (assert-equal '(((1.0 2.0) (3.0 4.0)) ("a" "b") ())
                  (read-bytes (string-append packed packed) #:skip-lines 3))
    (for-each (lambda (text)
                (assert-error 'format 'morph-read-csv (read-bytes text) "gzip"))
              (list (string-drop-right packed 1) (string-take packed 20)
                    (string-append packed "more")
                    (string-replace packed "x" 25 26)))))

;;; Comments and footers

(test "comments may stand anywhere, and the last above the data may be names"
  (assert-all clean
              "# a b\n1.5e+00 2.0e+00\n-3.0e+00 2.5e-01\n# end of the run\n"
              "#a,b\n1.5,2\n# sensor \"swapped\n#7,8\n-3,0.25\n"
              "a,b\n1.5,2 # as read, \"so\n  # more\n-3,0.25"
              "# a, b\n1.5 2 # first\n-3 0.25\n")
  (assert-equal clean (read-text "# a b\n1.5 2\n-3 .25\n" #:header? #t))
  (assert-equal clean (read-text "% a b\n1.5 2\n%\n-3 .25\n" #:comment #\%))
  (assert-all '(((1.0 2.5) (2.0 3.5)) #f ())
              "# a run of the model\n1.0 2.5\n2.0 3.5\n")
  (assert-equal '(((5.5 2.5) (9.5 5.5)) ("a" "b") ())
                (read-text (string-append
                            "# Title: made up, in part\n"
                            (string-concatenate (make-list 300 "# A remark\n"))
                            "# period;a;b\n2020-01/2020-02;5.5;2.5\n"
                            "2020-02/2020-03;9.5;5.5\n")
                           #:text 'skip)))

(test "no row is lost for a # in it"
  (assert-all '(((+nan.0 1.0) (2.0 3.0)) ("#" "x") ()) "#,x\n#N/A,1\n2,3\n")
  (assert-refused "a,b\n1,2\n#DIV/0!,4\n" "line 3, column 1")
  (assert-refused "k,n\nred,1\n#00ff00,2\n" "#:comment" #:text 'skip)
  (assert-refused "#00ff00,2\n" "#:comment #f")
  (assert-equal '((1.0) (2.0))
                (rows-of "k,n\nred,1\n#00ff00,2\n" #:text 'skip #:comment #f))
  (assert-equal '((1.0))
                (rows-of "k,n\nred,1\n#old,2\n" #:text 'skip #:comment #\#))
  (assert-equal '(("k" "Room # 4"))
                (caddr (read-text "n,k\n5,Room # 4\n" #:text 'encode))))

(test "notes under the table are passed over, and no data with them"
  (for-each (lambda (notes)
              (assert-all clean (string-append "a,b\n1.5,2\n-3,0.25\n" notes)))
            '("\nb: speed (m/s)\n\nMade up, 2001-2021, by us\n" "(2 rows)\n"
              ",\nSource: us,\n" "\nMade up, by us, in May" "\u2003\n"))
  (assert-refused "a,b\n1,2\n\n3\n" "line 4")
  (assert-refused "a,b\n1,2\n\nNote\n3,4\n" "line 4")
  (assert-refused "a,b\n1,2\n\n\"Note\n3,4\n" "quote")
  (assert-refused "a\n1\n\noops\n" "line 4")
  (assert-refused "k,n\nann,1\nbob\n" "line 3" #:text 'skip)
  (assert-refused "k,n\nann,1\n\nbob,\n" "#:skip-footer" #:text 'skip))

(test "a last row that may be totals is an error, until told"
  (let ((items "item,n,cost\nbolt,2,1.5\nnut,3,2.5\npin,1,1\n")
        (rows '((2.0 1.5) (3.0 2.5) (1.0 1.0))))
    (for-each (lambda (last)
                (let ((text (string-append items last "\n\n")))
                  (assert-refused text "#:skip-footer" #:text 'skip)
                  (assert-equal rows (rows-of text #:text 'skip
                                              #:skip-footer 1))
                  (assert-equal 4 (length (rows-of text #:text 'skip
                                                   #:skip-footer 0)))))
              '("Total,6,5.0" "Grand total:,7," "Mean,2,1.7" ",6,"
                "Hardware,6,5")))
  (assert-equal 4 (length (rows-of "k,n\nmen,1\nTotal,3\nmen,4\nTotal,9"
                                   #:text 'skip)))
  (assert-refused "k,x\na,1@1\nb,2\nc,2\n" "line 2" #:text 'skip)
  (assert-refused "1\n2\n" "empty" #:skip-footer 5))

(test "a note that fills a last row is an error, and rows like it are data"
  (for-each (lambda (notes)
              (assert-refused (string-append "k,n\nann,2\nbob,4\n" notes)
                              "#:skip-footer" #:text 'skip))
            '("Copyright,2024" "\u00a9 Acme,2024" "\nAcme,2024" "Lines:,2"
              "Last updated on,2024" "\nCopyright,2024\nPage,1"
              "Source,2024" "\nSource,7" "Source:,7"))
  (assert-equal '((2.0) (4.0) (7.0))
                (rows-of "k,n\nDrain,2\nGate,4\nSource,7" #:text 'skip))
  (assert-equal '((2.0) (7.0) (4.0))
                (rows-of "k,n\nDrain,2\nSource 1,7\nGate,4" #:text 'skip))
  (assert-refused "k,c\nann,x\n\nSource:,us" "a note" #:text 'encode)
  (assert-equal '((2.0) (2024.0)) (rows-of "k,n\na,2\nb,2024" #:text 'skip))
  (assert-equal '((2009.0) (2011.0))
                (rows-of "k,n\nUp,2009\n\nSource Code,2011" #:text 'skip)))

;;; Numbers

(test "India's lakhs are numbers, and network addresses are not"
  (assert-equal '((123456.0) (12345678.5) (12345.0))
                (rows-of "k,v\na,\"1,23,456\"\nb,\"1,23,45,678.5\"
c,\"12,345\"" #:text 'skip))
  (assert-equal '((1.0 23.0 456.0)) (rows-of "1,23,456\n"))
  (assert-equal '((1.234)) (rows-of "ip,v\n192.168.100.200,1.234" #:text 'skip))
  (assert-equal '((1200100200.0 1.0)) (rows-of "1.200.100.200;1")))

(test "bounds are text only beside words"
  (assert-refused "n,v\n1,<5\n2,\u2265 0.5" "#:text-columns" #:text 'skip)
  (assert-equal '(("v" "<5" "5-9" ">=10"))
                (caddr (read-text "n,v\n1,<5\n2,5-9\n3,>=10" #:text 'encode))))

(test "marks between thousands are read where they leave no doubt"
  (assert-equal '((1234.5 1234567.0)) (rows-of "\"1,234.5\",\"1,234,567\""))
  (assert-equal '((1234.5 2.0)) (rows-of "1.234,5;2"))
  (assert-equal '((1234.567 2000.0)) (rows-of "1\u202f234,567;2'000"))
  (assert-equal '((1.234 2.0)) (rows-of "1,234;2"))
  (assert-equal '((1.234 2.0)) (rows-of "1.234,2"))
  (assert-equal '((1.234 0.5)) (rows-of "1.234;0.5"))
  (assert-equal '((1013.25 1200.0) (998.5 2456789.0))
                (rows-of "p,n\n\"1,013.25\",\"1,200\"\n998.5,\"2,456,789\"\n"))
  (assert-equal '((1280.0 2417.0) (320.0 588.0))
                (rows-of "# report\n\nwidth,views\n1280,\"2,417\"\n320,588\n"))
  (assert-equal '((1234.0)) (rows-of "1,5;1.234" #:columns '(1)))
  (assert-equal '((1234.5 2345.5)) (rows-of "1 234,5\t2 345,5\n"))
  (assert-equal '((1234.0 2.0)) (rows-of "1.234;2" #:decimal #\,))
  (assert-equal '((1234.0 2.0)) (rows-of "1,234\t2" #:decimal #\.)))

(test "a mark that may mean two things is an error"
  (assert-refused "a;b\n2;1.234" "line 2, column 2 (\"b\"): \"1.234\" may")
  (assert-refused "1,234\t2" "thousands")
  (assert-refused "\"1,234\",2" "thousands")
  (assert-refused "1.5;2\n3;2,5" "line 2, column 2: \"2,5\" does not go with")
  (assert-refused "1,234;2\n588;3" "#:decimal")
  (assert-refused "1.234\t2\n588\t3" "#:decimal")
  (assert-refused "x\n1,5\n2,5\n" "decimal commas")
  (assert-refused "x\n\n1,5\n2,5\n" "decimal commas")
  (assert-refused "x\n1,5E-03\n2,5E-03\n" "decimal commas")
  (assert-refused "x\n1.234,5\n2.345,5\n" "decimal commas")
  (assert-refused "x\n1,234.5\n2,345.5\n" "decimal commas")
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

(test "a lone row in quotes is data, unless its integers may be names"
  (assert-all '(((1234.0 2.0)) #f ())
              "\"1234\",\"2\"\n" "\"1234\",\"2\"\n\n" "\"1 234\",\"2\"\n"
              "\"1 234\";\"2\"\n\n" "\"1.234D+03\",\"2\"\n")
  (assert-equal '((1.5)) (rows-of "\"Ann\",\"1.5\"\n" #:text 'skip))
  (assert-equal '((1200.5)) (rows-of "Ann,\"$1,200.50\"\n" #:text 'skip))
  (let ((text "\"land\",\"2019\"\n"))
    (assert-refused text "#:header?" #:text 'skip)
    (assert-equal '(() ("land" "2019") ()) (read-text text #:header? #t))
    (assert-equal '((2019.0)) (rows-of text #:text 'skip #:header? #f))))

(test "a header may lack the name of a column of labels"
  (for-each (lambda (text)
              (assert-equal '(((0.0 1.5 2.5) (1.0 3.5 4.5)) ("" "x" "y")
                              (("" "g1" "g2")))
                            (read-text text #:text 'encode)))
            '("\"x\"\t\"y\"\n\"g1\"\t1.5\t2.5\n\"g2\"\t3.5\t4.5\n"
              "    x    y\ng1  1.5  2.5\ng2  3.5  4.5\n"))
  (assert-refused "x,y\n1,1.5,2.5\n" "has 2 cells"))

(test "three or more years, or pandas' numbers, are names"
  (assert-equal '(((5.5 6.5 7.5) (8.25 8.5 8.75)) ("1990" "1995" "2000") ())
                (read-text "land,1990,1995,2000\nAland,5.5,6.5,7.5
Borduria,8.25,8.5,8.75\n" #:text 'skip))
  (assert-equal '(((51200.0 52300.0 +nan.0)) ("2001" "2002" "2003") ())
                (read-text "\"Data Source\",\"Made up\",\n
\"Last Updated Date\",\"2020-01-02\",\n
\"Country Name\",\"Country Code\",\"2001\",\"2002\",\"2003\",
\"Aland\",\"ALA\",\"51200\",\"52300\",\"\",\n" #:text 'skip))
  (assert-all '(((0.0 5.0 6.0 4.0)) ("" "0" "1" "2") ()) ",0,1,2\n0,5,6,4\n")
  (assert-equal '((1990.0 1995.0 2000.0) (1950.0 1940.0 2010.0))
                (rows-of "ann,1990,1995,2000\nbob,1950,1940,2010"
                         #:text 'skip)))

(test "a row that may be a header or data is an error, until told"
  (assert-refused "12a,3\n4,5\n" "line 1, column 1: \"12a\" is not a number")
  (assert-refused "1,x,y\n2,3,4\n" "line 1, column 2")
  (assert-refused "land,2019,2020\nFR,1,2\n" "#:header?" #:text 'skip)
  (assert-refused "1990;1991;1992\n5;6;7\n" "#:header?")
  (assert-refused "1990,1991,1992\n5,6,7\n" "#:header?")
  (assert-refused "1990,1991,1992\n5,2000,7\n" "#:header?")
  (assert-refused "2019,2020\n5,6\n" "#:header?")
  (assert-equal '((1900.0 2000.0) (1850.0 700.0))
                (rows-of "1900,2000\n1850,700\n"))
  (assert-refused ",0,1\n0,5,6\n" "#:header?")
  (assert-refused ",0\n0,0.25\n1,0.5\n" "#:header?")
  (assert-refused "400,410,425,450\n0.5,0.1,0.2,0.3\n" "#:header?")
  (assert-refused "land,GDP,GDP\n,1990,1995\nFR,1,2\n" "line 2" #:text 'skip)
  (assert-refused "k,0,1\na,5,7\n" "#:header?" #:text 'skip)
  (assert-refused "k,1,2,3\na,5,7,1\n" "#:header?" #:text 'skip)
  (assert-refused "id,0.1,1,10,100\na,5,7,1,2\n" "#:header?" #:text 'skip)
  (assert-refused "ann,?,?\nbob,1,2\n" "#:header?" #:text 'skip)
  (for-each (lambda (top)
              (assert-refused (string-append top "\n1 2\n3 4\n") "#:header? #f"
                              #:header? #t))
            '("# a run of the model" "Time (s) Voltage (V)"))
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
  (assert-refused "Results,,\nAnn,1,2\n" "may be data" #:text 'skip)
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
  (assert-equal '((1.0 -1.0) (2.0 3.0))
                (rows-of "1,no data\n2,3" #:missing -1
                         #:missing-marks '("" "no" "no data")))
  (assert-equal '((1 0)) (rows-of "a,b\n1,\n" #:dtype 's8 #:missing 0))
  (assert-refused "a,b\n1,\n" "line 2, column 2 (\"b\"): a value is missing"
                  #:dtype 's8)
  (assert-refused "1,NA\n" "missing" #:missing #f))

(test "in a table of one column, empty quotes are a missing value"
  (assert-equal '((1.5) (+nan.0) (2.5)) (rows-of "v\n1.5\n\"\"\n\n2.5\n")))

(test "a unit or currency that a whole column has is dropped"
  (assert-equal '((12.0 1200.5 5.0) (7.5 -3.0 +nan.0) (30.0 -4.0 0.5))
                (rows-of "mass,cost,part\n12 kg,\"$1,200.50\",5%
7.5kg,-$3,\n30 kg,($4.00),.5 %\n" #:text 'encode))
  (assert-all '(((1234.5) (-2.0)) ("p") ())
              "p;\n1.234,50 \u20ac;\n-2 \u20ac;\n" "p\nCHF 1'234.50\nCHF -2\n")
  (assert-refused "k,m\n1,12 kg\n2,7 lb\n" "line 3, column 2" #:text 'encode)
  (assert-refused "k,m\n1,(5)\n2,(6)\n" "line 3, column 2" #:text 'skip)
  (assert-refused "k,m\n1,$5M\n2,$7K\n" "another unit" #:text 'skip)
  (assert-equal '(("a" "1st" "2nd") ("b" "2D" "3D")
                  ("c" "12 High St" "4 Low Rd"))
                (caddr (read-text "a,b,c\n1st,2D,12 High St\n2nd,3D,4 Low Rd"
                                  #:text 'encode))))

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
  (assert-refused "1,2\n1,x\n1,y" "#:text-columns" #:text 'skip)
  (assert-refused (string-append "a,b\n" (string-concatenate
                                          (make-list 300 "1,?\n"))
                                 "1,2\n")
                  "#:missing-marks" #:text 'skip))

(test "a column with values is text if its words are varied, or if it is listed"
  (assert-equal '(("film" "Up" "1917" "Jaws" "Heat"))
                (caddr (read-text "n,film\n1,Up\n2,1917\n3,Jaws\n4,Heat"
                                  #:text 'encode)))
  (assert-equal '(((0.0 1.0) (1.0 2.0)) ("zip" "n") (("zip" "00501" "501")))
                (read-text "zip,n\n00501,1\n501,2" #:text-columns '(zip))))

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
  (assert-equal '((2.5 1.0 2.5 0.0 0.0) (4.5 3.0 4.5 1.0 1.0))
                (rows-of "1,\"a\"\"\",2.5\n3,b,4.5" #:columns '(2 0 2 1 1)
                         #:text 'encode))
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
  (assert-refused (string-append "a,b\n" (numbered-lines 300 (const "1,\n"))
                                 "1,$5\n1,2,$6\n")
                  "line 303, column 3")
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
              (#:missing-marks (1)) (#:comment "ab") (#:skip-footer 1.0)
              (#:comment #\; #:delimiter #\;) (#:date-format 1)
              (#:text-columns (#t)) (#:encoding utf-8) (#:encoding "no such")))
  (assert-error 'value 'morph-read-csv (morph-read-csv 1) "file name")
  (assert-error 'value 'morph-read-csv (morph-read-csv (open-output-string)))
  (assert-error 'io 'morph-read-csv (morph-read-csv "/no/such.csv") "such.csv"))

;;; Size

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

(test "a line end in quotes ends no row, whatever quotes precede it"
  (assert-equal '(((1.0 0.0 0.0) (2.0 0.0 1.0) (3.0 1.0 2.0)) ("n" "a" "b")
                  (("a" "5\"" "x") ("b" "y\n7,z,z" "say \"hi\"\n8,z,z" "z")))
                (read-text "n,a,b\n1,5\",\"y\n7,z,z\"
2,5\",\"say \"\"hi\"\"\n8,z,z\"\n3,\"x\",z\n" #:text 'encode)))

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
