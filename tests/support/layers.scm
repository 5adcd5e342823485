;;; Attention, convolution and pooling by their definitions, one element at a
;;; time, and random cases that compare the library with them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support layers)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (support positions)
  #:export (seed-cases!
            random-array
            elements
            plain-attention
            plain-convolution
            plain-pool
            agrees?
            random-attention
            random-convolution
            failing-attentions
            failing-convolutions
            failing-pools))

;;; Random operands

(define state (seed->random-state 0))

(define (seed-cases! seed)
  (set! state (seed->random-state seed)))

(define (pick . choices)
  (list-ref choices (random (length choices) state)))

(define (between low high)
  (+ low (random (- high low -1) state)))

(define (array-of shape dtype element)
  (morph-from-list (list-tabulate (apply * shape) (lambda (_) (element)))
                   shape dtype))

(define (random-layout shape dtype element)
  "Return an array of SHAPE that is contiguous, or one of several views."
  (let ((rank (length shape)))
    (case (if (< rank 2) 'plain (pick 'plain 'plain 'swap 'reverse 'slice))
      ((plain) (array-of shape dtype element))
      ((reverse) (morph-reverse (array-of shape dtype element)
                                (list (random rank state))))
      ((swap)
       (let* ((axis (- rank (min rank (pick 2 3))))
              (swapped (append (take shape axis)
                               (reverse (take (drop shape axis) 2))
                               (drop shape (+ axis 2)))))
         (morph-swap-axes (array-of swapped dtype element) axis (1+ axis))))
      ((slice)
       (let ((wider (append (drop-right shape 1) (list (+ (last shape) 3)))))
         (morph-index (array-of wider dtype element) '... '(slice 2 -1)))))))

(define (random-array shape dtype)
  "Return an array of small numbers, in a random layout."
  (define (real) (- (random 2.0 state) 1))
  (random-layout shape dtype
                 (case dtype
                   ((f16 bf16 f32 f64) real)
                   ((c32 c64) (lambda () (make-rectangular (real) (real))))
                   ((u8 u16 u32 u64) (lambda () (between 0 2)))
                   (else (lambda () (between -2 2))))))

