;;; Looking at graphs and plans, and at where the time goes.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops inspection)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph trees)
  #:use-module (morph plan buffers)
  #:use-module (morph plan describe)
  #:use-module (morph plan groups)
  #:use-module (morph plan overwrite)
  #:use-module (morph plan plan)
  #:use-module (morph plan steps)
  #:use-module (morph primitives map)
  #:use-module (morph run cache)
  #:use-module (morph run realize)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-4)
  #:use-module (srfi srfi-11)
  #:autoload (morph plan nested) (step-plans)
  #:autoload (morph sharding run) (local-roots)
  #:export (morph-plan-stats
            morph-explain
            morph->dot
            morph-profile))

;; Loading (ice-9 format) is slow and replaces the core's format, so wait.
(define (report port . arguments)
  (apply (module-ref (resolve-interface '(ice-9 format)) 'format)
         port arguments))

(define (tree-plan tree)
  "Return the plan that realizing TREE would run, and a procedure that gives the
values of its sizes; or #f if there is no need."
  (let* ((roots (pending (tree-morphisms tree)))
         (roots (if (on-meshes? roots) (local-roots roots) roots)))
    (if (pair? roots)
        (call-with-values (lambda () (find-plan roots))
          (lambda (plan frame)
            (values plan (lambda (size)
                           (evaluate-size size (frame-values plan frame))))))
        (values #f #f))))

(define (kernel-count plan)
  (count (lambda (step) (not (step-piece? step))) (plan-steps plan)))

(define (check-port port)
  (unless (and (output-port? port) (not (port-closed? port)))
    (raise-morph-error 'value "expected an open output port, got ~a"
                       (brief port))))

(define-operation (morph-plan-stats tree)
  "Return an alist about the plan for @var{tree}, without running it:
@code{kernels}, the passes over data, and @code{scratch-bytes}, the most memory
that it needs beside its results."
  (let-values (((plan value) (tree-plan tree)))
    `((kernels . ,(if plan (kernel-count plan) 0))
      (scratch-bytes . ,(if plan (value (plan-scratch-bytes plan)) 0)))))

(define (buffer-names plan)
  "Return an alist from PLAN's buffers to names such as input-2."
  (append-map (lambda (kind)
                (let ((buffers (filter (lambda (buffer)
                                         (eq? (buffer-kind buffer) kind))
                                       (plan-buffers plan))))
                  (map (lambda (buffer number)
                         (cons buffer (simple-format #f "~a-~a" kind number)))
                       buffers (iota (length buffers) 1))))
              '(input scratch result)))

(define (control-step? step)
  (and=> (step-call step) kernel-call-control))

(define (explain-steps plan margin port)
  (let ((names (buffer-names plan)))
    (for-each (lambda (step number)
                (explain-step plan step number names margin port))
              (plan-steps plan) (iota (length (plan-steps plan)) 1))))

(define (explain-step plan step number names margin port)
  (define (buffers accesses)
    (delete-duplicates
     (filter-map (lambda (access)
                   (and (access-buffer access)
                        (assq-ref names (real-buffer (access-buffer access)))))
                 accesses)
     eq?))
  (define (line label items)
    (when (pair? items)
      (report port "~a   ~7a~{ ~a~}~%" margin label items)))
  (report port "~a~a. ~a, ~a~:[~;, as part of one pass~]~%"
          margin number (step-title step)
          (cond ((step-on-host? step) "in Scheme")
                ((eq? (step-device step) cpu-device)
                 (simple-format #f "on cpu (~a)" (%cpu-variant)))
                (else (string-append "on " (device-title (step-device step)))))
          (step-piece? step))
  (line "fuses" (step-operations step))
  (line "reads" (buffers (remove access-written? (step-accesses step))))
  (line "writes" (buffers (filter access-written? (step-accesses step))))
  (let ((status (%native-status (plan-pointer plan) (1- number)
                                (not (string-null? margin)))))
    (line "native" (case status
                     ((#f) '())
                     ((#t) '(yes))
                     (else (list "no:" status)))))
  (when (control-step? step)
    (let ((plans (step-plans step)))
      (for-each (lambda (plan title)
                  (report port "~a   ~a~%" margin title)
                  (explain-steps plan (string-append margin "     ") port))
                plans (if (null? (cdr plans)) '(body) '(then else))))))

(define-operation (morph-explain tree #:optional (port (current-output-port)))
  "Describe on @var{port} the plan for @var{tree}, without running it: its
kernels, what is fused into each, who runs it, and its buffers."
  (check-port port)
  (let-values (((plan value) (tree-plan tree)))
    (if plan
        (let ((names (buffer-names plan)))
          (report port "~a kernel~:p, ~a bytes of scratch~%" (kernel-count plan)
                  (value (plan-scratch-bytes plan)))
          (explain-steps plan "" port)
          (for-each (lambda (pair)
                      (unless (eq? (buffer-kind (car pair)) 'input)
                        (report port "~a: ~a ~a, ~a bytes~%" (cdr pair)
                                (value (buffer-count (car pair)))
                                (buffer-dtype (car pair))
                                (value (buffer-bytes (car pair))))))
                    names))
        (display "nothing to compute\n" port))))

(define (node-label node)
  (simple-format
   #f "~a\\n~a ~a"
   (case (if (concrete? node) 'buffer (kind-of node))
     ((buffer) 'buffer)
     ((map) (op-name (params-of node)))
     ((constant) (argument-of node))
     ((reduce) (params-of node))
     (else (primitive-name (primitive-of node))))
   (if (pair? (dtype-of node)) (map car (dtype-of node)) (dtype-of node))
   (vector->list (shape-of node))))

(define-operation (morph->dot tree #:optional (port (current-output-port)))
  "Write the graph of @var{tree} to @var{port}, in the language of Graphviz."
  (define count 0)
  (define (write-node node operands)
    (set! count (1+ count))
    (simple-format port "  n~a [label=\"~a\"~a];\n" count (node-label node)
                   (if (concrete? node) ", shape=box" ""))
    (for-each (lambda (operand)
                (simple-format port "  n~a -> n~a;\n" operand count))
              operands)
    count)
  (check-port port)
  (let ((roots (tree-morphisms tree)))
    (display "digraph morphism {\n" port)
    (for-each (lambda (root)
                (simple-format port "  n~a [peripheries=2];\n" root))
              (fold-graph write-node roots))
    (display "}\n" port)))

(define (print-profile totals seconds port)
  "Print TOTALS, an alist from descriptions to (runs seconds bytes flops)."
  (report port "~10@a ~8@a ~8@a ~8@a  kernel~%" "ms" "runs" "GB/s" "GFLOP/s")
  (for-each (lambda (row)
              (let ((nanoseconds (max 1 (* 1e9 (third row)))))
                (report port "~10,3f ~8d ~8,1f ~8,1f  ~a~%" (* 1e3 (third row))
                        (second row) (/ (fourth row) nanoseconds)
                        (/ (fifth row) nanoseconds) (first row))))
            (sort totals (lambda (a b) (> (third a) (third b)))))
  (report port "~10,3f in all, of which ~,3f outside kernels~%" (* 1e3 seconds)
          (* 1e3 (max 0 (- seconds (apply + (map third totals)))))))

(define (step-description step)
  (let ((names (delete-duplicates (step-operations step) eq?)))
    (report #f "~a~:[~;:~]~{ ~a~}" (step-title step) (pair? names) names)))

(define* (morph-profile thunk #:optional (port (current-output-port)))
  "Call @var{thunk} and return its values.  Print on @var{port} the time, GB/s
and GFLOP/s of each kernel that it has run."
  ;; From each step to its runs, and their time, bytes and operations.
  (define times (make-hash-table))
  (define* (observe plan seconds sizes #:optional (runs 1))
    (define in-place? (overwriting-predicate (plan-overwrites plan)))
    (for-each (lambda (step seconds)
                ;; The steps of a loop's body are reported themselves.
                (unless (control-step? step)
                  (hashq-set! times step
                              (map + (hashq-ref times step '(0 0 0 0))
                                   (list runs seconds
                                         (* runs (step-bytes step sizes
                                                             (in-place? step)))
                                         (* runs (step-flops step sizes)))))))
              (plan-steps plan) (f64vector->list seconds)))
  (define (totals)
    (let ((rows (make-hash-table)))
      (hash-for-each
       (lambda (step sum)
         (let ((key (step-description step)))
           (hash-set! rows key (map + (hash-ref rows key '(0 0 0 0)) sum))))
       times)
      (hash-map->list cons rows)))

  (with-origin 'morph-profile
    (check-port port)
    (unless (thunk? thunk)
      (raise-morph-error 'value "expected a procedure of no arguments, got ~a"
                         (brief thunk))))
  (let* ((start (get-internal-real-time))
         (results (with-fluids ((step-observer observe))
                    (call-with-values thunk list)))
         (seconds (/ (- (get-internal-real-time) start)
                     1.0 internal-time-units-per-second)))
    (print-profile (totals) seconds port)
    (apply values results)))
