;;; Checking the first OpenCL device against the CPU, whose own tests check it
;;; against references.  A build takes a fraction of a second, so cases come in
;;; lists that the planner makes into few kernels.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support opencl)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (support harness)
  #:export (opencl-device
            on-device
            from-device
            noise
            assert-agrees))

(define (opencl-device)
  "Return the first OpenCL device, or skip the current test."
  (or (find (lambda (device) (eq? (device-kind device) 'opencl))
            (morph-devices))
      (skip "there is no OpenCL device")))

(define (on-device x)
  (morph-place (realize (morph x)) (opencl-device)))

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
                (assert-true (eq? (morph-placement actual) (opencl-device)))
                (assert-equal (list number (morph-dtype expected)
                                    (morph-shape expected) #f)
                              (list number (morph-dtype actual)
                                    (morph-shape actual)
                                    (first-difference expected
                                                      (from-device actual)
                                                      tolerance))))
              (iota (length actual)) (results arguments) actual)))
