;;; Plans, put into words and figures.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine describe)
  #:use-module (morph core dtypes)
  #:use-module (morph core extents)
  #:use-module (morph core primitive)
  #:use-module (morph core shapes)
  #:use-module (morph engine steps)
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
covers."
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
                        (vector->list (access-shape access)))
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

(define* (step-bytes step #:optional (sizes '()))
  "Return the bytes that STEP reads and writes, broadcasts counted once."
  (define (bytes access)
    (fold (lambda (extent stride bytes)
            (* bytes (if (zero? stride)
                         (min extent 1)
                         (actual-size extent sizes))))
          (dtype-size (access-dtype access))
          (vector->list (access-shape access))
          (vector->list (access-strides access))))
  (ceiling (apply + (map bytes (filter access-home (step-accesses step))))))

(define* (step-flops step #:optional (sizes '()))
  "Return STEP's operations, a function of one element counting as one."
  (+ (if (step-call step)
         (actual-size (kernel-call-flops (step-call step)) sizes)
         0)
     (if (step-program step)
         (* (actual-size (shape-size (program-shape (step-program step))) sizes)
            (count (lambda (each)
                     (memq (instruction-code each) '(apply reduce)))
                   (computing-instructions step)))
         0)))
