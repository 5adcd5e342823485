;;; A transform gives what plain code gives, or says why it cannot.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 control)
             (ice-9 threads)
             (morph)
             (morph dlpack)
             (srfi srfi-1)
             (srfi srfi-71)
             (support counting)
             (support files)
             (support harness))

(define x (morph '(1. 2. 3.)))
(define (gradient f x) (morph-tree-map morph->list ((morph-grad f) x)))

(define (in-thread thunk) (join-thread (call-with-new-thread thunk)))

;; Like a pool's worker, which knows nothing of its callers' dynamic state.
(define outside (current-dynamic-state))
(define (in-worker thunk)
  (in-thread (lambda () (with-dynamic-state outside thunk))))

(define <layer> (make-record-type 'layer '(w scale)))
(define layer (record-constructor <layer>))
(define layer-w (record-accessor <layer> 'w))
(define layer-scale (record-accessor <layer> 'scale))

;;; Reading

(define readers
  `((morph->scalar . ,(lambda (x) (morph->scalar (morph-sum x))))
    (morph-ref . ,(lambda (x) (morph-ref x 0)))
    (morph->list . ,morph->list)
    (morph->srfi-4 . ,morph->srfi-4)
    (morph->array . ,morph->array)
    (realize-into! . ,(lambda (x) (realize-into! x (make-f64vector 3))))
    (morph->dlpack . ,morph->dlpack)
    (morph-write-csv . ,(lambda (x) (morph-write-csv (%make-void-port "w") x)))
    (morph-save . ,(lambda (x)
                     (call-in-scratch-folder
                      (lambda () (morph-save "x.npy" x)))))))

(test "no route reads an array that is being differentiated"
  (for-each
   (lambda (name read)
     (define (f x) (read (realize (morph* x 2))) (morph-sum x))
     (assert-error 'value name ((morph-grad f) x) "morph-stop-gradient")
     (assert-error 'value name (morph-jvp f (list x) (list x)))
     (assert-error 'value name (morph-vjp f x))
     (assert-error 'value name ((morph-jacobian (morph-checkpoint f)) x))
     (assert-equal '(1. 1. 1.)
                   (gradient (lambda (x)
                               (read (morph-stop-gradient x))
                               (morph-sum x))
                             x)))
   (map car readers) (map cdr readers)))

(test "booleans, integers and stopped values are read, and anything is shown"
  (assert-equal '(6. 6. 6.)
                (gradient (lambda (x)
                            (assert-true (morph-any? (morph> x 2)))
                            (assert-equal "#<morph f64 (3): (2.0 4.0 6.0)>"
                                          (format #f "~a" (morph* x 2)))
                            (morph* (morph->scalar (morph-argmax x))
                                    (morph->scalar
                                     (morph-stop-gradient (morph-max x)))
                                    (morph-sum x)))
                          x)))

(test "a value is read once its derivative has been taken, or has failed"
  (let ((kept #f))
    (define (keep! x) (set! kept (morph* x 2)) kept)
    ((morph-grad (lambda (x) (morph-sum (keep! x)))) x)
    (assert-elements (2. 4. 6.) kept)
    (false-if-exception ((morph-grad (lambda (x) (car (keep! x)))) x))
    (assert-elements (2. 4. 6.) kept)))

;;; Arguments

(test "an exact parameter is an error that gives its path, or is skipped"
  (define (f p) (morph+ (morph* 3 (car p)) (morph* 4 (cadr p))))
  (assert-error 'dtype 'morph-grad ((morph-grad f) '(10 0.5)) "10, at (0)")
  (assert-error 'dtype 'morph-grad
                ((morph-grad (const 1.))
                 `((b . 1.) (hidden ,(layer (morph '(1 2)) 1.))))
                "an array of s64, at (hidden 0 w) in argument 0")
  (assert-error 'dtype 'morph-vjp (morph-vjp f '(1/2 0.5)) "1/2")
  (for-each (lambda (transform)
              (assert-equal '(#f 4. #f)
                            (morph-tree-map
                             morph->list
                             ((transform f #:skip-integers? #t)
                              (list 10 0.5 #s32(1))))))
            (list morph-grad morph-jacobian)))

(test "records and hash tables are differentiated by"
  (let ((found ((morph-grad (lambda (p)
                              (morph-sum (morph* (layer-w p) (layer-scale p)))))
                (layer x 10.))))
    (assert-elements (10. 10. 10.) (layer-w found))
    (assert-elements 6. (layer-scale found)))
  (assert-elements 3. (layer-w ((morph-grad (lambda (p) (morph* 3 (layer-w p))))
                                (layer 1. 2.))))
  (let ((table (make-hash-table)))
    (hashq-set! table 'w x)
    (assert-elements (2. 4. 6.)
                     (hashq-ref ((morph-grad
                                  (lambda (table)
                                    (morph-sum
                                     (morph-square (hashq-ref table 'w)))))
                                 table)
                                'w))
    (assert-elements (2. 4. 6.)
                     (layer-w ((morph-vmap
                                (lambda (table)
                                  (layer (morph* 2 (hashq-ref table 'w)) 1.)))
                               table)))))

(test "jit sees what changes in a container"
  (let* ((table (make-hash-table))
         (traces 0)
         (f (morph-jit (lambda (table settings)
                         (set! traces (1+ traces))
                         (layer (morph* (hashq-ref table 'w) x
                                        (sqrt (layer-scale settings)))
                                'done))))
         (settings (layer 'none 1.)))
    (hashq-set! table 'w (morph 1.))
    (f table settings)
    (hashq-set! table 'w (morph 5.))
    (assert-elements (5. 10. 15.) (layer-w (f table (layer 'none 1.))))
    (assert-equal 1 traces)
    ((record-modifier <layer> 'scale) settings 4.)
    (assert-elements (10. 20. 30.) (layer-w (f table settings)))))

(test "jit refuses a container that it cannot look into"
  (for-each (lambda (object)
              (assert-error 'value 'morph-jit ((morph-jit (const x)) object)))
            (list (make-variable 1) (make-weak-key-hash-table) (make-fluid)
                  (make-array 1 2 2))))

(test "a number is treated alike with and without jit"
  (define (outcome f . arguments)
    (catch 'morph-error
      (lambda ()
        (let ((y (apply f arguments)))
          (list (morph-dtype y) (morph->list y))))
      (lambda (key origin template messages kinds) kinds)))
  (for-each
   (lambda (f)
     (for-each (lambda (a)
                 (for-each (lambda (s)
                             (assert-equal (outcome f a s)
                                           (outcome (morph-jit f) a s)))
                           '(0.5 300.0 -1.0)))
               (list #f32(1 2) #u8(1 2) (morph '(1 2) #:dtype 'f16))))
   (list (lambda (a s) (morph-cumsum a #:carry s))
         (lambda (a s) (morph-set a s 0))
         (lambda (a s) (morph-set a s (morph> a 1)))
         (lambda (a s) (morph-put a '(0) s))
         (lambda (a s) (morph-pad a 1 'constant s))
         (lambda (a s) (morph-full-like a s))
         (lambda (a s) (morph* a (morph-full '() s)))
         (lambda (a s) (morph* a (morph+ s)))
         (lambda (a s) (morph* a (morph-cast s 'f64)))
         (lambda (a s) (morph* a (morph-reshape s '())))
         (lambda (a s) (morph* a (morph-sum s)))
         (lambda (a s) (morph-clip a 0 s))
         (lambda (a s) (morph-where (morph> a 1) a s))
         (lambda (a s) (morph-stack (list (morph-max a) s)))
         (lambda (a s) (morph-axpy s a a))
         (lambda (a s) (morph-searchsorted a s))
         (lambda (a s) (morph-quantile a s))
         (lambda (a s) (morph-uniform 2 #:high s #:dtype 'f32
                                      #:key (morph-key 1)))
         (lambda (a s) (morph s #:dtype (morph-dtype a))))))

;;; Threads, coroutines and prompts

(test "a gradient goes through a jitted closure on any thread"
  (for-each (lambda (elsewhere)
              (assert-equal
               '(1. 2. 3.)
               (gradient (lambda (w)
                           (elsewhere
                            (lambda ()
                              ((morph-jit (lambda (b) (morph-sum (morph* w b))))
                               x))))
                         x)))
            (list in-thread in-worker)))

(test "a gradient goes through a coroutine"
  (assert-equal '(3. 12. 27.)
                (call-with-prompt 'yield
                  (lambda ()
                    (gradient (lambda (x)
                                (morph-sum
                                 (morph* x (abort-to-prompt 'yield x))))
                              x))
                  (lambda (resume v) (resume (morph* v v))))))

(test "a trace that has ended is not resumed"
  (call-with-prompt 'yield
    (lambda ()
      (gradient (lambda (x) (morph* (morph-sum x) (abort-to-prompt 'yield))) x))
    (lambda (resume)
      (assert-equal '(2. 2. 2.) (resume 2.))
      (assert-error 'unsupported 'morph-grad (resume 3.)))))

(test "the prompt after an error is outside the trace"
  (for-each
   (lambda (transform)
     (assert-equal
      '(#t 3 #t)
      (let/ec return
        (with-exception-handler
            (lambda (error)
              (return (list (concrete-array? (realize (morph+ x 1)))
                            (length (morph->list (morph-normal 3)))
                            (concrete-array? ((morph-jit morph-exp) x)))))
          (lambda () ((transform (lambda (x) (car x))) x))))))
   (list morph-jit morph-vmap morph-grad)))

;;; Effects

(test "jit draws afresh on a thread that it starts, and refuses another's draw"
  (define (noisy elsewhere)
    (morph-jit
     (lambda (x) (elsewhere (lambda () (morph+ x (morph-normal 3)))))))
  (let ((f (noisy in-thread)))
    (assert-false (morph-equal? (f x) (f x))))
  (assert-error 'value 'morph-jit ((noisy in-worker) x) "#:key"))

(test "each example draws its own numbers, unless there is a key"
  (define (distinct y)
    (length (delete-duplicates (morph->list (morph-flatten y)))))
  (define (noise x) (morph* x (morph-normal '())))
  (define ones (morph-ones '(3 4)))
  (let ((f (morph-jit (morph-vmap (morph-vmap noise)))))
    (assert-equal 24 (distinct (morph-stack (list (f ones) (f ones))))))
  (assert-equal 3 (distinct ((morph-vmap (morph-grad
                                          (lambda (x) (morph-sum (noise x)))))
                             ones)))
  (assert-equal 3 (distinct ((morph-vmap (lambda (x) (morph-uniform '())))
                             ones)))
  (assert-equal 1 (distinct ((morph-vmap
                              (lambda (x)
                                (morph-normal '() #:key (morph-key 1))))
                             ones))))

(test "morph-map calls its procedure once for each element, at once"
  (let* ((calls 0)
         (count (lambda (v) (set! calls (1+ calls)) calls))
         (y (morph-map count x)))
    (assert-equal 3 calls)
    (assert-elements 6. (morph-sum y))
    (assert-elements (1. 2. 3.) y)
    (assert-equal '(4. 5. 6.)
                  (gradient (morph-checkpoint
                             (lambda (x)
                               (morph-dot x (morph-map
                                             count (morph-stop-gradient x)))))
                            x))))

;;; Objects that change

(test "jit returns this call's record, where the traced call returned its own"
  (let ((f (morph-jit (lambda (x layer) (list (morph-exp x) layer)))))
    (for-each (lambda (own) (assert-true (eq? own (second (f x own)))))
              (list (layer #f 1) (layer #f 1)))))

(test "setting a field of a record that a transform has copied is an error"
  (define (step layer)
    ((record-modifier <layer> 'scale) layer 1)
    (morph-sum (layer-w layer)))
  (assert-error 'value 'morph-jit ((morph-jit step) (layer x #f)) "copy")
  (assert-error 'value 'morph-vmap ((morph-vmap step) (layer x #f)) "copy")
  (assert-error 'value 'morph-grad ((morph-grad step) (layer x #f))
                "copy"))

(test "jit sees a captured vector as it is at each call"
  (let* ((vector (f64vector 1 2 3 4))
         (w (make-morphism vector '(2 2) 'f64))
         (loss (lambda (v) (morph-sum (morph-matmul (morph* w 2) v))))
         (f (morph-jit
             (lambda (v)
               (list (loss v) ((morph-grad loss) v) (morph-sum (morph w))
                     ((morph-grad (lambda (u) (morph-sum (morph* u u v))))
                      (morph-index w 0)))))))
    (define (results)
      (map morph->list (f (morph '(1. 1.)))))
    (assert-equal '(20. (8. 12.) 10. (2. 4.)) (results))
    (f64vector-set! vector 0 11)
    (assert-equal '(40. (28. 12.) 20. (22. 4.)) (results))))

(test "jit keeps each state of a vector that the procedure refills"
  (let* ((vector (f64vector 0))
         (w (make-morphism vector '() 'f64))
         (f (morph-jit (lambda (x)
                         (fold (lambda (k x)
                                 (f64vector-set! vector 0 k)
                                 (morph* x w))
                               x '(2 5))))))
    (assert-elements (10. 20. 30.) (f x))
    (assert-elements (10. 20. 30.) (f x))))

(test "under jit, a length that follows from an extent is that of each call"
  (let* ((n (make-extent 'n #:capacity 3))
         (f (morph-jit
             (lambda (x) (morph-shape (morph-diff (morph-bound x 0 n)))))))
    (assert-equal '(#(1) #(2) #(0))
                  (map (lambda (k) (with-extents ((n k)) (f x))) '(2 3 1)))))

(test "an array that escapes from a gradient is an ordinary one"
  (let ((y (let/ec return (gradient (lambda (x) (return (morph* x 2))) x))))
    (assert-equal '(2. 4. 6.) (morph->list y))))
