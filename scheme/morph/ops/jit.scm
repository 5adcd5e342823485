;;; Public procedures: replaying a traced procedure.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops jit)
  #:use-module (morph core errors)
  #:autoload (morph transforms jit) (jit)
  #:export (morph-jit))

(define-operation (morph-jit f)
  "Return a procedure that gives the values of @var{f}, concrete.  It calls
@var{f} once for each structure, shapes and dtypes of the arguments, and from
then on runs the plan without building a graph.  Arrays and inexact numbers are
run-time arguments; other leaves are part of the key."
  (check-procedure f)
  (jit f))
