;;; Extents: named lengths, and the sizes that they stand for.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core extents)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core records)
  #:use-module (morph core size)
  #:use-module (morph core trace)
  #:export (make-extent
            extent? extent-name extent-minimum extent-capacity
            check-extent
            %bindings
            bind-extent
            size-in-force
            traced-size
            extent-size))

(define-record-type <extent>
  (new-extent name minimum capacity)
  %extent?
  (name extent-name)
  (minimum extent-minimum)
  (capacity extent-capacity))

(set-record-type-printer!
 <extent>
 (lambda (extent port)
   (simple-format port "#<extent ~a ~a..~a>" (extent-name extent)
                  (extent-minimum extent) (extent-capacity extent))))

(define (extent? object)
  "Return true if @var{object} was made by @code{make-extent}."
  (%extent? object))

(define greatest-capacity (expt 2 32))

(define-operation (make-extent name #:key (min 0) capacity)
  "Return a new extent called @var{name}, a symbol or a string, whose value may
be any integer from @var{min} to @var{capacity}."
  (make-plain! min capacity)
  (unless (or (symbol? name) (string? name))
    (raise-morph-error 'value "an extent's name is a symbol or a string, not ~a"
                       (brief name)))
  (unless (and (exact-integer? capacity) (<= 0 capacity greatest-capacity))
    (raise-morph-error
     'shape "#:capacity must be an integer from 0 to 2^32, not ~a"
     (brief capacity)))
  (unless (and (exact-integer? min) (<= 0 min capacity))
    (raise-morph-error
     'shape "#:min must be an integer from 0 to the capacity, ~a, not ~a"
     capacity (brief min)))
  (new-extent (if (string? name) (string->symbol name) name) min capacity))

(define (check-extent object)
  (unless (extent? object)
    (raise-morph-error 'value "expected an extent, got ~a" (brief object)
                       #:hint "make-extent makes one"))
  object)

;;; Values

;; A list of (extent size . trace), the innermost first.  TRACE is that of the
;; jitted procedure inside which the value was given, or #f.
(define %bindings (make-fluid '()))

(define (bind-extent extent value bindings)
  "Return BINDINGS, with VALUE for EXTENT."
  (make-plain! value)
  (unless (and (%extent? extent) (exact-integer? value)
               (<= (extent-minimum extent) value (extent-capacity extent)))
    (with-origin 'with-extents
      (check-extent extent)
      (raise-morph-error
       'shape "the extent ~a takes an integer from ~a to ~a, not ~a"
       (extent-name extent) (extent-minimum extent) (extent-capacity extent)
       (brief value)
       #:hint (and (jit-trace) "put with-extents around the call of the \
jitted procedure"))))
  (cons (cons* extent (variable-size extent value) (jit-trace)) bindings))

(define (size-in-force extent)
  "Return the variable that has EXTENT's value, or #f if it has none."
  (let ((binding (assq extent (fluid-ref %bindings))))
    (and binding (cadr binding))))

(define (traced-size extent trace)
  "Return the variable that has EXTENT's value at each call of the procedure
that TRACE is of."
  (or (assq-ref (trace-variables trace) extent)
      (let ((size (make-variable-size
                   extent (present-value (size-in-force extent)) trace)))
        (add-variable! trace extent size)
        size)))

(define (extent-size extent)
  "Return what a shape holds for EXTENT."
  (let ((binding (assq extent (fluid-ref %bindings)))
        (trace (jit-trace)))
    (cond ((not binding)
           (raise-morph-error 'shape "the extent ~a has no value"
                              (extent-name extent)
                              #:hint "give it one with with-extents"))
          ((and trace (not (eq? (cddr binding) trace)))
           (traced-size extent trace))
          (else (cadr binding)))))

(set-record-type-printer!
 <size>
 (lambda (size port)
   (display (cond ((dynamic? size) '*)
                  ((and (variable-name size) (pair? (size-traces size)))
                   (extent-name (variable-name size)))
                  (else (present-value size)))
            port)))
