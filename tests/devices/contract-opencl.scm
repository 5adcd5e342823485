;;; The contract, on the first OpenCL device.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support contract)
             (support gpu))

(run-contract "OpenCL" (lambda (x) (morph-place x (gpu-device 'opencl)))
              #:declines '(fourier cholesky lu qr svd eigh eig determinant solve
                                   solve-triangular least-squares))
