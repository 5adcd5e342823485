;;; The state of a random program while it is written, and the random choices.
;;;
;;; Choices come from three streams: structure; details (data, constants and
;;; offsets); and sharing (which of two like values is used).  Variation 1 of a
;;; program changes the details, so that cached plans meet other numbers.
;;; Variation 2 changes the sharing too, so that they must be told apart.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support graphs builder)
  #:use-module (ice-9 match)
  #:use-module (srfi srfi-1)
  #:use-module (support graphs arrays)
  #:use-module (support graphs drift)
  #:use-module (support graphs programs)
  #:export (build-program
            below between chance pick pick-weighted shuffled
            detail-below detail-pick
            sharing-below
            twice
            step-names
            value-of
            twin-of
            emit!
            attempt))

(define structure (make-parameter #f))
(define details (make-parameter #f))
(define sharing (make-parameter #f))
(define size-limit (make-parameter #f))

;; Newest first: the steps, their values in the reference (which computes no
;; element until asked), and the names of those that follow from a float sum.
(define steps '())
(define bindings '())
(define drifting '())

(define (stream . keys)
  (seed->random-state (object->string keys)))

(define (build-program seed variation limit thunk)
  "Return the steps that THUNK emits, none of more than LIMIT elements, and its
value."
  (set! steps '())
  (set! bindings '())
  (set! drifting '())
  (parameterize ((structure (stream 'structure seed))
                 (details (stream 'details variation seed))
                 (sharing (stream 'sharing (quotient variation 2) seed))
                 (size-limit limit))
    (let ((value (thunk)))
      (values (reverse steps) value))))

(define (below n)
  (if (positive? n) (random n (structure)) (decline)))

(define (between low high) (+ low (below (1+ (- high low)))))
(define (chance probability) (< (random 1.0 (structure)) probability))
(define (pick items) (list-ref items (below (length items))))

(define (pick-weighted entries)
  "Return the cdr of one of ENTRIES, whose cars are their weights."
  (let loop ((entries entries) (point (below (apply + (map car entries)))))
    (if (< point (caar entries))
        (cdar entries)
        (loop (cdr entries) (- point (caar entries))))))

(define (shuffled items)
  (fold (lambda (item mixed) (insert-at mixed (below (1+ (length mixed))) item))
        '() items))

(define (detail-below n)
  (if (positive? n) (random n (details)) (decline)))

(define (detail-pick items) (list-ref items (detail-below (length items))))

(define (sharing-below n) (random n (sharing)))

(define (twice thunk)
  "Return the list of the values of two calls of THUNK, which make the same
choices of structure."
  (let* ((state (copy-random-state (structure)))
         (one (parameterize ((structure state)) (thunk))))
    (list one (thunk))))

(define (step-names) (map first steps))
(define (value-of name) (assq-ref bindings name))

(define (twin-of name)
  "Return NAME, or at times another step with the same dtype and shape."
  (define (key name)
    (list (plain-type (value-of name)) (plain-shape (value-of name))
          (not (memq name drifting))))
  (if (zero? (sharing-below 5))
      (let ((twins (filter (lambda (other) (equal? (key other) (key name)))
                           (step-names))))
        (list-ref twins (sharing-below (length twins))))
      name))

(define (emit! form)
  "Add a step for FORM, and return its name.  Decline if it is too large, or if
it might turn a rounding error into a jump."
  (let ((name (string->symbol (format #f "v~a" (length steps))))
        (value (evaluate-in-reference form bindings))
        (operator (form-operator form))
        (inherits? (any (lambda (operand) (memq operand drifting))
                        (form-operands form))))
    (when (or (> (apply * (delete 0 (plain-shape value))) (size-limit))
              (> (plain-rank value) 5)
              (and inherits? (not (passes-drift? operator value))))
      (decline))
    (set! steps (cons (list name form) steps))
    (set! bindings (acons name value bindings))
    (when (or inherits? (reorders? operator value))
      (set! drifting (cons name drifting)))
    name))

(define (attempt thunk)
  "Return THUNK's value; or, if it declines, take back its steps and return #f."
  (match (list steps bindings drifting)
    ((old-steps old-bindings old-drifting)
     (or (unless-declined thunk)
         (begin (set! steps old-steps)
                (set! bindings old-bindings)
                (set! drifting old-drifting)
                #f)))))
