;;; Our side of the workloads in sampling.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads sampling)
  #:use-module (morph)
  #:use-module (timing row))

(define-rows ("normal") ()
  (let* ((x (realize (morph-normal '(10000000))))
         (sample (morph-index x (slice 0 100000))))
    (realize (morph-round (morph* 10 (morph-mean (morph-abs sample)))))))
