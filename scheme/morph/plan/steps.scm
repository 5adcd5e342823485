;;; Steps: groups, written out as the kernels that a kernel set is asked for.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan steps)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph plan groups)
  #:use-module ((morph plan layouts) #:select (backward-reach))
  #:use-module (morph plan loops)
  #:use-module (morph plan template)
  #:use-module (morph plan values)
  #:use-module (morph primitives map)
  #:use-module (srfi srfi-1)
  #:export (access-buffer access-dtype access-shape access-strides access-offset
              access-terms access-written? access-layout access-forwards

              instruction-code instruction-dtype instruction-detail
              instruction-arguments instruction-blame

              program-shape program-reduced program-serial program-instructions
              program-accesses program-scalars

              step-call step-device step-use step-blame step-argument-slot
              step-piece?
              step-inputs step-outputs step-program step-accesses step-on-host?
              step-with-program step-moved
              group->step))

;; A strided part of BUFFER.  Its first element is at OFFSET, plus each slot's
;; integer times its coefficient in the alist TERMS.
(define-record-type <access>
  (make-access buffer dtype shape strides offset terms written?)
  access?
  (buffer access-buffer)
  (dtype access-dtype)
  (shape access-shape)
  (strides access-strides)
  (offset access-offset)
  (terms access-terms)
  (written? access-written?))

(define (access-layout access)
  "Return #f if ACCESS is contiguous, and else its strides."
  (let ((shape (access-shape access))
        (strides (access-strides access)))
    (and (not (contiguous-layout? shape strides))
         (list->vector (map (lambda (extent stride) (if (= extent 1) 0 stride))
                            (vector->list shape) (vector->list strides))))))

