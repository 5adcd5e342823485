;;; The contract: what holds on every placement, of each primitive and kernel.
;;; The cases are in support/contract.
;;;
;;; TEST_CONTRACT=all adds every row of the table of derivatives, which takes a
;;; device that compiles its kernels several minutes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support contract)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module ((morph core placement) #:select (device?))
  #:use-module (srfi srfi-1)
  #:use-module (support contract agreements)
  #:use-module (support contract facts)
  #:use-module (support derivative-rows)
  #:use-module (support derivative-table)
  #:use-module (support harness)
  #:export (run-contract))

(define (inexact-array? x)
  (memq (morph-dtype x) '(f16 bf16 f32 f64 c32 c64)))

(define (results-of procedure arguments)
  (morph-tree-leaves
   (call-with-values (lambda () (apply procedure arguments)) list)))

(define (gradients-of loss arguments)
  "Return the gradients of LOSS, a procedure, by its inexact ARGUMENTS."
  (apply (morph-grad loss
                     #:argnums (filter (lambda (position)
                                         (inexact-array?
                                          (list-ref arguments position)))
                                       (iota (length arguments))))
         arguments))

(define (tolerance x)
  (case (morph-dtype x)
    ((f64 c64) 1e-11)
    ((f32 c32) 2e-5)
    ((f16 bf16) 1e-2)
    (else 0)))

(define (assert-values expected x)
  "Assert that X has the nested list EXPECTED, to within rounding."
  (if (inexact-array? x)
      (assert-close expected (morph->list x)
                    #:rtol (tolerance x) #:atol (tolerance x))
      (assert-equal expected (morph->list x))))

(define (assert-beside arguments results)
  "Assert that RESULTS are on the device of ARGUMENTS, if those are on one."
  (when (and (pair? arguments) (device? (morph-placement (car arguments))))
    (assert-equal (map (const (morph-placement (car arguments))) results)
                  (map morph-placement results))))

(define (check-fact fact place)
  (match fact
    ((_ procedure arguments expected . gradients)
     (let ((arguments (map (lambda (x) (place (morph x))) arguments)))
       (define (check expected results)
         (assert-equal (length expected) (length results))
         (assert-beside arguments results)
         (for-each assert-values expected (realize results)))
       (check expected (results-of procedure arguments))
       (when (pair? gradients)
         (check (car gradients)
                (gradients-of (lambda arguments
                                (morph-sum
                                 (car (results-of procedure arguments))))
                              arguments)))))))

(define (check-refusal refusal place)
  (match refusal
    ((_ procedure arguments kind origin text)
     (let* ((arguments (map (lambda (x) (place (morph x))) arguments))
            (results (results-of procedure arguments)))
       (assert-error kind origin (realize results) text)))))

(define (with-gradients procedure)
  "Return a procedure with the results of PROCEDURE, and then the gradients of
a loss in its inexact ones.  A plain sum of squares would leave a rotation only
rounding errors for a gradient."
  (define (loss . arguments)
    (apply morph+ 0.0
           (map (lambda (y) (morph-sum (morph-real (morph* y (morph+ y 1)))))
                (filter inexact-array? (results-of procedure arguments)))))
  (lambda arguments
    (let ((results (results-of procedure arguments)))
      (if (and (any inexact-array? arguments) (any inexact-array? results))
          (append results (gradients-of loss arguments))
          results))))

(define (assert-agreement expected x)
  (define (type x) (list (morph-dtype x) (morph-shape x)))
  (let ((actual (morph-place x (morph-device 'cpu))))
    (assert-equal (type expected) (type actual))
    (if (and (inexact-array? x) (positive? (morph-size x)))
        (let ((scale (morph->scalar
                      (morph-max (morph-where (morph-isfinite expected)
                                              (morph-abs expected) 0)))))
          (assert-close (morph->list expected) (morph->list actual)
                        #:rtol 0 #:atol (* scale (tolerance x))))
        (assert-equal (morph->list expected) (morph->list actual)))))

(define* (check-agreement row place #:key replayed?)
  "Check ROW, with its gradients, against the CPU."
  (let* ((arguments (parameterize ((sample-state (seed->random-state 1)))
                      (realize ((row-arguments row)))))
         (procedure (if (memq 'derivative (row-skips row))
                        (row-procedure row)
                        (with-gradients (row-procedure row)))))
    (for-each assert-agreement
              (realize (results-of procedure arguments))
              (realize
               (results-of (if replayed? (morph-jit procedure) procedure)
                           (map place arguments))))))

(define (table-of-derivatives)
  ;; Bundles are only for the CPU.
  (remove (lambda (row)
            (pair? (lset-intersection eq? '(make-bundle bundle-ref)
                                      (row-names row))))
          (append-map subject-rows subjects)))

(define* (run-contract title place #:key fallback (declines '()))
  "Run the contract's tests, with TITLE in their names.  PLACE is the procedure
from an array on the CPU to the same on the placement under test.  A case that
is refused with a device error is run again with FALLBACK, a procedure like
PLACE, unless that is #f.  Such an error is the right answer if it names one of
the kernels DECLINES."
  (define (declined? message)
    (any (lambda (kernel)
           (string-contains message
                            (simple-format #f "no kernel for ~a on" kernel)))
         declines))
  (define (attempt check place fallback)
    (catch 'morph-error
      (lambda () (check place))
      (lambda (key origin template messages kinds)
        (cond ((and (equal? kinds '(device)) (declined? (car messages)))
               (assert-true (string-contains (car messages) "morph-place")))
              ((and (equal? kinds '(device)) fallback)
               (attempt check fallback #f))
              (else (throw key origin template messages kinds))))))
  (define (run name check cases)
    (for-each (lambda (case)
                (test (simple-format #f "on ~a, ~a" title (name case))
                  (attempt (lambda (place) (check case place)) place fallback)))
              cases))

  (run first check-fact facts)
  (run first check-refusal refusals)
  (run (lambda (row)
         (simple-format #f "a replay of ~a agrees with the CPU"
                        (row-names row)))
       (lambda (row place) (check-agreement row place #:replayed? #t))
       agreements)
  (when (equal? (getenv "TEST_CONTRACT") "all")
    (run (lambda (row)
           (simple-format #f "~s agrees with the CPU" (row-title row)))
         check-agreement (table-of-derivatives))))
