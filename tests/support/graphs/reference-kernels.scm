;;; The reference for contractions, scans, sorts, gathers and scatters.
;;; Arguments have the forms that the generator writes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support graphs reference-kernels)
  #:use-module (ice-9 match)
  #:use-module (srfi srfi-1)
  #:use-module (support graphs arrays)
  #:use-module (support graphs numbers)
  #:use-module ((support graphs reference-arithmetic) #:select (summary sum))
  #:export (morph-cumsum
            morph-scan))

(define (real-type type)
  (if (memq (kind-of type) '(bool complex)) (decline) type))

(define (entries items places)
  (map (lambda (place) (list-ref items place)) places))

;;; Contractions

(define (sum-of-products a b shape inner a-index b-index)
  "Return the array of SHAPE that sums, over the indices of the shape INNER, the
products of A and B.  A-INDEX and B-INDEX make theirs from both indices."
  (let* ((type (real-type (promoted (list a b))))
         (a (converted a type))
         (b (converted b type)))
    (summary type shape
             (lambda (index)
               (fold-indices (lambda (k terms)
                               (cons (* (plain-ref a (a-index index k))
                                        (plain-ref b (b-index index k)))
                                     terms))
                             '() inner))
             sum
             ;; The terms may be added one by one, in the working precision.
             (lambda (sizes) (* (sum sizes) (max 1 (/ (length sizes) 32)))))))

(define-public (morph-matmul a b)
  (define (batch-of x)
    (drop-right (plain-shape x) (min 2 (plain-rank x))))
  (let* ((batch (common-shape (batch-of a) (batch-of b)))
         (rank (length batch))
         (inner (take-right (plain-shape a) 1))
         (rows (drop-right (drop (plain-shape a) (length (batch-of a))) 1))
         (columns (drop (plain-shape b) (1+ (length (batch-of b))))))
    (sum-of-products
     (stretched a (append batch rows inner))
     (stretched b (append batch inner columns))
     (append batch rows columns) inner
     (lambda (index k) (append (take index (+ rank (length rows))) k))
     (lambda (index k)
       (append (take index rank) k (take-right index (length columns)))))))

(define-public (morph-contract a b _contracting contracting _batch batch)
  (define (free-axes x side)
    (lset-difference = (iota (plain-rank x)) (side batch) (side contracting)))
  (define (locator x side skipped)
    (let* ((free (free-axes x side))
           (count (length (side batch)))
           (axes (append (side batch) free (side contracting)))
           (places (map (lambda (axis)
                          (list-index (lambda (k) (= k axis)) axes))
                        (iota (plain-rank x)))))
      (lambda (index k)
        (entries (append (take index count)
                         (take (drop index (+ count skipped)) (length free))
                         k)
                 places))))
  (sum-of-products
   a b
   (append (entries (plain-shape a) (append (first batch) (free-axes a first)))
           (entries (plain-shape b) (free-axes b second)))
   (entries (plain-shape a) (first contracting))
   (locator a first 0)
   (locator b second (length (free-axes a first)))))

(define-public (morph-conv x w _stride stride _padding padding)
  (let* ((image (drop (plain-shape x) 2))
         (padded (make-plain
                  (plain-type x) (plain-shape x)
                  (lambda (index)
                    (if (every (lambda (i n) (< -1 i n)) (drop index 2) image)
                        (plain-ref x index)
                        ((converter (plain-type x)) 0))))))
    (define (positions extent size)
      (let ((room (- (+ extent (* 2 padding)) size)))
        (if (negative? room) (decline) (1+ (quotient room stride)))))
    (sum-of-products
     padded w
     (cons* (plain-extent x 0) (plain-extent w 0)
            (map positions image (drop (plain-shape w) 2)))
     (cdr (plain-shape w))
     (lambda (index k)
       (cons* (first index) (first k)
              (map (lambda (i tap) (- (+ (* i stride) tap) padding))
                   (drop index 2) (cdr k))))
     (lambda (index k) (cons (second index) k)))))

;;; Whole lines

(define (line-of x axis index)
  "Return the list of the elements of X along AXIS, through INDEX."
  (list-tabulate (plain-extent x axis)
                 (lambda (i) (plain-ref x (replace-at index axis i)))))

(define (by-lines shape axis line-at)
  "Return the procedure from an index of SHAPE to its entry in the list (LINE-AT
index), which is computed once for each line along AXIS."
  (let ((lines (make-hash-table)))
    (lambda (index)
      (let ((key (index->position (replace-at index axis 0) shape)))
        (unless (hashv-ref lines key)
          (hashv-set! lines key (list->vector (line-at index))))
        (vector-ref (hashv-ref lines key) (list-ref index axis))))))

(define (running combine x axis reverse? exclusive? start-at)
  "Return the procedure from an index to the total there by COMBINE, which takes
an element and the total so far, at first (START-AT index)."
  (define orient (if reverse? reverse identity))
  (by-lines (plain-shape x) axis
            (lambda (index)
              (let ((totals (fold (lambda (element totals)
                                    (cons (combine element (car totals))
                                          totals))
                                  (list (start-at index))
                                  (orient (line-of x axis index)))))
                (orient (if exclusive?
                            (reverse (cdr totals))
                            (cdr (reverse totals))))))))

(define (carry-at carry type axis neutral)
  (if carry
      (let ((carry (converted carry type)))
        (lambda (index) (plain-ref carry (remove-at index axis))))
      (const neutral)))

(define (widened type)
  (case (kind-of type) ((signed) 's64) ((unsigned) 'u64) (else type)))

(define* (morph-cumsum x #:key axis reverse? exclusive? carry)
  (let* ((own (widened (real-type (plain-type x))))
         (type (real-type
                (if carry (common-type own (plain-type carry)) own)))
         (finish (converter type))
         (x (converted x type))
         (start (carry-at carry type axis 0))
         (total (running + x axis reverse? exclusive? start))
         (size (running (lambda (element size)
                          (+ size (size-of-element element)))
                        x axis reverse? exclusive?
                        (compose size-of-element start)))
         ;; The reference's own sum is a plain one, in f64.
         (unit (+ (* 16 (epsilon (if (eq? type 'f64) 'f64 'f32)))
                  (* (plain-extent x axis) (epsilon 'f64)))))
    (make-plain type (plain-shape x) (compose finish total)
                (and (inexact-type? type)
                     (lambda (index value)
                       (+ (underflow type)
                          (* (epsilon type) (size-of-element value))
                          (* unit (size index))))))))

(define* (morph-scan op x #:key axis reverse? exclusive? carry)
  (let* ((type (real-type (promoted (if carry (list x carry) (list x)))))
         (better? (if (eq? op 'max) > <))
         (neutral ((converter type) (if (eq? op 'max) -inf.0 +inf.0))))
    (make-plain type (plain-shape x)
                (running (lambda (element best)
                           (if (or (nan? element) (better? element best))
                               element
                               best))
                         (converted x type) axis reverse? exclusive?
                         (carry-at carry type axis neutral))
                ;; Either zero may win a tie.
                (const 0))))

(define (sorter result-type part)
  "Return the sort whose elements are PART of the pairs (element . position)."
  (define (below? a b)
    (if (nan? b) (not (nan? a)) (< a b)))
  (lambda* (x #:key axis descending?)
    (make-plain
     (result-type (real-type (plain-type x))) (plain-shape x)
     (by-lines (plain-shape x) axis
               (lambda (index)
                 (map part
                      (stable-sort (map cons (line-of x axis index)
                                        (iota (plain-extent x axis)))
                                   (lambda (a b)
                                     (if descending?
                                         (below? (car b) (car a))
                                         (below? (car a) (car b)))))))))))

(define-public morph-sort (sorter identity car))
(define-public morph-argsort (sorter (const 's64) cdr))

;;; Gather and scatter

(define (position-in x axis indices index)
  (modulo (plain-ref indices index) (plain-extent x axis)))

(define-public (morph-take x indices _axis axis)
  (define (spliced items count middle)
    (append (take items axis) middle (drop items (+ axis count))))
  (let ((rank (plain-rank indices)))
    (make-plain (plain-type x) (spliced (plain-shape x) 1 (plain-shape indices))
                (lambda (index)
                  (let ((inner (take (drop index axis) rank)))
                    (plain-ref
                     x (spliced index rank
                                (list (position-in x axis indices inner)))))))))

(define-public (morph-take-along x indices _axis axis)
  (make-plain (plain-type x) (plain-shape indices)
              (lambda (index)
                (plain-ref x (replace-at index axis
                                         (position-in x axis indices index))))))

(define-public (morph-put-along x indices updates _axis axis _combine combine)
  (let* ((type (plain-type x))
         (finish (converter type))
         (updates (stretched updates (plain-shape indices)))
         (merge (match combine
                  ('set (lambda (old new) new))
                  ('add (lambda (old new) (finish (+ old new)))))))
    (unless (and (eq? type (plain-type updates))
                 (or (eq? combine 'set) (not (memq type '(bool f16 bf16)))))
      (decline))
    (make-plain
     type (plain-shape x)
     (by-lines (plain-shape x) axis
               (lambda (index)
                 (let ((line (list->vector (line-of x axis index))))
                   (for-each (lambda (signed update)
                               (let ((i (modulo signed (vector-length line))))
                                 (vector-set! line i
                                              (merge (vector-ref line i)
                                                     update))))
                             (line-of indices axis index)
                             (line-of updates axis index))
                   (vector->list line)))))))
