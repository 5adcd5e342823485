;;; Checking a GPU's kernel set against the CPU, whose own tests check it
;;; against references.  TEST_DEVICE names the set: opencl, which PoCL runs with
;;; no GPU, or cuda.  A build takes a fraction of a second, so cases come in
;;; lists that the planner makes into few kernels.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support gpu)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (support files)
  #:use-module (support harness)
  #:use-module ((support python) #:select (program-output))
  #:export (gpu-device
            pocl?
            on-device
            from-device
            noise
            assert-agrees
            assert-passes
            assert-passes-with-driver))

(define* (gpu-device #:optional (kind (string->symbol
                                       (or (getenv "TEST_DEVICE") "opencl"))))
  "Return the first device of KIND, or skip the current test."
  (or (find (lambda (device) (eq? (device-kind device) kind)) (morph-devices))
      (skip (simple-format #f "there is no ~a device" kind))))

(define (pocl? device)
  (any (lambda (prefix) (string-prefix? prefix (device-name device)))
       '("pthread-" "cpu-")))

(define (on-device x)
  (morph-place (realize (morph x)) (gpu-device)))

(define (from-device x)
  (morph-place x (morph-device 'cpu)))

(define (noise dtype . shape)
  "Return numbers of DTYPE that are the same in each run: normal ones, or for
integers some hundred times that."
  (define (draw seed)
    (morph-normal shape #:key (morph-key (apply + seed shape))))
  (realize (morph-cast (case dtype
                         ((c32 c64) (morph-complex (draw 1) (draw 2)))
                         ((s8 s16 s32 s64 u8 u16 u32 u64)
                          (morph* 100 (draw 1)))
                         (else (draw 1)))
                       dtype)))

(define inexact-dtypes '(f16 bf16 f32 f64 c32 c64))

(define (first-difference expected actual tolerance)
  "Return the first (POSITION EXPECTED ACTUAL) whose values differ by more than
TOLERANCE times the greatest finite magnitude; or #f."
  (define (at x position)
    (morph->scalar (morph-index (morph-flatten x) position)))
  (let* ((same (morph-or (morph= expected actual)
                         (morph-and (morph-isnan expected)
                                    (morph-isnan actual))))
         (close (if (and (memq (morph-dtype expected) inexact-dtypes)
                         (positive? (morph-size same)))
                    (let ((sizes (morph-where (morph-isfinite expected)
                                              (morph-abs expected) 0)))
                      (morph-or same
                                (morph<= (morph-abs (morph- expected actual))
                                         (morph* tolerance (morph-max sizes)))))
                    same)))
    (and (not (morph->scalar (morph-all close)))
         (let ((position (morph->scalar
                          (morph-argmin (morph-cast close 'u8)))))
           (list position (at expected position) (at actual position))))))

(define (assert-agrees tolerance procedure . arguments)
  "Assert that PROCEDURE's tree of results on the device is as on the CPU, to
within TOLERANCE of each one's greatest finite magnitude."
  (define (results arguments)
    (morph-tree-leaves (realize (apply procedure arguments))))
  (let ((actual (results (map on-device arguments))))
    (for-each (lambda (number expected actual)
                (assert-true (eq? (morph-placement actual) (gpu-device)))
                (assert-equal (list number (morph-dtype expected)
                                    (morph-shape expected) #f)
                              (list number (morph-dtype actual)
                                    (morph-shape actual)
                                    (first-difference expected
                                                      (from-device actual)
                                                      tolerance))))
              (iota (length actual)) (results arguments) actual)))

(define (assert-passes env . body)
  "Assert that BODY's assertions hold in a new process, with the variables ENV."
  (call-with-values
      (lambda ()
        (run-guile `(begin (use-modules (support harness) (support gpu)
                                        (morph))
                           (test "inner" ,@body))
                   #:env (acons "TEST_ONLY" "" env)))
    (lambda (status output)
      (assert-equal '(0 #t)
                    (list status
                          (or (and (string-contains output "PASS inner") #t)
                              output))))))

(define (assert-passes-with-driver name . body)
  "Like assert-passes, with tests/programs/NAME put before the OpenCL driver."
  (define source
    (canonicalize-path (source-file (in-vicinity "tests/programs" name))))
  (gpu-device 'opencl)
  (when (getenv "LD_PRELOAD")
    (skip "another library is preloaded"))
  (in-scratch-folder
    (program-output "cc" "-D_GNU_SOURCE" "-shared" "-fPIC" source
                    "-o" "driver.so" "-Wl,--no-as-needed" "-lOpenCL" "-ldl")
    (apply assert-passes `(("LD_PRELOAD" . ,(canonicalize-path "driver.so"))
                           ("TEST_DEVICE" . "opencl"))
           body)))
