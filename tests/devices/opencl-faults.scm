;;; What the OpenCL set does with poor devices and broken drivers.  Most tests
;;; need a process of their own.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support files)
             (support gpu)
             ((support python) #:select (program-output))
             (morph)
             (srfi srfi-1))

(setenv "TEST_DEVICE" "opencl")

(define (need-pocl)
  (unless (pocl? (gpu-device))
    (skip "the first OpenCL device is not PoCL's")))

(test "with no platform, asking for a device is an error, and the CPU works"
  (gpu-device)
  (assert-passes '(("OCL_ICD_VENDORS" . "/nonexistent"))
                 '(assert-error 'device 'morph-device (morph-device 'opencl)
                                "no OpenCL platform")
                 '(assert-false (memq 'opencl
                                      (map device-kind (morph-devices))))))

(test "a failed build is a device error with the compiler's complaint"
  (need-pocl)
  (assert-passes '(("POCL_EXTRA_BUILD_FLAGS" . "-Df32=1"))
                 '(assert-error 'device 'morph-exp
                                (realize (morph-exp (on-device '(1.0 2.0))))
                                "cannot build a kernel")))

(test "exhausted memory is a memory error, after which the device still works"
  (need-pocl)
  (assert-passes
   '(("POCL_MEMORY_LIMIT" . "1"))
   '(define (column size)
      (morph-broadcast-to (on-device #f32(1.0)) (list size)))
   '(assert-error 'memory 'morph+ (realize (morph+ (column (ash 1 29)) 1)))
   '(assert-error 'memory 'morph+
                  (realize (map (lambda (i)
                                  (morph+ (column (+ i (ash 1 25))) 1))
                                (iota 9))))
   '(assert-equal '(2.0 2.0) (morph->list (morph+ (column 2) 1)))))

(define (assert-passes-with-limits . body)
  (apply assert-passes-with-driver "limited-driver.c" body))

(test "an array may be as large as the largest block"
  (assert-passes-with-limits
   '(define (bytes count) (on-device (morph-ones count #:dtype 'u8)))
   '(assert-equal 1000000
                  (morph->scalar (morph-sum (from-device (bytes 1000000)))))
   '(assert-error 'memory 'morph-place (bytes 1000001))))

(test "kernels that the driver allows only small work-groups run in those"
  (assert-passes-with-limits
   '(assert-agrees 2e-6
                   (lambda (x)
                     (list (morph-softmax x)
                           (morph-relu (morph-matmul x (morph-transpose x)))
                           (morph-segment-sum x (map (lambda (i) (modulo i 3))
                                                     (iota 40))
                                              3)))
                   (noise 'f32 40 130))
   '(assert-error 'value 'morph-modulo
                  (realize (morph-modulo (on-device '(1 2))
                                         (on-device '(1 0)))))))

(test "work-items that store into one word do not race"
  (gpu-device)
  (unless (search-path (parse-path (getenv "PATH")) "oclgrind")
    (skip "Oclgrind is not installed"))
  (when (getenv "LD_PRELOAD")
    (skip "another library is preloaded"))
  (assert-equal
   (object->string (make-list 2 '(0. 1. 2. 3. 4. 6. -1. -2. -3.)))
   (program-output
    "oclgrind" "--data-races" "--log" "/dev/stdout" (getenv "GUILE") "-c"
    (object->string
     '(begin (use-modules (morph))
             (define x (morph #f32(0 1 2 3 4 6 -1 -2 -3)
                              #:placement (morph-device 'opencl)))
             (write (map (lambda (dtype) (morph->list (morph-cast x dtype)))
                         '(f6e2m3 f4e2m1))))))))

(test "a device without f64 declines it, and computes f32 in small groups"
  (gpu-device)
  (assert-passes
   '(("MORPH_OPENCL" . "baseline"))
   '(assert-error 'device 'morph-exp (realize (morph-exp (on-device '(1.0))))
                  "f64")
   '(assert-agrees 2e-6
                   (lambda (x)
                     (list (morph-layer-norm (morph-gelu x))
                           (morph-prod (morph+ 1 (morph/ x 100)) #:axis 1)
                           (morph-matmul x (morph-transpose x))
                           (morph-asin (morph-complex x 0.5))))
                   (noise 'f32 40 130))
   '(assert-agrees 1e-5 (lambda (x) (attention-morphism x x x #:causal? #t))
                   (noise 'f32 21 9))))
