;;; Train a 784-256-10 network on Fashion-MNIST with Adam, save its weights, and
;;; test them as reloaded.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile train.scm [--epochs N] [--weights FILE.npz] [--data FOLDER]

(add-to-load-path (dirname (current-filename)))

(use-modules (fashion-mnist)
             (morph)
             (morph optim)
             (ice-9 format)
             (ice-9 getopt-long)
             (srfi srfi-11))

(define (count? text)
  (let ((number (string->number text)))
    (and (exact-integer? number) (positive? number))))

(define options
  (getopt-long (command-line)
               `((epochs (value #t) (predicate ,count?))
                 (weights (value #t))
                 (data (value #t)))))

(define epochs (string->number (option-ref options 'epochs "5")))
(define weights-file (option-ref options 'weights "fashion-mnist.npz"))
(define folder (option-ref options 'data default-folder))

(define batch-size 128)
(define first-rate 0.002)

(define images (read-images folder "train"))
(define labels (read-labels folder "train"))
(define test-images (read-images folder "t10k"))
(define test-labels (read-labels folder "t10k"))

;;; The network

(define (new-weights)
  (define (matrix rows columns)
    (morph* (/ (sqrt rows)) (morph-normal (list rows columns) #:dtype 'f32)))
  `(("w1" . ,(matrix 784 256))
    ("b1" . ,(morph-zeros '(256) #:dtype 'f32))
    ("w2" . ,(matrix 256 10))
    ("b2" . ,(morph-zeros '(10) #:dtype 'f32))))

(define (logits weights bytes)
  (define (layer x w b)
    (morph+ (morph-matmul x (assoc-ref weights w)) (assoc-ref weights b)))
  (let ((pixels (morph* (morph-cast bytes 'f32) 1/255)))
    (layer (morph-relu (layer pixels "w1" "b1")) "w2" "b2")))

(define (loss weights rows)
  (morph-mean (morph-cross-entropy (logits weights (morph-take images rows))
                                   (morph-take labels rows))))

(define (percent-right weights)
  (let ((guesses (morph-argmax (logits weights test-images) #:axis 1)))
    (* 100 (morph->scalar (morph-mean (morph= guesses test-labels))))))

;;; Training

;; The rate is a run-time argument, so changing it traces nothing again.
(define step
  (morph-jit
   (lambda (weights state rows rate)
     (optimizer-step (adam rate) state weights
                     ((morph-grad loss) weights rows)))))

(define total (morph-size labels))
(define batches (ceiling-quotient total batch-size))

(define (rate-at epoch batch)
  "Return a rate that falls evenly to nothing over all the epochs."
  (* first-rate (- 1 (/ (+ epoch (/ batch batches)) epochs))))

(define (run-epoch epoch weights state)
  "Return WEIGHTS and STATE after one pass over the images, in a random order."
  (define order (realize (morph-permutation total)))
  (define (rows batch)
    (let ((start (* batch batch-size)))
      (morph-index order (slice start (min total (+ start batch-size))))))
  (call-with-progress batches
    (lambda (advance)
      (let loop ((batch 0) (weights weights) (state state))
        (if (= batch batches)
            (values weights state)
            (let-values (((weights state)
                          (step weights state (rows batch)
                                (rate-at epoch batch))))
              (advance)
              (loop (1+ batch) weights state)))))))

(define (seconds)
  (/ (get-internal-real-time) 1.0 internal-time-units-per-second))

(define (train weights)
  (let loop ((epoch 0)
             (weights weights)
             (state (optimizer-init (adam first-rate) weights)))
    (if (= epoch epochs)
        weights
        (let*-values (((start) (seconds))
                      ((weights state) (run-epoch epoch weights state))
                      ((end) (seconds)))
          (format #t "epoch ~a: ~,3f seconds, ~,2f% right~%"
                  (1+ epoch) (- end start) (percent-right weights))
          (loop (1+ epoch) weights state)))))

(morph-seed! 1)
(morph-save weights-file (train (new-weights)))
(format #t "reloaded from ~a: ~,2f% right~%"
        weights-file (percent-right (morph-load weights-file)))
