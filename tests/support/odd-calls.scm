;;; Calling each public procedure with arguments that are wrong.  Calls that it
;;; accepts are found first, and then spoiled, so that one bad argument gets
;;; past the checks of the others.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support odd-calls)
  #:use-module (ice-9 exceptions)
  #:use-module (ice-9 match)
  #:use-module (ice-9 regex)
  #:use-module (morph)
  #:use-module (morph blas)
  #:use-module (srfi srfi-1)
  #:use-module (support harness)
  #:use-module ((support interface) #:select (public-modules))
  #:use-module (support manual)
  #:use-module (support odd-arguments)
  #:export (public-procedures
            try-procedures
            calls-that-need-numbers))

(define (pick items)
  (list-ref items (random (length items))))

(define (one-in? n)
  (zero? (random n)))

;;; The procedures, and their parameters as the manual gives them

(define (public-procedures)
  "Return an alist of the name and value of each."
  (sort (append-map
         (lambda (module)
           (filter (compose procedure? cdr)
                   (module-map (lambda (name variable)
                                 (cons name (variable-ref variable)))
                               (resolve-interface module))))
         public-modules)
        (lambda (a b)
          (string<? (symbol->string (car a)) (symbol->string (car b))))))

(define definitions (manual-definitions))

(define (names-in text pattern)
  (map (lambda (found) (string->symbol (match:substring found 1)))
       (list-matches pattern text)))

