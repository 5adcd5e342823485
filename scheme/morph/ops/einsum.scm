;;; Public procedures: einsum.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops einsum)
  #:use-module (ice-9 match)
  #:use-module ((morph core dtypes) #:select (widened-dtype))
  #:use-module (morph core errors)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module ((morph ops arguments axes) #:select (shape-list))
  #:use-module ((morph ops elementwise) #:select (morph-where))
  #:use-module (morph primitives contract)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module ((morph primitives place) #:select (beside))
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:autoload (morph ops einsum order) (cheapest-pair)
  #:autoload (morph ops einsum notation) (parse-einsum)
  #:export (morph-einsum))

;; A term is (labels . morphism), with a different label for each axis.

(define most-operands 64)

(define (label-extents inputs operands)
  "Return an alist from each label to its extent.  An extent of 1 broadcasts,
except against the same label of the same operand."
  (define (refuse label m n)
    (raise-morph-error 'shape "~a has the extents ~a and ~a in the shapes ~a"
                       (if (negative? label)
                           "an axis under ..."
                           (simple-format #f "the label ~a"
                                          (integer->char label)))
                       m n (brief (map shape-list operands))))
  (fold (lambda (labels x known)
          (let ((own (map cons labels (shape-list x))))
            (fold (match-lambda*
                    (((label . extent) known)
                     (let ((other (assq-ref known label)))
                       (cond ((not (= extent (assq-ref own label)))
                              (refuse label (assq-ref own label) extent))
                             ((memv other '(#f 1))
                              (acons label extent
                                     (alist-delete label known eq?)))
                             ((or (eqv? extent 1) (= extent other) (= extent 1))
                              known)
                             ((= other 1)
                              (acons label extent
                                     (alist-delete label known eq?)))
                             (else (refuse label other extent))))))
                  known own)))
        '() inputs operands))

(define (make-term labels x extents)
  "Return the term for X, with diagonals taken and broadcast axes dropped."
  (let* ((axes (iota (rank-of x)))
         (kept (delete-duplicates
                (filter-map (lambda (label axis)
                              (and (= (extent-of x axis)
                                      (assq-ref extents label))
                                   label))
                            labels axes)
                eq?)))
    (define (walk label)
      (filter-map (lambda (other axis) (and (eq? other label) (cons axis 1)))
                  labels axes))
    (cons kept
          (make-view x
                     (list->vector
                      (map (lambda (label) (assq-ref extents label)) kept))
                     (map walk kept)
                     (make-list (rank-of x) 0)))))

(define (zeroed-if-unused operands extents)
  "Return OPERANDS, or zeros like them if an extent is 0, so that there is no
product.  An empty sum that is taken early would make NaN of an infinity."
  (let ((count (apply * (map cdr extents))))
    (if (known<= 1 count)
        operands
        (map (lambda (x)
               (morph-where (cast (make-constant count 's64) 'bool) x
                            (cast 0 (dtype-of x))))
             operands))))

(define (among labels others)
  (filter (lambda (label) (memq label others)) labels))

(define (except labels others)
  (remove (lambda (label) (memq label others)) labels))

(define (axes-of labels term)
  (map (lambda (label) (list-index (lambda (own) (eq? own label)) (car term)))
       labels))

(define (needed-labels output terms)
  (append output (append-map car terms)))

(define (carried sums dtype)
  "Return SUMS as a later step takes them: still wide, unless they are bool."
  (if (eq? dtype 'bool) (cast sums dtype) sums))

(define (sum-unneeded term needed dtype)
  "Return TERM summed over the labels that are not NEEDED."
  (match (except (car term) needed)
    (() term)
    (labels
     (let ((x (cast (cdr term) (accumulator-dtype dtype))))
       (cons (among (car term) needed)
             (carried (beside x (sum-over x (axes-of labels term))) dtype))))))

(define (result-labels a b needed)
  (append (among (among (car a) (car b)) needed)
          (except (car a) (car b))
          (except (car b) (car a))))

(define (contract-terms a b needed dtype)
  (let* ((shared (among (car a) (car b)))
         (paired (lambda (labels)
                   (list (axes-of labels a) (axes-of labels b)))))
    (cons (result-labels a b needed)
          (carried (make-contract (cdr a) (cdr b) (accumulator-dtype dtype)
                                  (paired (except shared needed))
                                  (paired (among shared needed)))
                   dtype))))

(define (contract-all terms output extents dtype)
  (match terms
    ((term) term)
    ;; The other way round may spare the result a transposition.
    ((a b) (if (equal? (result-labels b a output) output)
               (contract-terms b a output dtype)
               (contract-terms a b output dtype)))
    (_ (match (map (lambda (i) (list-ref terms i))
                   (cheapest-pair (map car terms) output
                                  (map-sizes present-value extents)))
         ((a b)
          (let ((others (delq a (delq b terms))))
            (contract-all
             (cons (contract-terms a b (needed-labels output others) dtype)
                   others)
             output extents dtype)))))))

(define-operation (morph-einsum spec . operands)
  "Return the sums of products of @var{operands} that the string @var{spec}
describes in Einstein's notation, such as @code{\"ij,jk->ik\"}.  They are
contracted two at a time, in an order that keeps the work small."
  (when (> (length operands) most-operands)
    (raise-morph-error 'value "~a operands are above the limit of ~a"
                       (length operands) most-operands))
  (let*-values (((operands) (map ->operand operands))
                ((dtype) (widened-dtype (result-dtype operands)))
                ((operands) (map (lambda (x)
                                   (if (morphism? x) x (cast x dtype)))
                                 operands))
                ((inputs output) (parse-einsum spec (map shape-list operands)))
                ((extents) (label-extents inputs operands)))
    (let* ((terms (map (lambda (labels x) (make-term labels x extents))
                       inputs (zeroed-if-unused operands extents)))
           (result (contract-all
                    (map (lambda (term)
                           (sum-unneeded term
                                         (needed-labels output
                                                        (delq term terms))
                                         dtype))
                         terms)
                    output extents dtype)))
      (permute (cast (cdr result) dtype) (axes-of output result)))))
