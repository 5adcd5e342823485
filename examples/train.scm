;;; Train a network on Fashion-MNIST with Adam, save its weights, and test them
;;; as reloaded.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile train.scm [OPTION...]
;;;        mpirun -np N guile train.scm --mpi [OPTION...]
;;;
;;;   --network KIND     dense (784-256-10, the default), or convolutional, with
;;;                      batch norm and dropout
;;;   --epochs N         passes over the data, in all (5)
;;;   --batch N          images in a step (128)
;;;   --weights FILE     where the weights go (fashion-mnist.npz)
;;;   --checkpoint FILE  an .npz or .safetensors file that gets the whole state
;;;                      after each epoch.  If it exists, training goes on from
;;;                      it: with the same options, as if it had not stopped.
;;;   --until N          stop after that epoch, to go on later
;;;   --data FOLDER      the data set's four .gz files
;;;   --device KIND      cpu, cuda or opencl
;;;   --mpi              each rank takes a share of every batch
;;;
;;; The data are Zalando's 70,000 pictures of clothes, which Debian's package
;;; dataset-fashion-mnist puts in /usr/share/datasets/fashion-mnist.  Their home
;;; is https://github.com/zalandoresearch/fashion-mnist.

(add-to-load-path (dirname (current-filename)))

(use-modules (fashion-mnist)
             (morph)
             (morph mpi)
             (morph optim)
             (networks)
             (script)
             (ice-9 format)
             (ice-9 getopt-long)
             (ice-9 match)
             (srfi srfi-1)
             (srfi srfi-11))

(answer-help (current-filename))

(define (count? text)
  (let ((number (string->number text)))
    (and (exact-integer? number) (positive? number))))

(define options
  (getopt-long (command-line)
               `((network (value #t))
                 (epochs (value #t) (predicate ,count?))
                 (until (value #t) (predicate ,count?))
                 (batch (value #t) (predicate ,count?))
                 (weights (value #t))
                 (checkpoint (value #t))
                 (data (value #t))
                 (device (value #t))
                 (mpi))))

(define epochs (string->number (option-ref options 'epochs "5")))
(define last-epoch
  (min epochs
       (or (and=> (option-ref options 'until #f) string->number) epochs)))
(define checkpoint-file (option-ref options 'checkpoint #f))
(define weights-file (option-ref options 'weights "fashion-mnist.npz"))
(define folder (option-ref options 'data default-folder))
(define batch-size (string->number (option-ref options 'batch "128")))

(define-values (new-network logits)
  (match (option-ref options 'network "dense")
    ("dense" (values new-dense dense-logits))
    ("convolutional" (values new-convolutional convolutional-logits))
    (other (fail "--network is dense or convolutional, not ~s" other))))

(define first-rate 0.002)

;; Where a batch goes.  All else goes to the default placement.
(define batch-placement (make-parameter #f))

(define (read-part part placement)
  "Return the list of the images and the labels of PART."
  (list (morph-place (read-images folder part) placement)
        (morph-place (read-labels folder part) placement)))

;;; Testing

(define (score weights averages images labels)
  "Return a text that says how well the network does."
  (define total (morph-size labels))
  ;; A part at a time, as the layers' outputs are far larger than the images.
  (define (sums start)
    (let* ((rows (slice start (+ start 1000)))
           (labels (morph-index labels rows))
           (scores (logits weights averages (morph-index images rows) #f)))
      (map (compose morph->scalar morph-sum)
           (list (morph-cross-entropy scores labels)
                 (morph= (morph-argmax scores #:axis 1) labels)))))
  (match (apply map + (map sums (iota (ceiling-quotient total 1000) 0 1000)))
    ((loss right)
     (format #f "loss ~,4f, ~,2f% right"
             (/ loss total) (* 100 (/ right total))))))

;;; Training.  Its state is the list of the weights, the running averages of
;;; batch norm, and the optimizer's own state.

(define (loss weights averages images labels)
  (let-values (((scores averages) (logits weights averages images #t)))
    (values (morph-mean (morph-cross-entropy scores labels)) averages)))

;; The rate is a run-time argument, so changing it traces nothing again.
(define step
  (morph-jit
   (match-lambda*
     (((weights averages moments) data order rate)
      (let*-values (((rows) (morph-place order (batch-placement)))
                    ((grads averages)
                     (apply (morph-grad loss #:aux? #t) weights averages
                            (map (lambda (x) (morph-take x rows)) data)))
                    ((weights moments)
                     (optimizer-step (adam rate) moments weights grads)))
        (list weights averages moments))))))

(define (run-epoch epoch state data)
  "Return STATE after one pass over DATA, in a random order."
  (define total (morph-size (second data)))
  (define batches (ceiling-quotient total batch-size))
  (define (rows order batch)
    (let ((start (* batch batch-size)))
      (morph-index order (slice start (min total (+ start batch-size))))))
  ;; It falls evenly to nothing over all the epochs.
  (define (rate batch)
    (* first-rate (- 1 (/ (+ epoch (/ batch batches)) epochs))))
  ;; The epoch decides the order and the dropout, so a checkpoint need not.
  (morph-seed! (+ 2 epoch))
  ;; Every rank draws the same order, and slices its own copy.
  (let ((order (first (morph-local (morph-permutation total)))))
    (call-with-progress batches
      (lambda (advance)
        (fold (lambda (batch state)
                (advance)
                (step state data (rows order batch) (rate batch)))
              state (iota batches))))))

(define (checkpoint epoch state)
  `((epoch . ,epoch)
    ,@(map cons '(weights averages optimizer) state)))

(define (save-checkpoint epoch state)
  (when checkpoint-file
    (morph-save checkpoint-file (checkpoint epoch state))))

(define (starting-point)
  "Return the number of epochs that are done, and the state after them."
  (morph-seed! 1)
  (let*-values (((weights averages) (new-network))
                ((state) (list weights averages
                               (optimizer-init (adam first-rate) weights))))
    (if (and checkpoint-file (file-exists? checkpoint-file))
        (match (map cdr (morph-load checkpoint-file
                                    #:like (checkpoint 0 state)))
          ((epoch . state)
           (format #t "resuming from ~a, after epoch ~a~%"
                   checkpoint-file epoch)
           (values epoch state)))
        ;; A file that cannot be written is better found before an epoch.
        (begin (save-checkpoint 0 state)
               (values 0 state)))))

(define (train data test-data)
  "Return the list of the trained weights and running averages."
  (let-values (((done state) (starting-point)))
    (let loop ((epoch done) (state state))
      (if (>= epoch last-epoch)
          (take state 2)
          (let* ((start (get-internal-real-time))
                 (state (run-epoch epoch state data))
                 (seconds (seconds-since start)))
            (save-checkpoint (1+ epoch) state)
            (format #t "epoch ~a: ~,3f seconds, ~a~%" (1+ epoch) seconds
                    (apply score (append (take state 2) test-data)))
            (force-output)
            (loop (1+ epoch) state))))))

(define (main whole by-rows)
  (parameterize ((morph-default-placement whole)
                 (batch-placement by-rows))
    (define data (read-part "train" whole))
    (define test-data (read-part "t10k" by-rows))
    (format #t "this process holds ~a of the ~a test images~%"
            (morph-size (first (morph-local (second test-data))))
            (morph-size (second test-data)))
    (morph-save weights-file (concatenate (train data test-data)))
    ;; The network looks up what it needs, so one alist serves as both.
    (let ((saved (morph-load weights-file)))
      (format #t "reloaded from ~a: ~a~%"
              weights-file (apply score saved saved test-data)))))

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
