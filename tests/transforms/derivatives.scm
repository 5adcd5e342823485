;;; Every operation's derivatives against finite differences, its jvp against
;;; its vjp, and its vmap against a loop.  The rows are in support/derivatives;
;;; a test's name starts with their subject.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (srfi srfi-1)
             (support derivative-checks)
             (support derivative-rows)
             (support derivative-table)
             (support harness))

(for-each (lambda (subject)
            (for-each (lambda (row)
                        (test (simple-format #f "~a: transforms agree on ~s"
                                             subject (row-title row))
                          (check-row row)))
                      (subject-rows subject)))
          subjects)

(define exports
  (module-map (lambda (name variable) name) (resolve-interface '(morph))))

(define in-rows (append-map row-names (append-map subject-rows subjects)))
(define excepted (append-map cdr (append-map subject-exceptions subjects)))

(test "coverage: every export is in a row or on a list of exceptions"
  (assert-equal '() (lset-difference eq? exports in-rows excepted)))

(test "coverage: rows and exceptions name only exports"
  (assert-equal '() (lset-difference eq? (append in-rows excepted) exports)))

(test "coverage: no export that has a row is also an exception"
  (assert-equal '() (lset-intersection eq? in-rows excepted)))
