;;; The examples give on several ranks what they give in one process.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support examples)
             (support files)
             (support harness)
             (support meshes)
             (support pictures))

(define (figures ranks pattern name . arguments)
  "Return the numbers that PATTERN finds in the output of the example NAME, on
RANKS, or for #f without MPI."
  (numbers-in (if ranks
                  (successful-output run-ranks ranks
                                     (apply example-program name "--mpi"
                                            arguments))
                  (apply example-output name arguments))
              pattern))

(test "data-parallel training reaches the loss of one process"
  (define (losses ranks)
    (figures ranks "loss ([0-9.]+)" "train.scm" "--epochs=1" "--batch=1024"))
  (skip-without-fashion-mnist)
  (in-scratch-folder
    (let ((alone (losses #f)))
      (assert-equal 2 (length alone))
      (assert-close alone (losses 2) #:rtol 1e-3))))

(test-in-folder "so does a convolutional network, which also resumes on ranks"
  (define (losses ranks . options)
    (apply figures ranks "loss ([0-9.]+)" "train.scm" "--network=convolutional"
           "--data=." "--epochs=2" "--batch=16" options))
  (write-patterns 64 50)
  (let* ((before (losses 2 "--checkpoint=c.npz" "--until=1"))
         (after (losses 2 "--checkpoint=c.npz")))
    (assert-close (losses #f) (cons (car before) after) #:rtol 1e-3)))

(test "heat on 3 ranks decays at the rate of its slowest mode"
  (unless (search-path (parse-path (getenv "PATH")) "gnuplot")
    (skip "gnuplot is not installed"))
  (in-scratch-folder
    (let* ((pi (acos -1))
           (arch (morph-sin (morph* (morph-range 1 50) (/ pi 50)))))
      (morph-save "plate.npy" (morph* 100 (morph-outer arch arch)))
      (assert-close (list (* 100 (expt (- 1 (* 4/5 (- 1 (cos (/ pi 50)))))
                                       1000)))
                    (figures 3 "is ([0-9.]+)" "heat.scm" "plate.npy" "heat.png")
                    #:atol 1e-4)
      (assert-true (png-size "heat.png")))))
