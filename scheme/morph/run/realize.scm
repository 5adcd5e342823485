;;; Realization: giving morphisms their storage.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph run realize)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core size)
  #:use-module (morph core trace)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module ((morph graph trees) #:select (tree-morphisms))
  #:use-module (morph plan overwrite)
  #:use-module (morph plan plan)
  #:use-module (morph plan results)
  #:use-module (morph primitives place)
  #:use-module (morph run cache)
  #:use-module (morph run growth)
  #:use-module (morph run lingering)
  #:use-module (morph run pieces)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-4)
  #:re-export (step-observer)
  #:export (thread-count %thread-count
            execute
            pending
            on-meshes?
            realize-on-devices!
            realize-all!
            realize-at-once!
            call-for-gradient
            realized
            realized-contiguous
            check-readable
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

(define (execute-plainly plan frame)
  (let* ((observer (fluid-ref step-observer))
         (seconds (and observer (make-f64vector (length (plan-steps plan)) 0))))
    (run-plan plan frame (fluid-ref %thread-count) seconds)
    (when observer
      (observer plan seconds (frame-values plan frame)))))

(define (execute plan frame)
  "Run PLAN on FRAME, which then holds the results' storage."
  (if (null? (plan-overwrites plan))
      (execute-plainly plan frame)
      (call-overwriting (plan-overwrites plan) frame
                        (lambda () (execute-plainly plan frame)))))

(define (abandon-traces! x)
  "Close those traces of X whose procedures have been left."
  (when (traced? x)
    (for-each (lambda (abandon) (abandon))
              (filter-map trace-abandon (traces-of x)))))

(define (realize-quickly! roots checked?)
  (and (not (fluid-ref step-observer))
       (realize-by-cached-plan! roots (fluid-ref %thread-count) checked?)))

(define (realize-at-once! x)
  "Realize the morphism X if nothing about it is new or unusual, or return #f."
  (realize-quickly! (list x) #f))

(define (realize-by-plan! roots)
  (define-values (plan frame) (find-plan roots))
  (define more (%with-regretted roots (plan-dropped plan) frame))
  (cond ((eq? more roots)
         (execute plan frame)
         (deliver! (plan-results plan) (plan-dropped plan) frame))
        (else (realize-by-plan! more))))

(define (realize-on-devices! roots)
  "Realize ROOTS with one plan.  They are abstract, and depend on nothing that
is on a mesh."
  (unless (realize-quickly! roots #t)
    (realize-by-plan! roots)))

(define (realize-in-turn! nodes)
  (when (pair? nodes)
    (let ((node (car nodes))
          (rest (cdr nodes)))
      ;; The list must not keep a value alive after its last reader.
      (set-car! nodes #f)
      (unless (concrete? node)
        (realize-on-devices! (list node)))
      (realize-in-turn! rest))))

(define (on-meshes? morphisms)
  "Return a sharding if any of MORPHISMS is on a mesh, or depends on what is."
  (and (any-shardings?)
       (find sharding? (map placement-of (graph-nodes morphisms)))))

(define (fix-traced-sizes! x)
  "Make the traces of X hold only for the present values of their extents, since
X is about to be computed at those."
  (for-each (lambda (trace) (fix-sizes (trace-variables trace))) (traces-of x)))

(define* (realize-roots! roots #:optional unasked?)
  (for-each abandon-traces! roots)
  (for-each fix-traced-sizes! roots)
  (cond ((on-meshes? roots)
         => (lambda (sharding) (mesh-realize! sharding roots)))
        ((and (not unasked?) (realize-quickly! roots #t)))
        (else (call-with-values (lambda () (values-to-realize roots unasked?))
                (lambda (nodes in-turn?)
                  (if in-turn?
                      (realize-in-turn! nodes)
                      (realize-on-devices! nodes)))))))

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
        ((quantized? x) (realized (lazy-copy x)))
        (else (realize-roots! (list x)) x)))

(define (realized-contiguous x)
  "Return X, realized, if it is then contiguous; or else a contiguous copy."
  (let ((x (realized x)))
    (if (contiguous? x) x (realized (lazy-copy x)))))

(define (check-readable x)
  "Return X, unless reading its elements would cut a derivative."
  (abandon-traces! x)
  (when (being-differentiated? x)
    (raise-morph-error
     'value "the elements of an array that is being differentiated cannot be \
read: what is computed from them would have no derivative"
     #:hint "compute with the array itself; or if the elements are to be \
constants, read those of (morph-stop-gradient x)"))
  (fix-traced-sizes! x)
  x)

(define (on-host x)
  "Return X, realized, if its storage is the host's; or else a copy that is, for
Scheme to read.  Its shape has only integers."
  (define (host-copy)
    (let ((copy (planning (make-place x cpu-device))))
      ;; In one plan, an error on one rank reaches all that wait for the copy.
      (realize-all! (list x copy))
      (realized copy)))
  (realized (with-fixed-shape
             (if (on-host? (check-readable x)) (realized x) (host-copy)))))

(define (try thunk)
  "Return true unless THUNK fails.  Its error is for whoever asks for a value."
  (with-exception-handler (const #f) (lambda () (thunk) #t)
    #:unwind? #t #:unwind-for-type 'morph-error))

(define (realize-each! nodes)
  (for-each (lambda (node) (try (lambda () (realize-all! (list node))))) nodes))

(define (cut! nodes)
  (let ((roots (pending nodes)))
    (when (pair? roots)
      (realize-roots! roots #t))))

(define (with-lingering! realize! states)
  "Call REALIZE! on the list STATES, if it can be with the nodes that linger."
  (let ((others (if (and (pair? states) (not (on-meshes? states)))
                    (lingering-at-cut)
                    '())))
    (unless (and (pair? others)
                 (try (lambda () (realize! (append states others)))))
      (realize! states)
      (realize-each! others))))

(define (tend! node)
  (unless (or (planning?) (without-value? node))
    (let ((states (overgrown-nodes node)))
      ;; Once a gradient is cut, short stretches share their plans best.
      (when (pair? states)
        (cut-as-usual!))
      (with-lingering! cut! states))))

(define (call-for-gradient thunk)
  "Return the tree of morphisms that THUNK builds, with few cuts on the way.  If
they are then deep, they are realized together."
  (define (wanted? x)
    (and (not (donated? x)) (not (without-value? x)) (modest? x)))
  (let* ((tree (with-fluids ((%depth-limit gradient-depth-limit)) (thunk)))
         (results (tree-morphisms tree)))
    (when (and (any %too-deep? results) (not (planning?)))
      (with-lingering! (if (any traced? results) cut! realize-all!)
                       (pending (filter wanted? results))))
    tree))

(define (hasten! node)
  (realize-each! (if-harmless (list node))))

(define (review! time)
  (realize-each! (lingering-since time)))

(set-realizer! realize-all!)
(%set-limits! %depth-limit weight-limit tend! hasten! review! without-value?
              %planning?)
