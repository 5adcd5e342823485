;;; Templates: the structure of the graphs that a plan serves.
;;;
;;; A run's arguments are in a vector, its frame.  Matching a graph against a
;;; template checks every node, copies what the plan needs into the frame,
;;; computes the sizes there and checks their guards.
;;; src/guile/graph/templates.c does that.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan template)
  #:use-module (ice-9 match)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:use-module (morph core size)
  #:use-module (morph core trace)
  #:use-module (morph graph donation)
  #:use-module (morph graph node)
  #:use-module (srfi srfi-1)
  #:export (make-frame-plan
            add-slot! add-literal! slot-count slot-contents
            size-slot size-slots
            pin! pinned? tie!
            add-leaf! add-node!
            make-template))

;; The node is in SLOT.  A leaf has no PRIMITIVE, and its storage and offset go
;; in the next two slots.  Another node's operands are in the slots LINKS, and
;; its argument goes in the next slot if ARGUMENTS is #t, or its starts in that
;; many.  If SIZED?, the last four fields have a binder for each size.
(define-record-type <template-entry>
  (make-entry slot placement primitive computed? donation? links arguments
              sized? dtype shape strides params)
  entry?
  (slot entry-slot) (placement entry-placement) (primitive entry-primitive)
  (computed? entry-computed?) (donation? entry-donation?) (links entry-links)
  (arguments entry-arguments) (sized? entry-sized?) (dtype entry-dtype)
  (shape entry-shape) (strides entry-strides) (params entry-params))

;; The slots for the value of a size, and for those of its variables.
(define-record-type <binder>
  (make-binder slot variables)
  binder?
  (slot binder-slot)
  (variables binder-variables))

;; A frame starts as a copy of INITIAL, and the ROOTS go in their slots.
;; The vector ENTRIES has each node before its operands.  A formula is (slot
;; operator a . b), of lists of terms (coefficient slot ...); a slot that is
;; already filled must have that value.  A guard is (relation . terms).  PINS is
;; an alist of slots and their values; TIES has pairs of slots that must agree.
(define-record-type <template>
  (new-template initial roots entries formulas guards pins ties)
  template?
  (initial template-initial) (roots template-roots) (entries template-entries)
  (formulas template-formulas) (guards template-guards) (pins template-pins)
  (ties template-ties))

(for-each %declare-record! (list <template-entry> <binder> <template>))

;; A template in the making.  CONTENTS is the frame of the present run, and
;; LITERALS the slots that have the same in all.  The lists are backwards.
(define-record-type <frame-plan>
  (new-frame-plan count contents literals entries sizes given formulas pins
                  ties)
  frame-plan?
  (count slot-count set-slot-count!)
  (contents frame-contents set-frame-contents!)
  (literals frame-literals set-frame-literals!)
  (entries frame-entries set-frame-entries!)
  (sizes frame-sizes)
  ;; The variables whose values the entries give.
  (given frame-given set-frame-given!)
  (formulas frame-formulas set-frame-formulas!)
  (pins frame-pins)
  (ties frame-ties set-frame-ties!))

