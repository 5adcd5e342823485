;;; Tracing a procedure once for each signature of its arguments, and replaying
;;; the graph on later calls.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph transforms jit)
  #:use-module (ice-9 control)
  #:use-module (morph core borrow)
  #:use-module (morph core donation)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core extents)
  #:use-module (morph core fresh)
  #:use-module (morph core morphism)
  #:use-module (morph core placement)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core trace)
  #:use-module (morph core trees)
  #:use-module (morph core weak)
  #:use-module (morph engine realize)
  #:use-module (morph engine replay)
  #:use-module (morph engine sizes)
  #:use-module (morph primitives alias)
  #:use-module (morph primitives stand-in)
  #:use-module (morph transforms arguments)
  #:use-module (morph transforms bounded)
  #:use-module (morph transforms quantized-trees)
  #:use-module (srfi srfi-1)
  #:export (jit))

;;; Signatures: the list of a call's arguments, with a type for each array.

(define-record-type <type>
  (make-type dtype shape bounds placement weak?)
  type?
  (dtype type-dtype)
  (shape type-shape)
  ;; #f, or the extents that some axes follow from call to call.
  (bounds type-bounds)
  (placement type-placement)
  (weak? type-weak?))

(define (leaf->array leaf)
  "Return the array LEAF as a morphism.  A run ends before the caller can write
to a vector again, so this borrows."
  (cond ((morphism? leaf) leaf)
        ((real? leaf) (make-concrete 'f64 #() (f64vector leaf) 0 #() #f))
        ((number? leaf)
         (make-concrete 'c64 #() (make-typed-array 'c64 leaf 1) 0 #() #f))
        (else (borrow-array leaf))))

(define (current-bounds x)
  "Return the bounds of X if they have their extents' present values, or #f."
  (and (bounds-of x)
       (every (lambda (extent size)
                (or (not extent) (eqv? (value-in-force extent) size)))
              (vector->list (bounds-of x)) (vector->list (shape-of x)))
       (bounds-of x)))

(define (type-shape-with size type)
  "Return TYPE's shape with (SIZE extent) for each bounded axis."
  (list->vector (map (lambda (extent own) (if extent (size extent) own))
                     (vector->list (type-bounds type))
                     (vector->list (type-shape type)))))

(define (traced-shape type)
  (if (type-bounds type) (type-shape-with extent-size type) (type-shape type)))

(define (signature-of arguments)
  (define-values (leaves structure)
    (flatten-tree (take-apart arguments)
                  (lambda (x) (or (array-leaf? x) (string? x)))))
  (rebuild-tree structure
                (map (lambda (leaf)
                       (if (string? leaf)
                           (string-copy leaf)
                           (let ((x (leaf->array leaf)))
                             (make-type (dtype-of x) (shape-of x)
                                        (current-bounds x)
                                        (placement-of x) (number? leaf)))))
                     leaves)))

(define (match-signature signature tree found)
  "Return the arrays of TREE, from left to right, in front of the list FOUND; or
#f unless TREE has SIGNATURE."
  (cond ((and (pair? signature) (pair? tree))
         (let ((found (match-signature (cdr signature) (cdr tree) found)))
           (and found (match-signature (car signature) (car tree) found))))
        ((quantized-morphism? tree)
         (match-signature signature (quantized->tree tree) found))
        ((type? signature)
         (let ((x (cond ((morphism? tree)
                         (and (not (type-weak? signature)) tree))
                        ((eq? (number? tree) (type-weak? signature))
                         (and (array-leaf? tree) (leaf->array tree)))
                        (else #f))))
           (and x
                (eq? (dtype-of x) (type-dtype signature))
                (eq? (placement-of x) (type-placement signature))
                (shape=? (shape-of x)
                         (if (type-bounds signature)
                             (type-shape-with value-in-force signature)
                             (type-shape signature)))
                (cons x found))))
        ((vector? signature)
         (and (vector? tree)
              (match-signature (vector->list signature) (vector->list tree)
                               found)))
        ((string? signature) (and (equal? signature tree) found))
        (else (and (eqv? signature tree) found))))

;;; Tracing

;; What a procedure does for one SIGNATURE.  The REPLAY's inputs are the arrays
;; of the arguments, then what each of the THUNKS returns.  Its roots fill the
;; holes of STRUCTURE, the list of the values.  NUMBERS is #f, or a list that
;; says which of them go back as Scheme numbers.
(define-record-type <recording>
  (make-recording signature default empty shapes donations thunks replay
                  structure quantized? numbers)
  a-recording?
  (signature recording-signature)
  ;; The default placement, which its constructors went by.
  (default recording-default)
  ;; An alist that says of each extent that it used whether that was 0.
  (empty recording-empty)
  ;; #f, or for each array #f or its shape with witnesses.
  (shapes recording-shapes)
  ;; #f, or for each array whether the procedure donates it.
  (donations recording-donations)
  (thunks recording-thunks)
  (replay recording-replay)
  (structure recording-structure)
  ;; Whether that has quantized morphisms, taken apart.
  (quantized? recording-quantized?)
  (numbers recording-numbers))

(define (explain-misuse key . details)
  "Raise a better error, if Guile's is that a traced array is not a number."
  (when (and (memq key '(wrong-type-arg goops-error))
             (any (lambda (x) (and (traced? x) (zero? (rank-of x))))
                  (filter morphism? (irritants details))))
    (with-origin 'morph-jit
      (raise-morph-error
       'value "a Scheme procedure was given a traced number, whose value is \
not known until each call"
       #:hint "compute with morph* and its kin, or with (morph operators); \
work it out before the call; or pass an exact number, which is part of the \
key"))))

(define (irritants details)
  ;; A missing method's are the generic, and the call as a list.
  (let ((given (and (= (length details) 4) (third details))))
    (if (list? given)
        (append-map (lambda (x) (if (list? x) x (list x))) given)
        '())))

(define (result-leaf? leaf)
  (or (morphism? leaf) (typed-numbers? leaf)))

(define (count-input extent)
  (fresh-input 's64 #()
               (lambda ()
                 (make-concrete 's64 #() (s64vector (bound-value extent)) 0 #()
                                #f))))

(define (unless-all-false flags)
  (and (any identity flags) flags))

(define (record procedure signature)
  (define-values (types structure) (flatten-tree signature type?))
  (define taken
    (witnesses-dividing
     (append-map (lambda (type) (vector->list (type-shape type))) types)))
  (define (attempt avoided check-witnesses)
    (call-with-symbolic-extents
     count-input (append avoided taken)
     (lambda ()
       (call-naming-extents
        (lambda () (record-trace procedure signature check-witnesses))))))
  (let/ec return
    (attempt (let/ec retry
               (return (attempt '()
                                (lambda (nodes extents)
                                  (and=> (doubtful-witnesses nodes extents)
                                         retry)))))
             (const #f))))

(define (record-trace procedure signature check-witnesses)
  (define-values (types structure) (flatten-tree signature type?))
  (define inputs
    (map (lambda (type)
           (make-stand-in (type-dtype type) (traced-shape type)
                          (type-placement type)))
         types))
  ;; Pairs of stand-ins and thunks, the latest first.
  (define fresh '())
  ;; Those join the trace by depending on this input.
  (define world (make-stand-in 'bool #() #f))
  (define (substitute dtype shape thunk)
    (let ((x (with-origin 'morph-jit (make-stand-in dtype shape #f))))
      (record-node! x (list world) #f)
      (set! fresh (acons x thunk fresh))
      x))
  (define (call)
    (apply procedure
           (put-together
            (rebuild-tree structure
                          (map (lambda (type x)
                                 (if (type-weak? type) (weaken x) x))
                               types inputs)))))
  (define (call-for-list)
    (call-with-fresh-inputs
     substitute
     (lambda ()
       (call-with-traced-donations
        (lambda () (with-origin #f (call-with-values call list)))))))
  (define-values (results trace)
    (call-with-trace (cons world inputs)
                     (lambda ()
                       (with-throw-handler #t call-for-list explain-misuse))
                     #:values? #f))
  (define-values (leaves results-structure)
    (flatten-tree (take-apart results) result-leaf?))
  (define roots (map leaf->morphism leaves))
  (define numbers (map weak? roots))
  (define extents (symbolic-extents))
  ;; A step that no result needs may have shaped a derivative.
  (define nodes (append (reverse (map entry-node (trace-entries trace))) roots))
  (check-witnesses nodes extents)
  (check-bounded-graph nodes extents)
  (make-recording signature (default-placement)
                  (map (lambda (pair) (cons (car pair) (not (cdr pair))))
                       extents)
                  (unless-all-false
                   (map (lambda (type x) (and (type-bounds type) (shape-of x)))
                        types inputs))
                  (unless-all-false (map donated? inputs))
                  (reverse (map cdr fresh))
                  (make-replay (append inputs (reverse (map car fresh))) roots
                               (filter cdr extents))
                  results-structure
                  (any quantized-morphism? (tree-morphisms results))
                  (unless-all-false numbers)))

;;; Replaying

(define (only-element x)
  (%element-ref (buffer-storage (buffer-of (on-host x))) (dtype-of x) 0))

(define (donate-some arrays donations)
  "Return ARRAYS with offers for those whose flag in DONATIONS is true."
  (define (repeated? x)
    (memq x (cdr (memq x arrays))))
  (map-in-order (lambda (x donate?)
                  (if (and donate? (not (repeated? x))) (donate! x) x))
                arrays donations))

(define (with-plain-strides x)
  "Return X, or a copy if its strides might be taken for multiples of extents."
  (if (and (symbolic-shape? (buffer-strides (buffer-of x)))
           (not (and (contiguous? x) (symbolic-size? (size-of x)))))
      (realized (contiguous-copy x))
      x))

(define (as-inputs recording arrays)
  "Return the concrete ARRAYS as the replay of RECORDING takes them."
  (let* ((arrays (if (null? (recording-empty recording))
                     arrays
                     (map with-plain-strides arrays)))
         (arrays (if (recording-donations recording)
                     (donate-some arrays (recording-donations recording))
                     arrays)))
    (if (recording-shapes recording)
        (map (lambda (x shape) (if shape (concrete-twin x shape) x))
             arrays (recording-shapes recording))
        arrays)))

(define (same-extents-empty? recording)
  (let next ((empty (recording-empty recording)))
    (or (null? empty)
        (and (and=> (value-in-force (caar empty))
                    (lambda (value) (eq? (cdar empty) (zero? value))))
             (next (cdr empty))))))

(define (run-recording recording arrays)
  "Return the list of the values that RECORDING gives for the list ARRAYS."
  (let* ((arrays (as-inputs recording arrays))
         (thunks (recording-thunks recording))
         (numbers (recording-numbers recording))
         (results (run-replay (recording-replay recording)
                              (if (null? thunks)
                                  arrays
                                  (append arrays
                                          (map-in-order (lambda (thunk) (thunk))
                                                        thunks))))))
    (define tree
      (rebuild-tree (recording-structure recording)
                    (if numbers
                        (map (lambda (x number?)
                               (if number? (only-element x) x))
                             results numbers)
                        results)))
    (if (recording-quantized? recording) (put-together tree) tree)))

(define (replay recording arrays)
  (realize-all! arrays)
  (if (recording-donations recording)
      (call-with-brief-offers (lambda () (run-recording recording arrays)))
      (run-recording recording arrays)))

;; A procedure keeps the recordings that it used last, within both limits.
(define most-recordings 64)
(define most-nodes 200000)

(define (within-limits recordings)
  (let next ((rest recordings) (count 0) (nodes 0))
    (if (or (null? rest) (= count most-recordings) (> nodes most-nodes))
        (take recordings count)
        (next (cdr rest) (1+ count)
              (+ nodes (replay-size (recording-replay (car rest))))))))

(define (inline procedure arguments)
  "Call PROCEDURE as part of the trace that is open."
  (define-values (leaves structure) (flatten-tree arguments typed-numbers?))
  (let ((arguments (rebuild-tree structure (map leaf->morphism leaves))))
    (with-origin #f (apply procedure arguments))))

(define (jit procedure)
  "Return a procedure that does as PROCEDURE, by replaying its traces."
  ;; The list is replaced whole, so threads need no lock: an update that is lost
  ;; only costs tracing again.
  (define recordings '())
  (define (look-up arguments)
    (let next ((rest recordings))
      (cond ((null? rest)
             (let* ((signature (signature-of arguments))
                    (arrays (match-signature signature arguments '()))
                    (recording (record procedure signature)))
               (set! recordings (within-limits (cons recording recordings)))
               (replay recording arrays)))
            ((and (eq? (recording-default (car rest)) (default-placement))
                  (same-extents-empty? (car rest))
                  (match-signature (recording-signature (car rest)) arguments
                                   '()))
             => (lambda (arrays)
                  (unless (eq? rest recordings)
                    (set! recordings
                          (cons (car rest) (delq (car rest) recordings))))
                  (replay (car rest) arrays)))
            (else (next (cdr rest))))))
  (lambda arguments
    (with-origin 'morph-jit
      (if (within-trace? arguments)
          (inline procedure arguments)
          (apply values (look-up arguments))))))
