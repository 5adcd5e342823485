;;; Index specs among which are integer or boolean arrays, by NumPy's rules.
;;; The other specs select a window, and the arrays then index its axes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops indexing array-specs)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops arguments fill)
  #:use-module (morph ops indexing indices)
  #:use-module (morph ops indexing specs)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (read-specs
            window-specs
            index-by-arrays
            chosen-places
            set-by-arrays))

(define (mask? spec)
  (and (morphism? spec) (eq? (dtype-of spec) 'bool)))

(define (read-specs specs)
  "Return a user's SPECS, with their arrays as morphisms."
  (map (lambda (spec)
         (if (array-spec? spec)
             (let ((array (->morphism spec)))
               (if (mask? array) array (->indices array)))
             spec))
       specs))

(define (window-specs specs)
  "Return SPECS with each array replaced by the whole of the axes it indexes."
  (append-map (lambda (spec)
                (cond ((mask? spec) (make-list (rank-of spec) #t))
                      ((morphism? spec) '(#t))
                      (else (list spec))))
              specs))

(define (axes-given spec)
  "Return how many of the window's axes come from SPEC, which is no ellipsis."
  (cond ((mask? spec) (rank-of spec))
        ((exact-integer? spec) 0)
        (else 1)))

(define (window-axes specs window)
  "Return the axis of WINDOW at which each of SPECS begins."
  (let ((spare (- (rank-of window)
                  (apply + (map axes-given (delq '... specs))))))
    (reverse
     (cdr (fold (lambda (spec axes)
                  (cons (+ (car axes)
                           (if (eq? spec '...) spare (axes-given spec)))
                        axes))
                '(0) specs)))))

(define (check-mask mask window axis)
  (let ((extents (take (drop (shape-list window) axis) (rank-of mask))))
    (unless (same-sizes? extents (shape-list mask))
      (raise-morph-error
       'index "a mask of shape ~a does not match the extents ~a that it indexes"
       (shape-list mask) extents))))

(define (select window specs)
  "Return WINDOW, with the axes under each mask merged into one, and the
selection that the arrays among SPECS make from that."
  ;; Beside an array, an integer counts as an array of rank 0.
  (define (advanced? spec)
    (or (morphism? spec) (exact-integer? spec)))
  (define starts (window-axes specs window))
  (define place
    (if (any advanced? (drop-while advanced?
                                   (drop-while (negate advanced?) specs)))
        0
        (list-ref starts (list-index advanced? specs))))
  (let loop ((specs specs) (starts starts) (extents (shape-list window))
             (indices '()) (axes '()))
    (define (axis)
      (+ (car starts) (- (length extents) (rank-of window))))
    (cond ((null? specs)
           (let ((table (reshape window (list->vector extents))))
             (values table (select-axes table (reverse indices) (reverse axes)
                                        place))))
          ((mask? (car specs))
           (let ((mask (car specs)))
             (check-mask mask window (car starts))
             (loop (cdr specs) (cdr starts)
                   `(,@(take extents (axis)) ,(size-of mask)
                     ,@(drop extents (+ (axis) (rank-of mask))))
                   (cons (true-positions mask) indices) (cons (axis) axes))))
          ((morphism? (car specs))
           (loop (cdr specs) (cdr starts) extents
                 (cons (car specs) indices) (cons (axis) axes)))
          (else (loop (cdr specs) (cdr starts) extents indices axes)))))

(define (index-by-arrays window specs)
  "Return what the arrays among SPECS select from WINDOW, which window-specs of
them selects."
  (let-values (((table selection) (select window specs)))
    (gather-selection table selection 'error)))

(define (chosen-places window value specs)
  "Return where the elements that SPECS select from the concrete WINDOW are in
its storage, and a user's VALUE for each; or #f twice, if there is a mask."
  (define (exact? spec)
    (or (not (morphism? spec))
        (and (dtype-integer? (dtype-of spec))
             (not (eq? (dtype-of spec) 'u64)))))
  (define (stride axis) (vector-ref (buffer-strides (buffer-of window)) axis))
  (if (and (concrete? window) (every exact? specs) (positive? (size-of window)))
      (match (let-values (((table selection) (select window specs))) selection)
        ((indices shape along axes)
         (define (indexed index axis)
           (let* ((extent (extent-of window axis))
                  (index (cast index 's64))
                  (position (where (less index 0) (add index extent) index)))
             ;; One that is out of range gives a negative place.
             (where (elementwise 'and (less -1 position) (less position extent))
                    (multiply position (stride axis)) (- (expt 2 57)))))
         (define (walked axis own)
           (and axis
                (multiply (restore-axes (make-iota (vector-ref shape own))
                                        (delv own (iota (length along))))
                          (stride axis))))
         (values (broadcast
                  (fold add (cast (buffer-offset (buffer-of window)) 's64)
                        (append (map indexed indices axes)
                                (filter-map walked along
                                            (iota (length along)))))
                  shape)
                 (->fill value (dtype-of window) shape))))
      (values #f #f)))

(define (fill-under-mask window value specs)
  "Return WINDOW with the rank-0 VALUE under the only array among SPECS."
  (let* ((position (list-index mask? specs))
         (mask (list-ref specs position))
         (axis (list-ref (window-axes specs window) position))
         (after (make-list (- (rank-of window) axis (rank-of mask)) 1)))
    (check-mask mask window axis)
    (make-map (scalar-op 'where)
              (reshape mask (list->vector (append (shape-list mask) after)))
              value window)))

(define (set-by-arrays window value specs)
  "Return WINDOW with a user's VALUE where index-by-arrays would read."
  (let ((value (->values value (dtype-of window)))
        (arrays (filter morphism? specs)))
    ;; This common case needs no count of the mask, and so stays lazy.
    (if (and (known= (size-of value) 1) (null? (cdr arrays))
             (mask? (car arrays)))
        (fill-under-mask window (reshape value #()) specs)
        (let-values (((table selection) (select window specs)))
          (reshape (scatter-selection 'set table selection value 'error)
                   (shape-of window))))))
