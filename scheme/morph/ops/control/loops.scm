;;; Users' loops and branches, traced and made into nodes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops control loops)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph core trace)
  #:use-module (morph graph coerce)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module (morph graph weak)
  #:use-module (morph ops arguments fill)
  #:use-module ((morph ops conversion) #:select (morph->scalar))
  #:use-module (morph ops control invariants)
  #:use-module (morph ops control meshes)
  #:use-module (morph ops control states)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives control)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives random)
  #:use-module (morph primitives stacks)
  #:use-module (morph transforms arguments)
  #:use-module (morph transforms conformance)
  #:use-module ((morph transforms control products)
                #:select (count-between hoist-products))
  #:use-module (morph transforms integers)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (for-loop
            while-loop
            fold-map
            branch))

(define (call-on procedure structure leaves)
  "Return the list of the values of a user's PROCEDURE on the list of trees that
has STRUCTURE and LEAVES."
  (call-with-rebuilt structure leaves
                     (lambda (trees) (call-for-values procedure trees))))

(define (counter-array size)
  (weaken (make-constant size 's64)))

;;; States

(define (conformed-states trees structure models)
  (define-values (leaves own) (flatten-state trees))
  (check-structure own structure "the seeds are ~a, but the body returns ~a")
  (conform leaves models structure "seed" "~a is ~a, but the body returns ~a"))

(define (cast-from? x trace)
  (any (lambda (entry)
         (and (memq x (entry-operands entry))
              (not (eq? (dtype-of (entry-node entry)) (dtype-of x)))
              (not (eq? (dtype-of (entry-node entry)) 'bool))))
       (trace-entries trace)))

(define (trace-turn kind counters seeds turn)
  "Return the list of the arrays of the trees SEEDS, their structure, and the
body of KIND over them; and then the other values of TURN.  That is called
with the structure and the states, and returns the list of the next trees, and
a list of further outputs.  A number takes the dtype that TURN gives it, at the
price of another trace."
  (define-values (leaves structure) (flatten-state seeds))
  (let retry ((leaves leaves))
    (define arrays (map leaf->state leaves))
    (define (settled leaf input next)
      (cond ((not (open-number? leaf)) leaf)
            ((not (open-number? next))
             (typed leaf (dtype-of (leaf->state next))))
            (else (typed leaf (result-dtype (list leaf next))))))
    (define (typed leaf dtype)
      (if (eq? (promote-weak dtype (promoted-as leaf)) dtype)
          (cast-operand leaf dtype)
          (leaf->state leaf)))
    (define (attempt inputs)
      (define given
        (map (lambda (leaf x) (if (open-number? leaf) (weaken x) x))
             leaves inputs))
      (define-values (trees more . others) (turn structure given))
      (define-values (next own) (flatten-state trees))
      (define better
        (if (same-structure? own structure)
            (map settled leaves given next)
            leaves))
      (if (any (lambda (leaf x new)
                 (and (open-number? leaf)
                      (or (not (eq? (dtype-of new) (dtype-of x)))
                          (cast-from? x (current-trace)))))
               leaves given (map leaf->state better))
          (values inputs (map leaf->state better))
          (apply values (append (conformed-states trees structure inputs) more)
                 #f others)))
    (let-values (((body better . others)
                  (trace-body kind counters arrays attempt)))
      (if better (retry better) (apply values arrays structure body others)))))

(define* (trace-loop counter first seeds turn #:optional (others '()))
  "Like trace-turn, for a TURN that first takes COUNTER; or FIRST, if a mesh
needs values.  The loop goes through the list OTHERS too."
  (define (trace kind counters i)
    (trace-turn kind counters seeds
                (lambda (structure states) (turn i structure states))))
  (retrying-for-mesh (cons others seeds)
                     (lambda ()
                       (trace 'loop (list counter)
                              (if (any mesh-of others) first counter)))
                     (lambda () (trace 'checkpoint '() first))
                     (lambda (arrays structure body . _)
                       (on-mesh? body arrays))))

(define (new-keys body)
  (map-in-order draw-key (function-draws (body-function body))))

(define (run-turns form counter bounds seeds body)
  "Like loop-over, but give each turn its own random keys."
  (define count (length seeds))
  (define (split key) (make-random 'keys key 'u32 #(2 2)))
  (define (turn states)
    (let ((pairs (map split (drop states count))))
      (define (rows position)
        (map (lambda (pair) (row pair position)) pairs))
      (append (apply-body body (append (take states count) (rows 1)))
              (rows 0))))
  (define (run seeds body)
    (loop-over form counter bounds seeds
               (if (eq? form 'while)
                   body
                   (hoist-products body counter bounds))))
  (match (new-keys body)
    (() (run seeds body))
    (keys (let ((seeds (append seeds keys)))
            (take (run seeds (trace-body 'loop (list counter) seeds turn))
                  count)))))

;;; Loops

(define (->bound object)
  (cond ((exact-integer? object)
         (unless (<= (abs object) (expt 2 57))
           (raise-morph-error 'value "the bound ~a is beyond the limit of 2^57"
                              object))
         object)
        ((and (morphism? object) (zero? (rank-of object))
              (dtype-integer? (dtype-of object)))
         (let ((size (integer->size (check-usable object))))
           (if (size? size) size (->bound size))))
        (else (raise-morph-error
               'dtype "a bound must be an exact integer, or an integer array \
of rank 0, not ~a" (brief object)))))

(define (counter-between from to)
  (let ((least (car (size-range from))))
    (make-dynamic-size least (max least (1- (cdr (size-range to)))))))

(define (guarded body counter count entries)
  "Return BODY, for a loop of COUNT turns, with guard-invariants of ENTRIES."
  (define (any-turn?) (cast (make-constant count 's64) 'bool))
  (match (and (not (known<= 1 count)) (guard-invariants body entries any-turn?))
    (#f body)
    (turn (let ((function (body-function body)))
            (trace-body 'loop (list counter)
                        (drop-right (function-inputs function)
                                    (length (function-draws function)))
                        (lambda (states)
                          (turn (append states (new-keys body)))))))))

(define (for-loop from to procedure seeds)
  (define new-entries (watch-entries))
  (define bounds (list (->bound from) (->bound to)))
  (define counter (apply counter-between bounds))
  (define (turn i structure states)
    (call-on (lambda states (apply procedure (counter-array i) states))
             structure states))
  (define-values (arrays structure body)
    (trace-loop counter (car bounds) seeds
                (lambda (i structure states)
                  (values (turn i structure states) '()))))
  (rebuild-tree
   structure
   (cond ((not (on-mesh? body arrays))
          (run-turns 'for counter bounds arrays
                     (guarded body counter (count-between bounds)
                              (new-entries))))
         ((any dynamic? bounds) (refuse-on-mesh "a loop's bounds"))
         (else
          (match (fix-sizes bounds)
            ((from to)
             (fold (lambda (i states)
                     (conformed-states (turn i structure states) structure
                                       arrays))
                   arrays (iota (max 0 (- to from)) from))))))))

(define (while-loop test procedure seeds)
  (define new-entries (watch-entries))
  (define counter (make-dynamic-size 0 (expt 2 57)))
  (define-values (arrays structure body)
    (trace-loop counter 0 seeds
                (lambda (i structure states)
                  (values (call-on procedure structure states) '()))))
  (define entries (new-entries))
  (define (going? states)
    (->test (call-with-rebuilt structure states
                               (lambda (trees) (call-for-tree test trees)))))
  (define (with-test states)
    (cons (going? states) states))
  (define (in-plan seeds)
    (let ((step (or (guard-invariants body entries (const (car seeds)))
                    (lambda (inputs) (apply-body body inputs)))))
      (define (turn states)
        (with-test (step (append (cdr states) (new-keys body)))))
      (run-turns 'while counter '(0 0) seeds
                 (trace-body 'loop (list counter) seeds turn))))
  (define (step-by-step states)
    (cond ((without-value? (car states)) (refuse-on-mesh "a loop's test"))
          ((morph->scalar (car states))
           (step-by-step
            (with-test (conformed-states (call-on procedure structure
                                                  (cdr states))
                                         structure arrays))))
          (else states)))
  (let ((seeds (with-test arrays)))
    (rebuild-tree structure
                  (cdr (if (on-mesh? body seeds)
                           (step-by-step seeds)
                           (in-plan seeds))))))

(define (common-length xs)
  (let ((lengths (map (lambda (x) (and (positive? (rank-of x)) (extent-of x 0)))
                      xs)))
    (when (null? xs)
      (raise-morph-error 'value "there is no array to go through"
                         #:hint "a list is a tree of arrays, until `morph' \
makes it one"))
    (unless (and (every identity lengths) (apply = lengths))
      (raise-morph-error 'shape "the arrays must have first axes of one \
length, not the shapes ~a" (map (compose vector->list shape-of) xs)
                         #:hint "a list is a tree of arrays, until `morph' \
makes it one"))
    (car lengths)))

(define (fold-map procedure seed tree reverse?)
  (define-values (leaves layout) (flatten-tree tree true-array?))
  (define xs (map ->morphism leaves))
  (define length* (common-length xs))
  (define counter (counter-between 0 length*))
  (define new-entries (watch-entries))
  (define (turn position structure states)
    (define entry
      (rebuild-tree layout (map (lambda (x) (row x position)) xs)))
    (match (call-on (lambda (state) (procedure entry state)) structure states)
      ((state output)
       (let-values (((outputs shape) (flatten-tree output number-or-array?)))
         (values (list state) (map leaf->state outputs) shape)))
      (all (raise-morph-error 'shape "the procedure must return two values, \
the state and an output, not ~a" (length all)))))
  (define (number-or-array? object) (or (number? object) (true-array? object)))
  (define-values (arrays structure body shape)
    (trace-loop counter 0 (list seed) turn xs))
  (define entries (new-entries))
  (define count (length arrays))
  (define outputs (drop (function-outputs (body-function body)) count))
  (define seeds
    (append arrays (map (lambda (x) (blank-stack x length*)) outputs)))
  (define (stacked position states next)
    (append (take next count)
            (map (lambda (stack x) (with-row stack position x))
                 (drop states count) (drop next count))))
  (define (step-by-step)
    (fold (lambda (position states)
            (let-values (((trees outputs _)
                          (turn position structure (take states count))))
              (stacked position states
                       (append (conformed-states trees structure arrays)
                               outputs))))
          (append arrays (map zeros-like (drop seeds count)))
          ((if reverse? reverse identity) (iota (size->integer length*)))))
  (define (turn-with-stacks states)
    (stacked counter states
             (apply-body body (append (take states count) (new-keys body)))))
  (when (memq counter (datum-variables (map shape-of outputs)))
    (raise-morph-error 'shape "an output's length differs from turn to turn"))
  (let ((all (if (on-mesh? body (append xs arrays))
                 (step-by-step)
                 (run-turns (if reverse? 'reverse 'for) counter (list 0 length*)
                            seeds
                            (guarded (trace-body 'loop (list counter) seeds
                                                 turn-with-stacks)
                                     counter length* entries)))))
    (values (car (rebuild-tree structure (take all count)))
            (rebuild-tree shape (drop all count)))))

;;; Branches

(define (branch test consequent alternative)
  (define choice (->test test))
  (define (general) (traced-branch choice consequent alternative))
  (define (only-chosen)
    (let-values (((leaves structure)
                  (flatten-state (call-for-values (if (morph->scalar choice)
                                                      consequent
                                                      alternative)
                                                  '()))))
      (rebuild-tree structure (map leaf->state leaves))))
  (if (without-value? choice)
      (general)
      (retrying-for-mesh choice general only-chosen tree-on-mesh?)))

(define (traced-branch choice consequent alternative)
  (define (traced thunk)
    (trace-body 'branch '() '()
                (lambda (_)
                  (let-values (((leaves structure)
                                (flatten-state (call-for-values thunk '()))))
                    (values (map leaf->state leaves) leaves structure)))))
  (define-values (first-body first-leaves structure) (traced consequent))
  (define-values (second-body second-leaves other) (traced alternative))
  (check-structure other structure "one branch gives ~a, and the other ~a")
  ;; A number takes its dtype from the other branch.
  (let* ((models (map (lambda (a b x y)
                        (cond ((not (open-number? a)) x)
                              ((not (open-number? b)) y)
                              (else (cast x (result-dtype (list a b))))))
                      first-leaves second-leaves
                      (function-outputs (body-function first-body))
                      (function-outputs (body-function second-body))))
         (outputs
          (lambda (body leaves)
            (lambda ()
              (conform (map (lambda (leaf x)
                              (cond ((number? leaf) leaf)
                                    ((weak? leaf) (weaken x))
                                    (else x)))
                            leaves (apply-body body '()))
                       models structure "value"
                       "~a is ~a in one branch, and ~a in the other"))))
         (a (outputs first-body first-leaves))
         (b (outputs second-body second-leaves)))
    (rebuild-tree
     structure
     (cond ((not (any (lambda (body) (on-mesh? body (list choice)))
                      (list first-body second-body)))
            (make-branch choice a b))
           ((without-value? choice)
            (map (lambda (a b) (where choice a b)) (a) (b)))
           (else (let ((a (a)) (b (b))) (if (morph->scalar choice) a b)))))))
