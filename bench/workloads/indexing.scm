;;; Our side of the workloads in indexing.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads indexing)
  #:use-module (morph)
  #:use-module (timing row))

(define-rows ("gather") (table indices)
  (realize (morph-take table indices)))

(define-rows ("scatter-add") (x indices)
  (realize (morph-put (morph-zeros '(50000 256) #:dtype 'f32) indices x
                      #:combine 'add)))
