;;; Our side of the workloads in pictures.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads pictures)
  #:use-module (morph)
  #:use-module (timing row))

(define-rows ("resize-shrink") (x)
  (realize (morph-resize x '(224 224))))

(define-rows ("resize-grow") (x)
  (realize (morph-resize x '(960 1280) #:method 'cubic)))
