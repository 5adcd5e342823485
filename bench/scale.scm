;;; How time grows with the size of arrays, graphs, loops and the heap, and what
;;; threads give.  `make bench-scale' prints each figure beside its limit.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (scale)
  #:use-module (ice-9 format)
  #:use-module (ice-9 match)
  #:use-module (ice-9 popen)
  #:use-module (morph)
  #:use-module (morph optim)
  #:use-module ((morph plan plan) #:select (make-plan))
  #:use-module (srfi srfi-1)
  #:use-module (timing clock)
  #:export (main))

;;; Timing

(define (best thunk)
  (best-time thunk 0.5))

(define (heading title before after)
  (format #t "~%~40a~12@a~12@a~8@a~8@a~%" title before after "ratio" "limit"))

(define* (report name before after #:key at-most at-least)
  "Print two times, and their ratio beside its limit if it has one."
  (let ((ratio (if at-least (/ before after) (/ after before))))
    (format #t "  ~38a~12,2f~12,2f~8,2f~8@a~a~%" name (* 1e6 before)
            (* 1e6 after) ratio (or at-most at-least "")
            (if (<= (or at-least 0) ratio (or at-most +inf.0)) "" "  missed"))
    (force-output)))

(define (numbers . shape)
  "Return a concrete f32 array of SHAPE, with elements from -1 to 1."
  (realize (morph-reshape (morph-cast (morph-sin (morph-iota (apply * shape)))
                                      'f32)
                          shape)))

(define-syntax-rule (workloads (x) (name expression) ...)
  (list (cons name (lambda (x) (lambda () (realize expression)))) ...))

;;; Ten times the elements

(define (elements)
  (heading "Elements, f32 (us)" "10^7" "10^8")
  (let ((small (numbers 10000 1000))
        (large (numbers 100000 1000)))
    (for-each (match-lambda
                ((name . prepare)
                 (report name (best (prepare small)) (best (prepare large))
                         #:at-most 12)))
              (workloads (x)
                ("x * x + 1" (morph+ (morph* x x) 1))
                ("sum of all" (morph-sum x))
                ("sums of columns" (morph-sum x #:axis 0))
                ("softmax of rows" (morph-softmax x))
                ("running sums of rows" (morph-cumsum x))
                ("transposed * 2" (morph* (morph-transpose x) 2))))))

;;; Ten times the nodes

(define (sum-in-pairs terms)
  (if (null? (cdr terms))
      (car terms)
      (call-with-values (lambda () (split-at terms (quotient (length terms) 2)))
        (lambda (left right)
          (morph+ (sum-in-pairs left) (sum-in-pairs right))))))

(define (layers x)
  "Return X after 25 layers of 4 nodes each."
  (fold (lambda (weights x)
          (morph-tanh (morph+ (morph-matmul x weights) x)))
        x (list-tabulate 25 (lambda (_) (numbers 4 4)))))

;; Each makes the roots of a graph that has about 100 nodes for each of COUNT.
(define graphs
  (let ((leaves (lambda (count)
                  (list-tabulate count (lambda (_) (numbers 4 4))))))
    `(("one expression"
       . ,(lambda (count) (list (sum-in-pairs (leaves (* 50 count))))))
      ("many results"
       . ,(lambda (count) (map morph-exp (leaves (* 50 count)))))
      ("many reductions"
       . ,(lambda (count)
            (list (sum-in-pairs (map morph-sum (leaves (* 33 count)))))))
      ("many pieces"
       . ,(lambda (count)
            (list (morph-concat (map morph-exp (leaves (* 50 count)))))))
      ("layers of products"
       . ,(lambda (count) (list (sum-in-pairs (map layers (leaves count)))))))))

