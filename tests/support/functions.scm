;;; The public procedures that are made from rows of ops.def.  Tests go through
;;; this list, so that a new row needs no line in theirs.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support functions)
  #:use-module (ice-9 match)
  #:use-module ((morph core extension) #:select (%scalar-ops))
  #:use-module (srfi srfi-1)
  #:export (functions))

;; Each is (name arity halves?), where HALVES? is true if it has arithmetic of
;; its own on f16 and bf16.
(define functions
  (filter-map (match-lambda
                ((_ _ _ _ _ "") #f)
                ((name arity kinds . _)
                 (list (symbol-append 'morph- name) arity
                       (string-prefix? "H" kinds))))
              (%scalar-ops)))