(define (make-frame-plan)
  (new-frame-plan 0 '() '() '() (make-hash-table) '() '()
                  (make-hash-table) '()))

(define (add-slot! frame content)
  "Return a new slot, which holds CONTENT in the present run."
  (let ((slot (slot-count frame)))
    (set-frame-contents! frame (cons content (frame-contents frame)))
    (set-slot-count! frame (1+ slot))
    slot))

(define (add-literal! frame content)
  "Return a new slot that holds CONTENT, or its value, in every run."
  (let ((slot (add-slot! frame content)))
    (set-frame-literals! frame (cons slot (frame-literals frame)))
    slot))

(define (slot-contents frame)
  (let ((contents (make-vector (slot-count frame))))
    (fold (lambda (content slot)
            (vector-set! contents slot content)
            (1- slot))
          (1- (slot-count frame)) (frame-contents frame))
    contents))

(define (pin! frame slot)
  "Let the plan rely on the value that SLOT has in the present run."
  (hashv-set! (frame-pins frame) slot #t))

(define (pinned? frame slot)
  (hashv-ref (frame-pins frame) slot))

(define (tie! frame a b)
  "Let the plan rely on the slots A and B having one value."
  (unless (= a b)
    (set-frame-ties! frame (acons a b (frame-ties frame)))))

;;; Sizes

(define (slot-terms frame size)
  (map (lambda (term)
         (cons (car term)
               (map-in-order (lambda (atom) (size-slot frame atom))
                             (cdr term))))
       (size-terms size)))

(define (add-formula! frame slot operator a b)
  (let ((formula (cons* slot
                        (list-index (lambda (name) (eq? name operator))
                                    '(same quotient min max))
                        (slot-terms frame a) (slot-terms frame b))))
    (set-frame-formulas! frame (cons formula (frame-formulas frame)))))

(define (size-slot frame size)
  "Return the slot that has the value of SIZE."
  (or (hashq-ref (frame-sizes frame) size)
      (let ((slot (add-slot! frame size)))
        (match (size-form size)
          (('variable . _) #t)
          (('sum . _) (add-formula! frame slot 'same size 0))
          ((operator a b) (add-formula! frame slot operator a b)))
        (hashq-set! (frame-sizes frame) size slot))))

(define (size-slots frame)
  "Return the alist from the sizes that have slots to those."
  (hash-map->list cons (frame-sizes frame)))

(define (with-binders frame datum)
  (map-sizes (lambda (size)
               (set-frame-given! frame (lset-union eq? (frame-given frame)
                                                   (size-variables size)))
               (make-binder (size-slot frame size)
                            (map (lambda (variable) (size-slot frame variable))
                                 (size-variables size))))
             datum))

;;; Entries

(define (add-entry! frame slot x primitive computed? links arguments strides
                    params)
  (define sized?
    (or (has-sizes? (shape-of x)) (has-sizes? (dtype-of x))
        (has-sizes? strides) (has-sizes? params)))
  (define (pattern datum)
    (if sized? (with-binders frame datum) datum))
  (set-frame-entries!
   frame
   (cons (make-entry slot (placement-of x) primitive computed? (donation? x)
                     links arguments sized? (pattern (dtype-of x))
                     (pattern (shape-of x)) (pattern strides) (pattern params))
         (frame-entries frame))))

(define (add-leaf! frame slot x strides)
  "Let SLOT take a concrete morphism like X, that has STRIDES."
  (add-entry! frame slot x #f #f '() #f strides #f))

(define (add-node! frame slot x computed? links arguments)
  "Let SLOT take an abstract morphism like X."
  (add-entry! frame slot x (primitive-of x) computed? links arguments #f
              (params-of x)))

(define* (make-template frame roots guards #:key constants?)
  "Return the template of FRAME, for graphs whose ROOTS go in that list of slots
and whose sizes keep the list GUARDS; and the frame of the present run.  With
CONSTANTS?, a variable keeps its value unless a root or an entry gives it."
  (define seen (make-hash-table))
  (define (new? guard)
    (let ((relations (hashq-ref seen (car guard) '())))
      (and (not (memq (cdr guard) relations))
           (hashq-set! seen (car guard) (cons (cdr guard) relations)))))
  (define checks
    (map (lambda (guard) (cons (cdr guard) (slot-terms frame (car guard))))
         (filter new? guards)))
  (define literals (slot-contents frame))
  (define (sized-slot? slot)
    (and (< slot (vector-length literals)) (size? (vector-ref literals slot))))
  (for-each (lambda (slot)
              (unless (pinned? frame slot)
                (add-formula! frame slot 'same (vector-ref literals slot) 0)))
            (filter sized-slot? (frame-literals frame)))
  (let* ((present (list->vector (map present-value
                                     (reverse (frame-contents frame)))))
         (initial (make-vector (vector-length present) #f)))
    (for-each (lambda (slot)
                (vector-set! initial slot (vector-ref present slot)))
              (append (remove sized-slot? (frame-literals frame))
                      (filter-map (lambda (pair)
                                    (and constants?
                                         (variable-size? (car pair))
                                         (not (memq (car pair)
                                                    (frame-given frame)))
                                         (not (memv (cdr pair) roots))
                                         (cdr pair)))
                                  (size-slots frame))))
    (values (new-template
             initial roots (list->vector (frame-entries frame))
             (reverse (frame-formulas frame)) checks
             (map (lambda (slot) (cons slot (vector-ref present slot)))
                  (remove (lambda (slot)
                            (or (sized-slot? slot) (vector-ref initial slot)))
                          (hash-map->list (lambda (slot _) slot)
                                          (frame-pins frame))))
             (frame-ties frame))
            present)))
