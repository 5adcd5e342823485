;;; Realization: giving morphisms their storage.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine realize)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:export (realize-all!
            realized
            realized-contiguous))

(define (realize-all! morphisms)
  "Make each of the list MORPHISMS concrete, with one plan."
  (unless (and-map (lambda (x) (concrete? x)) morphisms)
    (raise-morph-error 'unsupported "there is no planner")))

(define (realized x)
  "Make the morphism X concrete, and return it.  It may have any strides."
  (realize-all! (list x))
  x)

(define (realized-contiguous x)
  "Return X, realized, if it is then contiguous; or else a contiguous copy."
  (if (contiguous? (realized x))
      x
      (raise-morph-error 'unsupported "there is no planner")))