(define (planning)
  (heading "Planning, by nodes (us)" "10^3" "10^4")
  (for-each (match-lambda
              ((name . make-roots)
               (define (time count)
                 (let ((roots (make-roots count)))
                   (best (lambda () (make-plan roots)))))
               (report name (time 10) (time 100) #:at-most 12)))
            graphs))

;;; Ten times the steps

(define (loops)
  (heading "A loop on 4 elements, by steps (us)" "10^5" "10^6")
  (for-each (match-lambda
              ((name . finish-step)
               (define (run steps)
                 (do ((left steps (1- left))
                      (x (numbers 4) (finish-step (morph+ (morph* x 0.5) 1))))
                     ((zero? left) (realize x))))
               (report name (best (lambda () (run 100000)))
                       (best (lambda () (run 1000000))) #:at-most 12)))
            `(("realized at each step" . ,realize)
              ("realized at the end" . ,identity))))

;;; Ten times the arrays

(define (doubling params)
  (let ((double (morph-jit (lambda (params)
                             (map (lambda (x) (morph* (morph-donate x) 2))
                                  params)))))
    (lambda () (set! params (double params)))))

(define (adam-steps transform)
  (lambda (params)
    (let* ((optimizer (adam 0.01))
           (state (optimizer-init optimizer params))
           (step (transform (lambda (state params)
                              (optimizer-step optimizer state params params)))))
      (lambda ()
        (call-with-values (lambda () (step state params))
          (lambda results
            (realize results)
            (set! params (first results))
            (set! state (second results))))))))

(define (leaves)
  (heading "Trees, by arrays (us)" "200" "2000")
  (for-each (match-lambda
              ((name . prepare)
               (define (times count)
                 (let* ((params (list-tabulate count (lambda (_) (numbers 4))))
                        (step (prepare params))
                        (start (get-internal-real-time)))
                   (step)
                   (let ((ticks (- (get-internal-real-time) start)))
                     (list (/ ticks 1.0 internal-time-units-per-second)
                           (best step)))))
               ;; What a process does only once belongs to neither size.
               (times 2)
               (for-each (lambda (call few many)
                           (report (string-append name call) few many
                                   #:at-most 12))
                         '(", first call" ", later calls")
                         (times 200) (times 2000))))
            `(("jitted, donating" . ,doubling)
              ("Adam" . ,(adam-steps identity))
              ("jitted Adam" . ,(adam-steps morph-jit)))))

;;; Threads

(define (threads)
  (heading "Threads, 1024 x 1024 (us)" "one" "two")
  (for-each (match-lambda
              ((name . prepare)
               (define (time count)
                 (parameterize ((morph-threads count))
                   (best (prepare (numbers 1024 1024)))))
               (report name (time 1) (time 2) #:at-least 1.7)))
            (workloads (x)
              ("matrix product" (morph-matmul x x))
              ("attention" (attention-morphism x x x))
              ("sum of lgamma" (morph-sum (morph-lgamma x)))
              ("sort of rows" (morph-sort x)))))

(define (call-with-busy-core thunk)
  "Call THUNK while another process spins."
  (call-with-values
      (lambda () (pipeline '(("sh" "-c" "while kill -0 $PPID; do :; done"))))
    (lambda (from to pids)
      (dynamic-wind
        (const #t)
        thunk
        (lambda ()
          (kill (car pids) SIGTERM)
          (waitpid (car pids))
          (close-port from)
          (close-port to))))))

(define (everyday-work)
  "Return an alist from names to thunks."
  (append-map (lambda (side)
                (map (match-lambda
                       ((name . prepare)
                        (cons (format #f "~a, ~a x ~a" name side side)
                              (prepare (numbers side side)))))
                     (workloads (x)
                       ("x * x + 1" (morph+ (morph* x x) 1))
                       ("matrix product" (morph-matmul x x)))))
              '(2 128 512)))

(define (compare-work change . limit)
  "Time the everyday work as it is, and then in a thunk that CHANGE calls."
  (let* ((work (everyday-work))
         (time-all (lambda () (map (compose best cdr) work)))
         (before (time-all)))
    (for-each (lambda (name before after)
                (apply report name before after limit))
              (map car work) before (change time-all))))

(define (busy-core)
  (heading "Another process on one core (us)" "idle" "busy")
  (compare-work call-with-busy-core #:at-most 2.5))

;;; Other live data

(define (collections)
  (heading "Lists beside the arrays (us)" "none" "200 MB")
  (let ((before (best gc)))
    (compare-work
     (lambda (time-all)
       (let* ((lists (list-tabulate 1000 (lambda (_) (iota 12500))))
              (times (begin (report "one collection" before (best gc))
                            (time-all))))
         ;; This keeps them alive until now.
         (and (every pair? lists) times))))))

(define sections
  `(("planning" . ,planning) ("loops" . ,loops) ("leaves" . ,leaves)
    ("threads" . ,threads) ("busy-core" . ,busy-core) ("elements" . ,elements)
    ("collections" . ,collections)))

(define (main)
  "Run the sections that the command line names, or else all."
  (for-each (lambda (name)
              ((or (assoc-ref sections name)
                   (error "the sections are" (map car sections)))))
            (if (null? (cdr (command-line)))
                (map car sections)
                (cdr (command-line)))))
