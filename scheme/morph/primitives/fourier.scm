;;; The fourier primitive: a discrete Fourier transform along one axis.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives fourier)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives labels)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:export (half-spectrum-length
            make-fourier))

;; In the order of enum fourier_kind.
(define fourier-kinds '(forward inverse from-real to-real))

(define (half-spectrum-length n)
  "Return how many frequencies from 0 up a real signal of length N has."
  (1+ (quotient n 2)))

(define (fourier-type operands params)
  (match params
    ((kind axis n _)
     (let ((dtype (dtype-of (car operands)))
           (shape (vector-copy (shape-of (car operands)))))
       (vector-set! shape axis
                    (if (eq? kind 'from-real) (half-spectrum-length n) n))
       (values (if (eq? kind 'to-real) (real-dtype dtype) (complex-dtype dtype))
               shape)))))

(define (lower-fourier operands params)
  (match params
    ((kind axis size divisor)
     ;; FFTW makes a plan for each length in any case.
     (let ((x (car operands))
           (n (size->integer size)))
       (kernel-call 'fourier
                    #:integers (list (list-index (lambda (each) (eq? each kind))
                                                 fourier-kinds)
                                     axis n)
                    #:reals (list (/ 1.0 (case divisor
                                           ((one) 1)
                                           ((root) (sqrt n))
                                           ((length) n))))
                    #:flops (* (if (memq kind '(forward inverse)) 5 2)
                               (quotient (size-of x) (extent-of x axis))
                               n (integer-length (1- n))))))))

(define (scale-mirrored spectrum axis n factor)
  "Return the half SPECTRUM of a signal of length N, with FACTOR on each
frequency that also stands for its negative: all but 0 and N/2."
  (let* ((count (half-spectrum-length n))
         (shape (make-vector (- (rank-of spectrum) axis) 1)))
    (vector-set! shape 0 count)
    (let ((twice (multiply (reshape (make-iota count) shape) 2)))
      (where (elementwise 'and (less 0 twice) (less twice n))
             (multiply spectrum factor)
             spectrum))))

(define (fourier-transpose cotangent operands linear params _)
  (match params
    ((kind axis n divisor)
     (define (transform kind x)
       (make-fourier kind x axis n divisor))
     (list (case kind
             ;; Their matrices are symmetric.
             ((forward inverse) (transform kind cotangent))
             ((from-real)
              (transform 'to-real
                         (scale-mirrored (conjugate cotangent) axis n 1/2)))
             ((to-real)
              (scale-mirrored (conjugate (transform 'from-real cotangent))
                              axis n 2)))))))

(define (fourier-batch operands batched size params _)
  (match params
    ((kind axis n divisor)
     (make-fourier kind (car operands) (1+ axis) n divisor))))

;; Params: (kind axis n divisor).
(define-primitive (fourier-primitive fourier)
  #:type fourier-type
  #:lower lower-fourier
  #:labels (lambda (shapes result-shapes params)
             (label-each-axis shapes result-shapes
                              (lambda (axis _) (not (= axis (second params))))))
  #:jvp 'linear
  #:transpose fourier-transpose
  #:batch fourier-batch)

(define (make-fourier kind x axis n divisor)
  "Return the transform along AXIS of X, for a signal of length N, at least 1.
DIVISOR, one, root or length, divides it by 1, N's root or N.  The KINDs are:

  forward inverse  from N complex numbers to N
  from-real        from N of f32 or f64 to the half spectrum, forward
  to-real          from the half spectrum to N reals, inverse"
  (unless (%have-fftw?)
    (raise-morph-error 'unsupported "this build has no Fourier transforms"
                       #:hint "install FFTW, and configure again without \
--without-fftw"))
  (apply-primitive fourier-primitive (list x) (list kind axis n divisor)))
