;;; Trees: arrays inside pairs, lists and Scheme vectors, and inside the records
;;; and hash tables that hold any.  Those last two are called containers.
;;;
;;; A walk takes LEAF?, which picks the leaves that it is after, and ARRAY?,
;;; which picks those that make a container a branch.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph trees)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph graph node)
  #:use-module (srfi srfi-1)
  #:export (container?
            keyed?
            key-text
            part-names
            container-keys
            same-keys?
            branch-parts
            matching-parts
            with-branch-parts
            holds?
            branch?
            tree-leaves
            tree-morphisms
            map-tree
            tree-path))

;;; Branches

(define (container? object)
  (if (record? object)
      (let ((type (struct-vtable object)))
        (not (or (record-type-opaque? type) (null? (record-type-fields type))
                 (module? object))))
      (%plain-hash-table? object)))

(define (keyed? item)
  "Return true if ITEM of a list is an entry of an alist."
  (and (pair? item)
       (or (symbol? (car item)) (string? (car item)) (keyword? (car item)))))

(define (key-text key)
  (cond ((symbol? key) (symbol->string key))
        ((keyword? key) (key-text (keyword->symbol key)))
        ((string? key) key)
        ((or (struct? key) (procedure? key))
         (number->string (object-address key)))
        (else (object->string key))))

(define (table-entries table)
  "Return TABLE's own pairs, in an order that depends on their keys alone."
  (let ((entries '()))
    (hash-for-each-handle (lambda (entry)
                            (set! entries
                                  (acons (key-text (car entry)) entry entries)))
                          table)
    (map cdr (sort! entries (lambda (a b) (string<? (car a) (car b)))))))

(define (container-keys container)
  "Return a record's type, or the list of a hash table's keys."
  (if (record? container)
      (struct-vtable container)
      (map car (table-entries container))))

(define (same-keys? a b)
  (if (and (list? a) (list? b))
      (list= (lambda (a b) (or (eq? a b) (and (not (struct? a)) (equal? a b))))
             a b)
      (eq? a b)))

(define (part-names container)
  (let ((keys (container-keys container)))
    (if (list? keys) keys (record-type-fields keys))))

(define (branch-parts tree)
  "Return the list of what the vector or container TREE holds."
  (cond ((vector? tree) (vector->list tree))
        ((record? tree)
         (list-tabulate (length (part-names tree))
                        (lambda (index) (struct-ref tree index))))
        (else (map cdr (table-entries tree)))))

(define (matching-parts model tree)
  "Return the parts of TREE if it is the same kind of vector or container as
MODEL, and else #f."
  (and (if (vector? model)
           (and (vector? tree) (= (vector-length model) (vector-length tree)))
           (and (container? tree)
                (same-keys? (container-keys model) (container-keys tree))))
       (branch-parts tree)))

(define (with-branch-parts model parts)
  "Return a new vector or container like MODEL, that holds the list PARTS."
  (cond ((vector? model) (list->vector parts))
        ((record? model)
         (apply make-struct/no-tail (struct-vtable model) parts))
        (else (let ((table (%copy-hash-table model)))
                (for-each set-cdr! (table-entries table) parts)
                table))))

(define (holds? array? tree)
  "Return true if anything in TREE, which may be circular, satisfies ARRAY?."
  (define seen (make-hash-table))
  (let search ((tree tree))
    (or (array? tree)
        (and (or (pair? tree) (vector? tree) (container? tree))
             (not (hashq-ref seen tree))
             (hashq-set! seen tree #t)
             (if (pair? tree)
                 (or (search (car tree)) (search (cdr tree)))
                 (any search (branch-parts tree)))))))

(define (branch? tree array?)
  "Return true if TREE is a vector, or a container that holds an array."
  (or (vector? tree) (and (container? tree) (holds? array? tree))))

;;; Walks

(define* (tree-leaves leaf? tree #:optional (array? leaf?))
  "Return the list of the leaves of TREE that satisfy LEAF?, from left to
right."
  ;; Only a tree with many branches is watched for cycles, which costs a table.
  (define branches 0)
  (define open #f)
  (define (enter! branch)
    (set! branches (1+ branches))
    (when (= branches 10000)
      (set! open (make-hash-table)))
    (when open
      (when (hashq-ref open branch)
        (raise-morph-error 'value "the tree is circular"))
      (hashq-set! open branch #t)))
  (define (leave! branch found)
    (when open
      (hashq-remove! open branch))
    found)
  (let walk ((tree tree) (found '()))
    (cond ((leaf? tree) (cons tree found))
          ((pair? tree)
           (enter! tree)
           (leave! tree (walk (car tree) (walk (cdr tree) found))))
          ((branch? tree array?)
           (enter! tree)
           (leave! tree (walk (branch-parts tree) found)))
          (else found))))

(define (tree-morphisms tree)
  (tree-leaves morphism? tree))

(define* (map-tree proc leaf? tree #:optional (array? leaf?))
  "Return TREE, which is not circular, with PROC of each leaf that satisfies
LEAF?, from left to right."
  (let walk ((tree tree))
    (cond ((leaf? tree) (proc tree))
          ((pair? tree)
           (let ((head (walk (car tree))))
             (cons head (walk (cdr tree)))))
          ((branch? tree array?)
           (with-branch-parts tree (map-in-order walk (branch-parts tree))))
          (else tree))))

(define (tree-path leaf? tree array?)
  "Return the positions, keys and names of fields that lead to the first leaf of
TREE that satisfies LEAF?; or #f."
  (define (under name part)
    (and=> (search part) (lambda (path) (cons name path))))
  (define (search tree)
    (cond ((leaf? tree) '())
          ((pair? tree)
           (let next ((rest tree) (position 0))
             (cond ((not (pair? rest)) (under position rest))
                   ((if (keyed? (car rest))
                        (under (caar rest) (cdar rest))
                        (under position (car rest))))
                   (else (next (cdr rest) (1+ position))))))
          ((vector? tree) (search (vector->list tree)))
          ((branch? tree array?)
           (any under (part-names tree) (branch-parts tree)))
          (else #f)))
  (search tree))
