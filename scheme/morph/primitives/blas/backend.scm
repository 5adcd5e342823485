;;; BLAS backends: the record, and which one is in use.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph primitives blas backend)
  ;; Users set! the two variables.
  #:declarative? #f
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:use-module (morph graph primitive)
  #:export (make-backend
            backend?
            backend-name
            backend-engine
            backend-slot
            slot-names
            openblas-backend
            fallback-backend
            *active-backend*
            *blas-size-threshold*
            *blas-enabled?*
            blas-settings
            backend-in-use
            size-threshold))

;; SLOTS is an alist from (routine . dtype) to a procedure or #f.  ENGINE is #f
;; in a user's backend, and else says who multiplies: own or fastest.
(define-record-type <backend>
  (%make-backend name slots engine)
  backend?
  (name backend-name)
  (slots backend-slots)
  (engine backend-engine))

(set-record-type-printer!
 <backend>
 (lambda (backend port)
   (simple-format port "#<blas-backend ~a>" (backend-name backend))))

(define slot-names
  '((gemm . f64) (gemm . f32) (gemm-strided . f64) (gemm-strided . f32)
    (gemv . f64) (gemv . f32) (dot . f64) (dot . f32) (axpy . f64)
    (axpy . f32)))

(define* (make-backend name procedures #:optional engine)
  "Return a backend with the list PROCEDURES, in the order of slot-names."
  (%make-backend name (map cons slot-names procedures) engine))

(define (backend-slot backend routine dtype)
  (assoc-ref (backend-slots backend) (cons routine dtype)))

(define openblas-backend (make-backend 'openblas (%blas-slots #t) 'fastest))
(define fallback-backend (make-backend 'fallback (%blas-slots #f) 'own))

(define *active-backend* openblas-backend)
(define *blas-size-threshold* 64)
(define *blas-enabled?* #t)

(define this-module (current-module))

(define (setting name)
  (plan-depends-on (module-variable this-module name)))

(define (blas-settings)
  "Return the list of all the settings, on which the plan being made depends."
  (map setting '(*blas-enabled?* *active-backend* *blas-size-threshold*)))

(define (backend-in-use)
  "Return the active backend, or the fallback if there is none or BLAS is off.
A plan that is being made holds only while this stays the same."
  (let ((backend (and (setting '*blas-enabled?*) (setting '*active-backend*))))
    (cond ((not backend) fallback-backend)
          ((backend? backend) backend)
          (else (raise-morph-error
                 'value "*active-backend* is ~a, which is no BLAS backend"
                 (brief backend)
                 #:hint "make one with make-blas-backend")))))

(define (size-threshold)
  "Return the threshold, on which a plan that is being made then depends."
  (let ((threshold (setting '*blas-size-threshold*)))
    (unless (and (real? threshold) (>= threshold 0))
      (raise-morph-error
       'value "*blas-size-threshold* is ~a, not a number from 0 up"
       (brief threshold)))
    threshold))
