;;; Public procedures that select a part of an array, or replace it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops indexing)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core numbers)
  #:use-module (morph core placement)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph core trace)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops arguments fill)
  #:use-module (morph ops indexing array-specs)
  #:use-module (morph ops indexing specs)
  #:use-module (morph ops indexing updates)
  #:use-module (morph primitives assemble)
  #:use-module ((morph primitives place) #:select (beside))
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (slice
            morph-slice
            morph-index
            morph-set))

(define* (slice start stop #:optional step)
  "Return the index spec for the positions from @var{start} up to, and without,
@var{stop}, @var{step} apart.  A bound of @code{#f} is an open end."
  (unless (and (exact-integer? start) (exact-integer? stop) (not step))
    (with-origin (or (current-origin) 'slice)
      (check-slice start stop (plain (or step 1)))))
  (if step (list 'slice start stop (plain step)) (list 'slice start stop)))

(define-view (morph-slice x starts ends #:optional steps)
  "Return the view of @var{x} from @var{starts} up to, and without, @var{ends},
which have an entry for each axis.  So has @var{steps}, unless it is one step
for all.  Negative bounds count from the end, @code{#f} is an open end, and a
bound out of range is an error."
  (make-plain! steps)
  (let*-values (((x) (->morphism x))
                ((shape walks starts)
                 (bounds->window x (->sizes (->entries starts))
                                 (->sizes (->entries ends))
                                 (if steps (->entries steps) '(1)))))
    (make-view x (with-varying-lengths x shape walks) walks starts)))

;;; Specs without arrays select a window

(define (users-call?)
  "Return true unless a transform, or another operation, asks for the slice."
  (and (memq (current-origin) '(#f morph-index morph-slice morph-set))
       (not (current-trace))))

(define (with-varying-lengths x shape walks)
  "Return the SHAPE of a window of X, with a run-time length for each slice
whose length has varied from call to call, so that all of them share a plan."
  (define (length-along extent walk)
    (if (or (null? walk) (size? extent) (eqv? extent (extent-of x (caar walk))))
        extent
        (let ((length (%slice-length (shape-of x) (caar walk) extent)))
          ;; A recipe would take it for an operand's length that is now equal.
          (when (size? length)
            (note-values-read!))
          length)))
  (if (and (users-call?) (on-host? x) (not (quantized? x)))
      (list->vector (map length-along (vector->list shape) walks))
      shape))

(define (index-window x specs)
  (let-values (((shape walks starts) (specs->window x specs)))
    (make-view x (with-varying-lengths x shape walks) walks starts)))

(define (set-window x value specs)
  (let*-values (((shape walks starts) (specs->window x specs))
                ((piece) (->fill value (dtype-of x)
                                 (with-varying-lengths x (check-shape shape)
                                                       walks)))
                ((whole?) (known= (shape-size shape) (size-of x))))
    (cond ((and whole? (every (lambda (start) (eqv? start 0)) starts))
           (beside x (reshape piece (shape-of x))))
          ((and (users-call?) (update-at-once x piece walks starts)))
          (else (note-update! x)
                (make-assemble (shape-of x) (and (not whole?) x)
                               (list (list piece walks starts)))))))

(define (outermost?)
  (not (or (current-origin) (fluid-ref %current-trace))))

;;; Specs with arrays

(define (any-array-spec? specs)
  (and (pair? specs)
       (or (array-spec? (car specs)) (any-array-spec? (cdr specs)))))

(define (known-index spec)
  (if (and (integer-array? spec) (on-host? spec) (not (traced? spec)))
      (car (->sizes (list spec)))
      spec))

(define (set-by-specs x value specs)
  (let* ((plain (window-specs specs))
         (window (index-window x plain)))
    (define (whole) (set-window x (set-by-arrays window value specs) plain))
    (or (and (users-call?) (updatable? x)
             (call-with-values (lambda () (chosen-places window value specs))
               (lambda (places elements)
                 (and places (update-elements x places elements whole)))))
        (whole))))

(define (morph-index x . specs)
  "Return the part of @var{x} that @var{specs} select, as in NumPy.  A spec is
an integer, @code{#t} for a whole axis, a @code{slice}, @code{'new} for a new
axis, @code{'...} for all the axes that the others leave, an array of indices,
or a @code{bool} array."
  (or (and (outermost?) (%index x specs cpu-device))
      (by-recipe morph-index #t (x specs)
        (let* ((x (->morphism x))
               (specs (with-sizes x specs)))
          (if (any-array-spec? specs)
              (let ((specs (read-specs specs)))
                (index-by-arrays (index-window x (window-specs specs)) specs))
              (index-window x specs))))))

(define (morph-set x value . specs)
  "Return an array like @var{x}, but with @var{value} in the part that
@var{specs} select, as in @code{morph-index}.  @var{value} is converted to the
dtype of @var{x}, and broadcast to that part."
  (or (and (revisable? x) (outermost?) (revise-plainly x specs value))
      (by-recipe morph-set #f (x value specs)
        (let* ((x (->morphism x))
               (specs (with-sizes x (if (and (users-call?) (updatable? x))
                                        (map known-index specs)
                                        specs))))
          (if (any-array-spec? specs)
              (set-by-specs x value (read-specs specs))
              (set-window x value specs))))))
