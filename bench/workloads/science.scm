;;; Our side of the kernels in science.py, as a reader of the manual would write
;;; them: no morph-jit, no morph-donate, and no realize inside a kernel.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads science)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (timing row)
  #:export (mid lo hi head tail
            smooth-1d smooth-2d diffuse gravity nbody-step mandelbrot-step))

(define mid (slice 1 -1))
(define lo (slice #f -2))
(define hi (slice 2 #f))
(define head (slice #f -1))
(define tail (slice 1 #f))

(define (range from to) (iota (max 0 (- to from)) from))

(define (repeat n step . state)
  "Apply STEP N times to STATE, a list of its arguments, which it returns anew."
  (if (zero? n) state (apply repeat (1- n) step (apply step state))))

;;; Stencils

(define (alternate n update)
  "Return a procedure of two arrays that N times updates each from the other."
  (define (step a b)
    (let ((b (update a b))) (list (update b a) b)))
  (lambda (a b) (repeat n step a b)))

(define (smooth-1d from to)
  (morph-set to (morph* 0.33333 (morph+ (morph-index from lo)
                                        (morph-index from mid)
                                        (morph-index from hi)))
             mid))

(define (smooth-2d from to)
  (morph-set to (morph* 0.2 (morph+ (morph-index from mid mid)
                                    (morph-index from mid lo)
                                    (morph-index from mid hi)
                                    (morph-index from hi mid)
                                    (morph-index from lo mid)))
             mid mid))

(define (diffuse from to)
  (define centre (morph-index from mid mid mid))
  (define (bend above below)
    (morph* 0.125 (morph+ (morph- above (morph* 2. centre)) below)))
  (morph-set to (morph+ (bend (morph-index from hi mid mid)
                              (morph-index from lo mid mid))
                        (bend (morph-index from mid hi mid)
                              (morph-index from mid lo mid))
                        (bend (morph-index from mid mid hi)
                              (morph-index from mid mid lo))
                        centre)
             mid mid mid))

;; Gauss-Seidel: each point needs its left neighbour's new value.
(define (seidel-2d a)
  (define n (vector-ref (morph-shape a) 0))
  (define (relax-row i a)
    (let ((others (morph+ (morph-index a (1- i) lo) (morph-index a (1- i) mid)
                          (morph-index a (1- i) hi) (morph-index a i hi)
                          (morph-index a (1+ i) lo) (morph-index a (1+ i) mid)
                          (morph-index a (1+ i) hi))))
      (fold (lambda (j a)
              (morph-set a (morph/ (morph+ (morph-index a i j)
                                           (morph-index a i (1- j)))
                                   9.)
                         i j))
            (morph-set a (morph+ (morph-index a i mid) others) i mid)
            (range 1 (1- n)))))
  (repeat 7 (lambda (a) (list (fold relax-row a (range 1 (1- n))))) a))

;;; Weather

(define (hdiff field coefficient)
  (define core (slice 2 -2))
  (define lap
    (morph- (morph* 4. (morph-index field mid mid))
            (morph+ (morph-index field hi mid) (morph-index field lo mid)
                    (morph-index field mid hi) (morph-index field mid lo))))
  (define (flux axis lap field)
    (let ((slope (morph-diff lap #:axis axis)))
      (morph-where (morph> (morph* slope (morph-diff field #:axis axis)) 0)
                   0 slope)))
  (morph- (morph-index field core core)
          (morph* coefficient
                  (morph+ (morph-diff (flux 0 (morph-index lap #t mid)
                                            (morph-index field mid core))
                                      #:axis 0)
                          (morph-diff (flux 1 (morph-index lap mid #t)
                                            (morph-index field core mid))
                                      #:axis 1)))))

;; Thomas's algorithm along the last axis, with the levels kept in lists.
(define (vadv stage-tendency stage wind position tendency)
  (define rate 0.15)
  (define levels (vector-ref (morph-shape stage) 2))
  (define (level x k) (morph-index x #t #t k))
  (define (face k)
    (morph* 0.125 (morph+ (morph-index wind tail #t k)
                          (morph-index wind head #t k))))
  (define (jump k to) (morph- (level stage to) (level stage k)))
  (define (eliminate k done)
    (let* ((first? (zero? k))
           (last? (= k (1- levels)))
           (below (if first? 0. (morph- (face k))))
           (above (if last? 0. (face (1+ k))))
           (right (morph- (morph+ (morph* rate (level position k))
                                  (level tendency k) (level stage-tendency k))
                          (if first? 0. (morph* below (jump k (1- k))))
                          (if last? 0. (morph* above (jump k (1+ k))))))
           (pivot (morph- rate below above
                          (if first? 0. (morph* (caar done) below))))
           (scale (morph/ 1. pivot)))
      (acons (morph* above scale)
             (morph* (if first? right (morph- right (morph* (cdar done) below)))
                     scale)
             done)))
  (define (substitute row done)
    (cons (morph- (cdr row) (morph* (car row) (car done))) done))
  (let* ((eliminated (fold eliminate '() (iota levels)))
         (solution (fold substitute (list (cdar eliminated)) (cdr eliminated))))
    (morph* rate (morph- (morph-stack solution 2) position))))

;;; Physics

(define (separations position)
  (map (lambda (x) (morph- (morph-index x 'new #t) (morph-index x #t 'new)))
       (morph-unstack position 1)))

(define (gravity mass position)
  (let* ((d (separations position))
         (pull (morph-pow (apply morph+ 0.25 (map morph-square d)) -1.5)))
    (morph-stack (map (lambda (d) (morph-matmul (morph* d pull) mass)) d) 1)))

(define (nbody-step mass position velocity acceleration)
  (let* ((velocity (morph+ velocity (morph* 0.001 acceleration)))
         (position (morph+ position (morph* 0.002 velocity)))
         (acceleration (gravity mass position))
         (velocity (morph+ velocity (morph* 0.001 acceleration)))
         (r (morph-sqrt (apply morph+
                               (map morph-square (separations position))))))
    (list position velocity acceleration
          (morph* 0.5 (morph-sum (morph* (morph-index mass #t 'new)
                                         (morph-square velocity))))
          (morph- (morph-sum
                   (morph-triu (morph* (morph-outer mass mass)
                                       (morph-where (morph> r 0) (morph/ r) 0))
                               1))))))

(define (nbody mass position velocity)
  (let loop ((t 0) (x position) (v velocity) (a (gravity mass position))
             (kinetic '()) (potential '()))
    (if (= t 250)
        (list (morph-stack (reverse kinetic)) (morph-stack (reverse potential)))
        (match (nbody-step mass x v a)
          ((x v a k p)
           (loop (1+ t) x v a (cons k kinetic) (cons p potential)))))))

(define (mandelbrot-step n c z count)
  (let ((inside (morph< (morph-abs z) 2.)))
    (list (morph-where inside (morph+ (morph-square z) c) z)
          (morph-where inside n count))))

(define (mandelbrot x y)
  (let ((c (morph-complex x (morph-index y #t 'new))))
    (match (fold (lambda (n state) (apply mandelbrot-step (* 1. n) c state))
                 (list (morph-zeros-like c) (morph-zeros (morph-shape c)))
                 (iota 150))
      ((z count) (morph-set count 0 (morph= count 149))))))

(define (arc-distance lat1 lon1 lat2 lon2)
  (define (haversine a b) (morph-square (morph-sin (morph/ (morph- b a) 2))))
  (let ((h (morph+ (haversine lat1 lat2)
                   (morph* (morph-cos lat1) (morph-cos lat2)
                           (haversine lon1 lon2)))))
    (morph* 2 (morph-atan2 (morph-sqrt h) (morph-sqrt (morph- 1 h))))))

;;; Sparse matrices

;; Compressed rows, a row at a time.
(define (spmv starts columns entries x)
  (define (row from to)
    (morph-dot (morph-index entries (slice from to))
               (morph-index x (morph-index columns (slice from to)))))
  (let ((starts (morph->list starts)))
    (morph-stack (map row (drop-right starts 1) (cdr starts)))))

;;; Linear algebra

(define (atax a x) (morph-matmul (morph-matmul a x) a))

(define (trisolv l b)
  (fold (lambda (i x)
          (morph-set x (morph/ (morph- (morph-index b i)
                                       (morph-dot (morph-index l i (slice 0 i))
                                                  (morph-index x (slice 0 i))))
                               (morph-index l i i))
                     i))
        (morph-zeros-like b) (iota (morph-size b))))

(define (cholesky a)
  (define (rest a i j)
    (morph- (morph-index a i j)
            (morph-dot (morph-index a i (slice 0 j))
                       (morph-index a j (slice 0 j)))))
  (define (factor-row i a)
    (let ((a (fold (lambda (j a)
                     (morph-set a (morph/ (rest a i j) (morph-index a j j))
                                i j))
                   a (iota i))))
      (morph-set a (morph-sqrt (rest a i i)) i i)))
  (fold factor-row a (iota (vector-ref (morph-shape a) 0))))

;;; Others

(define (go-fast a)
  (morph+ a (fold (lambda (i total) (+ total (tanh (morph-ref a i i))))
                  0. (iota (vector-ref (morph-shape a) 0)))))

(define (compute a b) (morph+ (morph* (morph-clip a 2 10) 4) (morph* b 3) 9))

(define-programs
  ("jacobi_1d" (alternate 799 smooth-1d))
  ("jacobi_2d" (alternate 79 smooth-2d))
  ("heat_3d" (alternate 49 diffuse))
  ("seidel_2d" seidel-2d)
  ("hdiff" hdiff)
  ("vadv" vadv)
  ("nbody" nbody)
  ("mandelbrot" mandelbrot)
  ("arc_distance" arc-distance)
  ("spmv" spmv)
  ("atax" atax)
  ("trisolv" trisolv)
  ("cholesky" cholesky)
  ("go_fast" go-fast)
  ("compute" compute))
