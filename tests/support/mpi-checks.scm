;;; What every rank of an MPI job checks.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support mpi-checks)
  #:use-module (ice-9 threads)
  #:use-module (morph)
  #:use-module (morph mpi)
  #:use-module ((morph sharding collectives) #:select (traffic-observer))
  #:use-module ((morph mpi job) #:select (message-limit))
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-4)
  #:use-module (support harness)
  #:export (test-ranks
            test-paths
            test-grid))

(define (rows x) (morph-place x (sharded (mpi-mesh) '(x))))
(define (columns x) (morph-place x (sharded (mpi-mesh) '(#f x))))

(define (counting . shape)
  (realize (morph-reshape (morph-iota (apply * shape) #:dtype 'f64) shape)))

(define (traffic thunk)
  "Return the list of the bytes that THUNK hands to each collective."
  (let ((sizes '()))
    (parameterize ((traffic-observer
                    (lambda (bytes) (set! sizes (cons bytes sizes)))))
      (thunk))
    (reverse sizes)))

(define (test-traffic)
  (define inner? (< 0 (mpi-rank) (1- (mpi-size))))

  (test "a stencil sends only a row to each neighbour"
    (let* ((u (rows (counting 600 10)))
           (padded (morph-pad u '((1 1) (0 0))))
           (sent (traffic
                  (lambda ()
                    (realize (morph+ (morph-index padded (slice #f -2))
                                     (morph-index padded (slice 2 #f))))))))
      ;; Padding may shift the blocks by a row too.
      (assert-true (<= 80 (apply + sent) (* 80 (if inner? 4 2))))))

  (test "elementwise work and products by rows send nothing"
    (let ((y (morph-softmax (morph-matmul (rows (counting 9 2))
                                          '((1 2) (3 4))))))
      (assert-equal '() (traffic (lambda () (realize y))))))

  (test "a data-parallel gradient sums each weight once"
    (let ((x (rows (counting 64 30)))
          (w (morph-place (counting 30 5) (replicated (mpi-mesh)))))
      (define (loss w) (morph-mean (morph-tanh (morph-matmul x w))))
      (assert-equal (list (* 8 30 5))
                    (traffic (lambda () (realize ((morph-grad loss) w)))))))

  (test "messages above the limit are split"
    (let ((x (counting 12 50)))
      (define (check procedure)
        (let* ((result (procedure (morph+ (rows x) 0)))
               (sizes (parameterize ((message-limit 64))
                        (traffic (lambda () (realize result))))))
          (assert-true (> (length sizes) 5))
          (assert-true (<= (apply max sizes) (* 64 (1- (mpi-size)))))
          (assert-equal (morph->list (procedure x)) (morph->list result))))
      (check columns)
      (check (lambda (x) (morph-sum x #:axis 0)))
      (check (lambda (x) (morph-max x #:axis 0))))))

(define (test-identity)
  (define first? (zero? (mpi-rank)))
  (define by-rows (sharded (mpi-mesh) '(x)))
  (define (assert-refused procedure a b)
    (assert-equal 'device
                  (with-exception-handler morph-error-kind
                    (lambda () (realize (procedure (if first? a b))))
                    #:unwind? #t)))

  (test "ranks that ask for the same of different arrays get an error"
    (let ((hundreds (rows '(100 100 100 100)))
          (ones (rows '(1 1 1 1)))
          (total (morph-jit morph-sum)))
      (assert-refused morph-sum hundreds ones)
      (assert-refused morph->list hundreds ones)
      (assert-refused total hundreds ones)
      (assert-refused total (morph-from-local '(1) by-rows)
                      (morph-from-local '(2) by-rows))
      (assert-refused (lambda (x) (morph-save "mixed.npy" x)) hundreds ones)
      (assert-refused (lambda (f) (morph-sum (f ones))) morph-exp morph-log)
      (assert-refused (lambda (f) (f ones))
                      total (morph-jit (lambda (x) (morph-sum (morph- x)))))
      (assert-equal '(400 4) (map morph->list (map total
                                                   (list hundreds ones))))))

  (test "so do ranks that make an array from different numbers"
    (let ((x (rows '(1. 1. 1. 1.))))
      (assert-refused (lambda (n) (morph-sum (morph* x n))) 0.5 0.25)
      (assert-refused (lambda (y) (morph* x y)) '(1 2 3 4) '(1 2 3 5))
      (assert-refused (lambda (n) (morph-full 4 n #:placement by-rows)) 100 1)
      (assert-refused rows (make-f64vector 9999 0)
                      (list->f64vector (append (make-list 9998 0) '(1))))
      (assert-refused (lambda (y) (morph* x (morph-place y (replicated
                                                            (mpi-mesh)))))
                      '(1.) '(2.))
      (assert-refused (lambda (seed)
                        (morph-normal 4 #:key (morph-key seed)
                                      #:placement by-rows))
                      1 2)))

  (test "one rank may read what is not sharded, or build what it never reads"
    (let* ((host (morph* 2 (counting 4)))
           (everywhere (morph+ 1 (morph-place (counting 4)
                                              (replicated (mpi-mesh))))))
      (when first?
        (morph->list host)
        (morph->list everywhere)
        (morph-sum (morph-ones 4 #:placement by-rows)))
      (assert-equal 26.
                    (morph->scalar (morph-sum (morph+ (rows (morph+ host 1))
                                                      everywhere))))))

  (test "ranks draw the same numbers without a seed"
    (let ((all (morph-from-local (morph-uniform '(1 5)) by-rows)))
      (assert-equal (make-list (mpi-size) (car (morph->list all)))
                    (morph->list all)))))

(define (peak-bytes)
  (assq-ref (morph-memory-stats) 'peak-bytes))

(define (test-memory)
  (test "no rank holds a whole sharded array"
    ;; Of 48 MB.  The peak so far is that of small arrays.
    (let* ((before (peak-bytes))
           (x (realize (morph-normal '(3000 2000) #:placement
                                     (sharded (mpi-mesh) '(#f x))))))
      (assert-close 1 (morph->scalar (morph-mean (morph-square x))) #:atol 0.01)
      (morph-save "large.npy" x)
      (assert-close (/ 48e6 (mpi-size)) (- (peak-bytes) before) #:rtol 0.2)
      (let ((y (morph-load "large.npy" #:placement (morph-placement x))))
        (assert-true (morph->scalar (morph-all (morph= x y))))
        (assert-close (/ 96e6 (mpi-size)) (- (peak-bytes) before)
                      #:rtol 0.2)))))

(define (test-local)
  (test "shards of any lengths make one array"
    (let* ((rank (mpi-rank))
           (x (morph-from-local (morph-full (list (* 3 rank) 2) rank)
                                (sharded (mpi-mesh) '(x)))))
      (assert-equal (append-map (lambda (rank)
                                  (make-list (* 3 rank) (list rank rank)))
                                (iota (mpi-size)))
                    (morph->list x))
      (assert-close (* 3/2 (1- (mpi-size)))
                    (vector-ref (morph-shape (car (morph-local x))) 0)
                    #:atol 1/2)))

  (test "shards that do not fit together are refused on every rank"
    (define by-rows (sharded (mpi-mesh) '(x)))
    (assert-error 'shape 'morph-from-local
                  (morph-from-local (morph-ones (list 2 (mpi-rank))) by-rows)
                  "differ along axis 1")
    (assert-error 'value 'morph-from-local
                  (morph-from-local (if (zero? (mpi-rank)) '(1) '(1.)) by-rows)
                  "on rank 0 it is s64")
    (assert-error 'value 'morph-from-local
                  (morph-from-local (list (mpi-rank)) (replicated (mpi-mesh)))
                  "differs from that of rank 0")
    (assert-error 'value 'morph-from-local
                  (morph-from-local '(1) (morph-device 'cpu)) "mesh of ranks")))

(define (test-files)
  (define (placements)
    (map (lambda (axes) (sharded (mpi-mesh) axes)) '((x) (#f x) (#f #f x) ())))

  (test "a saved array is the same, however it was and is sharded"
    (for-each
     (lambda (x limit)
       (for-each (lambda (from to)
                   (parameterize ((message-limit limit))
                     (morph-save "a: b.npy" (morph-place x from))
                     (assert-equal (morph->list x)
                                   (morph->list (morph-load "a: b.npy")))
                     (let ((y (morph-load "a: b.npy" #:placement to)))
                       (assert-equal to (morph-placement y))
                       (assert-equal (morph->list x) (morph->list y)))))
                 (placements) (reverse (placements))))
     (list (counting 5 2 7) (counting 5 2 7) (counting 1 0 2)
           (morph> (counting 4 3 2) 7))
     (list (message-limit) 16 64 64)))

  (test "NumPy's other byte order and Fortran's order are read"
    (for-each (lambda (placement)
                (assert-equal (morph->list (morph-cast (counting 4 3 5) 's32))
                              (morph->list (morph-load "fortran.npy"
                                                       #:placement placement))))
              (placements)))

  (test "replicated arrays are saved in an archive, and sharded ones are not"
    (let ((x (counting 5 2)))
      (morph-save "all.npz" `(("x" . ,(morph-place x (replicated (mpi-mesh))))))
      (assert-equal (morph->list x)
                    (morph->list (cdar (morph-load "all.npz" #:placement
                                                   (car (placements))))))
      (assert-error 'device 'morph-save
                    (morph-save "all.npz" `(("x" . ,(rows x))))
                    "morph-place")))

  (test "a file's fault is an error on every rank"
    (let ((x (rows (counting 5 2))))
      (assert-error 'io 'morph-save (morph-save "no/such.npy" x) "no/such.npy")
      (assert-error 'io 'morph-load
                    (morph-load "none.npy" #:placement (morph-placement x))
                    "none.npy")
      (assert-error 'format 'morph-load
                    (morph-load "short.npy" #:placement (morph-placement x))))))

(define (test-ranks)
  "Test (morph mpi), in a folder that has fortran.npy and short.npy."
  (test-memory)
  (test "the mesh of ranks gives each its own shard"
    (assert-equal (list (list (mpi-rank)))
                  (map morph->list (morph-local (rows (iota (mpi-size))))))
    (assert-error 'shape 'mpi-mesh (mpi-mesh '(5 7)) "35 ranks"))

  (test "ranks that ask for different values get an error"
    (let ((x (rows (counting 6 3))))
      (assert-error 'device 'morph-sum
                    (realize (morph-sum x #:axis (and (zero? (mpi-rank)) 0)))
                    "out of step")))

  (test "so do ranks that ask for different reductions"
    (let ((x (realize (rows (counting 6)))))
      (assert-equal 'device
                    (with-exception-handler morph-error-kind
                      (lambda ()
                        (realize ((if (zero? (mpi-rank)) morph-max morph-min)
                                  x)))
                      #:unwind? #t))))

  (test "no rank stores a whole lazy constructor, or a table's positions"
    (let* ((by-rows (sharded (mpi-mesh) '(x)))
           (ones (realize (morph-ones 300000 #:placement by-rows)))
           (pick (lambda (x) (morph-sum (morph-take x '(1 5))))))
      (for-each (lambda (x)
                  (assert-true (< (assq-ref (morph-plan-stats x) 'scratch-bytes)
                                  (* 8 300000))))
                (list (morph-matmul (morph-eye 600 #:placement by-rows)
                                    (morph-place (counting 600 4)
                                                 (replicated (mpi-mesh))))
                      (pick ones)
                      ((morph-grad pick) ones)))))

  (test "another thread cannot communicate"
    (let ((sum (morph-sum (rows '(1 2 3)))))
      (assert-equal 'device
                    (join-thread
                     (begin-thread (with-exception-handler morph-error-kind
                                     (lambda () (realize sum))
                                     #:unwind? #t))))))
  (test-identity)
  (test-traffic)
  (test-local)
  (test-files))

(define (test-paths . files)
  (test "a file's path may be long, or have colons"
    (for-each (lambda (file)
                (let ((x (rows '(1 2 3))))
                  (morph-save file x)
                  (assert-equal '(1 2 3)
                                (morph->list
                                 (morph-load file #:placement
                                             (morph-placement x))))))
              files)))

(define (test-grid)
  "Test a mesh of 2 by 2 ranks."
  (test "an array moves between two meshes of the same ranks, and to a file"
    (let* ((x (counting 5 7))
           (tiled (morph-place (rows x) (sharded (mpi-mesh '(2 2)) '(y x)))))
      (assert-equal (morph->list x) (morph->list (columns tiled)))
      (morph-save "tiled.npy" tiled)
      (morph-save "halved.npy" (morph-place x (sharded (mpi-mesh '(2 2)) '(y))))
      (assert-equal (morph->list x) (morph->list (morph-load "tiled.npy")))
      (assert-equal (morph->list x) (morph->list (morph-load "halved.npy"))))))
