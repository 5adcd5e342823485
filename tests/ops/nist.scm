;;; Least squares, means and deviations against NIST's certified values.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 match)
             (support harness)
             (support nist))

(define (test-digits subject slack sets)
  (for-each
   (match-lambda
     ((name . needed)
      (test (format #f "~a of ~a: ~a digits, less ~a" subject name needed slack)
        (for-each (lambda (needed digits)
                    (assert-close needed (min needed digits)
                                  #:rtol 0 #:atol slack))
                  needed
                  (nist-digits (shared-data (format #f "nist/~a.dat" name)))))))
   sets))

;; The digits are NumPy 2.4.6's, from bench/nist.py.
(test-digits "the fit" 0.5
             '((Longley 10.90) (NoInt1 14.73) (NoInt2 15) (Norris 12.30)
               (Wampler1 9.64) (Wampler3 9.49) (Wampler5 5.77)))

(test-digits "the mean and deviation" 0.01
             '((Michelso 15 13.85) (NumAcc1 15 15) (NumAcc2 15 15)
               (NumAcc4 15 8.25)))

;; NumPy gets none.
(test-digits "the fit" 0 '((Filip 7)))