(define (parameters-of name)
  "Return the names of NAME's positional parameters, and of its keywords."
  ;; A Guile parameter is defined as a variable.
  (let ((text (or (assq-ref definitions name) " [value]")))
    (values (names-in (string-take text (or (string-index text #\#)
                                            (string-length text)))
                      "[[ ]([a-z][^][ ]*)")
            (names-in text "#:([^] ]+)"))))

;;; Arguments

(define (usual-arguments procedure positional keywords)
  (define required
    (min (car (procedure-minimum-arity procedure)) (length positional)))
  (define count
    (+ required (random (1+ (- (length positional) required)))))
  (append (map (compose pick usual-values) (take positional count))
          (append-map (lambda (name)
                        (list (symbol->keyword name)
                              (pick (usual-values name))))
                      (filter (lambda (_) (one-in? 5)) keywords))))

(define (spoil-one items)
  (let ((place (random (length items))))
    (append (take items place)
            (list (spoil (list-ref items place)))
            (drop items (1+ place)))))

(define (spoil expression)
  "Return something else than EXPRESSION: often much like it."
  (match (and (not (one-in? 3)) expression)
    ((? array-expression?) (pick (array-changes expression)))
    ((? exact-integer?) (pick odd-integers))
    (('quote (items ..1))
     (spoil `(list ,@(map (lambda (x) (if (number? x) x `',x)) items))))
    (((and maker (or 'list 'cons)) items ..1) (cons maker (spoil-one items)))
    (_ (pick odd-values))))

(define (spoil-arguments arguments keywords)
  (define-values (positional named) (break keyword? arguments))
  (define names
    (delete-duplicates (append (filter keyword? named)
                               (map symbol->keyword keywords))))
  (cond ((and (one-in? 6) (any array-expression? arguments))
         ;; The same change to all, so that they still agree.
         (let ((change (random (length (array-changes #f)))))
           (map (lambda (x)
                  (if (array-expression? x)
                      (list-ref (array-changes x) change)
                      x))
                arguments)))
        ((and (pair? names) (one-in? 20))
         (append arguments '(#:unknown 1)))
        ((and (pair? names) (or (null? positional) (one-in? 2)))
         (let ((name (pick names)))
           (append arguments
                   (list name
                         (spoil (match (memq name named)
                                  ((_ value . _) value)
                                  (_ (pick (usual-values
                                            (keyword->symbol name))))))))))
        ((pair? positional) (append (spoil-one positional) named))
        (else arguments)))

(define thunks (make-hash-table))

(define (evaluate expression)
  ((or (hash-ref thunks expression)
       (hash-set! thunks expression
                  (eval `(lambda () ,expression)
                        (resolve-module '(support odd-arguments)))))))

;;; One call

(define (mentions? symbol tree)
  (or (eq? tree symbol)
      (and (pair? tree)
           (or (mentions? symbol (car tree)) (mentions? symbol (cdr tree))))))

(define (use result)
  "Do with RESULT what a program would do next."
  (cond ((array-morphism? result) (realize result))
        ((procedure? result)
         (call-with-values (lambda () (result (morph-ones '(2 2))))
           (lambda results (for-each use (remove procedure? results)))))
        ((and (list? result) (every array-morphism? result))
         (realize result))))

(define (with-time-limit seconds thunk)
  "Call THUNK, or throw to too-long after SECONDS of processor time."
  (define running? #t)
  (define end
    (+ (get-internal-run-time) (* seconds 1/2 internal-time-units-per-second)))
  ;; The signal may be a late one, from an earlier call.
  (sigaction SIGPROF (lambda (_)
                       (when (and running? (> (get-internal-run-time) end))
                         (throw 'too-long))))
  (dynamic-wind
    (lambda ()
      ;; This one ends the process, if the other is not heard.
      (alarm 120)
      (setitimer ITIMER_PROF 0 0 0 (inexact->exact (round (* seconds 1e6)))))
    thunk
    (lambda ()
      (set! running? #f)
      (setitimer ITIMER_PROF 0 0 0 0))))

(define (outcome procedure call)
  "Make CALL, and return accepted, refused, stopped, or a fault's description."
  ;; Work on a vast array, or a loop, may rightly take hours, but it must be
  ;; stoppable.
  (define patience
    (cond ((mentions? 'vast call) 0.02)
          ((memq (car call) '(morph-for morph-while)) 0.5)
          (else #f)))
  (define transform?
    (and (not (eq? (car call) 'morph-vjp))
         (memq 'f (parameters-of (car call)))))
  (define (run)
    (call-with-values
        (lambda () (apply procedure (map evaluate (cdr call))))
      (lambda results
        (for-each use (if transform? results (remove procedure? results)))
        'accepted)))
  (define (judge exception)
    (cond ((morph-error? exception) 'refused)
          ((and patience (eq? (exception-kind exception) 'too-long)) 'stopped)
          (else (describe-exception exception))))
  (catch 'out-of-memory
    (lambda ()
      (with-exception-handler judge
        (lambda () (with-time-limit (or patience 5) run))
        #:unwind? #t))
    (const "Guile ran out of memory")))

(define (undisturbed thunk)
  "Call THUNK in silence, and undo what it sets."
  (let* ((backend (active-blas-backend))
         (void (%make-void-port "w"))
         (result (parameterize ((morph-threads (morph-threads))
                                (morph-default-placement
                                 (morph-default-placement))
                                (current-output-port void)
                                (current-error-port void)
                                (current-warning-port void))
                   (with-extents ((extent-in-force 1)) (thunk)))))
    (register-blas-backend! backend)
    (enable-blas!)
    result))

;;; Many calls

(define (starts-mpi? call)
  (and (eq? (car call) 'call-with-mpi)
       (procedure? (false-if-exception (evaluate (cadr call))))))

(define (good-arguments name wanted draw accepted?)
  "Return lists of arguments for NAME that are ACCEPTED?: its usual ones, or
else up to WANTED from the thunk DRAW."
  (define (search wanted tries)
    (if (or (zero? wanted) (zero? tries))
        '()
        (let ((arguments (draw)))
          (if (accepted? arguments)
              (cons arguments (search (1- wanted) (1- tries)))
              (search wanted (1- tries))))))
  (match (filter (lambda (call) (eq? (car call) name)) usual-calls)
    (() (search wanted 60))
    (calls (filter accepted? (map cdr calls)))))

(define (try-procedure name procedure count report)
  (define-values (positional keywords) (parameters-of name))
  (define (try arguments)
    (let ((call (cons name arguments)))
      (and (not (starts-mpi? call))
           (begin
             (report call)
             (let ((result (undisturbed (lambda () (outcome procedure call)))))
               (report result)
               (eq? result 'accepted))))))
  (define (draw . _)
    (usual-arguments procedure positional keywords))
  (define good (good-arguments name (+ 2 (quotient count 40)) draw try))
  (do ((i 0 (1+ i)))
      ((or (= i count) (and (null? positional) (null? keywords))))
    (let ((once (spoil-arguments (if (null? good) (draw) (pick good))
                                 keywords)))
      (try (if (one-in? 5) (spoil-arguments once keywords) once)))))

(define (try-procedures first count seed log)
  "Make COUNT bad calls of each procedure from the one of index FIRST on.  Write
to the file LOG each call before it is made, and then its outcome."
  (define port (open-output-file log))
  (define (report object)
    (write object port)
    (newline port)
    (force-output port))
  (setrlimit 'core 0 0)
  (for-each (match-lambda
              ((name . procedure)
               (set! *random-state*
                     (seed->random-state (simple-format #f "~a ~a" seed name)))
               (try-procedure name procedure
                              ;; Each picture starts a program.
                              (if (string-prefix? "plot" (symbol->string name))
                                  (quotient count 2)
                                  count)
                              report)))
            (drop (public-procedures) first)))

;;; Arrays of rank 0 for numbers

(define (with-arrays expression)
  (match expression
    ((? number?) `(morph ,expression))
    (('quote (items ..1))
     `(list ,@(map (lambda (x) (with-arrays (if (number? x) x `',x))) items)))
    (_ expression)))

(define (calls-that-need-numbers name procedure)
  "Return calls of NAME that fail only for having arrays of rank 0 for numbers."
  (define-values (positional keywords) (parameters-of name))
  (define (accepted? arguments)
    (eq? 'accepted
         (undisturbed (lambda () (outcome procedure (cons name arguments))))))
  (define (with-each-keyword arguments)
    (append-map (lambda (keyword)
                  (let ((keyword (symbol->keyword keyword)))
                    (map (lambda (value) `(,@arguments ,keyword ,value))
                         (if (memq keyword arguments) '() '(1 0.5)))))
                (remove (lambda (name)
                          (string-suffix? "?" (symbol->string name)))
                        keywords)))
  (set! *random-state* (seed->random-state (symbol->string name)))
  (let ((good (good-arguments name 3
                              (lambda ()
                                (usual-arguments procedure positional '()))
                              accepted?)))
    (filter-map (lambda (arguments)
                  (let ((changed (map with-arrays arguments)))
                    (and (not (equal? changed arguments))
                         (not (accepted? changed))
                         (accepted? arguments)
                         (cons name changed))))
                (if (null? good) '()
                    (append good (with-each-keyword (car good)))))))
