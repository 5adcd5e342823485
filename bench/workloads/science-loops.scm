;;; Those kernels of science.scm that loop, written with morph-for and
;;; morph-fold-map.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (workloads science-loops)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (srfi srfi-11)
  #:use-module (timing row)
  #:use-module (workloads science))

(define (before i) (morph- i 1))
(define (after i) (morph+ i 1))
(define (rows-of a) (vector-ref (morph-shape a) 0))

(define (alternate n update)
  (lambda (a b)
    (call-with-values
        (lambda ()
          (morph-for 0 n
                     (lambda (_ a b)
                       (let ((b (update a b))) (values (update b a) b)))
                     a b))
      list)))

(define (seidel-2d a)
  (define last (1- (rows-of a)))
  (define (relax-row i a)
    (define (beside row spec) (morph-index a row spec))
    (let ((others (morph+ (beside (before i) lo) (beside (before i) mid)
                          (beside (before i) hi) (beside i hi)
                          (beside (after i) lo) (beside (after i) mid)
                          (beside (after i) hi))))
      (morph-for 1 last
                 (lambda (j a)
                   (morph-set a (morph/ (morph+ (morph-index a i j)
                                                (morph-index a i (before j)))
                                        9.)
                              i j))
                 (morph-set a (morph+ (beside i mid) others) i mid))))
  (morph-for 0 7 (lambda (_ a) (morph-for 1 last relax-row a)) a))

(define (vadv stage-tendency stage wind position tendency)
  (define rate 0.15)
  (define (by-level x) (morph-transpose x '(2 0 1)))
  (define (padded x widths) (morph-pad x `(,widths (0 0) (0 0))))
  ;; There is no flow through the top or the bottom.
  (define faces
    (padded (morph* 0.125 (morph+ (morph-index (by-level wind) tail tail)
                                  (morph-index (by-level wind) tail head)))
            '(1 1)))
  (define jumps (padded (morph-diff (by-level stage) #:axis 0) '(1 1)))
  (define (eliminate level state)
    (match (append level state)
      ((source face above jump next-jump ratio known)
       (let* ((below (morph- face))
              (right (morph- source (morph* below (morph- jump))
                             (morph* above next-jump)))
              (scale (morph/ 1. (morph- rate below above (morph* ratio below))))
              (row (list (morph* above scale)
                         (morph* (morph- right (morph* known below)) scale))))
         (values row row)))))
  (define (substitute row next)
    (let ((x (morph- (cadr row) (morph* (car row) next))))
      (values x x)))
  (define zeros (morph-zeros-like (morph-index stage #t #t 0)))
  (let*-values (((_ rows)
                 (morph-fold-map
                  eliminate (list zeros zeros)
                  (list (by-level (morph+ (morph* rate position) tendency
                                          stage-tendency))
                        (morph-index faces head) (morph-index faces tail)
                        (morph-index jumps head) (morph-index jumps tail))))
                ((_ solution)
                 (morph-fold-map substitute zeros rows #:reverse? #t)))
    (morph* rate (morph- (morph-transpose solution '(1 2 0)) position))))

(define (nbody mass position velocity)
  (define (step _ state)
    (match (apply nbody-step mass state)
      ((x v a kinetic potential)
       (values (list x v a) (list kinetic potential)))))
  (let-values (((state energies)
                (morph-fold-map step
                                (list position velocity (gravity mass position))
                                (morph-iota 250))))
    energies))

(define (mandelbrot x y)
  (let*-values (((c) (morph-complex x (morph-index y #t 'new)))
                ((z count)
                 (morph-for 0 150
                            (lambda (n z count)
                              (apply values (mandelbrot-step n c z count)))
                            (morph-zeros-like c)
                            (morph-zeros (morph-shape c)))))
    (morph-set count 0 (morph= count 149))))

(define (spmv starts columns entries x)
  (define (row i y)
    (let ((part (slice (morph-index starts i) (morph-index starts (after i)))))
      (morph-set y (morph-dot (morph-index entries part)
                              (morph-index x (morph-index columns part)))
                 i)))
  (let ((count (1- (rows-of starts))))
    (morph-for 0 count row (morph-zeros count))))

(define (trisolv l b)
  (define (solve i x)
    (morph-set x (morph/ (morph- (morph-index b i)
                                 (morph-dot (morph-index l i (slice 0 i))
                                            (morph-index x (slice 0 i))))
                         (morph-index l i i))
               i))
  (morph-for 0 (rows-of b) solve (morph-zeros-like b)))

(define (cholesky a)
  (define (rest a i j)
    (morph- (morph-index a i j)
            (morph-dot (morph-index a i (slice 0 j))
                       (morph-index a j (slice 0 j)))))
  (define (factor-row i a)
    (let ((a (morph-for 0 i
                        (lambda (j a)
                          (morph-set a (morph/ (rest a i j) (morph-index a j j))
                                     i j))
                        a)))
      (morph-set a (morph-sqrt (rest a i i)) i i)))
  (morph-for 0 (rows-of a) factor-row a))

(define (go-fast a)
  (morph+ a (morph-for 0 (rows-of a)
                       (lambda (i total)
                         (morph+ total (morph-tanh (morph-index a i i))))
                       0.)))

(define-programs
  ("jacobi_1d+for" (alternate 799 smooth-1d))
  ("jacobi_2d+for" (alternate 79 smooth-2d))
  ("heat_3d+for" (alternate 49 diffuse))
  ("seidel_2d+for" seidel-2d)
  ("vadv+for" vadv)
  ("nbody+for" nbody)
  ("mandelbrot+for" mandelbrot)
  ("spmv+for" spmv)
  ("trisolv+for" trisolv)
  ("cholesky+for" cholesky)
  ("go_fast+for" go-fast))

;; Each kernel with its loops, if it has any.  Numba and JAX trace it only once,
;; and so do we.
(define-jitted-variants "native"
  "jacobi_1d+for" "jacobi_2d+for" "heat_3d+for" "seidel_2d+for" "hdiff"
  "vadv+for" "nbody+for" "mandelbrot+for" "arc_distance" "spmv+for" "atax"
  "trisolv+for" "cholesky+for" "go_fast+for" "compute")
