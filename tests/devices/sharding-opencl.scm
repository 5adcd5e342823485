;;; The contract and random graphs, on a mesh of two OpenCL devices.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support harness)
             (support meshes))

;; PoCL offers a device for each driver that is named.
(setenv "POCL_DEVICES" "pthread pthread")

(define devices
  (filter (lambda (device) (eq? (device-kind device) 'opencl)) (morph-devices)))

(define title "a mesh of two OpenCL devices")

(if (< (length devices) 2)
    (test title (skip "there are fewer"))
    (let ((mesh (make-mesh (list-head devices 2) '(2) '(x))))
      (test "each device holds its own shard"
        (assert-equal (list-head devices 2)
                      (map morph-placement
                           (morph-local
                            (morph-ones 5 #:placement (sharded mesh '(x)))))))
      (contract-on-mesh title mesh '(x) #:declines '(fourier solve))
      (random-graphs-on-mesh title mesh '(x) 6000000 2)))
