;;; Extents: named lengths, their values, and the sizes that stand for them.
;;;
;;; A plan that serves every value is made for a witness: a prime above the
;;; capacity, of which no other length is a multiple.  Every size and stride
;;; that depends on the extent is then a multiple of the witness, and a run puts
;;; the value in place of that factor.  SIZES is an alist from witnesses to
;;; values.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core extents)
  #:use-module (morph core errors)
  #:use-module (morph core records)
  #:use-module (srfi srfi-1)
  #:export (make-extent
            extent? extent-name extent-minimum extent-capacity
            check-extent
            call-with-extents
            value-in-force
            bound-value

            unused-witness
            witnesses-dividing
            symbolic-size?
            symbolic-shape?
            actual-size

            call-with-symbolic-extents
            symbolic-count
            symbolic-extents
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

;; A list of (extent value . tracing), the innermost first.
(define %bindings (make-fluid '()))

;; The <tracing> of the procedure that morph-jit is tracing, or #f.
(define %tracing (make-fluid #f))

(define (binding extent value)
  (check-extent extent)
  (unless (and (exact-integer? value)
               (<= (extent-minimum extent) value (extent-capacity extent)))
    (raise-morph-error
     'shape "the extent ~a takes an integer from ~a to ~a, not ~a"
     (extent-name extent) (extent-minimum extent) (extent-capacity extent)
     (brief value)
     #:hint (and (fluid-ref %tracing)
                 "put with-extents around the call of the jitted procedure")))
  (cons* extent value (fluid-ref %tracing)))

(define (call-with-extents extents values thunk)
  "Call THUNK while each of the list EXTENTS has its entry of VALUES."
  (with-fluids ((%bindings (append (with-origin 'with-extents
                                     (map binding extents values))
                                   (fluid-ref %bindings))))
    (thunk)))

(define (value-in-force extent)
  "Return EXTENT's value, or #f if it has none."
  (and=> (assq extent (fluid-ref %bindings)) cadr))

(define (bound-value extent)
  (or (value-in-force extent)
      (raise-morph-error 'shape "the extent ~a has no value"
                         (extent-name extent)
                         #:hint "give it one with with-extents")))

;;; Witnesses

;; The first are short enough for the planner to keep a row in the cache.
(define witnesses
  '(118147 118163 118169 118171 118189 118211
    19370107 19370111 19370119 19370147 5371234543 5371234571))

(define (unused-witness extent used)
  "Return a witness for EXTENT that is not in the list USED, or #f."
  (find (lambda (witness)
          (and (> witness (extent-capacity extent)) (not (memv witness used))))
        witnesses))

(define (witnesses-dividing sizes)
  "Return the witnesses that some of the list SIZES, but 0, are multiples of."
  (let ((long (filter symbolic-size? sizes)))
    (filter (lambda (witness)
              (any (lambda (size) (zero? (remainder size witness))) long))
            witnesses)))

(define (symbolic-size? size)
  "Return true if SIZE may depend on an extent, and so must not be taken for a
number."
  (and (>= (abs size) (car witnesses))
       (any (lambda (witness) (zero? (remainder size witness))) witnesses)))

(define (symbolic-shape? shape)
  (let next ((axis 0))
    (and (< axis (vector-length shape))
         (or (symbolic-size? (vector-ref shape axis)) (next (1+ axis))))))

(define (actual-size size sizes)
  "Return SIZE with the values of SIZES in place of their witnesses."
  (cond ((or (null? sizes) (zero? size)) size)
        ((zero? (remainder size (caar sizes)))
         (* (cdar sizes) (actual-size (quotient size (caar sizes)) sizes)))
        (else (actual-size size (cdr sizes)))))

;;; While morph-jit traces

;; EXTENTS pairs each that has been used with its witness; or with #f if its
;; value is 0, since operations on empty arrays build other graphs.  COUNTS
;; pairs them with what MAKE-COUNT has returned.
(define-record-type <tracing>
  (make-tracing extents counts make-count)
  tracing?
  (extents tracing-extents set-tracing-extents!)
  (counts tracing-counts set-tracing-counts!)
  (make-count tracing-make-count))

;; The witnesses that plain lengths of this trace are multiples of.
(define %avoided (make-fluid '()))

(define (call-with-symbolic-extents make-count avoided thunk)
  "Call THUNK, in which the extents that have values now have witnesses for
sizes, none in the list AVOIDED.  (MAKE-COUNT extent) returns a stand-in for a
value."
  (with-fluids ((%tracing (make-tracing '() '() make-count))
                (%avoided avoided))
    (thunk)))

(define (symbolic-extents)
  "Return the alist of the extents that the present trace has used, and their
witnesses, or #f for one that is 0."
  (or (and=> (fluid-ref %tracing) tracing-extents) '()))

(define (add-witness! tracing extent)
  (let* ((known (tracing-extents tracing))
         (witness (and (positive? (bound-value extent))
                       (or (unused-witness extent
                                           (append (map cdr known)
                                                   (fluid-ref %avoided)))
                           (raise-morph-error
                            'unsupported "too many extents for one jitted \
procedure: ~a" (map extent-name (cons extent (map car known))))))))
    (set-tracing-extents! tracing (acons extent witness known))
    witness))

(define (witness-of extent)
  "Return EXTENT's witness, or #f if its value is as good as a constant."
  (let ((tracing (fluid-ref %tracing))
        (binding (assq extent (fluid-ref %bindings))))
    (cond ((or (not tracing) (not binding) (eq? (cddr binding) tracing)) #f)
          ((assq extent (tracing-extents tracing)) => cdr)
          (else (add-witness! tracing extent)))))

(define (extent-size extent)
  "Return what a shape holds for EXTENT: its witness, or else its value."
  (or (witness-of extent) (bound-value extent)))

(define (symbolic-count extent)
  "Return the stand-in for EXTENT's value, or #f if that is a constant."
  (witness-of extent)
  (let ((tracing (fluid-ref %tracing))
        (binding (assq extent (fluid-ref %bindings))))
    (and tracing binding (not (eq? (cddr binding) tracing))
         (or (assq-ref (tracing-counts tracing) extent)
             (let ((count ((tracing-make-count tracing) extent)))
               (set-tracing-counts!
                tracing (acons extent count (tracing-counts tracing)))
               count)))))
