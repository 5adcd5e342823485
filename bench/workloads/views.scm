;;; Our side of the workloads in views.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads views)
  #:use-module (morph)
  #:use-module (timing row))

(define-rows ("stencil") (u)
  (let ((before (slice #f -2))
        (inside (slice 1 -1))
        (after (slice 2 #f)))
    (realize (morph* 0.2 (morph+ (morph-index u inside inside)
                                 (morph-index u before inside)
                                 (morph-index u after inside)
                                 (morph-index u inside before)
                                 (morph-index u inside after))))))

;; A transpose is only a view; asking for its elements in order moves them.
(define-rows ("transpose") (a)
  (realize (morph-flatten (morph-transpose a))))
