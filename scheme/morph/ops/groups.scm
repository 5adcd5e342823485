;;; Public procedures: statistics of the rows that share a key.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops groups)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:autoload (morph ops groups statistics) (group-by)
  #:export (morph-group-by))

(define-operation (morph-group-by op keys values #:key (ddof 0))
  "Return two values: the distinct @var{keys}, in ascending order, and @var{op}
of the rows of @var{values} that have each.  @var{keys} is a vector or a list of
them, which this realizes.  @var{op} is @code{count}, @code{sum}, @code{mean},
@code{min}, @code{max}, @code{median}, or with @var{ddof} @code{var} or
@code{std}.  A value that is NaN is skipped, and so is a row whose key is."
  (make-plain! ddof)
  (group-by op keys values ddof))
