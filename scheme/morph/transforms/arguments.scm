;;; The trees that transforms take and return, apart from the arrays in them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms arguments)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core trace)
  #:use-module (morph graph borrow)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph trees)
  #:use-module (morph graph weak)
  #:use-module (morph primitives leaves)
  #:use-module ((srfi srfi-1) #:select (any append-map every))
  #:autoload (morph primitives control) (close-integers)
  #:export (hole
            hole?
            true-array?
            array-leaf?
            flatten-tree
            rebuild-tree
            call-with-rebuilt
            containers
            same-structure?
            leaf->morphism
            close-any-integers
            within-trace?))

;; What stands for an array in a structure.
(define hole (make-symbol "array"))

(define (hole? object)
  (eq? object hole))

(define (true-array? object)
  (or (morphism? object) (typed-numbers? object)))

(define (array-leaf? object)
  "Return true if a transform takes OBJECT, in a tree, for an array."
  (if (number? object) (inexact? object) (true-array? object)))

(define* (flatten-tree tree #:optional (leaf? array-leaf?) (array? true-array?))
  "Return the list of TREE's leaves that satisfy LEAF?, as they are, from left
to right; and its structure, a copy of TREE with a hole for each.  ARRAY? is as
in (morph graph trees)."
  (let ((leaves (tree-leaves leaf? tree array?)))
    (values leaves (map-tree (const hole) leaf? tree array?))))

(define (rebuild-tree structure leaves)
  "Return STRUCTURE with the list LEAVES in its holes."
  (map-tree (lambda (hole)
              (let ((leaf (car leaves)))
                (set! leaves (cdr leaves))
                leaf))
            hole? structure))

(define (containers tree wanted?)
  "Return the parts of TREE that satisfy WANTED?, and those inside them."
  (append-map (lambda (found)
                (cons found (if (container? found)
                                (containers (branch-parts found) wanted?)
                                '())))
              (tree-leaves wanted? tree true-array?)))

(define (call-with-rebuilt structure leaves procedure)
  "Call PROCEDURE on STRUCTURE with LEAVES in its holes.  Its records and hash
tables are copies, so a change to one would be lost, and is an error."
  (define (copy? x) (and (container? x) (holds? true-array? x)))
  (let* ((tree (rebuild-tree structure leaves))
         (copies (containers tree copy?))
         (before (map branch-parts copies)))
    (define (check copy parts)
      (let ((now (branch-parts copy)))
        (unless (and (= (length now) (length parts)) (every eqv? now parts))
          (raise-morph-error
           'value "the procedure changed a record or hash table of arrays, of \
which it has only a copy" #:hint "return a new one, or close over it"))))
    (call-with-values (lambda () (procedure tree))
      (lambda results
        (for-each check copies before)
        (apply values results)))))

(define (same-structure? a b)
  (cond ((pair? a) (and (pair? b) (same-structure? (car a) (car b))
                        (same-structure? (cdr a) (cdr b))))
        ((branch? a hole?)
         (let ((parts (matching-parts a b)))
           (and parts (same-structure? (branch-parts a) parts))))
        (else (or (eq? a b) (equal? a b)))))

(define (leaf->morphism leaf)
  "Return the array LEAF as a morphism, which is weak if LEAF is a number."
  (cond ((number? leaf) (weaken (make-constant leaf (scalar-dtype leaf))))
        ((weak? leaf) leaf)
        (else (->morphism leaf))))

(define (close-any-integers trace outputs)
  "Return TRACE's OUTPUTS, in a scope of the integers that it has read, if any."
  (if (null? (trace-integers trace)) outputs (close-integers trace outputs)))

(define (within-trace? arguments)
  "Return true if this thread traces, or works on ARGUMENTS for one that does."
  (or (current-trace) (any traced? (tree-morphisms arguments))))
