;;; Prologues and epilogues: a map next to a kernel that can run one, such as a
;;; scan or a contraction, becomes part of that kernel.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine attach)
  #:use-module (morph core dtypes)
  #:use-module (morph core primitive)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph engine groups)
  #:use-module (morph engine steps)
  #:use-module (srfi srfi-1)
  #:export (attach-programs))

(define (whole? access)
  "Return true if ACCESS is all of its home, in order."
  (and (= (shape-size (access-shape access)) (home-count (access-home access)))
       (contiguous-layout? (access-shape access) (access-strides access))))

(define (only-store step)
  "Return the access that STEP writes, if it is a plain map to one whole home."
  (let ((program (step-program step)))
    (and (not (step-call step))
         (zero? (program-serial program))
         (not (any (lambda (each) (eq? (instruction-code each) 'reduce))
                   (program-instructions program)))
         (let ((stores (filter access-written? (program-accesses program))))
           (and (null? (cdr stores)) (whole? (car stores)) (car stores))))))

(define (same-size? a b)
  (and (= (dtype-size (home-dtype a)) (dtype-size (home-dtype b)))
       (= (home-count a) (home-count b))))

(define (attach-programs steps alone?)
  "Return STEPS, with prologues and epilogues merged into their kernels, but for
those that satisfy ALONE?."
  ;; From each home to the steps that use it, and from steps to what replaces
  ;; them.
  (define users (make-hash-table))
  (define replacements (make-hash-table))

  (define (partner step home)
    "Return the map that is the only other user of the scratch HOME, or #f."
    (let ((others (delq step (hashq-ref users home))))
      (and (eq? (home-kind home) 'scratch)
           (pair? others)
           (every (lambda (other) (eq? other (car others))) others)
           (not (hashq-get-handle replacements (car others)))
           (only-store (car others))
           (every (lambda (access)
                    (or (not (eq? (access-home access) home)) (whole? access)))
                  (append (step-accesses step) (step-accesses (car others))))
           (car others))))

  (define (merge! step map earlier later)
    (hashq-set! replacements earlier #f)
    (hashq-set! replacements later (step-with-program step (step-program map))))

  (define (attach! step)
    (let ((output (access-home (car (step-outputs step)))))
      (if (eq? (kernel-call-attach (step-call step)) 'epilogue)
          (let* ((map (and (null? (cdr (step-outputs step)))
                           (partner step output)))
                 (target (and map (access-home (only-store map)))))
            (when (and map (not (eq? target output)))
              (when (same-size? output target)
                (set-home-alias! output target))
              (merge! step map step map)))
          (let* ((input (access-home (car (step-inputs step))))
                 (map (and (same-size? input output)
                           (not (any (lambda (access)
                                       (eq? (access-home access) input))
                                     (cdr (step-inputs step))))
                           (partner step input))))
            (when (and map (eq? (access-home (only-store map)) input))
              (set-home-alias! input output)
              (merge! step map map step))))))

  (let ((hosts (filter (lambda (step)
                         (and (and=> (step-call step) kernel-call-attach)
                              (not (alone? step))))
                       steps)))
    (when (pair? hosts)
      (for-each (lambda (step)
                  (for-each (lambda (access)
                              (let ((home (access-home access)))
                                (hashq-set! users home
                                            (cons step
                                                  (hashq-ref users home '())))))
                            (step-accesses step)))
                steps)
      (for-each attach! hosts)))
  (filter-map (lambda (step) (hashq-ref replacements step step)) steps))
