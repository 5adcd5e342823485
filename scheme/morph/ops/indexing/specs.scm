;;; Index specs and slice bounds, checked and turned into windows.  Windows are
;;; described in (morph primitives view).
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops indexing specs)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph graph recipes)
  #:use-module (morph ops arguments axes)
  #:use-module ((srfi srfi-1) #:select (any))
  #:autoload (morph ops arguments integers) (integer->size symbolic-size)
  #:export (check-slice
            integer-array?
            ->sizes
            with-sizes
            array-spec?
            specs->window
            bounds->window))

(define (slice-spec? spec)
  (and (pair? spec) (eq? (car spec) 'slice)))

(define (array-spec? spec)
  "Return true if SPEC is an array of indices or a mask, in any form."
  (cond ((or (exact-integer? spec) (boolean? spec) (symbol? spec)) #f)
        ((pair? spec) (not (slice-spec? spec)))
        (else (or (morphism? spec) (null? spec)
                  (and (array? spec) (not (string? spec)))))))

(define (integer-array? object)
  (and (morphism? object) (zero? (rank-of object))
       (dtype-integer? (dtype-of object))))

(define (->sizes objects)
  "Return the list OBJECTS, with a size for each integer array of rank 0."
  (if (and (list? objects) (any integer-array? objects))
      (begin (note-values-read!)
             (map-in-order (lambda (x)
                             (if (integer-array? x) (integer->size x) x))
                           objects))
      objects))

(define (with-sizes x specs)
  "Return the SPECS for X, with sizes for the ends of slices, and for the
indices that follow from loops' counters."
  (define (sized spec)
    (cond ((slice-spec? spec) (->sizes spec))
          ((and (integer-array? spec) (traced? spec) (not (mesh-of x)))
           (note-values-read!)
           (or (and (without-value? spec) (symbolic-size spec)) spec))
          (else spec)))
  (map-in-order sized specs))

(define (from-front position extent)
  "Return POSITION, which counts from the end if it is negative."
  (cond ((dynamic? position)
         (+ position (* extent (min 1 (max 0 (- position))))))
        ((< position 0) (+ position extent))
        (else position)))

(define (refuse-bound bound)
  (raise-morph-error
   'index "a slice's bound must be an exact integer, an integer array of \
rank 0 or #f, not ~a"
   (brief bound)))

(define (refuse-step step)
  (raise-morph-error
   'value "a slice's step must be an exact integer other than 0, not ~a"
   (brief step)))

(define (check-slice start stop step)
  (define (check bound)
    (unless (or (not bound) (exact-integer? bound) (integer-array? bound))
      (refuse-bound bound)))
  (check start)
  (check stop)
  (unless (and (exact-integer? step) (not (eq? step 0))) (refuse-step step)))

(define (slice-parts spec)
  "Return the start, stop and step of the list SPEC, checked."
  (let ((size (and (list? spec) (length spec))))
    (unless (or (eq? size 3) (eq? size 4))
      (raise-morph-error 'index "expected (slice start stop [step]), got ~a"
                         (brief spec)))
    (let ((start (cadr spec))
          (stop (caddr spec))
          (step (or (and (eq? size 4) (cadddr spec)) 1)))
      (check-slice start stop step)
      (values start stop step))))

(define (slice-range start stop step extent)
  "Return the first position and the number of positions that a slice takes from
EXTENT, with its bounds clamped."
  (define (clamp bound least greatest)
    (let ((position (from-front bound extent)))
      (cond ((or (dynamic? position) (dynamic? greatest))
             (max least (min position greatest)))
            ((< position least) least)
            ((> position greatest) greatest)
            (else position))))
  (define (range first span stride)
    (cond ((dynamic? span)
           (values first (divide-sizes (+ (max span 0) stride -1) stride)))
          ((<= span 0) (values 0 0))
          ((eq? stride 1) (values first span))
          (else (values first (1+ (quotient (1- span) stride))))))
  (if (> step 0)
      (let ((first (if start (clamp start 0 extent) 0)))
        (range first (- (if stop (clamp stop 0 extent) extent) first) step))
      (let* ((last (1- extent))
             (first (if start (clamp start -1 last) last)))
        (range first (- first (if stop (clamp stop -1 last) -1)) (- step)))))

(define (check-position what given position greatest x axis hint)
  "Raise an error, now or at run time, unless POSITION is from 0 to GREATEST."
  (define text "the ~a ~a is out of range for axis ~a of ~a")
  (cond ((or (dynamic? position) (dynamic? greatest))
         (for-each (lambda (size)
                     (require! size 'nonnegative 'index text what given axis
                               (shape-list x)))
                   (list position (- greatest position))))
        ((not (<= 0 position greatest))
         (raise-morph-error 'index text what (brief given) axis (shape-list x)
                            #:hint hint))))

(define (axes-taken specs)
  "Return how many axes SPECS, which follow an ellipsis, consume."
  (let loop ((specs specs) (count 0))
    (cond ((null? specs) count)
          ((eq? (car specs) '...)
           (raise-morph-error 'index "only one spec may be '..."))
          (else (loop (cdr specs)
                      (if (eq? (car specs) 'new) count (1+ count)))))))

(define (specs->window x specs)
  "Return the shape, walks and starts of the window that SPECS, none of them an
array, select from X."
  (define rank (rank-of x))
  (let loop ((rest specs) (axis 0) (extents '()) (walks '()) (starts '()))
    (define (take-range rest start step count)
      (loop rest (1+ axis) (cons count extents)
            (cons (walk-along axis step count) walks) (cons start starts)))
    (define (take-whole rest)
      (take-range rest 0 1 (extent-of x axis)))
    (if (null? rest)
        (if (< axis rank)
            (take-whole rest)
            (values (list->vector (reverse! extents)) (reverse! walks)
                    (reverse! starts)))
        (let ((spec (car rest)))
          (cond
           ((eq? spec 'new)
            (loop (cdr rest) axis (cons 1 extents) (cons '() walks) starts))
           ((eq? spec '...)
            (if (< (+ axis (axes-taken (cdr rest))) rank)
                (take-whole rest)
                (loop (cdr rest) axis extents walks starts)))
           ((not (or (exact-integer? spec) (eq? spec #t) (slice-spec? spec)))
            (raise-morph-error
             'index "~a is not an index spec" (brief spec)
             #:hint "a spec is an exact integer, #t, (slice start stop \
[step]), 'new, '..., or an array of indices or booleans"))
           ((= axis rank)
            (raise-morph-error 'index "too many indices for the shape ~a: ~a"
                               (shape-list x) (brief specs)))
           ((eq? spec #t) (take-whole (cdr rest)))
           ((pair? spec)
            (call-with-values (lambda () (slice-parts spec))
              (lambda (start stop step)
                (call-with-values
                    (lambda () (slice-range start stop step (extent-of x axis)))
                  (lambda (first count)
                    (take-range (cdr rest) first step count))))))
           (else
            (let* ((extent (extent-of x axis))
                   (position (from-front spec extent)))
              (check-position "index" spec position (1- extent) x axis #f)
              (loop (cdr rest) (1+ axis) extents walks
                    (cons position starts)))))))))

(define (check-bounds x axis start end step)
  "Raise an error if slice-range would have to clamp START or END."
  (let* ((extent (extent-of x axis))
         (shift (if (< step 0) 1 0)))
    (define (check what bound)
      (when bound
        (check-position what bound (+ (from-front bound extent) shift) extent x
                        axis "morph-index clamps the bounds of a slice")))
    (check "start" start)
    (check "end" end)))

(define (bounds->window x starts ends steps)
  "Return the shape, walks and starts of the window of X between the lists
STARTS and ENDS, which must lie inside it.  The list STEPS may have one entry
for all."
  (define rank (rank-of x))
  (define (check-length what entries)
    (unless (= (length entries) rank)
      (raise-morph-error 'shape "expected ~a ~a for the shape ~a, got ~a"
                         rank what (shape-list x) (brief entries)
                         #:hint "morph-index takes the last axes whole")))
  (define one-step? (and (pair? steps) (null? (cdr steps))))
  (check-length "starts" starts)
  (check-length "ends" ends)
  (unless one-step?
    (check-length "steps" steps))
  (let ((shape (make-vector rank)))
    (let loop ((axis 0) (starts starts) (ends ends) (steps steps)
               (walks '()) (firsts '()))
      (if (= axis rank)
          (values shape (reverse! walks) (reverse! firsts))
          (let ((start (car starts)) (end (car ends)) (step (car steps)))
            (check-slice start end step)
            (check-bounds x axis start end step)
            (call-with-values
                (lambda () (slice-range start end step (extent-of x axis)))
              (lambda (first count)
                (vector-set! shape axis count)
                (loop (1+ axis) (cdr starts) (cdr ends)
                      (if one-step? steps (cdr steps))
                      (cons (walk-along axis step count) walks)
                      (cons first firsts)))))))))
