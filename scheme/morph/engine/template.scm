;;; Templates: the structure of the graphs that a plan serves.
;;;
;;; A run's arguments are in a vector, its frame.  Matching a graph against a
;;; template checks every node, and copies what the plan needs into the frame.
;;; src/guile/graphs.c does that, and knows the order of these records' fields.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine template)
  #:use-module (morph core morphism)
  #:export (leaf-entry
            node-entry
            make-template))

;; The node is in SLOT.  A leaf's storage and offset go in the next two slots;
;; another node's argument goes in the next, or a list of starts in as many.
(define make-entry
  (record-constructor
   (make-record-type 'entry '(slot primitive params computed? links arguments
                                   dtype shape strides placement))))

(define (leaf-entry slot x buffer)
  (make-entry slot #f #f #f '() #f (dtype-of x) (shape-of x)
              (buffer-strides buffer) (placement-of x)))

(define (node-entry slot x computed? links arguments)
  "Describe the abstract X, whose operands are in the slots LINKS.  ARGUMENTS is
the number of its starts, #t for another argument, or #f for none."
  (make-entry slot (primitive-of x) (params-of x) computed? links arguments
              #f #f #f (placement-of x)))

;; ENTRIES lists each node before its operands; SIZE is the frame's.  LITERALS
;; and PINS are alists of slots, and the values that they are given or must
;; hold.  TIES has pairs of slots that must hold the same.
(define make-template
  (record-constructor
   (make-record-type 'template '(roots entries size literals pins ties))))
