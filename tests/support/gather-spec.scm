;;; Gather and scatter, element by element as StableHLO's specification defines
;;; them, and random dimension numbers that meet its constraints.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support gather-spec)
  #:use-module (morph)
  #:use-module (morph core records)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:use-module (support positions)
  #:export (random-numbers
            numbers-operand-shape numbers-indices-shape numbers-slices-shape
            gather-keywords
            scatter-keywords
            reference-gather
            reference-scatter
            reference-put
            in-random-layout))

;; The fields have gather's names.  SIZES is the slice's on every operand axis.
(define-record-type <numbers>
  (make-numbers operand-shape indices-shape slices-shape offset-dims collapsed
                index-map vector-dim sizes operand-batching indices-batching)
  numbers?
  (operand-shape numbers-operand-shape)
  (indices-shape numbers-indices-shape)
  (slices-shape numbers-slices-shape)
  (offset-dims offset-dims)
  (collapsed collapsed)
  (index-map index-map)
  (vector-dim vector-dim)
  (sizes sizes)
  (operand-batching operand-batching)
  (indices-batching indices-batching))

(define (gather-keywords n)
  (list #:offset-dims (offset-dims n) #:collapsed-slice-dims (collapsed n)
        #:start-index-map (index-map n) #:index-vector-dim (vector-dim n)
        #:slice-sizes (sizes n) #:operand-batching-dims (operand-batching n)
        #:start-indices-batching-dims (indices-batching n)))

(define (scatter-keywords n)
  (list #:update-window-dims (offset-dims n)
        #:inserted-window-dims (collapsed n)
        #:scatter-dims-to-operand-dims (index-map n)
        #:index-vector-dim (vector-dim n)
        #:input-batching-dims (operand-batching n)
        #:scatter-indices-batching-dims (indices-batching n)))

(define (insert items position item)
  (append (take items position) (list item) (drop items position)))

(define (select items positions)
  (map (lambda (position) (list-ref items position)) positions))

(define (others axes rank)
  (lset-difference = (iota rank) axes))

(define (combine rank places placed rest)
  "Return the list of RANK that has PLACED at PLACES, and REST elsewhere."
  (let ((entries (map cons (append places (others places rank))
                      (append placed rest))))
    (map (lambda (axis) (assv-ref entries axis)) (iota rank))))

;;; Random cases

(define (shuffle items state)
  (map cdr (sort (map (lambda (item) (cons (random 1.0 state) item)) items)
                 (lambda (a b) (< (car a) (car b))))))

(define (random-numbers state)
  (define (some items odds)
    (filter (lambda (_) (< (random 1.0 state) odds)) items))
  (define (extent _)
    (if (zero? (random 40 state)) 0 (1+ (random 4 state))))
  (let* ((rank (random 5 state))
         (batching (some (iota rank) 0.25))
         (collapsed (some (others batching rank) 0.4))
         (windows (others (append batching collapsed) rank))
         (index-map (shuffle (some (others batching rank) 0.7) state))
         (shape (map (lambda (axis)
                       (max (if (memv axis collapsed) 1 0) (extent axis)))
                     (iota rank)))
         (sizes (map (lambda (axis n)
                       (if (memv axis windows)
                           (- n (random (max n 1) state))
                           (min n 1)))
                     (iota rank) shape))
         (batch-rank (+ (length batching) (random 3 state)))
         (places (take (shuffle (iota batch-rank) state) (length batching)))
         (batch-shape (combine batch-rank places (select shape batching)
                               (list-tabulate (- batch-rank (length places))
                                              extent)))
         (implicit? (and (= (length index-map) 1) (zero? (random 2 state))))
         (vector-dim (if implicit? batch-rank (random (1+ batch-rank) state)))
         (slices-rank (+ batch-rank (length windows)))
         (offset-dims (sort (take (shuffle (iota slices-rank) state)
                                  (length windows))
                            <)))
    (make-numbers shape
                  (if implicit?
                      batch-shape
                      (insert batch-shape vector-dim (length index-map)))
                  (combine slices-rank offset-dims (select sizes windows)
                           batch-shape)
                  offset-dims collapsed index-map vector-dim sizes batching
                  (map (lambda (place)
                         (if (< place vector-dim) place (1+ place)))
                       places))))

(define (in-random-layout elements shape dtype state)
  "Return the array of the row-major list ELEMENTS, perhaps strided or pending."
  (let ((x (morph-from-list elements shape dtype)))
    (define (copy x)
      (morph-from-list (morph->list (morph-flatten x)) (morph-shape x) dtype))
    (case (random 5 state)
      ((0) (morph-transpose (copy (morph-transpose x))))
      ((1) (morph-reverse (copy (morph-reverse x))))
      ((2) (morph-index (realize (morph-stack (list x x) -1)) '... 1))
      ((3) (morph-where #t x (copy x)))
      (else x))))

;;; The specification, on row-major vectors

(define (batch-index n index)
  (select index (others (offset-dims n) (length index))))

(define (operand-index n indices index adjust)
  "Return the operand's index for the slices' INDEX.  ADJUST takes a start and
its axis, and returns the start to use."
  (let* ((rank (length (numbers-operand-shape n)))
         (shape (numbers-indices-shape n))
         (batch (batch-index n index)))
    (define (start component axis)
      (adjust (vector-ref indices
                          (flat (if (< (vector-dim n) (length shape))
                                    (insert batch (vector-dim n) component)
                                    batch)
                                shape))
              axis))
    (define (full axes entries)
      (combine rank axes entries (make-list (- rank (length axes)) 0)))
    (map +
         (full (index-map n)
               (map start (iota (length (index-map n))) (index-map n)))
         (full (operand-batching n)
               (map (lambda (d)
                      (list-ref batch (if (< d (vector-dim n)) d (1- d))))
                    (indices-batching n)))
         (full (others (append (collapsed n) (operand-batching n)) rank)
               (select index (offset-dims n))))))

(define (reference-gather n operand indices)
  "Return the list of the result's elements."
  (define shape (numbers-operand-shape n))
  (define (clamp start axis)
    (max 0 (min start (- (list-ref shape axis) (list-ref (sizes n) axis)))))
  (map (lambda (index)
         (vector-ref operand
                     (flat (operand-index n indices index clamp) shape)))
       (index-space (numbers-slices-shape n))))

(define (reference-scatter n update operand indices updates)
  "Return the list of the result's elements.  The schedule, which the
specification leaves open, is the order of the indices."
  (define shape (numbers-operand-shape n))
  (define slices-shape (numbers-slices-shape n))
  (define result (vector-copy operand))
  (define (order index)
    (flat (batch-index n index) (batch-index n slices-shape)))
  (for-each
   (lambda (index)
     (let ((target (operand-index n indices index (lambda (start _) start))))
       (when (every (lambda (i extent) (< -1 i extent)) target shape)
         (vector-set! result (flat target shape)
                      (update (vector-ref result (flat target shape))
                              (vector-ref updates
                                          (flat index slices-shape)))))))
   (stable-sort (index-space slices-shape)
                (lambda (a b) (< (order a) (order b)))))
  (vector->list result))

(define (reference-put update x starts updates)
  "Return the f32 array X with each row of the matrix UPDATES combined, by
UPDATE, into its elements from the row-major position in STARTS on.  Elements
that fall outside are dropped."
  (let-values (((result) (realize-into! x (make-f32vector (morph-size x))))
               ((starts) (morph->srfi-4 starts))
               ((rows width)
                (apply values (vector->list (morph-shape updates))))
               ((updates) (morph->srfi-4 updates)))
    (do ((row 0 (1+ row)))
        ((= row rows) (make-morphism result (morph-shape x) 'f32))
      (do ((column 0 (1+ column)))
          ((= column width))
        (let ((target (+ (s64vector-ref starts row) column)))
          (when (< -1 target (f32vector-length result))
            (f32vector-set! result target
                            (update (f32vector-ref result target)
                                    (f32vector-ref
                                     updates (+ (* row width) column))))))))))
