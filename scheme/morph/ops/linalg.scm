;;; Public procedures: linalg.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops linalg))
