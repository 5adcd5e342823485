;;; Computing a value inside the kernel that needs it: whether that can be done,
;;; and what it asks of the value's operands.  Views vanish here, into
;;; positions.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan inline)
  #:use-module (morph core hashes)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph plan groups)
  #:use-module (morph plan loops)
  #:use-module (morph plan template)
  #:use-module (morph plan values)
  #:use-module (srfi srfi-1)
  #:export (computes?
            request!
            current-position
            leftover-loops
            claim-rows!
            inliner
            load!))

;; A row of more elements would not stay in the cache between passes.
(define longest-row (* 128 1024))

(define (computes? group)
  (not (memq (group-role group) '(strided contiguous))))

(define (term-nest term)
  (group-nest (term-group term)))

(define (current-position term)
  (refresh-position (term-nest term) (term-position term)))

(define (run-time-term? term)
  (negative? (car term)))

(define (request! table group value position inner?)
  "Return GROUP's term for VALUE at POSITION.  TABLE holds those made so far."
  (let* ((nest (group-nest group))
         (position (refresh-position nest position))
         ;; Equal positions must look alike, so avoid flat ones.
         (position (or (and (flat? position)
                            (not (eq? (group-role group) 'contiguous))
                            (let ((form (vector-ref position 0)))
                              (and (not (any run-time-term? (form-terms form)))
                                   (unflatten nest form (value-shape value)
                                              #f))))
                       position))
         (hash (datum-hash position (mix-hash (mix-hash (value-id value) 0)
                                              (hashq group #xfffffff))))
         (bucket (hashv-ref table hash '()))
         (known (find (lambda (term)
                        (and (eq? (term-value term) value)
                             (eq? (term-group term) group)
                             (equal? (term-position term) position)))
                      bucket)))
    (cond (known
           (when inner? (set-term-inner?! known #t))
           known)
          (else
           (let ((term (make-term group value position inner?)))
             (unless (eq? (value-kind value) 'constant)
               (hashv-set! table hash (cons term bucket)))
             (set-value-requests! value (cons term (value-requests value)))
             term)))))

(define (axis-position graph term)
  "Return TERM's position axis by axis, splitting loops if need be; or #f."
  (let ((position (current-position term)))
    (if (flat? position)
        (let* ((form (vector-ref position 0))
               (found (unflatten (term-nest term)
                                 (cons (form-constant form)
                                       (remove run-time-term?
                                               (form-terms form)))
                                 (value-shape (term-value term))
                                 (computes? (term-group term)))))
          (when found
            (for-each (lambda (each)
                        (pin! (graph-frame graph) (variable->slot (car each))))
                      (filter run-time-term? (form-terms form))))
          found)
        position)))

(define (leftover-loops nest position shape)
  "Return the loops over which POSITION stays put, if the others visit each
element of SHAPE once; else #f."
  (let ((covered (covered-loops nest position shape)))
    (and covered (remove (lambda (loop) (memv loop covered))
                         (nest-loops nest)))))

(define (reduced-shape reduction)
  (shape-select (car reduction) (cdr reduction)))

(define (claim-rows! group loops reduction)
  "Make LOOPS the ones along GROUP's rows, if they are as long as REDUCTION's
and short enough to pass over again.  Returns true if they now are."
  (let ((nest (group-nest group))
        (length (shape-size (reduced-shape reduction))))
    (and (not (eq? (group-role group) 'serial))
         (= length (loops-size nest loops))
         (<= length longest-row)
         (equal? loops (or (nest-reduced nest) loops))
         (begin (set-nest-reduced! nest loops) #t))))

(define (reduced-position! term position)
  "Return the position along the reduced axes that TERM, a reduction at
POSITION, can have in its group; or #f."
  (let* ((group (term-group term))
         (nest (group-nest group))
         (value (term-value term))
         (shape (reduced-shape (value-reduction value)))
         (loops (leftover-loops nest position (value-shape value))))
    (cond ((or (not loops) (eq? (group-role group) 'serial)) #f)
          ((and (null? loops) (not (nest-reduced nest)))
           ;; All that the group does so far is done once a row.
           (let* ((before (length (nest-loops nest)))
                  (position (add-loops! nest shape)))
             (set-nest-reduced! nest (drop (nest-loops nest) before))
             position))
          ((or (and (not (term-inner? term))
                    (equal? loops (nest-reduced nest))
                    (= (shape-size shape) (loops-size nest loops)))
               (claim-rows! group loops (value-reduction value)))
           (unflatten nest (loops-form nest loops) shape #t))
          (else #f))))

(define (interleave axes reduced kept)
  "Return the position with the forms REDUCED at AXES, and KEPT elsewhere."
  (let next ((axis 0) (reduced reduced) (kept kept))
    (cond ((and (null? reduced) (null? kept)) '())
          ((memv axis axes)
           (cons (car reduced) (next (1+ axis) (cdr reduced) kept)))
          (else (cons (car kept) (next (1+ axis) reduced (cdr kept)))))))

(define (load! term buffer)
  "Meet TERM from BUFFER, where its value is stored in row-major order."
  (resolve-term! term 'load
                 (cons buffer
                       (position-offset
                        (term-position term)
                        (contiguous-strides (value-shape (term-value term)))))
                 '()))

(define (always-contiguous? shape strides)
  (if (has-sizes? shape)
      (every (lambda (extent a b) (or (eqv? extent 1) (eqv? a b)))
             (vector->list shape) (vector->list strides)
             (vector->list (contiguous-strides shape)))
      (contiguous-layout? shape strides)))

(define (inliner graph table term input)
  "Return a thunk that meets TERM within its group, or #f if that can't be done.
INPUT is the buffer of a leaf's storage.  Asking may split the group's loops or
fix its rows, which harms nothing else."
  (define group (term-group term))
  (define value (term-value term))
  (define shape (value-shape value))
  (define operands (value-operands value))
  (define (ask operand position)
    (request! table group operand position (term-inner? term)))
  (define (forward position)
    (resolve-term! term 'same #f (list (ask (car operands) position))))
  (define (with position proc)
    (and position (lambda () (proc position))))

  (case (value-kind value)
    ((leaf)
     (with (cond ((always-contiguous? shape (value-strides value))
                  (current-position term))
                 ((eq? (group-role group) 'contiguous) #f)
                 (else (axis-position graph term)))
           (lambda (position)
             (resolve-term!
              term 'load
              (cons input
                    (form+ (list (value-argument value)
                                 (cons (slot->variable
                                        (value-argument-slot value))
                                       1))
                           1 (position-offset position (value-strides value))))
              '()))))
    ((check) (with (current-position term) forward))
    ((reshape)
     (with (current-position term)
           (lambda (position)
             (forward (reshape-position position shape
                                        (value-shape (car operands)))))))
    ((view)
     (with (and (not (eq? (group-role group) 'contiguous))
                (axis-position graph term))
           (lambda (position)
             (forward (window-position position shape (cdr (value-params value))
                                       (value-argument value)
                                       (value-argument-slot value)
                                       (value-shape (car operands)))))))
    ((constant)
     (with (computes? group)
           (lambda (_)
             (resolve-term! term 'constant (value-argument-slot value) '()))))
    ((iota) (with (computes? group) (lambda (_) (load! term #f))))
    ((map)
     (with (and (computes? group)
                (if (every (lambda (operand)
                             (or (eq? (value-shape operand) shape)
                                 (memv (value-size operand)
                                       (list 1 (value-size value)))))
                           operands)
                    (current-position term)
                    (axis-position graph term)))
           (lambda (position)
             (resolve-term!
              term 'apply (value-params value)
              (map (lambda (operand)
                     (let ((own (value-shape operand)))
                       (ask operand
                            (cond ((not (flat? position))
                                   (broadcast-position position own))
                                  ((= (shape-size own) 1)
                                   (make-list (vector-length own) zero-form))
                                  (else position)))))
                   operands)))))
    ((reduce)
     (let ((kept (and (computes? group) (axis-position graph term))))
       (with (and kept (reduced-position! term kept))
             (lambda (reduced)
               (resolve-term!
                term 'reduce (car (value-params value))
                (cons (request! table group (car operands)
                                (interleave (cdr (value-params value))
                                            reduced kept)
                                #t)
                      (map (lambda (divisor)
                             (ask divisor (broadcast-position
                                           kept (value-shape divisor))))
                           (cdr operands))))))))
    (else #f)))
