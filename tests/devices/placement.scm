;;; Placement, on the example kernel set, which is built outside the tree from
;;; the public headers alone.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph blas)
             ((morph core errors) #:select (define-operation))
             (morph dlpack)
             (morph optim)
             (ice-9 threads)
             (srfi srfi-1)
             (support files)
             (support harness)
             (support kernel-sets))

(define toys (in-scratch-folder (morph-load-kernel-set (build-toy-set))))
(define cpu (morph-device 'cpu))
(define toy (first toys))
(define other (second toys))

(define (on-toy data)
  (morph data #:placement toy))

(define (assert-placed placement expected x)
  (assert-true (eq? placement (morph-placement x)))
  (assert-close expected (morph->list x))
  (assert-true (eq? placement (morph-placement x))))

;;; Devices

(test "a loaded set's devices are listed and named"
  (assert-equal '(toy toy) (map device-kind toys))
  (assert-equal '("first toy" "second toy") (map device-name toys))
  (assert-true (eq? cpu (car (morph-devices))))
  (assert-true (eq? other (morph-device 'toy 1)))
  (assert-true (every (lambda (device) (memq device (morph-devices))) toys)))

(test "a device that does not exist is an error"
  (assert-error 'device 'morph-device (morph-device 'abacus) "abacus")
  (assert-error 'device 'morph-device (morph-device 'toy 2) "has 2")
  (assert-error 'device 'morph-device (morph-device 'cpu -1))
  (assert-error 'value 'morph-device (morph-device "cpu"))
  (assert-error 'value 'morph-device (morph-device 'cpu 0.0))
  (assert-error 'value 'device-kind (device-kind 'cpu))
  (assert-error 'value 'morph-place (morph-place '(1) 'cpu) "placement")
  (assert-error 'value 'morph-zeros (morph-zeros '(1) #:placement 'cpu))
  (assert-error 'value 'morph-default-placement
                (parameterize ((morph-default-placement #f)) #t)))

(test "a file that holds no usable kernel set is refused"
  (define (load-edited . edits)
    (morph-load-kernel-set (apply build-toy-set edits)))
  (define-syntax-rule (refused kind expression text)
    (in-scratch-folder
     (assert-error kind 'morph-load-kernel-set expression text)))
  (refused 'io (morph-load-kernel-set "absent.so") "absent.so")
  (refused 'io (morph-load-kernel-set (write-file "text.so" "text")) "text.so")
  (refused 'value (morph-load-kernel-set 'toy) "file name")
  (refused 'format (load-edited '("set morph_kernel_set" . "set misnamed"))
           "does not define")
  (refused 'unsupported (load-edited '("= MORPH_KERNEL_SET_VERSION" . "= 99"))
           "version 99")
  (refused 'format (load-edited '(".wait = toy_wait" . ".wait = 0")) "wait")
  (refused 'value (load-edited) "named toy")
  (refused 'device
           (load-edited '("\"toy\"" . "\"broken\"")
                        '("*count = 2;" . "return morph_refuse (run, \
MORPH_ERROR_DEVICE, \"unplugged\");"))
           "unplugged"))

(test "a fault that a set finds late names the call behind its kernel"
  (in-scratch-folder
   (let* ((file (build-toy-set
                 '("\"toy\"" . "\"late\"")
                 '("toy_wait (int device, struct morph_run *run)\n{" . "\
toy_wait (int device, struct morph_run *run) { return morph_refuse_at (run, 0, \
-1, MORPH_ERROR_VALUE, \"overheated\");")))
          (device (car (morph-load-kernel-set file)))
          (row (morph-sum (morph-ones '(3 2) #:placement device) #:axis 0)))
     (assert-true (eq? device (car (morph-load-kernel-set file))))
     (assert-error 'value 'morph-sum
                   (realize (morph-exp (morph-outer row row)))
                   "overheated"))))

;;; Moving

(test "any dtype and layout goes there and back"
  (for-each (lambda (dtype)
              (let* ((x (morph-transpose (morph '((1 0 1) (0 1 1))
                                                #:dtype dtype)))
                     (there (morph-place x toy)))
                (assert-true (concrete-array? there))
                (assert-equal (morph->list x)
                              (morph->list (morph-place there other)))))
            '(bool u8 s16 s64 f16 f32 c64))
  (assert-placed toy '(() ()) (morph-place (morph-zeros '(2 0)) toy))
  (assert-placed toy 2.5 (morph-place 2.5 toy)))

(test "a copy of several pieces arrives whole"
  (let ((x (realize (morph-iota 4500000))))
    (assert-true
     (morph-equal? x (morph-place (morph-place (morph-place x toy) other)
                                  cpu)))))

(test "one plan spans devices"
  (let* ((x (morph '(1.0 2.0)))
         (there (morph* (morph-place (morph+ x 1) toy) 2))
         (y (morph+ x (morph-place (morph- (morph-place there other) 1) cpu))))
    (assert-equal '(4.0 7.0) (morph->list y))
    (assert-placed toy '(4 6) there)))

(test "operands on different placements are an error"
  (let ((x (on-toy '(1.0 2.0))))
    (assert-error 'device 'morph+ (morph+ x (morph '(1.0 2.0)))
                  "toy 0 and cpu 0")
    (assert-error 'device 'morph* (morph* x (morph-ones '(2))) "morph-place")
    (assert-error 'device 'morph-dot (morph-dot x (morph-place x other)))
    (assert-error 'device 'morph-concat
                  (morph-concat (list x (array->morph #f64(1)))))
    (assert-error 'device 'morph (morph (list x (morph '(1.0 2.0)))))
    (assert-error 'device 'execute-blas-dot (execute-blas-dot x x))))

(test "what is not a morphism goes where the others are"
  (let ((x (on-toy '(1.0 2.0))))
    (assert-placed toy '(13 25) (morph+ x 1 '(10.0 20.0) #f64(1 2)))
    (assert-placed toy '((1 2) (3 4)) (morph (list x '(3.0 4.0))))
    (assert-placed cpu '(2 3) (morph+ '(1 2) 1))))

(test "what floats serves two devices, whether or not it has been read"
  (let ((floating (morph-exp '(0.0 0.0))))
    (for-each (lambda (_)
                (let ((a (morph+ (on-toy '(1.0 2.0)) floating))
                      (b (morph+ (morph '(3.0 4.0)) floating)))
                  (realize (list a b))
                  (assert-placed toy '(2 3) a)
                  (assert-placed cpu '(4 5) b)
                  (assert-placed cpu '(1 1) floating)))
              (iota 3))))

(test "a result that reads no element is still where its operands are"
  (define (ones . shape) (morph-ones shape #:placement toy))
  (for-each (lambda (x) (assert-equal toy (morph-placement x)))
            (list (morph-sum (ones 0)) (morph-prod (ones 2 0) #:axis 1)
                  (morph-det (ones 0 0)) (morph-matrix-power (ones 2 2) 0)
                  (morph-conv (ones 0 1 3) (ones 1 1 2))
                  (morph-overlap-add (ones 0 2) 3)
                  (morph-set (ones 2 2) 5 #t) (morph-pad (ones 2) '((-2 3)))
                  (morph-median (ones 0)) (morph-quantile (ones 0) 1/2)
                  (morph-einsum "i->" (ones 0))
                  (morph-quantize (ones 0 32) 'q8_0)
                  (morph-one-hot (ones 0) 3) (morph-bincount (ones 0))
                  (morph-segment-sum (ones 0) '() 3)
                  ((morph-hessian morph-sum) (ones 2))
                  (morph-diag (ones 0)) (morph-concat (list (ones 0) '(1.0)))
                  (morph-linspace (ones) 2 3) (morph-range 0 (ones)))))

(test "a loop does not send or construct an unrealized operand again and again"
  (for-each (lambda (w)
              (for-each (lambda (scale)
                          (assert-placed toy (* 6 scale)
                                         (morph-sum (morph* w scale))))
                        '(1 2 3))
              (assert-true (concrete-array? w)))
            (list (morph-place (morph* (morph '(1.0 2.0)) 2) toy)
                  (morph-full '(2) (morph+ '(1.0 3.0) 1) #:placement toy))))

(test "an interrupt leaves a device usable"
  (let ((x (morph-ones '(100000 100000) #:placement toy))
        (old (sigaction SIGALRM (lambda (_) (throw 'interrupt)))))
    (setitimer ITIMER_REAL 0 0 0 50000)
    (assert-equal 'interrupt
                  (catch 'interrupt (lambda () (realize (morph-sum x)))
                    identity))
    (sigaction SIGALRM (car old) (cdr old)))
  (assert-placed toy 3 (morph-sum (on-toy '(1.0 2.0)))))

(test "a cached plan is not used on another device"
  (for-each (lambda (device)
              (assert-placed device '(3 3)
                             (morph+ (morph-ones '(2) #:placement device) 2)))
            (list cpu toy other cpu toy)))

(test "Scheme reads values from a device"
  (let ((x (morph-transpose (on-toy '((1.0 2.0) (3.0 4.0))))))
    (assert-equal #f64(1 3 2 4) (morph->srfi-4 x))
    (assert-equal #2f64((1 3) (2 4)) (morph->array x))
    (assert-equal #f64(1 3 2 4) (realize-into! x (make-f64vector 4)))
    (assert-equal 2.0 (morph-ref x 1 0))
    (assert-equal 10.0 (morph->scalar (morph-sum x)))
    (assert-placed toy '((-1 -3) (-2 -4)) (morph-map - x))
    (assert-equal "#<morph f64 (2 2) on toy 0>" (object->string x))
    (assert-true (string-contains (object->string x display) "4.0"))
    (in-scratch-folder
     (morph-save "x.npy" x)
     (morph-write-csv "x.csv" x)
     (assert-placed other '((1 3) (2 4)) (morph-load "x.npy" #:placement other))
     (assert-placed cpu '((1 3) (2 4)) (morph-read-csv "x.csv")))))

(test "a set that does not share its memory exports nothing"
  (assert-error 'device 'morph->dlpack (morph->dlpack (on-toy '(1.0)))
                "morph-place"))

;;; Constructors

(define constructors
  `((,morph (1 2)) (,morph-from-list (1 2) (2) f32) (,morph-zeros (2))
    (,morph-ones (2)) (,morph-full (2) 3) (,morph-iota 2) (,morph-range 0 2 1)
    (,morph-linspace 0 1 2) (,morph-eye 2 2) (,morph-fftfreq 2 1)
    (,morph-rfftfreq 2 1) (,morph-hann 2) (,morph-uniform (2))
    (,morph-normal (2)) (,morph-randint (2) 0 2) (,morph-bernoulli (2) 0.5)
    (,morph-permutation 2) (,morph-categorical (0.0 1.0))
    (,(lambda arguments (car (apply morph-meshgrid arguments))) (1 2) (3))))

(test "every constructor takes a placement, and has a default"
  (for-each (lambda (call)
              (define (placement . keywords)
                (morph-placement
                 (apply (car call) (append (cdr call) keywords))))
              (assert-equal (list call cpu toy other cpu)
                            (cons*
                             call (placement) (placement #:placement toy)
                             (parameterize ((morph-default-placement other))
                               (list (placement)
                                     (placement #:placement cpu))))))
            constructors))

(test "a constructor computes on its device, and moves nothing"
  (let ((x (morph-full '(1000 1000) 2.0 #:placement toy)))
    (assert-equal '((kernels . 1) (scratch-bytes . 0))
                  (morph-plan-stats (morph-sum x)))))

(test "a -like twin follows its model, and the default moves no array"
  (assert-placed toy '(0 0) (morph-zeros-like (on-toy '(1.0 2.0))))
  (let ((x (morph '(1.0 2.0))))
    (assert-placed other '(3 3) (morph-full-like x 3 #:placement other))
    (parameterize ((morph-default-placement toy))
      (assert-placed cpu '(1 1) (morph-ones-like x))
      (assert-placed cpu '(1 2) (morph x))
      (assert-placed cpu '((1 0) (0 2)) (morph-diag x)))))

;;; Declining

(define-operation (ramps x)
  "Stand for an operation of the library that constructs inside its bodies."
  (define (plus-ramp x) (morph+ x (morph-iota 2 #:dtype 'f64)))
  (define (small? x) (morph< (morph-sum (plus-ramp x)) 5))
  (list (morph-if (small? x) (plus-ramp x) (morph-zeros '(2)))
        (morph-for 0 2 (lambda (i x) (plus-ramp x)) x)
        (morph-while small? plus-ramp x)
        (morph-fold-map (lambda (_ x) (values (plus-ramp x) '())) x x)))

(test "what an operation constructs in a loop or a branch follows its operands"
  (parameterize ((morph-default-placement toy))
    (for-each (lambda (expected x) (assert-placed cpu expected x))
              '((1 2) (1 3) (1 3) (1 3))
              (ramps (morph '(1. 1.) #:placement cpu)))
    (assert-error 'shape 'ramps (ramps (morph '(1. 1. 1.) #:placement cpu)))
    ;; A user's body has the default, as the rest of the user's code does.
    (assert-error 'device 'morph+
                  (morph-if (morph #t #:placement cpu)
                            (morph+ (morph 1 #:placement cpu) (morph-iota 2))
                            0))))

(test "a declined kernel is replaced by its composed form"
  (let ((x (on-toy '((1.0 2.0) (3.0 4.0)))))
    (assert-placed toy '((8 11) (16 23)) (morph+ (morph-matmul x x) 1))))

(test "a decline names the call, the kernel, the dtypes and the device"
  (let ((x (on-toy #f32(2 1))))
    (assert-error 'device 'morph-sort (realize (morph+ (morph-sort x) 1))
                  "the device toy 0 has no kernel for sort on (f32)")
    (assert-error 'device 'morph-cumsum (realize (morph-cumsum (morph+ x 1)))
                  "morph-place")
    (assert-error 'device 'morph-take (realize (morph-take x #s64(0)))
                  "the device toy 0 has no kernel for gather on (f32)")
    (assert-error 'device 'morph-put (realize (morph-put x #s64(0) 1))
                  "the device toy 0 has no kernel for scatter on (f32)")
    (assert-error 'device 'morph-ragged-matmul
                  (realize (morph-ragged-matmul (morph-reshape x '(1 2))
                                                #3f32(((1) (1))) #s64(0 1)))
                  "the device toy 0 has no kernel for ragged-contract")
    (assert-error 'device 'morph-sin (realize (morph-sin x)) "(fused sin)")))

(test "a set with only plain arithmetic computes means, norms and gradients"
  (let ((x (on-toy '(3.0 4.0))))
    (assert-close '(3.5 5 (6 8))
                  (map morph->list
                       (list (morph-mean x) (morph-norm x)
                             ((morph-grad (compose morph-sum morph-square))
                              x))))))

(test "a device without f64 takes numbers, lists and grids in f32"
  (in-scratch-folder
   (let* ((device (car (morph-load-kernel-set
                        (build-toy-set '("\"toy\"" . "\"single\"")
                                       '("&& each->dtype != MORPH_f64" . "")))))
          (x (morph-linspace 1 2 2 #:dtype 'f32 #:placement device)))
     (assert-placed device '(0.5 1) ((morph-jit morph*) x 0.5))
     (assert-placed device '(4 6) (morph+ x (morph-cast '(3.0 4.0) 'f32)))
     (assert-error 'device 'morph-cast (realize (morph-cast x 'f64)) "f64"))))

;;; Transforms

(define (across x y)
  "The sum of X squared, from one device, times Y, on another."
  (morph-sum (morph* (morph-place (morph-square (morph-place x toy)) other) y)))

(test "a gradient comes back to its argument's placement"
  (let ((x (morph '(1.0 2.0)))
        (y (morph '(3.0 4.0) #:placement other)))
    (for-each (lambda (wrap)
                (let ((gradients ((wrap (morph-grad across #:argnums '(0 1)))
                                  x y)))
                  (assert-placed cpu '(6 16) (first gradients))
                  (assert-placed other '(1 4) (second gradients))))
              (list identity morph-jit))
    (assert-placed cpu '(6 16) ((morph-grad (morph-checkpoint across)) x y))
    (assert-placed other '(1 1) ((morph-grad morph-sum) y))
    (assert-placed other '(0 0) ((morph-grad (const 1.0)) y))
    (assert-placed other 22
                   (call-with-values
                       (lambda () (morph-jvp across (list x y) '(#f64(1 1) #f)))
                     (lambda (value tangent) tangent)))))

(test "a move is batched"
  (assert-placed other '(19 7)
                 ((morph-vmap across #:in-axes '(0 #f))
                  (morph '((1.0 2.0) (1.0 1.0)))
                  (morph '(3.0 4.0) #:placement other))))

(test "morph-jit traces once for each placement"
  (let* ((traces 0)
         (f (morph-jit (lambda (x scale)
                         (set! traces (1+ traces))
                         (list (morph* x scale) (morph-ones '(1)))))))
    (for-each (lambda (device scale)
                (assert-placed device (list scale)
                               (car (f (morph-place '(1.0) device) scale))))
              (list toy cpu toy other cpu) '(2.0 3.0 4.0 5.0 6.0))
    (assert-equal 3 traces)
    (parameterize ((morph-default-placement other))
      (assert-placed other '(1) (second (f (on-toy '(1.0)) 1.0))))))

(test "an optimizer's state is where its parameters are"
  (let ((state (optimizer-init (adam 0.1) (list (on-toy '(1.0))))))
    (assert-placed toy '(0) (car (second state)))))

;;; Memory

(define (device-bytes name)
  (assq-ref (morph-memory-stats toy) name))

(test "storage that nothing reaches is used again"
  ;; The loop makes three times what the device holds.
  (let ((x (realize (morph-zeros '(250000)))))
    (do ((i 0 (1+ i))) ((= i 100))
      (morph-place x toy))
    (assert-true (<= 2000000 (device-bytes 'peak-bytes) (* 64 1024 1024)))
    (gc)
    (assert-true (< (device-bytes 'live-bytes) 45000000))))

(test "a view keeps its storage"
  (let ((row (morph-index (on-toy '((1.0 2.0) (3.0 4.0))) 1)))
    (gc)
    (for-each (lambda (_) (on-toy '((0.0 0.0) (0.0 0.0)))) (iota 100))
    (assert-placed toy '(3 4) row)))

(test "a full device gives a memory error, and goes on"
  (assert-error 'memory 'morph-ones
                (realize (morph-ones '(9000000) #:placement toy))
                "on the device toy 0")
  (let ((x (realize (morph-zeros '(1000000)))))
    (assert-error 'memory 'morph-place
                  (map (lambda (_) (morph-place x toy)) (iota 9))))
  (assert-placed toy '(2) (morph+ (on-toy '(1.0)) 1)))

(test "a mesh of devices with few operations sums, and takes means"
  (let ((x (morph '(1. 2. 3. 6.)
                  #:placement (sharded (make-mesh toys '(2) '(x)) '(x)))))
    (assert-equal '(12. 3.)
                  (map morph->list (list (morph-sum x) (morph-mean x))))))

(test "threads share a device"
  (assert-equal (map (lambda (i) (* 3.0 i)) (iota 200))
                (n-par-map 4 (lambda (i)
                               (morph->scalar
                                (morph-sum (morph* (on-toy '(1.0 2.0)) i))))
                           (iota 200))))
