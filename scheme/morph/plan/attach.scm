;;; Prologues and epilogues: a map next to a kernel that can run one, such as a
;;; scan or a contraction, becomes part of that kernel.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan attach)
  #:use-module (morph core dtypes)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph primitive)
  #:use-module (morph plan groups)
  #:use-module (morph plan steps)
  #:use-module (srfi srfi-1)
  #:export (attach-programs))

(define (whole? access)
  "Return true if ACCESS is all of its buffer, in order."
  (and (= (shape-size (access-shape access))
          (buffer-count (access-buffer access)))
       (contiguous-layout? (access-shape access) (access-strides access))))

(define (only-store step)
  "Return the access that STEP writes, if it is a plain map to a whole buffer."
  (let ((program (step-program step)))
    (and (not (step-call step))
         (zero? (program-serial program))
         (not (any (lambda (each) (eq? (instruction-code each) 'reduce))
                   (program-instructions program)))
         (let ((stores (filter access-written? (program-accesses program))))
           (and (null? (cdr stores)) (whole? (car stores)) (car stores))))))

(define (same-size? a b)
  (and (= (dtype-size (buffer-dtype a)) (dtype-size (buffer-dtype b)))
       (= (buffer-count a) (buffer-count b))))

(define (loads? step buffer)
  (any (lambda (access)
         (and (eq? (access-buffer access) buffer)
              (not (access-written? access))))
       (step-accesses step)))

(define (overtaken-steps steps)
  "Return a table of those of STEPS that read what a later one writes over."
  (define written (make-hash-table))
  (define overtaken (make-hash-table))
  (for-each (lambda (step)
              (for-each (lambda (access)
                          (cond ((access-written? access)
                                 (hashq-set! written (access-buffer access) #t))
                                ((hashq-ref written (access-buffer access))
                                 (hashq-set! overtaken step #t))))
                        (step-accesses step)))
            (reverse steps))
  overtaken)

(define (attach-programs steps alone?)
  "Return STEPS, with prologues and epilogues merged into their kernels, but for
those that satisfy ALONE?."
  ;; From each buffer to the steps that use it, and from steps to what replaces
  ;; them.
  (define users (make-hash-table))
  (define replacements (make-hash-table))
  (define overtaken (delay (overtaken-steps steps)))

  (define (partner step buffer)
    "Return the map that is the only other user of the scratch BUFFER, or #f."
    (let ((others (delq step (hashq-ref users buffer))))
      (and (eq? (buffer-kind buffer) 'scratch)
           (pair? others)
           (every (lambda (other) (eq? other (car others))) others)
           (not (hashq-get-handle replacements (car others)))
           (only-store (car others))
           (every (lambda (access)
                    (or (not (eq? (access-buffer access) buffer))
                        (whole? access)))
                  (append (step-accesses step) (step-accesses (car others))))
           (car others))))

  (define (merge! step map earlier later)
    (hashq-set! replacements earlier #f)
    (hashq-set! replacements later (step-with-program step (step-program map))))

  (define (attach! step)
    (let ((output (access-buffer (car (step-outputs step)))))
      (if (eq? (kernel-call-attach (step-call step)) 'epilogue)
          (let* ((map (and (null? (cdr (step-outputs step)))
                           (partner step output)))
                 (target (and map (access-buffer (only-store map)))))
            (when (and map (not (eq? target output)))
              ;; A piece of a fold adds to what its target holds.
              (when (and (same-size? output target) (not (loads? map target)))
                (set-buffer-alias! output target))
              (merge! step map step map)))
          (let* ((input (access-buffer (car (step-inputs step))))
                 (map (and (same-size? input output)
                           (not (any (lambda (access)
                                       (eq? (access-buffer access) input))
                                     (cdr (step-inputs step))))
                           (partner step input))))
            (when (and map (eq? (access-buffer (only-store map)) input)
                       (not (hashq-ref (force overtaken) map)))
              (set-buffer-alias! input output)
              (merge! step map map step))))))

  (let ((hosts (filter (lambda (step)
                         (and (and=> (step-call step) kernel-call-attach)
                              (not (alone? step))))
                       steps)))
    (when (pair? hosts)
      (for-each (lambda (step)
                  (for-each (lambda (access)
                              (let ((buffer (access-buffer access)))
                                (hashq-set! users buffer
                                            (cons step (hashq-ref users buffer
                                                                  '())))))
                            (step-accesses step)))
                steps)
      (for-each attach! hosts)))
  (filter-map (lambda (step) (hashq-ref replacements step step)) steps))
