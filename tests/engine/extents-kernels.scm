;;; A kernel is prepared once for all its sizes, and gives at each the very bits
;;; that it gives for a plain slice.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 threads)
             (morph)
             (srfi srfi-1)
             (support files)
             (support harness)
             (support kernel-sets)
             (support gpu)
             (system foreign)
             (system foreign-library))

(define (results f x)
  (map (lambda (y) (morph->list (morph-flatten (from-device y))))
       (morph-tree-leaves (realize (f x)))))

(define (differences f x lengths)
  "Return the LENGTHS of X's axis 1 at which F of a bounded X and of a slice of
it differ."
  (define extent (make-extent 'n #:capacity (vector-ref (morph-shape x) 1)))
  (define (differs? length)
    (let ((a (realize (f (morph-index x #t (slice 0 length)))))
          (b (with-extents ((extent length))
               (realize (f (morph-bound x 1 extent))))))
      (not (morph->scalar (morph-all (morph= (from-device a)
                                             (from-device b)))))))
  (filter differs? lengths))

(define (transposed f)
  (lambda (x) (f (morph-transpose x))))

(define programs
  (list morph-softmax
        morph-sum
        (lambda (x) (morph-sum (morph* x x) #:axis 1))
        (lambda (x) (morph-softmax x #:axis 0))
        (lambda (x) (morph-argmax x #:axis 1))
        (lambda (x) (morph+ (morph-exp x) 1))
        (transposed morph-tanh)))

(define kernels
  (list (lambda (x) (morph-matmul x (morph-transpose x)))
        (lambda (x) (morph-tanh (morph-matmul (morph-transpose x) x)))
        (transposed (lambda (x) (attention-morphism x x x #:causal? #t)))
        (lambda (x) (attention-morphism x x x 0.01))
        (lambda (x) (morph-cumsum x #:axis 1))
        (lambda (x) (morph-take x '(1 0 1) #:axis 0))))

(define (check procedures x lengths)
  (assert-equal (map (const '()) procedures)
                (map (lambda (f) (differences f x lengths)) procedures)))

(test "a fused program gives a slice's bits at any length"
  (check programs (noise 'f32 3 300000)
         '(100 2 15 16 17 255 256 1023 1024 3072 3073 4096 5000 65536 65537
               190000 200000 299999 300000 99))
  (check programs (noise 'f64 40 3000) '(3000 7 64 2999 300 1537 2)))

(test "the other kernels give a slice's bits at any length"
  (check kernels (noise 'f32 40 700) '(9 2 64 700 33 257)))

(test "a GPU gives a slice's bits at any length"
  (check (list (first programs) (second programs) (last programs))
         (on-device (noise 'f32 20 5000)) '(100 7 5000 4999 101))
  (check (take kernels 4) (on-device (noise 'f32 40 300)) '(9 300 70)))

(test "threads run one kernel at different sizes"
  (let ((x (noise 'f32 3 9000))
        (lengths '(5 9000 100 4000 1500 17)))
    (define extent (make-extent 'n #:capacity 9000))
    (define (at length)
      (with-extents ((extent length))
        (results morph-softmax (morph-bound x 1 extent))))
    (at 50)
    (assert-equal
     (map (lambda (length)
            (results morph-softmax (morph-index x #t (slice 0 length))))
          lengths)
     (n-par-map 6 (lambda (length) (last (map at (make-list 10 length))))
                lengths))))

(define (counts-on-toy name . edits)
  "Return how often five runs of two steps, at new sizes, prepare and wait on a
toy set with EDITS, and whether they discard what they prepare."
  (define (counting text place)
    (cons text (simple-format #f "~a\n  counts[~a]++;" text place)))
  (in-scratch-folder
   (let* ((file (apply build-toy-set
                       (cons "\"toy\"" (object->string name))
                       '("#include <string.h>"
                         . "#include <string.h>\nint counts[3];")
                       (counting "*prepared = (void *)kernel;" 0)
                       (counting "toy_discard (void *prepared)\n{" 1)
                       (counting "toy_wait (int device, struct morph_run \
*run)\n{" 2)
                       edits))
          (x (realize (morph-ones '(3 9) #:placement
                                  (car (morph-load-kernel-set file)))))
          (counts (foreign-library-pointer (canonicalize-path file) "counts"))
          (extent (make-extent 'n #:capacity 9)))
     (define (read-counts)
       (parse-c-struct counts (list int int int)))
     (define (at length)
       (with-extents ((extent length))
         (let ((y (morph-bound x 1 extent)))
           (realize (morph-sum (morph* y (morph-sum y #:axis 0)) #:axis 1)))))
     (at 2)
     (let* ((before (read-counts))
            (sums (map at '(3 4 5 6 7)))
            (after (read-counts)))
       (assert-close (map (lambda (sum) (make-list 3 sum)) '(9 12 15 18 21))
                     (map morph->list sums))
       (list (- (first after) (first before)) (- (third after) (third before))
             (>= (second after) (- (first after) (first before))))))))

(test "new sizes prepare nothing, and only a run's end waits"
  (assert-equal '(0 5 #t) (counts-on-toy "counted")))

(test "a set that does not take sizes prepares for each run"
  (assert-equal '(10 5 #t)
                (counts-on-toy "unaware"
                               '("morph_run_take_sizes (run);" . "")
                               '("morph_run_kernel (run)" . "prepared"))))
