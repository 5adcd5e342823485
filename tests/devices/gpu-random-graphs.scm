;;; Random expression graphs agree with a plain evaluator on a GPU.  Each step
;;; takes a build, so there are few; TEST_GRAPHS is as for random-graphs.scm.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support graphs check)
             (support harness)
             (support gpu))

(test "random graphs agree with the reference on a GPU"
  (let ((device (gpu-device)))
    (call-with-values (lambda () (seeds-to-check 3000000 8))
      (lambda (seed count)
        (assert-true
         (check-seeds seed count
                      #:place (lambda (x) (morph-place x device))))))))
