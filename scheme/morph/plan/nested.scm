;;; The plans of blocks, which src/guile/control runs inside a step.
;;;
;;; A block has a plan for each range of its run-time integers that the planner
;;; treats alike, made when a turn first needs it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan nested)
  #:use-module (ice-9 exceptions)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core positions)
  #:use-module (morph core records)
  #:use-module (morph core size)
  #:use-module (morph graph block)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph plan buffers)
  #:use-module (morph plan groups)
  #:use-module (morph plan plan)
  #:use-module (morph plan results)
  #:use-module (morph plan steps)
  #:use-module ((morph primitives blas backend) #:select (blas-settings))
  #:use-module (morph primitives place)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (step-plans))

;; SEEDS is a vector, with -1 for none.  BLOCKS is a list of nested records.
(define-record-type <control>
  (make-control form read seeds blocks)
  control?
  (form control-form) (read control-read) (seeds control-seeds)
  (blocks control-blocks))

;; A block's plans on one device, and the procedures that C calls, each with the
;; list of the turns of the loops that are running.  VARIANTS is a vector of
;; their list, which only grows, since C may be running any.  HOT has the
;; native code.
(define-record-type <nested>
  (make-nested variants more host fail report hot)
  nested?
  (variants nested-variants)
  (more nested-more) (host nested-host) (fail nested-fail)
  (report nested-report) (hot nested-hot))

;; INPUTS and OUTPUTS are vectors of the slots of storage.  For each output,
;; SPOILED says whether the plan writes over its seed, and REPEATED whether it
;; is an earlier one.  OTHERS numbers the buffers of any other results.
(define-record-type <variant>
  (make-variant template pointer inputs outputs spoiled repeated others plan)
  variant?
  (template variant-template) (pointer variant-pointer) (inputs variant-inputs)
  (outputs variant-outputs) (spoiled variant-spoiled)
  (repeated variant-repeated) (others variant-others) (plan variant-plan))

(for-each %declare-record! (list <control> <nested> <variant>))

