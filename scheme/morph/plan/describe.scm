;;; Plans, put into words and figures.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan describe)
  #:use-module (morph core dtypes)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph primitive)
  #:use-module (morph plan buffers)
  #:use-module (morph plan groups)
  #:use-module (morph plan steps)
  #:use-module (morph primitives map)
  #:use-module (srfi srfi-1)
  #:export (step-title
            step-operations
            step-bytes
            step-flops))

(define (computing-instructions step)
  (if (step-program step)
      (filter (lambda (each)
                (memq (instruction-code each)
                      '(apply cast bitcast reduce index)))
              (program-instructions (step-program step)))
      '()))

(define (reduces? step)
  (any (lambda (each) (eq? (instruction-code each) 'reduce))
       (computing-instructions step)))

(define (writes-along-rows? program)
  (any (lambda (access)
         (and (access-written? access)
              (any (lambda (stride loop)
                     (and (logbit? loop (program-reduced program))
                          (not (zero? stride))))
                   (vector->list (access-strides access))
                   (iota (vector-length (program-shape program))))))
       (program-accesses program)))

(define (step-title step)
  "Return a few words on STEP: its kind, and the dtype and shape that it
covers, with * for a length that is known only at run time."
  (define (shown size)
    (if (size? size) '* size))
  (let* ((call (step-call step))
         (program (step-program step))
         (access (find access-written? (step-accesses step))))
    (string-append
     (cond (call (symbol->string (kernel-call-name call)))
           ((not (reduces? step)) "map")
           ((writes-along-rows? program) "row program")
           (else "reduction"))
     (if access
         (simple-format #f " ~a ~a" (access-dtype access)
                        (map shown (vector->list (access-shape access))))
         ""))))

(define (step-operations step)
  "Return the names of the operations that are fused into STEP, in order."
  (map (lambda (each)
         (case (instruction-code each)
           ((apply) (op-name (instruction-detail each)))
           ((reduce) (instruction-detail each))
           ((index) 'iota)
           (else (instruction-code each))))
       (computing-instructions step)))

(define (copies-onto-itself? step)
  "Return true if STEP, which runs in place, only copies a whole input."
  (and (not (step-call step))
       (null? (computing-instructions step))
       (every (lambda (access)
                (and (access-buffer access)
                     (or (not (access-written? access))
                         (= (shape-size (access-shape access))
                            (buffer-count
                             (real-buffer (access-buffer access)))))))
              (step-accesses step))))

(define (step-bytes step values in-place?)
  "Return the bytes that STEP reads and writes, broadcasts counted once, at the
VALUES of its variables.  With IN-PLACE?, its result has the storage of its
first operand."
  (define (bytes access)
    (fold (lambda (extent stride bytes)
            (* bytes (if (zero? stride)
                         (min extent 1)
                         (evaluate-size extent values))))
          (dtype-size (access-dtype access))
          (vector->list (access-shape access))
          (vector->list (access-strides access))))
  (define (total accesses)
    (apply + (map bytes (filter access-buffer accesses))))
  (define whole (total (step-accesses step)))
  (define (table) (bytes (first (step-inputs step))))
  (define (written) (total (filter access-written? (step-accesses step))))
  (ceiling
   (case (and=> (step-call step) kernel-call-table)
     ((read) (+ (- whole (table)) (min (table) (written))))
     ((updated) (if in-place?
                    (+ (- whole (table) (written))
                       (bytes (second (step-inputs step))))
                    whole))
     (else (if (and in-place? (copies-onto-itself? step)) 0 whole)))))

(define (step-flops step values)
  "Return STEP's operations, a function of one element counting as one."
  (+ (if (step-call step)
         (evaluate-size (kernel-call-flops (step-call step)) values)
         0)
     (if (step-program step)
         (* (evaluate-size (shape-size (program-shape (step-program step)))
                           values)
            (count (lambda (each)
                     (memq (instruction-code each) '(apply reduce)))
                   (computing-instructions step)))
         0)))
