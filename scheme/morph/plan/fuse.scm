;;; Fusion: deciding, from the results backwards, which values are computed
;;; inside the kernels that read them, and which are stored.
;;;
;;; When a value's turn comes, all its readers have asked for it, each at some
;;; position in the loops of its group.  It is computed in place for a single
;;; reader, or for several if it is cheap.  Otherwise it is stored: by its first
;;; reader if that visits every element, else by a kernel over the same loops
;;; and inputs, else by a new one.  All that a kernel reads is live at once, so
;;; an expression over many large stored values is cut into several.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan fuse)
  #:use-module (morph core positions)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph plan captures)
  #:use-module (morph plan groups)
  #:use-module (morph plan inline)
  #:use-module (morph plan loops)
  #:use-module (morph plan values)
  #:use-module (morph plan versions)
  #:use-module (morph plan windows)
  #:use-module ((morph primitives map) #:select (op-cost))
  #:use-module (srfi srfi-1)
  #:export (fuse!))

;; Costs are those of ops.def.  A value up to the first is computed again rather
;; than stored; one from the second is stored rather than repeated by a
;; broadcast.
(define cheap 3)
(define costly 8)

;; Writing an element and reading it back costs this, in an array of so many.
(define memory-cost 12)
(define beyond-cache (* 1024 1024))

(define (left-of budget value)
  "Return BUDGET less the cost of VALUE and of the maps that only it reads, or a
negative number.  Values with other readers are weighed when their turn comes."
  (define (spend operand budget)
    (if (or (negative? budget) (> (value-uses operand) 1))
        budget
        (left-of budget operand)))
  (case (value-kind value)
    ((map) (fold spend (- budget (max 1 (op-cost (value-params value))))
                 (value-operands value)))
    ((view reshape) (spend (car (value-operands value)) budget))
    (else budget)))