(define (random-mask shape dtype)
  (let ((share (pick 0.05 0.5 0.95)))
    (random-layout shape dtype
                   (lambda ()
                     (let ((shown? (< (random 1.0 state) share)))
                       (cond ((eq? dtype 'bool) shown?)
                             (shown? (random 4.0 state))
                             (else -inf.0)))))))

;;; The definitions

(define (shape-of x)
  (vector->list (morph-shape x)))

(define (elements x)
  "Return the list of the elements of X."
  (let flatten ((tree (morph->list x)))
    (if (list? tree) (append-map flatten tree) (list tree))))

(define (pad-shape shape rank)
  (append (make-list (- rank (length shape)) 1) shape))

(define (matrix-reader x batch)
  "Return a procedure from an index into BATCH to a procedure that reads that
matrix of X.  An axis shorter than the batch's repeats each of its entries."
  (let ((shape (pad-shape (shape-of x) (+ (length batch) 2)))
        (data (list->vector (elements x))))
    (match (take-right shape 2)
      ((rows columns)
       (lambda (index)
         (let ((start (* rows columns
                         (flat (map (lambda (i own whole)
                                      (quotient (* i own) whole))
                                    index shape batch)
                               shape))))
           (lambda (i j)
             (vector-ref data (+ start (if (= rows 1) 0 (* i columns))
                                 (if (= columns 1) 0 j))))))))))

(define (sum-below count term)
  (let loop ((i 0) (sum 0))
    (if (< i count) (loop (1+ i) (+ sum (term i))) sum)))

(define (weighted-mean scores value width)
  "Return the WIDTH means of (VALUE key j), by the softmax of the alist SCORES."
  (let* ((highest (fold max -inf.0 (map cdr scores)))
         (weights (map (lambda (entry) (exp (- (cdr entry) highest))) scores))
         (total (fold + 0 weights)))
    (list-tabulate width
                   (lambda (j)
                     (fold (lambda (entry weight sum)
                             (+ sum (* (/ weight total) (value (car entry) j))))
                           0.0 scores weights)))))

(define* (plain-attention q k v #:optional scale #:key causal? mask)
  "Return the elements of what attention-morphism is to give."
  (let* ((rank (apply max (map morph-rank (list q k v))))
         (shapes (map (lambda (x) (pad-shape (shape-of x) rank)) (list q k v)))
         (batch (drop-right (apply map max shapes) 2))
         (readers (map (lambda (x) (matrix-reader x batch))
                       (list q k v (or mask (morph #t)))))
         (queries (first (take-right (shape-of q) 2)))
         (keys (first (take-right (shape-of k) 2)))
         (width (last (shape-of q)))
         (scale (or scale (/ (sqrt width)))))
    (define (attend query key value entry)
      (define (score i j)
        (and (entry i j)
             (not (eqv? (entry i j) -inf.0))
             (or (not causal?) (<= (- j keys) (- i queries)))
             (cons j (+ (* scale (sum-below width (lambda (c)
                                                    (* (query i c) (key j c)))))
                        (if (number? (entry i j)) (entry i j) 0)))))
      (append-map (lambda (i)
                    (weighted-mean (filter-map (lambda (j) (score i j))
                                               (iota keys))
                                   value (last (shape-of v))))
                  (iota queries)))
    (append-map (lambda (index)
                  (apply attend (map (lambda (reader) (reader index)) readers)))
                (index-space batch))))

(define (plain-windows extents sizes strides paddings dilations)
  "Return, for each window in an image of EXTENTS, the positions of its elements
in the image, with #f for those in the padding."
  (let ((taps (index-space sizes)))
    (map (lambda (window)
           (map (lambda (tap)
                  (let ((index (map (lambda (o t stride padding dilation)
                                      (+ (* o stride) (* t dilation)
                                         (- (car padding))))
                                    window tap strides paddings dilations)))
                    (and (every (lambda (i n) (< -1 i n)) index extents)
                         (flat index extents))))
                taps))
         (index-space (map (lambda (extent size stride padding dilation)
                             (1+ (quotient (- (apply + extent padding)
                                              (* dilation (1- size)) 1)
                                           stride)))
                           extents sizes strides paddings dilations)))))

(define (plain-convolution x w strides paddings dilations groups)
  "Return the elements of what morph-conv is to give for the batch X."
  (match (list (shape-of x) (shape-of w))
    (((images all-channels . extents) (filters channels . sizes))
     (let ((pixels (list->vector (elements x)))
           (weights (list->vector (elements w)))
           (windows (plain-windows extents sizes strides paddings dilations))
           (area (apply * extents))
           (taps (apply * sizes)))
       (define (correlate window plane filter)
         (let loop ((window window) (tap (* filter taps)) (sum 0))
           (match window
             (() sum)
             ((#f . rest) (loop rest (1+ tap) sum))
             ((at . rest)
              (loop rest (1+ tap)
                    (+ sum (* (vector-ref weights tap)
                              (vector-ref pixels (+ (* plane area) at)))))))))
       (append-map
        (match-lambda
          ((image filter)
           (let ((plane (+ (* image all-channels)
                           (* channels (quotient (* filter groups) filters)))))
             (map (lambda (window)
                    (sum-below channels
                               (lambda (c)
                                 (correlate window (+ plane c)
                                            (+ (* filter channels) c)))))
                  windows))))
        (index-space (list images filters)))))))

(define (plain-pool op x sizes strides paddings)
  "Return the elements of what morph-pool is to give."
  (let* ((extents (take-right (shape-of x) (length sizes)))
         (area (apply * extents))
         (pixels (list->vector (elements x)))
         (windows (plain-windows extents sizes strides paddings
                                 (map (const 1) sizes))))
    (append-map
     (lambda (plane)
       (map (lambda (window)
              (let ((inside (map (lambda (at)
                                   (vector-ref pixels (+ (* plane area) at)))
                                 (filter identity window))))
                (if (eq? op 'max)
                    (apply max inside)
                    (/ (apply + inside) (length window)))))
            windows))
     (iota (quotient (morph-size x) area)))))

(define (agrees? expected x)
  "Return true if X holds the list EXPECTED, to within a few roundings of the
largest in its dtype."
  (let* ((actual (elements x))
         (largest (fold max 1 (map magnitude expected)))
         (bound (* largest (case (morph-dtype x)
                             ((bf16) 4e-3)
                             ((f16) 5e-4)
                             ((f32 c32) 2e-6)
                             ((f64 c64) 1e-14)
                             (else 0)))))
    (and (= (length expected) (length actual))
         (every (lambda (a b) (<= (magnitude (- a b)) bound))
                expected actual))))

;;; Random cases

(define (thinned shape)
  "Return a shape that broadcasts to SHAPE."
  (drop (map (lambda (extent) (pick 1 extent extent extent)) shape)
        (pick 0 0 (random (1+ (length shape)) state))))

(define (random-attention)
  "Return arguments for attention-morphism."
  (match-let*
      ((dtype (pick 'f32 'f32 'f32 'f64 'f64 'f16 'bf16))
       ((queries keys width value-width)
        (pick (map between '(1 1 1 1) '(9 9 9 9))
              (map between '(1 1 14 1) '(3 210 70 70))
              (list (between 1 2) (between 1 200) (pick 32 64) 64)
              (map between '(10 1 1 1) '(140 110 4 4))
              (map between '(5 5 5 5) '(20 30 20 20))))
       (outer (pick '() '() '(2)))
       (key-heads (pick 1 2))
       (heads (* key-heads (pick 1 1 2 3)))
       (batch (pick '() `(,@outer ,heads) `(,@outer ,heads)))
       (shared (if (null? batch) '() `(,@outer ,key-heads))))
    (list (random-array `(,@batch ,queries ,width) dtype)
          (random-array `(,@(thinned shared) ,keys ,width) dtype)
          (random-array `(,@(thinned shared) ,keys ,value-width) dtype)
          (pick #f #f 0.75 -1/2)
          #:causal? (pick #t #f)
          #:mask (and (pick #t #f)
                      (random-mask (thinned `(,@batch ,queries ,keys))
                                   (pick 'bool 'bool dtype 'f64))))))

(define (random-convolution dtype)
  "Return the arguments of plain-convolution."
  (let* ((axes (between 1 3))
         (groups (pick 1 1 2 3))
         (channels (pick 1 1 2 5))
         (filters (pick 1 1 2 3 7 13)))
    (define (each choose)
      (list-tabulate axes (lambda (_) (choose))))
    (let* ((sizes (each (lambda () (between 1 (- 6 axes)))))
           (dilations (each (lambda () (pick 1 1 1 2 3))))
           (paddings (each (lambda () (list (pick 0 0 1 4) (pick 0 1 2)))))
           (extents (map (lambda (size dilation padding)
                           (+ (max 1 (- (* dilation (1- size)) -1
                                        (apply + padding)))
                              (random (list-ref '(150 12 3) (1- axes)) state)))
                         sizes dilations paddings)))
      (list (random-array (cons* (between 1 2) (* groups channels) extents)
                          dtype)
            (random-array (cons* (* groups filters) channels sizes) dtype)
            (each (lambda () (pick 1 1 2 3 4))) paddings dilations groups))))

(define (failing seed count holds?)
  "Return the seeds, of COUNT from SEED, with which the thunk HOLDS? is false."
  (remove (lambda (seed) (seed-cases! seed) (holds?)) (iota count seed)))

(define (failing-attentions seed count)
  (failing seed count
           (lambda ()
             (let ((arguments (random-attention)))
               (agrees? (apply plain-attention arguments)
                        (apply attention-morphism arguments))))))

(define* (failing-convolutions seed count
                               #:optional (dtypes '(f32 f32 f64 f16 bf16)))
  (failing seed count
           (lambda ()
             (match (random-convolution (apply pick dtypes))
               ((and arguments (x w strides paddings dilations groups))
                (let ((y (morph-conv x w #:stride strides #:padding paddings
                                     #:dilation dilations #:groups groups)))
                  (and (eq? (morph-dtype y) (morph-dtype x))
                       (agrees? (apply plain-convolution arguments) y))))))))

(define (failing-pools seed count)
  (failing seed count
           (lambda ()
             (let* ((op (pick 'max 'mean))
                    (sizes (list-tabulate (between 1 3)
                                          (lambda (_) (between 1 4))))
                    (strides (map (lambda (size) (pick size 1 2)) sizes))
                    (paddings (map (lambda (size)
                                     (make-list 2 (between 0 (ash size -1))))
                                   sizes))
                    (x (random-array
                        (append (pick '(2) '(2 3))
                                (map (lambda (size) (between size 9)) sizes))
                        (pick 'f32 'f32 'f64 'bf16 's8 'u16))))
               (agrees? (plain-pool op x sizes strides paddings)
                        (morph-pool op x sizes #:stride strides
                                    #:padding paddings))))))
