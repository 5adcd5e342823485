;;; Signatures: the arguments of a jitted procedure, with a type for each array
;;; and a copy of whatever else may change.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms signature)
  #:use-module (morph core errors)
  #:use-module (morph core extents)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph graph borrow)
  #:use-module (morph graph node)
  #:use-module (morph graph stand-in)
  #:use-module (morph graph trees)
  #:use-module (morph graph weak)
  #:use-module (morph transforms arguments)
  #:use-module (morph transforms quantized-trees)
  #:use-module (srfi srfi-1)
  #:export (signature-of
            match-signature
            stand-in-of))

;; If BOUNDED?, SHAPE has extents for the axes that follow them between calls.
(define-record-type <type>
  (make-type dtype shape bounded? placement weak?)
  type?
  (dtype type-dtype)
  (shape type-shape)
  (bounded? type-bounded?)
  (placement type-placement)
  (weak? type-weak?))

;; A record or a hash table, by its container-keys and its parts' signature.
(define-record-type <contents>
  (make-contents keys parts)
  contents?
  (keys contents-keys)
  (parts contents-parts))

(define (leaf->array leaf)
  "Return the array LEAF as a morphism.  A run ends before the caller can write
to a vector again, so this borrows."
  (cond ((morphism? leaf) leaf)
        ((real? leaf) (make-concrete 'f64 #() (f64vector leaf) 0 #() #f))
        ((number? leaf)
         (make-concrete 'c64 #() (make-typed-array 'c64 leaf 1) 0 #() #f))
        (else (borrow-array leaf))))

(define (shape-in-force x)
  "Return the shape of X, with each extent whose value in force an axis has."
  (map-sizes (lambda (size)
               (let ((now (and=> (variable-name size) size-in-force)))
                 (if (and now (size=? now size))
                     (variable-name size)
                     (present-value size))))
             (shape-of x)))

(define (with-extents-as size-of shape)
  (list->vector (map (lambda (entry) (if (extent? entry) (size-of entry) entry))
                     (vector->list shape))))

(define (stand-in-of x trace)
  "Return the input of TRACE for the morphism X, which a signature has matched."
  (make-stand-in (dtype-of x)
                 (with-extents-as (lambda (extent) (traced-size extent trace))
                                  (shape-in-force x))
                 (placement-of x)))

(define (general-array? object)
  (and (array? object) (eq? (array-type object) #t) (not (vector? object))))

(define (check-key object)
  "Return OBJECT, unless it may change in ways that no key would show."
  (when (or (hash-table? object) (variable? object) (fluid? object)
            (general-array? object)
            (and (struct? object) (not (record? object))
                 (not (procedure? object)) (not (struct-vtable? object))))
    (raise-morph-error
     'value "cannot tell from call to call whether ~a has changed"
     (brief object)
     #:hint "pass its contents, in a list, a record or a plain hash table"))
  object)

(define (signature-of tree)
  (define open (make-hash-table))
  ;; In a container without arrays, the numbers are constants.
  (let walk ((tree tree) (numbers? #t))
    (define (inside parts numbers?)
      (when (hashq-ref open tree)
        (raise-morph-error 'value "the tree is circular"))
      (hashq-set! open tree #t)
      (let ((signature (walk parts numbers?)))
        (hashq-remove! open tree)
        signature))
    (cond ((quantized-morphism? tree) (walk (quantized->tree tree) #t))
          ((if numbers? (array-leaf? tree) (true-array? tree))
           (let* ((x (leaf->array tree))
                  (shape (shape-in-force x)))
             (make-type (dtype-of x) shape (any extent? (vector->list shape))
                        (placement-of x) (number? tree))))
          ((pair? tree)
           (cons (inside (car tree) numbers?) (inside (cdr tree) numbers?)))
          ((vector? tree) (list->vector (inside (vector->list tree) numbers?)))
          ((container? tree)
           (make-contents (container-keys tree)
                          (inside (branch-parts tree)
                                  (holds? true-array? tree))))
          ((string? tree) (string-copy tree))
          (else (check-key tree)))))

(define (has-type? x type)
  (and (eq? (dtype-of x) (type-dtype type))
       (eq? (placement-of x) (type-placement type))
       (shape=? (shape-of x)
                (if (type-bounded? type)
                    (with-extents-as (lambda (extent)
                                       (or (size-in-force extent) -1))
                                     (type-shape type))
                    (type-shape type)))))

(define (match-signature signature tree found)
  "Return the arrays of TREE, from left to right, in front of the list FOUND; or
#f unless TREE has SIGNATURE."
  (cond ((and (pair? signature) (pair? tree))
         (let ((found (match-signature (cdr signature) (cdr tree) found)))
           (and found (match-signature (car signature) (car tree) found))))
        ((type? signature)
         (let ((x (cond ((morphism? tree)
                         (and (not (type-weak? signature))
                              (not (quantized? tree))
                              tree))
                        ((eq? (number? tree) (type-weak? signature))
                         (and (array-leaf? tree) (leaf->array tree)))
                        (else #f))))
           (and x (has-type? x signature) (cons x found))))
        ((null? signature) (and (null? tree) found))
        ((quantized-morphism? tree)
         (match-signature signature (quantized->tree tree) found))
        ((vector? signature)
         (and (vector? tree)
              (match-signature (vector->list signature) (vector->list tree)
                               found)))
        ((contents? signature)
         (and (container? tree)
              (same-keys? (contents-keys signature) (container-keys tree))
              (match-signature (contents-parts signature) (branch-parts tree)
                               found)))
        ((string? signature) (and (equal? signature tree) found))
        (else (and (eqv? signature tree) found))))