(define (cheaper-again? value terms)
  "Return true if computing VALUE for each of its TERMS beats storing it.  That
is so too where they are one kernel's, and it would go through main memory."
  (and (eq? (value-kind value) 'map)
       (or (<= (value-cost value) cheap)
           (and (>= (present-value (value-size value)) beyond-cache)
                (every (lambda (term)
                         (eq? (term-group term) (term-group (car terms))))
                       terms)
                (>= (left-of (/ memory-cost (1- (length terms))) value) 0)))))

(define (wasteful? term)
  "Return true if computing TERM in place would repeat costly work."
  (let* ((value (term-value term))
         (group (term-group term))
         (nest (group-nest group))
         (position (current-position term))
         (reduced (or (nest-reduced nest) '())))
    (and (>= (value-cost value) costly)
         (eq? (value-kind value) 'map)
         ;; What does not vary along a row is computed once for it.
         (> (loops-size nest
                        (if (any (lambda (loop) (memv loop reduced))
                                 (position-loops nest position))
                            (nest-loops nest)
                            (lset-difference = (nest-loops nest) reduced)))
            (value-size value))
         (not (and (value-reduction value)
                   (and=> (leftover-loops nest position (value-shape value))
                          (lambda (loops)
                            (claim-rows! group loops
                                         (value-reduction value))))))
         (> (value-size value) 1))))

(define (visits-once? term)
  "Return true if TERM's group could store its value: once for each element."
  (let* ((nest (group-nest (term-group term)))
         (loops (leftover-loops nest (current-position term)
                                (value-shape (term-value term)))))
    (and loops (or (null? loops) (equal? loops (nest-reduced nest))))))

;; An expression is cut once it reads more than MOST-HELD computed arrays of
;; LARGE bytes.  No more than MOST-COUNTED are looked at.
(define large (* 64 1024))
(define most-held 8)
(define most-counted 64)

(define (find-cuts graph)
  "Return a table of those of GRAPH's values that get a kernel of their own, so
that the arrays that they read can be freed."
  (define cuts (make-hash-table))
  ;; From each value to the large computed arrays that reading it keeps live.
  (define held (make-hash-table (length (graph-values graph))))
  ;; The values that are read other than element by element.
  (define moved (make-hash-table))
  (define (bytes value) (present-bytes (value-node value)))
  (define (stored value)
    (let ((size (bytes-of (value-node value))))
      (if (or (size? size) (>= size large)) (list value) '())))
  (define (below value)
    (let ((all (fold (lambda (x all)
                       (let ((own (hashq-ref held x)))
                         (cond ((null? own) all)
                               ((null? all) own)
                               (else (lset-union eq? all own)))))
                     '() (value-operands value))))
      (if (> (length all) most-counted) (take all most-counted) all)))
  (define (computed value)
    (let ((arrays (below value)))
      (cond ((and (> (length arrays) most-held)
                  ;; A broadcast may be larger than all that it reads.
                  (>= (apply + (map bytes arrays)) (* 4 (bytes value))))
             (hashq-set! cuts value #t)
             (stored value))
            ((and (> (value-uses value) 1) (hashq-ref moved value))
             (append (stored value) arrays))
            (else arrays))))
  (for-each (lambda (value)
              (when (memq (value-kind value) '(view call))
                (for-each (lambda (x) (hashq-set! moved x #t))
                          (value-operands value))))
            (graph-values graph))
  (for-each (lambda (value)
              (hashq-set! held value
                          (case (value-kind value)
                            ((map reduce) (computed value))
                            ((view reshape check) (below value))
                            ((assemble fold call result) (stored value))
                            (else '()))))
            (reverse (graph-values graph)))
  cuts)

(define (term-number term)
  (group-number (term-group term)))

(define (cut-updates! graph cuts)
  "Add to CUTS the small pieces that are computed from the array that they are
written over, or from an earlier version, so that it can be updated in place;
and those that others read too, if a kernel can write them as its epilogue."
  (define (versions base)
    (logior (value-sources base)
            (if (update? base) (versions (car (value-operands base))) 0)))
  (define (cut? piece value)
    (let ((size (value-size piece))
          (base (car (value-operands value))))
      (and (or (size? size) (<= (* 2 size) (present-value (value-size value))))
           (logtest (value-sources piece)
                    ;; One element is written after all that it reads.
                    (cond ((not (eqv? size 1)) (versions base))
                          ((update? base)
                           (versions (car (value-operands base))))
                          (else 0))))))
  (define (epilogue? piece)
    (and (eq? (value-kind piece) 'map) (> (value-uses piece) 1)
         (any (lambda (x)
                (and (eq? (value-kind x) 'call) (= (value-uses x) 1)
                     (eq? (kernel-call-attach (value-call x)) 'epilogue)))
              (value-operands piece))))
  (for-each (lambda (value)
              (for-each (lambda (piece)
                          (when (or (cut? piece value) (epilogue? piece))
                            (hashq-set! cuts piece #t)))
                        (cdr (value-operands value))))
            (filter update? (graph-values graph))))

(define (take-over-blank! seed buffer)
  "Let a loop's SEED be the BUFFER of its result, if it holds nothing."
  (when (and (eq? (value-kind seed) 'blank) (= (value-uses seed) 1))
    (set-value-buffer! seed buffer)))

(define (fuse! graph in-place?)
  "Return the groups that compute those of GRAPH's values that have a buffer, in
the order in which they run.  IN-PLACE? is true for a block."
  (define table (make-hash-table (length (graph-values graph))))
  (define groups '())
  (define count 0)
  ;; From a shape and a reduction to the latest group that stores such a value,
  ;; and its position.
  (define siblings (make-hash-table))
  (define early (if in-place? (make-hash-table) (take-parts-early! graph)))
  (define cuts (find-cuts graph))

  (define (new-group! role value)
    (set! count (1+ count))
    (set! groups
          (cons (make-group count role (make-nest) value '() '()) groups))
    (car groups))

  (define (scratch value dtype count)
    (make-plan-buffer 'scratch (value-device value) dtype count
                      (value-slot value) #f))

  (define (buffer! value)
    (unless (value-buffer value)
      (set-value-buffer! value
                         (let ((dtype (value-dtype value)))
                           (if (pair? dtype)
                               (map (lambda (type)
                                      (scratch value (car type)
                                               (shape-size (cdr type))))
                                    dtype)
                               (scratch value dtype (value-size value))))))
    (value-buffer value))

  (define (load-all! value terms)
    (for-each (lambda (term) (load! term (buffer! value))) terms))

  (define (store-from! term input)
    "Compute TERM's value in its group and store it; or return #f."
    (let ((inline! (inliner graph table term input))
          (group (term-group term))
          (value (term-value term)))
      (and inline!
           (begin
             (inline!)
             (set-group-outputs!
              group
              (cons (list term (buffer! value)
                          (position-offset (term-position term)
                                           (contiguous-strides
                                            (value-shape value))))
                    (group-outputs group)))
             term))))

  (define (has-room? group)
    (and (memq (group-role group) '(fused piece))
         (< (length (group-outputs group)) most-outputs)))

  (define (store-from-reader! terms)
    (let* ((first (reduce (lambda (a b)
                            (if (> (term-number a) (term-number b)) a b))
                          #f terms)))
      (and first
           (has-room? (term-group first))
           (not (any (lambda (term)
                       (and (not (eq? term first))
                            (= (term-number term) (term-number first))))
                     terms))
           (visits-once? first)
           (store-from! first #f))))

  (define (in-new-group value)
    (let ((group (new-group! 'fused value)))
      (make-term group value (add-loops! (group-nest group) (value-shape value))
                 #f)))

  (define (store-alone! value terms input)
    (let* ((key (cons (value-shape value) (value-reduction value)))
           (sibling (hash-ref siblings key)))
      (or (and sibling
               (has-room? (car sibling))
               (eq? (value-device value)
                    (value-device (group-value (car sibling))))
               (logtest (value-sources value)
                        (value-sources (group-value (car sibling))))
               (every (lambda (term)
                        (< (term-number term) (group-number (car sibling))))
                      terms)
               (store-from! (make-term (car sibling) value (cdr sibling) #f)
                            input))
          (let ((term (in-new-group value)))
            (hash-set! siblings key
                       (cons (term-group term) (term-position term)))
            (store-from! term input)))))

  (define (place-free! value terms)
    "Place a value that costs nothing: only readers that can't inline it load."
    (let* ((input (and (eq? (value-kind value) 'leaf)
                       (make-plan-buffer 'input (value-device value)
                                         (value-dtype value) (value-size value)
                                         #f (1- (value-argument-slot value)))))
           (left (remove (lambda (term)
                           (and=> (inliner graph table term input)
                                  (lambda (inline!) (inline!))))
                         terms)))
      (when (or (pair? left) (value-buffer value))
        (store-alone! value left input)
        (load-all! value left))))

  (define (place-computed! value terms)
    (let ((inliners (and (not (value-buffer value))
                         (or (null? (cdr terms))
                             (cheaper-again? value terms))
                         (every (lambda (term) (computes? (term-group term)))
                                terms)
                         (not (any wasteful? terms))
                         (map (lambda (term) (inliner graph table term #f))
                              terms))))
      (if (and inliners (every identity inliners))
          (for-each (lambda (inline!) (inline!)) inliners)
          (let ((stored (or (store-from-reader! terms)
                            (store-alone! value terms #f))))
            (load-all! value (delq stored terms))))))

  (define (place-call! value operands outputs)
    (let* ((group (new-group! 'call value))
           (call (value-call value))
           (contiguous? (position-finder (kernel-call-contiguous call))))
      (set-group-outputs! group outputs)
      (when (eq? (kernel-call-name call) 'for)
        (for-each take-over-blank! operands outputs))
      (set-group-inputs!
       group
       (map (lambda (operand index)
              (let* ((role (if (and (contiguous? index)
                                    (not (read-in-place? call index operand
                                                         in-place?)))
                               'contiguous
                               'strided))
                     (own (make-group (group-number group) role (make-nest)
                                      operand '() '()))
                     (shape (value-shape operand)))
                (if (zero? (value-size operand))
                    (resolve-term! (make-term own operand '() #f) 'load
                                   (cons (scratch operand (value-dtype operand)
                                                  0)
                                         zero-form)
                                   '())
                    (let ((position (add-loops! (group-nest own) shape)))
                      (request! table own operand
                                (if (eq? role 'contiguous)
                                    (flatten-position position shape)
                                    position)
                                #f)))))
            operands (iota (length operands))))))

  (define (place-result! value terms)
    (let* ((whole (car (value-operands value)))
           (buffer (list-ref (buffer! whole) (value-params value))))
      (for-each (lambda (term) (load! term buffer)) terms)))

  (define (place! value terms)
    (case (if (or (hashq-ref early value)
                  (and (pair? terms) (hashq-ref cuts value)
                       (memq (value-kind value) '(map reduce view reshape))))
              'cut
              (value-kind value))
      ((cut)
       (store-from! (in-new-group value) #f)
       (load-all! value terms))
      ((map reduce) (place-computed! value terms))
      ((result) (place-result! value terms))
      ((blank) (load-all! value terms))
      ((assemble fold call)
       (load-all! value terms)
       (let ((buffer (buffer! value)))
         (case (value-kind value)
           ((assemble) (plan-assemble! graph table new-group! value))
           ((fold) (plan-fold! graph table new-group! value))
           (else (place-call! value (value-operands value)
                              (if (pair? buffer) buffer (list buffer)))))))
      (else (place-free! value terms))))

  (when in-place?
    (cut-updates! graph cuts))
  (for-each (lambda (value)
              (let ((terms (value-requests value)))
                (when (and (or (pair? terms) (value-buffer value))
                           (positive? (bytes-of (value-node value))))
                  (place! value terms))
                ;; A check holds even for elements that nothing reads.
                (when (eq? (value-kind value) 'check)
                  (place-call! value (cdr (value-operands value)) '()))))
            (graph-values graph))
  groups)
