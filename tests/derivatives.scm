;;; Every operation's derivatives against finite differences, its jvp against
;;; its vjp, and its vmap against a loop.  The rows are in support/derivatives;
;;; a test's name starts with their subject.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 ftw)
             (srfi srfi-1)
             (support derivative-checks)
             (support derivative-rows)
             (support harness))

(define subjects
  (map (lambda (file) (string->symbol (basename file ".scm")))
       (scandir (source-file "tests/support/derivatives")
                (lambda (file) (string-suffix? ".scm" file)))))

(define (table subject name)
  (module-ref (resolve-interface `(support derivatives ,subject)) name))

(for-each (lambda (subject)
            (for-each (lambda (row)
                        (test (simple-format #f "~a: transforms agree on ~s"
                                             subject (row-title row))
                          (check-row row)))
                      (table subject 'rows)))
          subjects)

(define exports
  (module-map (lambda (name variable) name) (resolve-interface '(morph))))

(define (names-in name select)
  (append-map (lambda (subject) (append-map select (table subject name)))
              subjects))

(define in-rows (names-in 'rows row-names))
(define excepted (names-in 'exceptions cdr))

(test "coverage: every export is in a row or on a list of exceptions"
  (assert-equal '() (lset-difference eq? exports in-rows excepted)))

(test "coverage: rows and exceptions name only exports"
  (assert-equal '() (lset-difference eq? (append in-rows excepted) exports)))

(test "coverage: no export that has a row is also an exception"
  (assert-equal '() (lset-intersection eq? in-rows excepted)))
