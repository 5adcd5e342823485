;;; Our side of the workloads in interchange.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads interchange)
  #:use-module (morph)
  #:use-module (morph dlpack)
  #:use-module (timing row))

(define-rows ("dlpack") (x)
  (dlpack->morph (morph->dlpack x)))

(define-rows ("bundle") (a b)
  (let ((bundle (make-bundle `((sum . ,(morph+ a b))
                               (difference . ,(morph- a b))
                               (product . ,(morph* a b))))))
    ;; Its bytes.  The older tensor is not read-only, so they are not copied.
    (morph->srfi-4 (dlpack->morph (morph->dlpack bundle #:versioned? #f)
                                  #:versioned? #f))))
