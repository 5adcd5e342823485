;;; How time and memory grow with the size of programs, arrays and the heap, and
;;; what threads give.  `make bench-scale' prints each figure beside its limit.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (scale)
  #:use-module (ice-9 format)
  #:use-module (ice-9 match)
  #:use-module (ice-9 popen)
  #:use-module (morph)
  #:use-module (morph optim)
  #:use-module ((morph plan plan) #:select (make-plan))
  #:use-module (srfi srfi-1)
  #:use-module ((support usage) #:select (peak-resident-bytes))
  #:use-module (timing clock)
  #:export (main measure-program))

;;; Timing

(define (best thunk)
  (best-time thunk 2 0.2))

(define (heading title before after)
  (format #t "~%~40a~12@a~12@a~8@a~8@a~%" title before after "ratio" "limit"))

(define* (report name before after #:key at-most at-least (unit 1e-6))
  "Print two figures in UNIT, and their ratio beside its limit if it has one."
  (let ((ratio (if at-least (/ before after) (/ after before))))
    (format #t "  ~38a~12,2f~12,2f~8,2f~8@a~a~%" name (/ before unit)
            (/ after unit) ratio (or at-most at-least "")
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

;;; Ten times the steps, layers, rows or leaves.  Each program takes that count,
;;; makes its inputs, and returns the thunk to measure.

(define (stepping size step)
  (lambda (count)
    (let ((start (numbers size)))
      (lambda ()
        (do ((left count (1- left))
             (x start (step x)))
            ((zero? left) (realize x)))))))

(define (relax x)
  (morph+ (morph* x 0.5) 1))

(define (smooth x)
  (morph-set x (morph* 0.5 (morph+ (morph-index x (slice #f -2))
                                   (morph-index x (slice 2 #f))))
             (slice 1 -1)))

(define (add-noise x)
  (morph+ x (morph-normal (morph-shape x) #:dtype 'f32)))

(define (deep transform)
  (lambda (count)
    (define x (numbers 64 64))
    (define weights (list-tabulate count (lambda (_) (numbers 64 64))))
    (define (layer w x)
      (morph+ x (morph-tanh (morph-matmul (morph-layer-norm x) w))))
    (define f (transform (lambda (weights) (morph-sum (fold layer x weights)))))
    (lambda () (realize (f weights)))))

(define (on-rows f)
  (lambda (count)
    (let ((x (numbers count 500)))
      (lambda () (realize (f x))))))

(define (row-count x)
  (vector-ref (morph-shape x) 0))

(define (gradient-through parts)
  (define (loss x)
    (apply morph+ (map (compose morph-sum morph-square) (parts x))))
  (on-rows (morph-grad loss)))

(define (slices x)
  (list-tabulate (row-count x) (lambda (i) (morph-index x (slice i (1+ i))))))

(define (accumulate-rows x)
  (fold (lambda (i x)
          (morph-set x (morph+ (morph-index x (1- i)) (morph-index x i)) i))
        x (iota (1- (row-count x)) 1)))

(define (small-arrays count)
  (list-tabulate count (lambda (_) (numbers 4))))

(define (doubling count)
  (let ((params (small-arrays count))
        (double (morph-jit (lambda (params)
                             (map (lambda (x) (morph* (morph-donate x) 2))
                                  params)))))
    (lambda () (set! params (double params)))))

(define (adam-steps transform)
  (lambda (count)
    (let* ((params (small-arrays count))
           (optimizer (adam 0.01))
           (state (optimizer-init optimizer params))
           (step (transform (lambda (state params)
                              (optimizer-step optimizer state params params)))))
      (lambda ()
        (call-with-values (lambda () (step state params))
          (lambda results
            (realize results)
            (set! params (first results))
            (set! state (second results))))))))

;; By section, each program's name, smaller count and procedure.
(define programs
  `(("steps"
     ("4 elements, realized at each step" 100000
      ,(stepping 4 (compose realize relax)))
     ("4 elements, realized at the end" 100000 ,(stepping 4 relax))
     ("a stencil on 1,000 elements" 1000 ,(stepping 1000 smooth))
     ("a sum of random arrays of 400 KB" 100 ,(stepping 100000 add-noise)))
    ("layers"
     ("a residual network" 100 ,(deep identity))
     ("its gradient" 100 ,(deep morph-grad))
     ("its jitted gradient" 100 ,(deep (compose morph-jit morph-grad))))
    ("rows"
     ("a gradient through slices" 100 ,(gradient-through slices))
     ("a gradient through morph-unstack" 100 ,(gradient-through morph-unstack))
     ("a gradient through morph-split" 100
      ,(gradient-through (lambda (x) (morph-split x (row-count x)))))
     ;; Fewer would fit in pages that the process has touched already.
     ("morph-set of each row" 2000 ,(on-rows accumulate-rows))
     ("a gradient through morph-set" 200
      ,(on-rows (morph-grad (compose morph-sum morph-square accumulate-rows)))))
    ("leaves"
     ("jitted, donating" 1000 ,doubling)
     ("Adam" 1000 ,(adam-steps identity))
     ("jitted Adam" 1000 ,(adam-steps morph-jit)))))

;; Seconds for a process: a program that is far from linear might never end.
(define time-limit 60)

(define (measure-program section name count)
  "Write the seconds of a program's first call and of later ones, and the bytes
that its inputs and first call add to the peak of this process."
  (match (assoc-ref (assoc-ref programs section) name)
    ((_ prepare)
     (alarm time-limit)
     ;; What a process does only once would flatter the ratio.
     ((prepare 2))
     (let* ((before (peak-resident-bytes))
            (thunk (prepare count))
            (first-call (seconds-for thunk 1))
            (bytes (- (peak-resident-bytes) before)))
       (write (list first-call (best-time thunk 1 0.2) (* 1.0 bytes)))))))

(define (measure-afresh . arguments)
  "Return the figures of measure-program from a new process, or #f if it fails."
  (let* ((call `((@ (scale) measure-program) ,@arguments))
         (port (open-pipe* OPEN_READ (getenv "GUILE") "-c"
                           (object->string call)))
         (figures (read port)))
    (and (zero? (close-pipe port)) figures)))

(define (least-figures . arguments)
  "Return the least of each figure over three processes, or #f if one fails."
  (let loop ((runs '()))
    (if (= (length runs) 3)
        (apply map min runs)
        (and=> (apply measure-afresh arguments)
               (lambda (figures) (loop (cons figures runs)))))))

(define (growth section)
  (heading (string-append "Ten times the " section) "few" "many")
  (for-each
   (match-lambda
     ((name count _)
      (format #t "~a, ~:d and ~:d~%" name count (* 10 count))
      (let* ((few (least-figures section name count))
             (many (and few (least-figures section name (* 10 count)))))
        (if many
            (for-each (lambda (figure unit few many)
                        (report figure few many #:at-most 12 #:unit unit))
                      '("first call (ms)" "later calls (ms)" "memory (MB)")
                      '(1e-3 1e-3 1e6) few many)
            (format #t "  failed, or took over ~a s: missed~%" time-limit)))))
   (assoc-ref programs section)))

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
  `(,@(map (lambda (section) (cons section (lambda () (growth section))))
           (map car programs))
    ("planning" . ,planning)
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