(define (access-forwards access)
  "Return the access to the same memory that starts at its lowest address."
  (match (cons (access-layout access) access)
    ((#f . _) access)
    ((strides . ($ <access> buffer dtype shape _ offset terms written?))
     (make-access buffer dtype shape
                  (list->vector (map abs (vector->list strides)))
                  (- offset (backward-reach shape strides)) terms written?))))

;; As struct morph_instruction, but DETAIL is an operation or a reducer's name,
;; or numbers the program's own accesses or scalars.  BLAME is a node's slot.
(define-record-type <instruction>
  (make-instruction code dtype detail arguments blame)
  instruction?
  (code instruction-code)
  (dtype instruction-dtype)
  (detail instruction-detail)
  (arguments instruction-arguments)
  (blame instruction-blame))

;; REDUCED and SERIAL are masks of loops; a scalar is (slot . dtype).
(define-record-type <program>
  (make-program shape reduced serial instructions accesses scalars)
  program?
  (shape program-shape)
  (reduced program-reduced)
  (serial program-serial)
  (instructions program-instructions)
  (accesses program-accesses)
  (scalars program-scalars))

;; CALL and USE are #f for a step that is only a program.  USE is the node-use
;; of the node in the slot BLAME.  A PIECE? continues the pass over data that
;; another step began.
(define-record-type <step>
  (make-step call device use blame argument-slot piece? inputs outputs program)
  step?
  (call step-call)
  (device step-device)
  (use step-use)
  (blame step-blame)
  (argument-slot step-argument-slot)
  (piece? step-piece?)
  (inputs step-inputs)
  (outputs step-outputs)
  (program step-program))

(define (step-with-program step program)
  (make-step (step-call step) (step-device step) (step-use step)
             (step-blame step) (step-argument-slot step) (step-piece? step)
             (step-inputs step) (step-outputs step) program))

(define (step-moved step moves? window)
  "Return STEP, with the accesses that satisfy MOVES? taken to be in the
contiguous access WINDOW instead of in their own buffer."
  (define (moved access)
    (match access
      ((? moves? ($ <access> _ dtype shape strides offset terms written?))
       (make-access (access-buffer window) dtype shape strides
                    (+ offset (access-offset window))
                    (append terms (access-terms window)) written?))
      (_ access)))
  (match step
    (($ <step> call device use blame slot piece? inputs outputs program)
     (make-step call device use blame slot piece? (map moved inputs)
                (map moved outputs)
                (match program
                  (#f #f)
                  (($ <program> shape reduced serial code accesses scalars)
                   (make-program shape reduced serial code (map moved accesses)
                                 scalars)))))))

(define (step-accesses step)
  (append (step-inputs step) (step-outputs step)
          (if (step-program step) (program-accesses (step-program step)) '())))

(define (step-on-host? step)
  (and (step-call step) (kernel-call-procedure (step-call step)) #t))

(define (form->access graph frame buffer dtype shape strides form written?)
  (let ((terms (filter-map (lambda (term)
                             (let ((slot (variable->slot (car term))))
                               (and (negative? (car term))
                                    (not (pinned? (graph-frame graph) slot))
                                    (cons slot (cdr term)))))
                           (form-terms form))))
    (make-access buffer dtype shape strides
                 (fold (lambda (term offset)
                         (- offset
                            (* (cdr term) (vector-ref frame (car term)))))
                       (form-constant form) terms)
                 terms written?)))

(define (underlying term)
  (if (eq? (term-code term) 'same)
      (underlying (car (term-arguments term)))
      term))

(define (group->program graph frame group)
  (define nest (group-nest group))
  (define loops (nest-loops nest))
  (define shape
    (list->vector (map (lambda (loop) (loop-extent nest loop)) loops)))
  (define instructions '())
  (define accesses '())
  (define scalars '())
  (define-values (length access-count scalar-count) (values 0 0 0))
  ;; From terms to their instructions.
  (define known (make-hash-table))

  (define (emit! code dtype detail arguments term)
    (set! instructions (cons (make-instruction code dtype detail arguments
                                               (value-slot (term-value term)))
                             instructions))
    (set! length (1+ length))
    (1- length))

  (define (access! buffer dtype form written?)
    (let ((form (refresh-form nest form)))
      (set! accesses
            (cons (form->access graph frame buffer dtype shape
                                (list->vector
                                 (map (lambda (loop)
                                        (form-coefficient form loop))
                                      loops))
                                form written?)
                  accesses))
      (set! access-count (1+ access-count))
      (1- access-count)))

  (define (term-dtype term) (value-dtype (term-value term)))

  (define (convert! index from to term)
    (if (eq? from to) index (emit! 'cast to #f (list index) term)))

  (define (apply! term op)
    (let ((dtype (term-dtype term))
          (arguments (term-arguments term))
          (working (if (op-halves? op) identity compute-dtype)))
      (if (eq? (op-code op) 'apply)
          ;; Most compute the 16-bit floats in f32, and round each time.
          (convert! (emit! 'apply (working dtype) op
                           (map-in-order
                            (lambda (argument)
                              (let ((own (term-dtype argument)))
                                (convert! (instruction-of argument) own
                                          (working own) term)))
                            arguments)
                           term)
                    (working dtype) dtype term)
          (emit! (op-code op) dtype #f (list (instruction-of (car arguments)))
                 term))))

  (define (translate term)
    (let ((dtype (term-dtype term))
          (detail (term-detail term)))
      (case (term-code term)
        ((load)
         (emit! (if (car detail) 'load 'index) dtype
                (access! (car detail) dtype (cdr detail) #f) '() term))
        ((constant)
         (set! scalars (acons detail dtype scalars))
         (set! scalar-count (1+ scalar-count))
         (emit! 'constant dtype (1- scalar-count) '() term))
        ((apply) (apply! term detail))
        ((reduce)
         (emit! 'reduce dtype detail
                (map-in-order instruction-of (term-arguments term)) term)))))

  (define (instruction-of term)
    (let ((term (underlying term)))
      (or (hashq-ref known term)
          (hashq-set! known term (translate term)))))

  (define (mask some)
    (fold (lambda (loop index mask)
            (if (memv loop some) (logior mask (ash 1 index)) mask))
          0 loops (iota (vector-length shape))))

  (for-each (match-lambda
              ((term buffer form)
               (let* ((argument (instruction-of term))
                      (dtype (term-dtype term)))
                 (emit! 'store dtype (access! buffer dtype form #t)
                        (list argument) term))))
            (group-outputs group))
  (make-program shape (mask (or (nest-reduced nest) '()))
                (mask (nest-serial nest))
                (reverse instructions) (reverse accesses) (reverse scalars)))

(define (input-access graph frame term)
  (let* ((value (term-value term))
         (shape (value-shape value))
         (detail (term-detail (underlying term)))
         (strides (contiguous-strides shape)))
    (unless (zero? (value-size value))
      ;; The term's loops are the axes longer than 1, in order.
      (fold (lambda (axis loop)
              (cond ((= (vector-ref shape axis) 1) loop)
                    (else (vector-set! strides axis
                                       (form-coefficient (cdr detail) loop))
                          (1+ loop))))
            0 (iota (vector-length shape))))
    (form->access graph frame (car detail) (value-dtype value) shape strides
                  (cdr detail) #f)))

(define (output-accesses value buffers)
  (map (lambda (buffer shape)
         (make-access buffer (buffer-dtype buffer) shape
                      (contiguous-strides shape)
                      0 '() #t))
       buffers
       (if (pair? (value-dtype value))
           (map cdr (value-dtype value))
           (list (value-shape value)))))

(define (group->step graph frame group)
  "Return the step for GROUP, of GRAPH, whose present frame is FRAME."
  (let ((value (group-value group))
        (call? (eq? (group-role group) 'call)))
    (make-step (and call? (value-call value))
               (value-device value)
               (and call? (node-use (value-node value) (value-operands value)))
               (value-slot value)
               (and (value-argument value) (value-argument-slot value))
               (eq? (group-role group) 'piece)
               (map (lambda (term) (input-access graph frame term))
                    (group-inputs group))
               (if call? (output-accesses value (group-outputs group)) '())
               (and (not call?) (group->program graph frame group)))))
