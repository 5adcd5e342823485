;;; Numbers in CSV: read with correct rounding, and written to read back.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support files)
             (support harness)
             (support python)
             (ice-9 match)
             (ice-9 receive)
             (morph)
             (srfi srfi-1))

(define (read-column texts dtype)
  (receive (matrix . _)
      (morph-read-csv (open-input-string (string-join texts "\n"))
                      #:dtype dtype #:header? #f #:delimiter #\;)
    (morph->list (morph-flatten matrix))))

(define (written x . options)
  (call-with-output-string
    (lambda (port) (apply morph-write-csv port x options))))

;;; Reading

(define (rounded exact precision least-exponent)
  "Round the positive EXACT to PRECISION bits, in exact arithmetic."
  (let* ((guess (- (integer-length (numerator exact))
                   (integer-length (denominator exact))))
         (exponent (if (< exact (expt 2 guess)) (1- guess) guess))
         (unit (expt 2 (- (max exponent least-exponent) precision -1))))
    (exact->inexact (* unit (round (/ exact unit))))))

(define (near-ties precision exponent state)
  "Return (DIGITS . POWER) for a point halfway between floats, and beside it."
  (let* ((odd (1+ (* 2 (+ (ash 1 (1- precision))
                          (random (1- (ash 1 (1- precision))) state)))))
         (twos (- exponent precision))
         (digits (* odd (if (< twos 0) (expt 5 (- twos)) (expt 2 twos))))
         (power (min twos 0)))
    (cons (cons digits power)
          (append-map (lambda (more)
                        (map (lambda (step)
                               (cons (+ (* digits (expt 10 more)) step)
                                     (- power more)))
                             '(-1 1)))
                      '(1 9 850)))))

(test "decimals are rounded once, to nearest, in every float"
  (for-each
   (match-lambda
     ((dtype precision least greatest)
      (let* ((state (seed->random-state 1))
             (between (lambda (low high) (+ low (random (- high low) state))))
             (cases
              (append-map
               (lambda (i)
                 (let ((exponent (if (even? i)
                                     (between (- least precision) greatest)
                                     (between -10 (min greatest 64))))
                       (length (between 1 22)))
                   (cons (cons (between 1 (expt 10 length))
                               (- (floor-quotient (* exponent 3) 10) length))
                         (near-ties precision exponent state))))
               (iota 300))))
        (assert-equal
         (map (match-lambda
                ((digits . power)
                 (rounded (* digits (expt 10 power)) precision least)))
              cases)
         (read-column (map (match-lambda
                             ((digits . power)
                             (format #f "~ae~a" digits power)))
                           cases)
                      dtype)))))
   '((f64 53 -1022 1023) (f32 24 -126 127) (f16 11 -14 15) (bf16 8 -126 127))))

(test "short decimals, which skip the general parser, are rounded once too"
  (let* ((state (seed->random-state 2))
         (digits (lambda ()
                   (string-take (number->string (+ (expt 10 12)
                                                   (random (expt 10 18) state)))
                                (1+ (random 9 state)))))
         (texts (list-tabulate 3000
                               (lambda (i)
                                 (string-append (if (odd? i) "-" "") (digits)
                                                "." (digits))))))
    (assert-equal (map (lambda (text)
                         (exact->inexact
                          (string->number (string-append "#e" text))))
                       texts)
                  (read-column texts 'f64))))

(test "marks between thousands and a decimal comma do not change the rounding"
  ;; 2049 lies halfway between two f16.
  (assert-equal '(2048.0 2050.0 -2050.0 2048.0 2050.0)
                (read-column '("2.049,0" "2.049,00000000000000000000001"
                               "-2'049,00000000000000000000001"
                               "+2048,99999999999999999999999"
                               "0,0204900000000000000000000001e5")
                             'f16))
  (assert-equal '(9007199254740993 -1234500)
                (read-column '("9.007.199.254.740.993,00" "-1.234,5e3") 's64)))

(test "a float too large is infinite, and one too small is zero"
  (for-each (lambda (dtype)
              (assert-equal '(+inf.0 -inf.0 0.0 -0.0 0.0)
                            (read-column '("1e400" "-1e99999999999999999999"
                                           "1e-400" "-0" "0e999999")
                                         dtype)))
            '(f64 f32 f16 bf16)))

(test "integers are exact, or an error"
  (assert-equal '(9223372036854775807 -9223372036854775808 12 1200 7)
                (read-column '("9223372036854775807" "-9223372036854775808"
                               "12.0000000000000000000000000" "1.2e3" "007")
                             's64))
  (assert-equal '(18446744073709551615 0)
                (read-column '("18446744073709551615" "-0") 'u64))
  (assert-equal '(#t #f #t) (read-column '("TRUE" "false" "1") 'bool))
  (for-each (lambda (text dtype)
              (assert-error 'format 'morph-read-csv
                            (read-column (list text) dtype)
                            "cannot be held"))
            '("128" "-129" "-1" "1.5" "18446744073709551616" "1e20" "inf" "2"
              "1.00000000000000000000001")
            '(s8 s8 u8 s32 u64 u64 s32 bool s32)))

(test "what only begins like a number is none"
  (for-each (lambda (text)
              (assert-error 'format 'morph-read-csv
                            (read-column (list "1" text) 'f64)
                            "is not a number"))
            '("1e" "1e+" "." "-" "--1" "1.2.3" "1,23.4" "1 2" "0x10" "1/2" "5%"
              "$5" "1f" "infx" "3D2" "1+2j" "1.234,5,6")))

(test "Fortran's exponents are read"
  (assert-equal '(1.0 0.25 -300.0)
                (read-column '("1.0D+00" "2.5d-01" "-.3D3") 'f64))
  (assert-equal '(120) (read-column '("1.2D+02") 's32)))

(test "complex numbers are read as NumPy and Scheme write them"
  (assert-equal '(1.0+2.0i 0.001-100.0i 0.0-2.0i 3.0+0.0i)
                (read-column '("(1+2j)" "1e-3-1e+2i" "-2j" "3") 'c64)))

;;; Writing

(test "floats are written in few digits"
  (assert-equal "0.1,100.0,1.0e16,-0.0\n1.0e-5,0.0001,inf,0.30000000000000004\n"
                (written '((0.1 100 1e16 -0.0)
                           (1e-5 1e-4 +inf.0 0.30000000000000004))))
  (assert-equal "0.1\n16777216.0\n" (written #f32(0.1 16777216)))
  (assert-equal "5.0e-324\n1.0e23\n-2.2250738585072014e-308\n"
                (written '(5e-324 1e23 -2.2250738585072014e-308)))
  (assert-equal "0.1\n65500.0\n6.0e-8\n"
                (written (morph '(0.1 65504 6e-8) #:dtype 'f16)))
  (assert-equal "1,0\n" (written '((#t #f)))))

(define (assert-reads-back x)
  (receive (matrix . _)
      (morph-read-csv (open-input-string (written x)) #:dtype (morph-dtype x))
    (assert-equal (bits-of x) (bits-of matrix))))

(test "every dtype reads back bit for bit, NaNs too"
  (for-each (lambda (dtype) (assert-reads-back (random-bits dtype 1500 3)))
            '(bool s8 s16 s32 s64 u8 u16 u32 u64 f32 f64 c32 c64))
  (for-each (lambda (dtype)
              (assert-reads-back
               (morph-reshape (morph-bitcast (morph-iota 65536 #:dtype 'u16)
                                             dtype)
                              '(-1 1))))
            '(f16 bf16))
  (assert-reads-back (morph-transpose
                      (morph-reshape (morph-exp (morph-linspace -40 50 70000))
                                     '(7 -1))))
  (assert-reads-back (morph '((0 1 2) (3 4 5))))
  (assert-reads-back (morph '((2019.0 2020.0) (0.5 1.5)))))

(test "NumPy reads the same bits"
  (in-scratch-folder
   (let ((x (morph-concat (list (random-bits 'f64 500 2)
                                (morph-reshape
                                 (morph-exp (morph-linspace -40 50 1000))
                                 '(-1 2))))))
     (morph-save "a.npy" (morph-where (morph-isnan x) +nan.0 x))
     (morph-write-csv "a.csv" (morph-load "a.npy") #:names '(a b))
     (assert-equal "True"
                   (run-numpy
                    "a = np.loadtxt('a.csv', delimiter=',', skiprows=1)"
                    "print(a.tobytes() == np.load('a.npy').tobytes())")))))

(define (assert-names-read-back names rows)
  (let ((x (morph-ones (list rows (length names)))))
    (receive (matrix read-names . _)
        (morph-read-csv (open-input-string (written x #:names names)))
      (assert-equal (list (morph-shape x) names)
                    (list (morph-shape matrix) read-names)))))

(test "names read back, and no spreadsheet takes one for a formula"
  (assert-equal "x,\"'=1+1\",\"'@a\"\n1,2,3\n"
                (written '((1 2 3)) #:names '(x "=1+1" "@a")))
  (for-each (lambda (names)
              (assert-names-read-back names 0)
              (assert-names-read-back names 2))
            '(("=A1" "'=A1" "'a" "-1" "# b") ("a,b" "c\"d" "e\nf" "\u03bc")
              ("2019" "2020") ("x" "1.5") ("NA" "nan") ("a;b") ("a b") ("7")
              ("# a" "b") ("" "b") (" a" "b " " c\n") ("a" "") ("") ("" "")
              (" " "'") ("1,5") ("x" "1,5") ("1,5" "2,5") ("" "1") (" 7 ")
              ("5,\t") ("\u22121,5") ("1 234") ("inf" "1") ("x" "a;b")
              ("\x00" "x") ("x" "\x00") ("1.0D+00" "2") ("1,5D2") ("5%" "N/A")
              ("2024-01-15") ("x" "Jan 5, 2024") ("true") ("'2019" "'a b"))))

(test "without rows, only names that could pass for values are marked"
  (assert-equal "x1,\"mass in kg\",\"'2019\"\n"
                (written (morph-zeros '(0 3))
                         #:names '(x1 "mass in kg" "2019"))))

(test "a locale with a decimal comma changes nothing that is read or written"
  (in-scratch-folder
   (dynamic-wind
     (const #t)
     (lambda ()
       (unless (and (search-path (parse-path (getenv "PATH")) "localedef")
                    (zero? (system* "localedef" "-i" "de_DE" "-f" "ISO-8859-1"
                                    "./de_DE")))
         (skip "localedef cannot make a German locale"))
       (receive (status output)
           (run-guile
            '(begin
               (use-modules (morph) (ice-9 i18n))
               (setenv "LOCPATH" (getcwd))
               (setlocale LC_ALL "de_DE")
               (display (locale-decimal-point))
               (morph-write-csv
                (current-output-port)
                (morph-read-csv
                 (open-input-string
                  "1.5,1.25e-300,0.5000000000000000000000001,2.5e300")))))
         (assert-equal ",1.5,1.25e-300,0.5,2.5e300\n" output)))
     (lambda () (system* "rm" "-rf" "de_DE")))))

(test "only a matrix or a vector is written, under a name for each column"
  (assert-error 'shape 'morph-write-csv (written 1) "shape ()")
  (assert-error 'shape 'morph-write-csv (written '(((1)))) "shape (1 1 1)")
  (assert-error 'shape 'morph-write-csv (written '(1) #:names '(a b)) "2 names")
  (assert-error 'value 'morph-write-csv (written '(1) #:names '(1)) "#:names")
  (assert-error 'value 'morph-write-csv
                (morph-write-csv (open-input-string "") '(1)))
  (assert-equal "a\n" (written (morph-zeros '(0 1)) #:names '(a))))
