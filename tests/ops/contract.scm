;;; The contract, on the CPU.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support contract))

(run-contract "the CPU" (lambda (x) (morph-place x (morph-device 'cpu))))
