;;; Train a 784-256-10 network on Fashion-MNIST with Adam, save its weights, and
;;; test them as reloaded.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile train.scm [--epochs N] [--batch N] [--weights FILE.npz]
;;;                        [--data FOLDER] [--device KIND]
;;;        mpirun -np N guile train.scm --mpi ...
;;; With --mpi, each rank takes a share of every batch.

(add-to-load-path (dirname (current-filename)))

(use-modules (fashion-mnist)
             (morph)
             (morph mpi)
             (morph optim)
             (script)
             (ice-9 format)
             (ice-9 getopt-long)
             (srfi srfi-1)
             (srfi srfi-11))

(define (count? text)
  (let ((number (string->number text)))
    (and (exact-integer? number) (positive? number))))

(define options
  (getopt-long (command-line)
               `((epochs (value #t) (predicate ,count?))
                 (batch (value #t) (predicate ,count?))
                 (weights (value #t))
                 (data (value #t))
                 (device (value #t))
                 (mpi))))

(define epochs (string->number (option-ref options 'epochs "5")))
(define weights-file (option-ref options 'weights "fashion-mnist.npz"))
(define folder (option-ref options 'data default-folder))
(define batch-size (string->number (option-ref options 'batch "128")))

(define first-rate 0.002)

;; Where a batch goes.  All else goes to the default placement.
(define batch-placement (make-parameter #f))

(define (read-part part placement)
  "Return the list of the images and the labels of PART."
  (list (morph-place (read-images folder part) placement)
        (morph-place (read-labels folder part) placement)))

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

(define (loss weights images labels)
  (morph-mean (morph-cross-entropy (logits weights images) labels)))

(define (score weights images labels)
  "Return a text that says how well WEIGHTS do."
  (let ((guesses (morph-argmax (logits weights images) #:axis 1)))
    (format #f "loss ~,4f, ~,2f% right"
            (morph->scalar (loss weights images labels))
            (* 100 (morph->scalar (morph-mean (morph= guesses labels)))))))

;;; Training

;; The rate is a run-time argument, so changing it traces nothing again.
(define step
  (morph-jit
   (lambda (weights state data order rate)
     (let ((rows (morph-place order (batch-placement))))
       (optimizer-step (adam rate) state weights
                       (apply (morph-grad loss) weights
                              (map (lambda (x) (morph-take x rows)) data)))))))

(define (run-epoch epoch weights state data)
  "Return WEIGHTS and STATE after one pass over DATA, in a random order."
  (define total (morph-size (second data)))
  (define batches (ceiling-quotient total batch-size))
  ;; Every rank draws the same order, and slices its own copy.
  (define order (first (morph-local (morph-permutation total))))
  (define (rows batch)
    (let ((start (* batch batch-size)))
      (morph-index order (slice start (min total (+ start batch-size))))))
  ;; It falls evenly to nothing over all the epochs.
  (define (rate batch)
    (* first-rate (- 1 (/ (+ epoch (/ batch batches)) epochs))))
  (call-with-progress batches
    (lambda (advance)
      (let loop ((batch 0) (weights weights) (state state))
        (if (= batch batches)
            (values weights state)
            (let-values (((weights state)
                          (step weights state data (rows batch) (rate batch))))
              (advance)
              (loop (1+ batch) weights state)))))))

(define (seconds)
  (/ (get-internal-real-time) 1.0 internal-time-units-per-second))

(define (train weights data test-data)
  (let loop ((epoch 0)
             (weights weights)
             (state (optimizer-init (adam first-rate) weights)))
    (if (= epoch epochs)
        weights
        (let*-values (((start) (seconds))
                      ((weights state) (run-epoch epoch weights state data))
                      ((end) (seconds)))
          (format #t "epoch ~a: ~,3f seconds, ~a~%"
                  (1+ epoch) (- end start) (apply score weights test-data))
          (loop (1+ epoch) weights state)))))

(define (main whole by-rows)
  (parameterize ((morph-default-placement whole)
                 (batch-placement by-rows))
    (define data (read-part "train" whole))
    (define test-data (read-part "t10k" by-rows))
    (format #t "this process holds ~a of the ~a test images~%"
            (morph-size (first (morph-local (second test-data))))
            (morph-size (second test-data)))
    (morph-seed! 1)
    (morph-save weights-file (train (new-weights) data test-data))
    (format #t "reloaded from ~a: ~a~%"
            weights-file (apply score (morph-load weights-file) test-data))))

(with-plain-errors
 (if (option-ref options 'mpi #f)
     (call-with-mpi
      (lambda ()
        ;; Every rank computes what is printed, but only the first is heard.
        (unless (zero? (mpi-rank))
          (set-current-output-port (%make-void-port "w")))
        (main (replicated (mpi-mesh)) (sharded (mpi-mesh) '(x)))))
     (let ((device (morph-device
                    (string->symbol (option-ref options 'device "cpu")))))
       (main device device))))
