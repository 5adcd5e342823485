;;; Templates: the structure of the graphs that a plan serves.
;;;
;;; A run's arguments are in a vector, its frame.  Matching a graph against a
;;; template checks every node, and copies what the plan needs into the frame.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine template)
  #:use-module (morph core morphism)
  #:use-module (morph core shapes)
  #:use-module (srfi srfi-9)
  #:export (leaf-entry
            node-entry
            make-template
            match-template))

;; The node is in SLOT.  A leaf's storage and offset go in the next two slots;
;; another node's argument goes in the next, or a list of starts in as many.
(define-record-type <entry>
  (make-entry slot primitive params computed? links argument
              dtype shape strides placement)
  entry?
  (slot entry-slot)
  (primitive entry-primitive)
  (params entry-params)
  (computed? entry-computed?)
  (links entry-links)
  (argument entry-argument)
  (dtype entry-dtype)
  (shape entry-shape)
  (strides entry-strides)
  (placement entry-placement))

(define (leaf-entry slot x buffer)
  (make-entry slot #f #f #f '() #f (dtype-of x) (shape-of x)
              (buffer-strides buffer) (placement-of x)))

(define (node-entry slot x computed? links argument)
  "Describe the abstract X, whose operands are in the slots LINKS.  ARGUMENT is
one, several or #f."
  (make-entry slot (primitive-of x) (params-of x) computed? links argument
              #f #f #f #f))

;; ENTRIES lists each node before its operands.  FRAME is a vector to copy, or
;; just a length if it would be blank.  PINS is an alist of slots and the values
;; that they must hold, and TIES of pairs of slots that must hold the same.
(define-record-type <template>
  (make-template roots entries frame pins ties)
  template?
  (roots template-roots)
  (entries template-entries)
  (frame template-frame)
  (pins template-pins)
  (ties template-ties))

(define-inlinable (link! frame nodes slots)
  ;; A slot that is already filled is of a shared node.
  (let loop ((nodes nodes) (slots slots))
    (if (pair? slots)
        (and (pair? nodes)
             (let ((known (vector-ref frame (car slots))))
               (unless known
                 (vector-set! frame (car slots) (car nodes)))
               (and (or (not known) (eq? known (car nodes)))
                    (loop (cdr nodes) (cdr slots)))))
        (null? nodes))))

(define-inlinable (match-leaf entry x frame slot)
  (let ((buffer (buffer-of x)))
    (and buffer
         (eq? (dtype-of x) (entry-dtype entry))
         (eq? (placement-of x) (entry-placement entry))
         (shape=? (shape-of x) (entry-shape entry))
         (shape=? (buffer-strides buffer) (entry-strides entry))
         (begin (vector-set! frame (+ slot 1) (buffer-storage buffer))
                (vector-set! frame (+ slot 2) (buffer-offset buffer))
                #t))))

(define-inlinable (match-node entry x frame slot)
  (let* ((operands (operands-of x))
         (argument (argument-of x)))
    (and (not (buffer-of x))
         (eq? (primitive-of x) (entry-primitive entry))
         (or (eq? (params-of x) (entry-params entry))
             (equal? (params-of x) (entry-params entry)))
         (eq? (eq? (mark-of x) 'computed) (entry-computed? entry))
         (link! frame operands (entry-links entry))
         (case (entry-argument entry)
           ((#f) (not argument))
           ((one) (vector-set! frame (1+ slot) argument) #t)
           (else (let spread ((starts argument) (slot (1+ slot)))
                   (or (null? starts)
                       (begin (vector-set! frame slot (car starts))
                              (spread (cdr starts) (1+ slot))))))))))

(define-inlinable (all-pairs? proc pairs)
  (let loop ((pairs pairs))
    (or (null? pairs)
        (and (proc (caar pairs) (cdar pairs)) (loop (cdr pairs))))))

(define (match-template template roots)
  "Return the frame for the list of morphisms ROOTS, or #f if they don't fit."
  (let* ((blank (template-frame template))
         (frame (if (vector? blank) (vector-copy blank) (make-vector blank #f))))
    (and (link! frame roots (template-roots template))
         (let loop ((entries (template-entries template)))
           (or (null? entries)
               (let* ((entry (car entries))
                      (slot (entry-slot entry))
                      (x (vector-ref frame slot)))
                 (and (if (entry-primitive entry)
                          (match-node entry x frame slot)
                          (match-leaf entry x frame slot))
                      (loop (cdr entries))))))
         (all-pairs? (lambda (slot value) (eqv? (vector-ref frame slot) value))
                     (template-pins template))
         (all-pairs? (lambda (a b)
                       (eqv? (vector-ref frame a) (vector-ref frame b)))
                     (template-ties template))
         frame)))
