;;; Our side of the workloads in sequences.py and orders.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads sequences)
  #:use-module (morph)
  #:use-module (timing row))

(define-rows ("topk") (x)
  (call-with-values (lambda () (morph-top-k x 8))
    (lambda (best indices) (realize indices))))

(define-rows ("sort" "sort-sorted" "sort-reversed" "sort-equal") (x)
  (realize (morph-sort x)))

(define-rows ("cumsum") (x)
  (realize (morph-cumsum x)))
