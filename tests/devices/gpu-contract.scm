;;; The contract, on the GPU that TEST_DEVICE names.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support contract)
             (support gpu))

(run-contract "a GPU" (lambda (x) (morph-place x (gpu-device)))
              #:declines '(fourier cholesky lu qr svd eigh eig determinant solve
                                   solve-triangular least-squares))
