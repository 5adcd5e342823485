;;; Public procedures: bounded extents.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops extents)
  #:use-module (morph core bounds)
  #:use-module (morph core coerce)
  #:use-module (morph core errors)
  #:use-module (morph core extents)
  #:use-module (morph core morphism)
  #:use-module (morph core shapes)
  #:use-module (morph core trace)
  #:use-module (morph primitives alias)
  #:use-module (morph primitives view)
  #:re-export (make-extent extent?)
  #:export (with-extents
            extent-value
            morph-bound))

(define-syntax-rule (with-extents ((extent value) ...) body body* ...)
  "Evaluate the @var{body} forms while each @var{extent} has its @var{value}."
  (call-with-extents (list extent ...) (list value ...)
                     (lambda () body body* ...)))

(define-operation (extent-value extent)
  "Return the value that @var{extent} has now.  While @code{morph-jit} traces,
this is an s64 array of rank 0, which has the value of each call."
  (or (symbolic-count (check-extent extent)) (bound-value extent)))

(define (check-capacity x axis extent)
  (let ((own (vector-ref (shape-with-extents x) axis)))
    (unless (eqv? own (extent-capacity extent))
      (raise-morph-error
       'shape "axis ~a has the extent ~a, but the capacity of ~a is ~a"
       axis own (extent-name extent) (extent-capacity extent)))))

(define (first-entries x axis count)
  "Return a new morphism with the first COUNT entries along AXIS of X."
  (let ((shape (vector-copy (shape-of x)))
        (walks (identity-walks (iota (rank-of x))))
        (starts (make-list (rank-of x) 0)))
    (vector-set! shape axis count)
    ;; The same node at every value, the capacity included, keeps to one plan.
    (if (and (concrete? x) (not (traced? x)))
        (make-view (alias x) shape walks starts)
        (apply-primitive view-primitive (list x)
                         (cons (check-shape shape) walks) starts))))

(define-operation (morph-bound x axis extent)
  "Return the view of the first entries of @var{x} along @var{axis}, whose
length is the capacity of @var{extent}: as many as its value is now, or under
@code{morph-jit}, at each call."
  (let* ((x (->morphism x))
         (axis (->axis axis (rank-of x))))
    (check-capacity x axis (check-extent extent))
    (let* ((size (extent-size extent))
           (count (symbolic-count extent))
           ;; What waits for the count belongs to the trace.
           (view (first-entries (if count (barrier x (list count)) x)
                                axis size)))
      (when (or (not count) (zero? size))
        (let ((bounds (if (bounds-of x)
                          (vector-copy (bounds-of x))
                          (make-vector (rank-of x) #f))))
          (vector-set! bounds axis extent)
          (set-tag! view bounds)))
      view)))
