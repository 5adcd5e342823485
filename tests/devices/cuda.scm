;;; What is particular to the CUDA set.  That NVRTC compiles its sources is
;;; checked without a GPU.  With one, TEST_DEVICE=cuda runs gpu-*.scm on it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph dlpack)
             (rnrs bytevectors)
             (support dlpack)
             (support files)
             (support gpu)
             (support harness)
             ((support python) #:select (program-output))
             ((morph config) #:select (extension-folder))
             (system foreign))

(define (need-set)
  (unless (file-exists? (in-vicinity (extension-folder) "guile-morph-cuda.so"))
    (skip "the library was built without CUDA")))

(test "with no driver or no GPU, asking for a device is an error"
  (need-set)
  (assert-passes '(("CUDA_VISIBLE_DEVICES" . ""))
                 '(assert-error 'device 'morph-device (morph-device 'cuda)
                                "there is no")
                 '(assert-false (memq 'cuda
                                      (map device-kind (morph-devices))))))

(test "exhausted memory is a memory error, after which the device still works"
  (let ((one (morph #f32(1) #:placement (gpu-device 'cuda))))
    (define (twos size)
      (morph+ (morph-broadcast-to one (list size)) one))
    (assert-error 'memory 'morph+ (realize (twos (ash 1 42))))
    (assert-equal '(2.0 2.0) (morph->list (twos 2)))))

(define (cuda name . types)
  (pointer->procedure int (dynamic-func name (dynamic-link "libcuda.so.1"))
                      types))

(test "a DLPack export points to its first element, in the primary context"
  (let* ((x (morph #2f32((1 2) (3 4)) #:placement (gpu-device 'cuda)))
         (tensor (versioned-tensor
                  (morph->dlpack (morph-index (realize (morph* x 2)) 1))))
         (context (make-c-struct '(*) (list %null-pointer)))
         (row (make-f32vector 2)))
    ;; kDLCUDA is 2.
    (assert-equal '(2 0) (list (fetch tensor 8 int32) (fetch tensor 12 int32)))
    (assert-equal '((2 32 1) (2) (1) 0) (tensor-fields tensor))
    ((cuda "cuDevicePrimaryCtxRetain" '* int) context 0)
    ((cuda "cuCtxSetCurrent" '*) (dereference-pointer context))
    ((cuda "cuMemcpyDtoH_v2" '* '* size_t)
     (bytevector->pointer row) (fetch tensor 0 '*) (bytevector-length row))
    (assert-equal #f32(6 8) row)))

(define (assert-compiles . procedures)
  "Assert that the plans of PROCEDURES, expressions in `array', run on a device
that does nothing.  Its memory stays zero."
  (define source (canonicalize-path (source-file "tests/programs/idle-cuda.c")))
  (need-set)
  (in-scratch-folder
    (program-output "cc" "-shared" "-fPIC" source "-o" "libcuda.so.1")
    (assert-passes
     `(("LD_LIBRARY_PATH"
        . ,(string-join (cons (getcwd) (parse-path (getenv "LD_LIBRARY_PATH")))
                        ":")))
     '(define device (morph-device 'cuda))
     '(define (array dtype . shape)
        (morph-place (realize (morph-zeros shape #:dtype dtype)) device))
     '(assert-equal "idle" (device-name device))
     `(for-each (lambda (x) (assert-true (eq? device (morph-placement x))))
                (morph-tree-leaves (realize (list ,@procedures)))))))

(test "NVRTC compiles the scalar operations and casts of every dtype"
  (assert-compiles
   '(let ((dtypes '(bool s8 s16 s32 s64 u8 u16 u32 u64 f16 bf16 f32 f64 c32 c64
                         f8e4m3fn f6e2m3 s4)))
      (map (lambda (from)
             (let ((x (array from 8)))
               (morph-bitcast
                (apply morph+
                       (map (lambda (to)
                              (let ((y (morph-cast x to)))
                                (morph-cast (morph-maximum y (morph-reverse y))
                                            'f32)))
                            dtypes))
                'u32)))
           '(s64 f64 c32)))
   '(morph-cast (morph-floor-quotient (array 's32 8) (array 's32 8)) 'u4)))

(test "NVRTC compiles each form of a fused program"
  (assert-compiles
   '(morph+ (array 'f32 99 2048) (array 'f32 2048))
   '(morph+ (array 'f32 99 99) (morph-transpose (array 'f32 99 99)))
   '(morph-overlap-add (array 'f32 9 3) 11)
   '(morph-layer-norm (array 'f32 99 999))
   '(morph-var (array 'f64 9999 3) #:axis 0)
   '(morph-argmax (array 'c32 9 50) #:axis 1)
   '(morph-any (array 'bool 999))))

(test "NVRTC compiles the other kernels"
  (assert-compiles
   '(morph-take (array 'c64 9 3) (array 'f32 4))
   '(morph-segment-sum (array 'c32 9 3) (array 's64 9) 2)
   '(morph-argsort (array 'c64 9))
   '(morph-searchsorted (array 'f32 9) (array 'f32 3))
   '(morph-cumsum (array 'c32 9))
   '(morph-scan 'prod (array 'c32 9))
   '(morph-scan 'logsumexp (array 'f32 9))
   '(morph-normal 9 #:placement device)
   '(morph-randint 9 0 7 #:placement device)
   '((morph-grad (lambda (w)
                   (morph-sum (morph-square
                               (morph-conv (array 'f32 1 2 5 5) w)))))
     (array 'f32 8 2 3 3))
   '(morph-ragged-matmul (array 'c32 9 4) (array 'c32 2 4 3) (array 's64 3))
   '(attention-morphism (array 'f16 1 8) (array 'f16 9 8) (array 'f16 9 8))
   '((morph-grad (lambda (x)
                   (morph-sum (morph-square (attention-morphism x x x)))))
     (array 'f32 9 8))))
