;;; Public procedures: fft.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops fft))
