;;; Realization: giving morphisms their storage.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine realize)
  #:use-module (ice-9 match)
  #:use-module (morph core bounds)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core morphism)
  #:use-module (morph core placement)
  #:use-module ((morph core primitive) #:select (deferred-rule))
  #:use-module ((morph core quantized) #:select (quantized?))
  #:use-module (morph core trace)
  #:use-module (morph engine cache)
  #:use-module (morph engine graph)
  #:use-module (morph engine growth)
  #:use-module (morph engine overwrite)
  #:use-module (morph engine plan)
  #:use-module (morph engine results)
  #:use-module (morph engine sizes)
  #:use-module (morph primitives place)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-4)
  #:export (thread-count
            step-observer
            execute
            pending
            contiguous-copy
            on-meshes?
            realize-on-devices!
            realize-all!
            realize-at-once!
            realized
            realized-contiguous
            on-host))

(define greatest-thread-count 1024)

(define (thread-count? object)
  (and (exact-integer? object) (<= 1 object greatest-thread-count)))

(define (default-thread-count)
  (let* ((text (getenv "MORPH_NUM_THREADS"))
         (count (and text (false-if-exception
                           (string->number (string-trim-both text))))))
    (cond ((thread-count? count) count)
          (else (when (and text (not (string-null? text)))
                  (simple-format (current-warning-port)
                                 "guile-morph: ignoring MORPH_NUM_THREADS=~a: \
it is not an integer from 1 to ~a\n"
                                 text greatest-thread-count))
                (%available-cpus)))))

(define thread-count
  (make-parameter
   (default-thread-count)
   (lambda (count)
     (unless (thread-count? count)
       (with-origin 'morph-threads
         (raise-morph-error 'value "expected an integer from 1 to ~a, got ~a"
                            greatest-thread-count (brief count))))
     count)))

(define %thread-count (parameter-fluid thread-count))

;; #f, or a procedure to call after each run with the plan, its steps' times and
;; the values of its witnesses.
(define step-observer (make-thread-local-fluid #f))

(define (execute-plainly plan frame sizes)
  (let* ((observer (fluid-ref step-observer))
         (seconds (and observer (make-f64vector (length (plan-steps plan)) 0))))
    (run-plan plan frame (fluid-ref %thread-count) seconds sizes)
    (when observer
      (observer plan seconds sizes))))

(define* (execute plan frame #:optional (sizes '()))
  "Run PLAN on FRAME, which then holds the results' storage.  SIZES is an alist
with the value of each witness."
  (if (null? (plan-overwrites plan))
      (execute-plainly plan frame sizes)
      (call-overwriting (plan-overwrites plan) frame
                        (lambda () (execute-plainly plan frame sizes)))))

(define (realize-through-twins! roots)
  "Realize ROOTS by a plan for all values of their extents, or return #f."
  (match (make-twins roots)
    (#f #f)
    ((roots sizes twins)
     (call-with-values (lambda () (find-plan roots))
       (lambda (plan frame)
         (and (fixed-offsets? (plan-steps plan) frame sizes)
              (begin (execute plan frame sizes)
                     (deliver! (plan-results plan) (plan-dropped plan) frame)
                     (deliver-twins! twins)
                     #t)))))))

(define (realize-at-once! x)
  "Realize the morphism X if nothing about it is new or unusual, or return #f."
  (and (not (recording?))
       (not (fluid-ref step-observer))
       (realize-by-cached-plan! (list x) (fluid-ref %thread-count))))

(define (any-from-bounded? roots)
  (let next ((roots roots))
    (and (pair? roots) (or (from-bounded? (car roots)) (next (cdr roots))))))

(define (realize-on-devices! roots)
  "Realize ROOTS, which are abstract, and depend on nothing that is on a mesh."
  (unless (if (any-from-bounded? roots)
              (realize-through-twins! roots)
              (and (not (fluid-ref step-observer))
                   (realize-by-cached-plan! roots (fluid-ref %thread-count))))
    (call-with-values (lambda () (find-plan roots))
      (lambda (plan frame)
        (execute plan frame)
        (deliver! (plan-results plan) (plan-dropped plan) frame)))))

(define reach-meshes? (deferred-rule (morph sharding run) reach-meshes?))
(define realize-on-meshes!
  (deferred-rule (morph sharding run) realize-on-meshes!))

(define (on-meshes? morphisms)
  "Return true if any of MORPHISMS is on a mesh, or depends on what is."
  (and (any-shardings?) (reach-meshes? morphisms)))

(define (realize-roots! roots)
  (if (on-meshes? roots)
      (realize-on-meshes! roots)
      (realize-on-devices! roots)))

(define (pending morphisms)
  "Return those of MORPHISMS, or of a quantized one's parts, without storage."
  (let next ((rest morphisms) (found '()))
    (cond ((null? rest) (reverse! found))
          ((concrete? (check-usable (car rest))) (next (cdr rest) found))
          ((quantized? (car rest))
           (next (append (operands-of (car rest)) (cdr rest)) found))
          (else (next (cdr rest) (cons (car rest) found))))))

(define (realize-all! morphisms)
  "Make each of the list MORPHISMS concrete, with one plan; but of a quantized
one, only its parts."
  (let ((roots (pending morphisms)))
    (when (pair? roots)
      (realize-roots! roots))))

(define (realized x)
  "Make the morphism X concrete, and return it.  It may have any strides.  If X
is quantized, return a decoded copy instead."
  (cond ((concrete? (check-usable x)) x)
        ((quantized? x) (realized (contiguous-copy x)))
        (else (realize-roots! (list x)) x)))

(define (contiguous-copy x)
  "Return an abstract morphism with X's elements, which if X is concrete will
have storage of its own."
  (apply-primitive reshape-primitive (list x) (shape-of x)))

(define (realized-contiguous x)
  "Return X, realized, if it is then contiguous; or else a contiguous copy."
  (let ((x (realized x)))
    (if (contiguous? x) x (realized (contiguous-copy x)))))

(define (on-host x)
  "Return X, realized, if its storage is the host's; or else a copy that is, for
Scheme to read."
  (if (on-host? x)
      (realized x)
      (let ((copy (call-without-traces (lambda () (make-place x cpu-device)))))
        ;; In one plan, an error on one rank reaches all that wait for the copy.
        (realize-all! (list x copy))
        (realized copy))))

(set-growth-handler!
 (lambda (node)
   (unless (or (fluid-ref planning?) (tracing-without-values?)
               (without-value? node))
     (realize-all! (overgrown-nodes node)))))