(define (at-turns turns thunk)
  "Call THUNK, and add the list TURNS to the message of its error."
  (if (null? turns)
      (thunk)
      (with-exception-handler
          (lambda (error)
            (with-origin (exception-origin error)
              (raise-morph-error (morph-error-kind error) "at turn ~a, ~a"
                                 (string-join (map number->string
                                                   (reverse turns))
                                              " of turn ")
                                 (exception-message error))))
        thunk #:unwind? #t #:unwind-for-type 'morph-error)))

(define (make-checks checks values)
  (define (value size) (evaluate-size size values))
  (for-each (match-lambda
              (((size . relation) origin kind text . arguments)
               (unless ((case relation
                          ((zero) =) ((nonzero) (negate =)) (else >=))
                        (value size) 0)
                 (with-origin origin
                   (apply raise-morph-error kind text
                          (map-sizes value arguments))))))
            checks))

(define (plan-variant block device seeds layouts values)
  (define plan
    (planning
      (let-values (((inputs outputs)
                    (block-graph block device layouts make-place)))
        (make-plan (map (lambda (x) (lazy-copy (make-place x device))) outputs)
                   #:bindings (map cons inputs inputs) #:values values
                   #:seeds seeds #:checks (map car (block-checks block))))))
  (define inputs (list->vector (plan-inputs plan)))
  (define written
    (filter-map (lambda (access)
                  (let ((buffer (and (access-written? access)
                                     (real-buffer (access-buffer access)))))
                    (and buffer (eq? (buffer-kind buffer) 'input)
                         (buffer-place buffer))))
                (append-map step-accesses (plan-steps plan))))
  (define outputs
    (map (lambda (result) (buffer-place (real-buffer (result-buffer result))))
         (plan-results plan)))
  (define written? (position-finder written))
  (define output-number (position-finder outputs))
  (define (spoiled? seed output)
    (and seed
         (or (= output (vector-ref inputs seed))
             (and (written? (vector-ref inputs seed)) #t))))
  (make-variant (plan-template plan) (plan-pointer plan) inputs
                (list->vector outputs)
                (list->vector (map spoiled? seeds outputs))
                (list->vector (map (lambda (slot number)
                                     (< (output-number slot) number))
                                   outputs (iota (length outputs))))
                (filter-map (lambda (buffer number)
                              (and (eq? (buffer-kind buffer) 'result)
                                   (not (output-number (buffer-place buffer)))
                                   number))
                            (plan-buffers plan)
                            (iota (length (plan-buffers plan))))
                plan))

(define (through-copies procedure argument inputs outputs)
  "Call the PROCEDURE of a step in Scheme, which may keep what it is given."
  (define (fresh x)
    (make-concrete (dtype-of x) (shape-of x)
                   (%make-storage (dtype-of x) (size-of x))))
  (define (copy! from start to)
    (let ((target (peek-storage (buffer-of to))))
      (bytevector-copy! (peek-storage (buffer-of from))
                        (dtype-bytes (dtype-of from) start) target 0
                        (bytes-of to))))
  (define (kept x)
    (let-values (((low high) (storage-span x)))
      (let ((span (fresh (make-concrete-view x (vector (- high low)) low #(1))))
            (buffer (buffer-of x)))
        (copy! x low span)
        (make-concrete-view span (shape-of x) (- (buffer-offset buffer) low)
                            (buffer-strides buffer)))))
  (let ((results (map fresh outputs)))
    (procedure argument (map kept inputs) results)
    (for-each (lambda (result x) (copy! result 0 x)) results outputs)))

(define (new-nested block device seeds layouts)
  (define (more turns integers)
    (let ((values (map cons (block-variables block) integers)))
      (at-turns turns
                (lambda ()
                  (make-checks (block-checks block) values)
                  (let ((variant (plan-variant block device seeds layouts
                                               values)))
                    (%atomic-push! (nested-variants nested) 0 variant)
                    variant)))))
  (define (host turns variant frame step)
    (at-turns turns
              (lambda ()
                ((plan-host (variant-plan variant)) frame step
                 through-copies))))
  (define (fail turns variant frame failure)
    (at-turns turns
              (lambda ()
                (raise-plan-failure (variant-plan variant) frame failure))))
  (define (report turns variant frame seconds runs)
    (let ((plan (variant-plan variant)))
      ((fluid-ref step-observer) plan seconds (frame-values plan frame) runs)))
  (define nested
    (make-nested (vector '()) more host fail report (%make-hot-loops)))
  nested)

(define (input-layouts step read)
  (map access-layout (drop (step-inputs step) read)))

(define (nested-for block device seeds layouts)
  (define key (cons* (device-pointer device) seeds layouts (blas-settings)))
  (or (assoc-ref (block-plans block) key)
      (let ((nested (new-nested block device seeds layouts)))
        (set-block-plans! block (acons key nested (block-plans block)))
        nested)))

(define (step-control step)
  "Return what C needs in order to run STEP, a loop or a branch."
  (match (kernel-call-control (step-call step))
    ((form blocks read seeds)
     (make-control (list-index (lambda (each) (eq? each form))
                               '(for reverse while if scope))
                   read (list->vector (map (lambda (seed) (or seed -1)) seeds))
                   (map (lambda (block)
                          (nested-for block (step-device step) seeds
                                      (input-layouts step read)))
                        blocks)))))

(set-nested-planner! step-control)

(define (step-plans step)
  "Return a plan of each of STEP's blocks, at lengths that are not special."
  (match (kernel-call-control (step-call step))
    ((_ blocks read seeds)
     (map (lambda (block)
            (let* ((variables (block-variables block))
                   (integers (iota (length variables) 2 3))
                   (device (step-device step))
                   (layouts (input-layouts step read)))
              (variant-plan
               (or (find (lambda (variant)
                           (%template-serves? (variant-template variant)
                                              (list->vector integers)))
                         (vector-ref (nested-variants
                                      (nested-for block device seeds layouts))
                                     0))
                   (plan-variant block device seeds layouts
                                 (map cons variables integers))))))
          blocks))))
