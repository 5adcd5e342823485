;;; The reference evaluator's arrays: a type, a shape, and a procedure from an
;;; index to the element there.  Shapes and indices are lists.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support graphs arrays)
  #:use-module (morph core records)
  #:use-module (srfi srfi-1)
  #:use-module (support graphs numbers)
  #:export (make-plain
            plain?
            plain-type
            plain-shape
            plain-rank
            plain-size
            plain-extent
            plain-ref
            plain-tolerance
            plain-stored
            vector->plain
            index->position
            position->index
            fold-indices
            replace-at
            remove-at
            insert-at
            common-shape
            stretched
            converted
            promoted
            decline
            unless-declined))

;; TOLERANCE is #f where a result is exact.  Otherwise it is a procedure from an
;; index and the element there to the absolute error that is allowed.
;; STORED is the vector of the elements, if they are kept, or #f.
(define-record-type <plain>
  (%make-plain type shape element tolerance stored)
  plain?
  (type plain-type)
  (shape plain-shape)
  (element plain-element)
  (tolerance plain-tolerance)
  (stored plain-stored))

(define* (make-plain type shape element #:optional tolerance)
  (%make-plain type shape element tolerance #f))

(define (plain-rank x) (length (plain-shape x)))
(define (plain-size x) (apply * (plain-shape x)))
(define (plain-extent x axis) (list-ref (plain-shape x) axis))
(define (plain-ref x index) ((plain-element x) index))

(define (index->position index shape)
  (let loop ((index index) (shape shape) (position 0))
    (if (null? index)
        position
        (loop (cdr index) (cdr shape)
              (+ (* position (car shape)) (car index))))))

(define (position->index position shape)
  (let loop ((extents (reverse shape)) (position position) (index '()))
    (if (null? extents)
        index
        (loop (cdr extents) (quotient position (car extents))
              (cons (remainder position (car extents)) index)))))

(define (vector->plain type shape elements)
  (%make-plain type shape
               (lambda (index)
                 (vector-ref elements (index->position index shape)))
               #f elements))

(define (fold-indices combine seed shape)
  "Fold (COMBINE index seed) over the indices of SHAPE, in row-major order."
  (let walk ((shape shape) (reversed '()) (seed seed))
    (if (null? shape)
        (combine (reverse reversed) seed)
        (do ((i 0 (1+ i))
             (seed seed (walk (cdr shape) (cons i reversed) seed)))
            ((= i (car shape)) seed)))))

(define (insert-at items place item)
  (append (take items place) (cons item (drop items place))))

(define (remove-at items place)
  (append (take items place) (drop items (1+ place))))

(define (replace-at items place item)
  (append (take items place) (cons item (drop items (1+ place)))))

(define (decline)
  "Give up on an expression that is invalid, or that the reference lacks."
  (throw 'declined))

(define (unless-declined thunk)
  (catch 'declined thunk (const #f)))

(define (common-shape a b)
  (let loop ((a (reverse a)) (b (reverse b)) (shape '()))
    (cond ((null? a) (append-reverse b shape))
          ((null? b) (append-reverse a shape))
          ((= (car a) 1) (loop (cdr a) (cdr b) (cons (car b) shape)))
          ((memv (car b) (list 1 (car a)))
           (loop (cdr a) (cdr b) (cons (car a) shape)))
          (else (decline)))))

(define (stretched x shape)
  "Return X broadcast to SHAPE."
  (let ((own (plain-shape x)))
    (cond ((equal? own shape) x)
          ((equal? (common-shape own shape) shape)
           (let ((extra (- (length shape) (length own))))
             (make-plain (plain-type x) shape
                         (lambda (index)
                           (plain-ref x (map (lambda (i n) (if (= n 1) 0 i))
                                             (list-tail index extra) own))))))
          (else (decline)))))

(define (converted x type)
  "Return X, an array or a Scheme scalar, as an array of TYPE."
  (let ((convert (converter type)))
    (cond ((not (plain? x)) (make-plain type '() (const (convert x))))
          ((eq? (plain-type x) type) x)
          ((and (eq? (kind-of (plain-type x)) 'complex)
                (not (eq? (kind-of type) 'complex)))
           (decline))
          (else (make-plain type (plain-shape x)
                            (lambda (index) (convert (plain-ref x index))))))))

(define (promoted operands)
  "Return the type that OPERANDS, arrays and weak scalars, combine to."
  (fold (lambda (scalar type) (weak-type type scalar))
        (apply common-type (map plain-type (filter plain? operands)))
        (remove plain? operands)))
