;;; Running a random program in several ways, and shrinking one that fails.
;;;
;;; Unfused, each step is realized and compared with what the reference makes of
;;; the same operands, so that no error builds up.  The fused results are then
;;; compared with the unfused ones; and so are those with one of the data's
;;; lengths known only at run time, with and without jit.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support graphs check)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:use-module (support graphs arrays)
  #:use-module (support graphs drift)
  #:use-module (support graphs generate)
  #:use-module (support graphs numbers)
  #:use-module (support graphs programs)
  #:export (seeds-to-check
            check-seeds))

(define (fail template . arguments)
  (throw 'mismatch (apply simple-format #f template arguments)))

(define (observe x)
  "Return the values of the morphism X as an array of the reference."
  (let ((shape (map (lambda (entry)
                      (if (extent? entry) (extent-value entry) entry))
                    (vector->list (morph-shape x)))))
    (vector->plain (morph-dtype x) shape
                   (list->vector
                    (fold (lambda (_ rows) (concatenate rows))
                          (list (morph->list x)) shape)))))

(define (within? expected actual bound)
  (cond ((not (and (real? expected) (real? actual)))
         (and (within? (real-part expected) (real-part actual) bound)
              (within? (imag-part expected) (imag-part actual) bound)))
        ((and (finite? expected) (finite? actual))
         (not (> (abs (- expected actual)) bound)))
        (else (eqv? expected actual))))

(define (compare name how expected actual tolerance)
  "Fail unless the step NAME has the EXPECTED values, to within TOLERANCE."
  (define (type-of x)
    (cons (plain-type x) (plain-shape x)))
  (define (compare-at index _)
    (let ((wanted (plain-ref expected index))
          (got (plain-ref actual index)))
      (unless (or (eqv? wanted got)
                  (and tolerance (within? wanted got (tolerance index wanted))))
        (fail "~a at ~a, ~a: expected ~a, got ~a" name index how wanted got))))
  (unless (equal? (type-of expected) (type-of actual))
    (fail "~a, ~a: expected ~a, got ~a" name how
          (type-of expected) (type-of actual)))
  (unless (equal? (plain-stored expected) (plain-stored actual))
    (fold-indices compare-at #f (plain-shape expected))))

;; Procedures from an array to the same on a placement.  The first is for what a
;; program starts from.  The second, unless #f, is for the operands of a step
;; that is refused with a device error.
(define placer (make-parameter identity))
(define fallback-placer (make-parameter #f))

(define (evaluate-placed form bindings)
  (define (again key origin template messages kinds)
    (unless (and (fallback-placer) (equal? kinds '(device)))
      (throw key origin template messages kinds))
    (evaluate-in-library
     form
     (filter-map (lambda (name)
                   (and=> (assq-ref bindings name)
                          (lambda (x) (cons name ((fallback-placer) x)))))
                 (form-operands form))))
  (if (null? (form-operands form))
      ((placer) (evaluate-in-library form '()))
      (catch 'morph-error (lambda () (evaluate-in-library form bindings))
        again)))

(define (run program leaves finish)
  "Return the alist of the morphisms of PROGRAM's steps, each passed through
FINISH.  LEAVES is a table of samples, so that equal ones are one morphism."
  (fold (match-lambda*
          (((name (and form ('sample . _))) bindings)
           (unless (assoc form (variable-ref leaves))
             (variable-set! leaves (acons form (evaluate-placed form '())
                                          (variable-ref leaves))))
           (acons name (assoc-ref (variable-ref leaves) form) bindings))
          (((name form) bindings)
           (acons name (finish (evaluate-placed form bindings)) bindings)))
        '() program))

(define (check-steps program observed)
  "Compare the OBSERVED values of PROGRAM's steps with the reference.  Return
the alist of their bounds of drift."
  (fold (match-lambda*
          (((name ('sample . _)) bounds) bounds)
          (((name form) bounds)
           (let ((expected (evaluate-in-reference form observed))
                 (actual (assq-ref observed name))
                 (inherited (filter-map (lambda (name) (assq-ref bounds name))
                                        (form-operands form))))
             (compare name "unfused against the reference" expected actual
                      (plain-tolerance expected))
             (acons name
                    (drift-bound (form-operator form) actual expected
                                 (evaluate-in-reference (cons 'list (cdr form))
                                                        observed)
                                 (reduce max #f inherited))
                    bounds))))
        '() program))

(define (sample-form? form)
  (eq? (car form) 'sample))

(define (check-lengths program roots check exact?)
  "Run PROGRAM with a length of its data as an extent.  At that length, call
(CHECK how results); at others, the ROOTS that are EXACT? must be as on slices."
  (define forms (delete-duplicates (filter sample-form? (map second program))))
  (define (shape-of form) (cadr (third form)))
  (define lengths (filter (lambda (n) (> n 1)) (append-map shape-of forms)))
  (define drawn (list-ref lengths (modulo (length program) (length lengths))))
  (define n (make-extent 'n #:capacity (+ drawn 2)))
  (define roomy
    (map (lambda (form)
           (realize (morph-pad (evaluate-placed form '())
                               (map (lambda (own)
                                      (list 0 (if (= own drawn) 2 0)))
                                    (shape-of form))
                               'wrap)))
         forms))
  (define (cutting cut)
    (define (leaf form x)
      (cons form (fold (lambda (own axis x) (if (= own drawn) (cut x axis) x))
                       x (shape-of form) (iota (morph-rank x)))))
    (lambda (roomy)
      (let ((bindings (run program (make-variable (map leaf forms roomy))
                           identity)))
        (map (lambda (name) (assq-ref bindings name)) roots))))
  (define sliced
    (cutting (lambda (x axis)
               (apply morph-index x `(,@(make-list axis #t)
                                      ,(slice 0 (extent-value n)))))))
  (define bounded (cutting (lambda (x axis) (morph-bound x axis n))))
  (define jitted (morph-jit bounded))
  (define (results procedure)
    (catch #t
      (lambda () (map cons roots (map observe (realize (procedure roomy)))))
      (lambda (key . arguments)
        ;; At another length, a program may pick a part that is not there.
        (and (not (memq key '(morph-error out-of-range)))
             (apply throw key arguments)))))
  (define (check-value value how procedure)
    (let ((found (results procedure))
          (expected (or (= value drawn) (results sliced))))
      (cond ((not (eq? (not found) (not expected)))
             (fail "~a: ~a" how (if found "no error" "an error")))
            ((= value drawn) (check how found))
            (found (for-each (match-lambda*
                               (((name . expected) (_ . found))
                                (when (exact? name)
                                  (compare name how expected found #f))))
                             expected found)))))
  (for-each (lambda (value)
              (with-extents ((n value))
                (for-each (lambda (title procedure)
                            (check-value value
                                         (format #f "~a, with ~a for ~a" title
                                                 value drawn)
                                         procedure))
                          '("bounded" "jitted") (list bounded jitted))))
            (list (1+ drawn) drawn (1- drawn))))

(define (has-long-data? program)
  (any (match-lambda
         ((_ ('sample _ ('quote shape) _)) (any (lambda (n) (> n 1)) shape))
         (_ #f))
       program))

(define (check-program program roots)
  (define leaves (make-variable '()))
  (define names (map first program))
  (define (observed threads finish together names)
    "Realize the steps TOGETHER with one plan, and then read NAMES in turn."
    (parameterize ((morph-threads threads))
      (let ((bindings (run program leaves finish)))
        (realize (map (lambda (name) (assq-ref bindings name)) together))
        (map-in-order (lambda (name)
                        (cons name (observe (assq-ref bindings name))))
                      names))))
  (define unfused (observed 1 realize '() names))
  (define bounds (check-steps program unfused))
  (define (compare-with-unfused how results)
    (for-each (match-lambda
                ((name . actual)
                 (let ((bound (assq-ref bounds name)))
                   (when (or (not bound) (finite? bound))
                     (compare name how (assq-ref unfused name) actual
                              (and bound (const bound)))))))
              results))
  (define (compare-threads how one two)
    (for-each (lambda (one two) (compare (car one) how (cdr one) (cdr two) #f))
              one two))

  (let ((fused (observed 1 identity roots roots))
        (middle (list-ref names (quotient (length names) 2))))
    (compare-with-unfused "fused against unfused" fused)
    (compare-threads "fused, 2 threads against 1" fused
                     (observed 2 identity roots roots))
    (compare-threads "unfused, 2 threads against 1" unfused
                     (observed 2 realize '() names))
    ;; Later plans then meet steps that are realized, or computed and dropped.
    (compare-with-unfused (format #f "reading ~a and then each root" middle)
                          (observed 2 identity '() (cons middle roots))))
  (when (and (eq? (placer) identity) (has-long-data? program))
    (check-lengths program roots compare-with-unfused
                   (lambda (name) (not (assq-ref bounds name))))))

(define (check-natively program roots)
  (define leaves (make-variable '()))
  (define (observed mode)
    (parameterize ((morph-native mode))
      (let ((bindings (run program leaves identity)))
        (map observe
             (realize (map (lambda (name) (assq-ref bindings name)) roots))))))
  (for-each (lambda (name interpreted native)
              (compare name "native against interpreted" interpreted native #f))
            roots (observed 'off) (observed 'wait)))

(define checker (make-parameter check-program))

(define (complaint program roots)
  "Return what is wrong with PROGRAM, or #f."
  (catch #t
    (lambda () ((checker) program roots) #f)
    (match-lambda*
      (('mismatch text) text)
      ((key . arguments)
       (call-with-output-string
         (lambda (port) (print-exception port #f key arguments)))))))

;;; Shrinking

(define (simplifications program roots)
  "Return smaller cases, each as (program . roots): one root alone, a root less,
or a step replaced by data."
  (define (pruned program roots)
    (cons (steps-for roots program) roots))
  (define values-of
    (fold (match-lambda*
            (((name form) bindings)
             (acons name (evaluate-in-reference form bindings) bindings)))
          '() program))
  (define (as-data name)
    (let ((x (assq-ref values-of name)))
      (map (lambda (step)
             (if (eq? (first step) name)
                 `(,name (sample 1 ',(plain-shape x) ',(plain-type x)))
                 step))
           program)))
  (remove (lambda (candidate)
            (or (null? (cdr candidate))
                (equal? candidate (cons program roots))))
          (append
           (filter-map (match-lambda
                         ((name _) (pruned program (list name))))
                       program)
           (map (lambda (root) (pruned program (delq root roots))) roots)
           (filter-map (match-lambda
                         ((_ ('sample . _)) #f)
                         ((name _) (pruned (as-data name) roots)))
                       (reverse program)))))

(define (report program roots text)
  "Return TEXT, the complaint about PROGRAM, or that about a smaller case, with
the Scheme that shows it."
  (or (any (match-lambda
             ((program . roots)
              (and=> (complaint program roots)
                     (lambda (text) (report program roots text)))))
           (simplifications program roots))
      (format #f "~a~%~a" text (program->text program roots))))

(define (seeds-to-check seed count)
  "Return the first seed and the count: these, unless TEST_GRAPHS gives others."
  (match (map string->number
              (string-split (or (getenv "TEST_GRAPHS") (number->string count))
                            #\:))
    (((? integer? count)) (values seed count))
    (((? integer? count) (? integer? seed)) (values seed count))
    (_ (error "TEST_GRAPHS must be COUNT or COUNT:SEED"))))

(define* (check-seeds first-seed count
                      #:key (place identity) fallback native?)
  "Check the variations of COUNT programs.  Print a line as each begins, so that
a crash can be traced, and a report of each that fails, up to five.  Return true
if none did.  PLACE and FALLBACK are as for run-contract.  With NATIVE?, only
compare native code with the interpreter."
  (define (check seed variation)
    (let*-values (((program roots) (random-program seed variation))
                  ((program) (steps-for roots program)))
      (format #t "running ~a ~a~%" seed variation)
      (force-output)
      (parameterize ((placer place) (fallback-placer fallback)
                     (checker (if native? check-natively check-program)))
        (let ((text (complaint program roots)))
          (when text
            (format #t "seed ~a, variation ~a: ~a~%" seed variation
                    (report program roots text)))
          (not text)))))
  (let loop ((seeds (iota count first-seed)) (failures 0))
    (if (or (null? seeds) (= failures 5))
        (zero? failures)
        (loop (cdr seeds)
              (if (every (lambda (variation) (check (car seeds) variation))
                         (variations-of (car seeds)))
                  failures
                  (1+ failures))))))
