;;; Integer arrays of rank 0 as sizes, loaded when one is first met.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops arguments integers)
  ;; What is read at run time makes a scope, which needs its rules.
  #:use-module ((morph transforms control) #:select ())
  #:use-module (morph transforms integers)
  #:re-export (integer->size symbolic-size))
