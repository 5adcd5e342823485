;;; A kernel's loops, and where in an array each of their points is.
;;;
;;; A form is a linear expression, (constant (variable . coefficient) ...), with
;;; its variables in increasing order.  A variable from 0 up is a loop's
;;; counter.  The variable -1-s is how far the run-time integer in slot s is
;;; from its value at planning.
;;;
;;; A position in an array is a list of forms, one for each axis; or, where a
;;; reshape allows nothing better, a vector of one form, for the row-major
;;; place.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan loops)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (srfi srfi-1)
  #:export (zero-form
            form+ form-constant form-terms form-coefficient
            slot->variable variable->slot

            make-nest nest-loops nest-reduced set-nest-reduced!
            nest-serial set-nest-serial!
            loop-extent loops-size add-loops! loops-form
            refresh-form refresh-position

            flat? position-offset flatten-position position-loops
            covered-loops unflatten
            broadcast-position window-position reshape-position))

(define zero-form '(0))
(define (form-constant form) (car form))
(define (form-terms form) (cdr form))

(define (form-coefficient form variable)
  (or (assv-ref (form-terms form) variable) 0))

(define (slot->variable slot) (- -1 slot))
(define (variable->slot variable) (- -1 variable))

(define (form+ a factor b)
  "Return the form A + FACTOR * B."
  (define (merge a b)
    (cond ((null? b) a)
          ((or (null? a) (< (caar b) (caar a)))
           (acons (caar b) (* factor (cdar b)) (merge a (cdr b))))
          ((< (caar a) (caar b)) (cons (car a) (merge (cdr a) b)))
          (else (let ((sum (+ (cdar a) (* factor (cdar b))))
                      (rest (merge (cdr a) (cdr b))))
                  (if (eqv? sum 0) rest (acons (caar a) sum rest))))))
  (cond ((or (eqv? factor 0) (eq? b zero-form)) a)
        ((and (eq? a zero-form) (eqv? factor 1)) b)
        (else (cons (+ (car a) (* factor (car b))) (merge (cdr a) (cdr b))))))

(define (variable-form variable)
  (list 0 (cons variable 1)))

;; LOOPS are outermost first, and none has extent 1.  REDUCED lists those along
;; a row, or is #f while that is open.  SPLITS maps a loop that has been
;; replaced by two to its counter's form.
(define-record-type <nest>
  (%make-nest loops extents reduced serial splits)
  nest?
  (loops nest-loops set-nest-loops!)
  (extents nest-extents set-nest-extents!)
  (reduced nest-reduced set-nest-reduced!)
  (serial nest-serial set-nest-serial!)
  (splits nest-splits set-nest-splits!))

(define (make-nest)
  (%make-nest '() '() #f '() '()))

(define (loop-extent nest loop)
  (assv-ref (nest-extents nest) loop))

(define (loops-size nest loops)
  (fold (lambda (loop size) (* size (loop-extent nest loop))) 1 loops))

(define (new-loop! nest extent)
  (let ((loop (length (nest-extents nest))))
    (set-nest-extents! nest (acons loop extent (nest-extents nest)))
    loop))

(define (add-loops! nest shape)
  "Add innermost loops over SHAPE, and return the position that they are at."
  (map-in-order (lambda (extent)
                  (if (= extent 1)
                      zero-form
                      (let ((loop (new-loop! nest extent)))
                        (set-nest-loops! nest
                                         (append (nest-loops nest) (list loop)))
                        (variable-form loop))))
                (vector->list shape)))

(define (loops-form nest loops)
  "Return the form that counts the points of LOOPS in row-major order."
  (fold (lambda (loop form)
          (form+ (variable-form loop) (loop-extent nest loop) form))
        zero-form loops))

(define (split-loop! nest loop extent)
  "Replace LOOP by two, of which the inner has EXTENT."
  (let* ((outer (new-loop! nest (quotient (loop-extent nest loop) extent)))
         (inner (new-loop! nest extent)))
    (define (replace loops)
      (and loops
           (append-map (lambda (each)
                         (if (= each loop) (list outer inner) (list each)))
                       loops)))
    (set-nest-loops! nest (replace (nest-loops nest)))
    (set-nest-reduced! nest (replace (nest-reduced nest)))
    (set-nest-serial! nest (replace (nest-serial nest)))
    (set-nest-splits! nest (acons loop (loops-form nest (list outer inner))
                                  (nest-splits nest)))))

(define (refresh-form nest form)
  "Return FORM in terms of NEST's present loops."
  (if (null? (nest-splits nest))
      form
      (fold (lambda (term sum)
              (let ((split (assv-ref (nest-splits nest) (car term))))
                (form+ sum (cdr term) (if split
                                          (refresh-form nest split)
                                          (variable-form (car term))))))
            (list (form-constant form)) (form-terms form))))

(define (flat? position)
  (vector? position))

(define (position-forms position)
  (if (flat? position) (vector->list position) position))

(define (refresh-position nest position)
  (cond ((null? (nest-splits nest)) position)
        ((flat? position) (vector (refresh-form nest (vector-ref position 0))))
        (else (map (lambda (form) (refresh-form nest form)) position))))

(define (position-offset position strides)
  "Return the form of POSITION's offset under STRIDES, which must be contiguous
if it is flat."
  (if (flat? position)
      (vector-ref position 0)
      (fold (lambda (form stride sum) (form+ sum stride form))
            zero-form position (vector->list strides))))

(define (flatten-position position shape)
  (vector (position-offset position (contiguous-strides shape))))

(define (position-loops nest position)
  "Return the loops that POSITION moves with, in order."
  (filter (lambda (loop)
            (any (lambda (form) (assv loop (form-terms form)))
                 (position-forms position)))
          (nest-loops nest)))

(define (covered-loops nest position shape)
  "Return the loops that POSITION moves with, if they visit each element of
SHAPE exactly once; else #f."
  (let ((terms (form-terms (position-offset position
                                            (contiguous-strides shape)))))
    (let next ((terms (sort terms
                            (lambda (a b) (< (abs (cdr a)) (abs (cdr b))))))
               (stride 1))
      (cond ((null? terms)
             (and (= stride (shape-size shape)) (position-loops nest position)))
            ((and (>= (caar terms) 0) (= (abs (cdar terms)) stride))
             (next (cdr terms) (* stride (loop-extent nest (caar terms)))))
            (else #f)))))

(define (within? nest form extent)
  (let next ((terms (form-terms form))
             (low (form-constant form))
             (high (form-constant form)))
    (if (null? terms)
        (and (>= low 0) (< high extent))
        (let ((reach (* (cdar terms) (1- (loop-extent nest (caar terms))))))
          (next (cdr terms) (+ low (min reach 0)) (+ high (max reach 0)))))))

(define greatest-nest 60)

(define (unflatten nest form shape split?)
  "Return the position, axis by axis, of the row-major place FORM in SHAPE, or
#f if it is not linear.  FORM has only loops for variables.  With SPLIT?, a loop
that runs over several axes may be split."
  (define extents (vector->list shape))
  (define strides (vector->list (contiguous-strides shape)))
  (let next ((terms (form-terms form))
             (position (map (lambda (extent stride)
                              (list (modulo (quotient (form-constant form)
                                                      stride)
                                            extent)))
                            extents strides)))
    (if (null? terms)
        (and (every (lambda (form extent) (within? nest form extent))
                    position extents)
             position)
        (let* ((loop (caar terms))
               (axis (list-index (lambda (stride)
                                   (<= stride (abs (cdar terms))))
                                 strides))
               (step (/ (cdar terms) (list-ref strides axis)))
               (room (/ (list-ref extents axis) (abs step)))
               (extent (loop-extent nest loop)))
          (cond ((not (integer? step)) #f)
                ((< (1- extent) room)
                 (next (cdr terms)
                       (map (lambda (form each)
                              (if (= each axis)
                                  (form+ form step (variable-form loop))
                                  form))
                            position (iota (length position)))))
                ((and split? (integer? room) (> room 1)
                      (zero? (remainder extent room))
                      (< (length (nest-loops nest)) greatest-nest))
                 (split-loop! nest loop room)
                 (unflatten nest (refresh-form nest form) shape #t))
                (else #f))))))

(define (broadcast-position position shape)
  "Return the position in an operand of SHAPE that broadcasts to POSITION, which
is not flat."
  (let next ((forms (take-right position (vector-length shape))) (axis 0))
    (if (null? forms)
        forms
        (let ((form (if (= (vector-ref shape axis) 1) zero-form (car forms)))
              (rest (next (cdr forms) (1+ axis))))
          (if (and (eq? form (car forms)) (eq? rest (cdr forms)))
              forms
              (cons form rest))))))

(define (window-position position window walks starts slot shape)
  "Return the position in SHAPE of POSITION in a window of shape WINDOW.  STARTS
are in the frame from SLOT on; SLOT is #f if they are fixed."
  (map (lambda (start axis)
         (let next ((forms position) (walks walks)
                    (extents (vector->list window))
                    (sum (list start)) (span 1))
           (if (null? forms)
               ;; A window that spans a whole axis has nowhere else to start;
               ;; but the end of a run-time length moves.
               (if (and slot (not (and (eqv? span (vector-ref shape axis))
                                       (or (number? span) (eqv? start 0)))))
                   (form+ sum 1 (variable-form (slot->variable (+ slot axis))))
                   sum)
               (let ((step (or (assv-ref (car walks) axis) 0)))
                 (next (cdr forms) (cdr walks) (cdr extents)
                       (form+ sum step (car forms))
                       (+ span (* (abs step) (1- (car extents)))))))))
       starts (iota (vector-length shape))))

(define (reshape-position position from to)
  "Return the position in shape TO of the element at POSITION in shape FROM."
  (define (proper shape)
    (remove (lambda (extent) (= extent 1)) (vector->list shape)))
  (cond ((flat? position) position)
        ((equal? (proper from) (proper to))
         (let next ((forms (filter-map (lambda (form extent)
                                         (and (> extent 1) form))
                                       position (vector->list from)))
                    (extents (vector->list to)))
           (cond ((null? extents) '())
                 ((= (car extents) 1)
                  (cons zero-form (next forms (cdr extents))))
                 (else (cons (car forms) (next (cdr forms) (cdr extents)))))))
        (else (flatten-position position from))))
