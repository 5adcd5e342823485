;;; Public procedures: routing.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops routing))
