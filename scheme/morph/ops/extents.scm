;;; Public procedures: bounded extents.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops extents)
  #:use-module (morph core errors)
  #:use-module (morph core extents)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module ((morph core size-arithmetic) #:select (=))
  #:use-module (morph core trace)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module ((morph ops arguments axes) #:select (with-entry))
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives view)
  #:re-export (make-extent extent?)
  #:export (with-extents
            extent-value
            morph-bound))

(define-syntax bindings
  (syntax-rules ()
    ((_) (fluid-ref %bindings))
    ((_ (extent value) other ...)
     (bind-extent extent value (bindings other ...)))))

(define-syntax-rule (with-extents ((extent value) ...) body body* ...)
  "Evaluate the @var{body} forms while each @var{extent} has its @var{value}."
  (with-fluids ((%bindings (bindings (extent value) ...)))
    (let () body body* ...)))

(define-operation (extent-value extent)
  "Return the value that @var{extent} has now.  While @code{morph-jit} traces,
this is an s64 array of rank 0, which has the value of each call."
  (let ((size (extent-size (check-extent extent))))
    (if (null? (size-traces size))
        (present-value size)
        (make-constant size 's64))))

(define (first-entries x axis size)
  "Return the first SIZE entries along AXIS of X, for a variable SIZE."
  (let* ((x (->morphism x))
         (axis (->axis axis (rank-of x)))
         (extent (variable-name size))
         (own (extent-of x axis)))
    (unless (and (not (variable-name own)) (= own (extent-capacity extent)))
      (raise-morph-error
       'shape "axis ~a has the extent ~a, but the capacity of ~a is ~a"
       axis (or (variable-name own) own) (extent-name extent)
       (extent-capacity extent)))
    (make-view x (with-entry (shape-of x) axis size)
               (identity-walks (iota (rank-of x))) (make-list (rank-of x) 0))))

(define (morph-bound x axis extent)
  "Return the view of the first entries of @var{x} along @var{axis}, whose
length is the capacity of @var{extent}: as many as its value is now, or under
@code{morph-jit}, at each call."
  (let ((size (or (and (not (jit-trace)) (size-in-force extent))
                  (with-origin (or (current-origin) 'morph-bound)
                    (extent-size (check-extent extent))))))
    (by-recipe morph-bound #t (x axis size)
      (first-entries x axis size))))
