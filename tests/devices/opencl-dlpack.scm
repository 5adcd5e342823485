;;; A DLPack export of an array on OpenCL has its device and its cl_mem, as a
;;; consumer finds with OpenCL's own calls.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph dlpack)
             (rnrs bytevectors)
             (support dlpack)
             (support harness)
             (support gpu)
             (system foreign))

(setenv "TEST_DEVICE" "opencl")

;; From CL/cl.h.
(define CL_MEM_CONTEXT #x1106)
(define CL_CONTEXT_DEVICES #x1081)

(define (opencl result name . types)
  (pointer->procedure result (dynamic-func name (dynamic-link "libOpenCL.so.1"))
                      types))

(define (info name object property)
  (let ((room (make-c-struct '(*) (list %null-pointer))))
    (assert-equal 0 ((opencl int name '* unsigned-int size_t '* '*)
                     object property (sizeof '*) room %null-pointer))
    (dereference-pointer room)))

(define (read-buffer memory offset vector)
  "Fill VECTOR from the cl_mem MEMORY, on a new queue, and return it."
  (let* ((context (info "clGetMemObjectInfo" memory CL_MEM_CONTEXT))
         (queue ((opencl '* "clCreateCommandQueue" '* '* uint64 '*)
                 context (info "clGetContextInfo" context CL_CONTEXT_DEVICES) 0
                 %null-pointer)))
    (assert-equal 0 ((opencl int "clEnqueueReadBuffer"
                             '* '* int size_t size_t '* int '* '*)
                     queue memory 1 offset (bytevector-length vector)
                     (bytevector->pointer vector)
                     0 %null-pointer %null-pointer))
    ((opencl int "clReleaseCommandQueue" '*) queue)
    vector))

(define (export-row)
  (let ((x (on-device #2f32((1 2) (3 4)))))
    (morph->dlpack (morph-index (realize (morph* x 2)) 1))))

(test "an export is over the device's memory, which it keeps alive"
  (let* ((managed (export-row))
         (tensor (versioned-tensor managed)))
    (gc)
    (for-each (lambda (_) (on-device #f32(0 0 0 0))) (iota 20))
    ;; kDLOpenCL is 4.
    (assert-equal '(4 0) (list (fetch tensor 8 int32) (fetch tensor 12 int32)))
    (assert-equal '((2 32 1) (2) (1) 8) (tensor-fields tensor))
    (assert-equal #f32(6 8)
                  (read-buffer (fetch tensor 0 '*) 8 (make-f32vector 2)))
    (assert-error 'device 'dlpack->morph (dlpack->morph managed))))

(test "a packed array on a device has its sidecar"
  (let ((x (on-device (morph '(1 2 3 4) #:dtype 'u4))))
    (call-with-dlpack-view x
      (lambda (tensor sidecar)
        (assert-true (dlpack-validate tensor sidecar))
        (assert-equal #u8(#x21 #x43)
                      (read-buffer (fetch tensor 0 '*) 0 (make-u8vector 2)))))))
