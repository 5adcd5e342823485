;;; Plans that serve every value of an extent.  They are made for twins, whose
;;; shapes hold witnesses; see (morph core extents).
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph engine sizes)
  #:use-module (ice-9 control)
  #:use-module (morph core bounds)
  #:use-module (morph core errors)
  #:use-module (morph core extents)
  #:use-module (morph core morphism)
  #:use-module (morph core primitive)
  #:use-module (morph core shapes)
  #:use-module (morph core trace)
  #:use-module (morph engine buffers)
  #:use-module (morph engine graph)
  #:use-module (morph engine groups)
  #:use-module (morph engine steps)
  #:use-module (srfi srfi-1)
  #:export (actual-shape
            concrete-twin
            fixed-offsets?
            make-twins
            deliver-twins!))

(define (actual-shape shape sizes)
  (list->vector (map (lambda (size) (actual-size size sizes))
                     (vector->list shape))))

(define (witness-shape x witness)
  "Return the shape of X with (WITNESS extent value) for each bounded axis."
  (if (bounds-of x)
      (list->vector (map (lambda (extent size)
                           (if extent (witness extent size) size))
                         (vector->list (bounds-of x))
                         (vector->list (shape-of x))))
      (shape-of x)))

(define (concrete-twin x shape)
  "Return the twin of the concrete X that has SHAPE, for a single run."
  (let ((buffer (buffer-of x)))
    (make-concrete (dtype-of x) shape (peek-storage buffer)
                   (buffer-offset buffer)
                   ;; What a plan has computed is packed; a view has the strides
                   ;; of the capacity.
                   (if (and (or (primitive-of x) (buffer-private? buffer))
                            (contiguous? x))
                       (contiguous-strides shape)
                       (buffer-strides buffer))
                   (placement-of x))))

(define (explained-strides? access witness)
  "Return true if each stride of ACCESS that is a multiple of WITNESS steps over
an axis that is as well.  That of a diagonal may be one by chance."
  (define (multiple? size)
    (and (not (zero? size)) (zero? (remainder size witness))))
  (let ((axes (map (lambda (extent stride) (cons extent (abs stride)))
                   (vector->list (access-shape access))
                   (vector->list (access-strides access)))))
    (every (lambda (axis)
             (or (= (car axis) 1)
                 (not (multiple? (cdr axis)))
                 (any (lambda (inner)
                        (and (multiple? (car inner))
                             (< 0 (cdr inner) (cdr axis))))
                      axes)))
           axes)))

(define (fixed-offsets? steps frame sizes)
  "Return true if no offset in STEPS has a witness for a term, which could not
be told from the other terms, and no stride has one for a factor by chance."
  (define least (apply min (map car sizes)))
  (define (symbolic? home)
    (if (eq? (home-kind home) 'input)
        (let ((x (vector-ref frame (1- (home-place home)))))
          (and x (concrete? x)
               (symbolic-shape? (buffer-strides (buffer-of x)))))
        (symbolic-size? (home-count home))))
  (every (lambda (step)
           (every (lambda (access)
                    (and (or (< (access-offset access) least)
                             (not (access-home access))
                             (not (symbolic? (real-home (access-home access)))))
                         (every (lambda (size)
                                  (explained-strides? access (car size)))
                                sizes)))
                  (step-accesses step)))
         steps))

(define (resized-params node shape)
  (let ((params (params-of node)))
    (case (primitive-name (primitive-of node))
      ((view) (cons shape (cdr params)))
      ((reshape) (if (vector? params) shape params))
      (else params))))

(define (make-twins roots)
  "Return a list of the twins of ROOTS, their sizes, and an alist of all nodes
that have twins; or #f if the graph is only right for its present lengths."
  (define seen (make-hash-table))
  (define twins '())
  ;; A list of (witness value . extent).
  (define chosen '())
  (let/ec return
    (define (witness extent value)
      (cond ((find (lambda (each)
                     (and (= (cadr each) value) (eq? (cddr each) extent)))
                   chosen)
             => car)
            ((and (positive? value) (unused-witness extent (map car chosen)))
             => (lambda (witness)
                  (set! chosen (cons (cons* witness value extent) chosen))
                  witness))
            (else (return #f))))

    (define (pending-twin node operands argument own-twins)
      (unless (and (symbol? (dtype-of node))
                   (follows-bounds? node operands argument))
        (return #f))
      (let* ((shape (witness-shape node witness))
             (params (resized-params node shape))
             (primitive (primitive-of node))
             (seed (datum-hash (primitive-name primitive) 0)))
        (when (> (shape-size shape) (expt 2 56))
          (return #f))
        (let ((twin (with-origin (origin-of node)
                      (make-node primitive params own-twins argument
                                 (dtype-of node) shape
                                 (datum-hash params seed)))))
          (set-mark! twin (mark-of node))
          (set! twins (acons node twin twins))
          twin)))

    (define (twin-of node)
      (or (hashq-ref seen node)
          (let* ((operands (operands-of node))
                 (argument (argument-of node))
                 (buffer (buffer-of node))
                 (own-twins (if buffer '() (map-in-order twin-of operands))))
            (when (or (symbolic-shape? (shape-of node)) (donated? node)
                      (and buffer (symbolic-shape? (buffer-strides buffer))))
              (return #f))
            (hashq-set!
             seen node
             (cond ((not (from-bounded? node)) node)
                   (buffer (concrete-twin node (witness-shape node witness)))
                   (else (pending-twin node operands argument own-twins)))))))

    (let ((roots (with-fluids ((planning? #t))
                   (call-without-traces
                    (lambda () (map-in-order twin-of roots))))))
      (and (pair? chosen)
           (list roots
                 (map (lambda (each) (cons (car each) (cadr each))) chosen)
                 twins)))))

(define (deliver-twins! twins)
  "Give the nodes of the alist TWINS what a run has given their twins."
  (for-each (lambda (pair)
              (let ((node (car pair))
                    (twin (cdr pair)))
                (if (concrete? twin)
                    (adopt-storage! node (buffer-of twin))
                    (set-mark! node (mark-of twin)))))
            twins))
