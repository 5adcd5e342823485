;;; Forced collections and the fuzzers' targets, which a plain run does not use.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (rnrs bytevectors) (srfi srfi-1) (support fuzz) (support harness))

(test "a forced collection comes before each realization"
  (define-values (status output)
    (run-guile
     '(begin
        (use-modules (morph) (support collecting))
        (define (collections) (assq-ref (gc-stats) 'gc-times))
        (define x (morph #f64(1 2)))
        (realize (morph+ x x))
        (force-collections! 1)
        (let* ((before (collections))
               (sum (realize (morph+ x x))))
          (write (> (collections) before))))))
  (assert-equal '(0 "#t") (list status output)))

(define (assert-distinct target . inputs)
  (let ((outcomes (map (compose target string->utf8) inputs)))
    (assert-equal outcomes (delete-duplicates outcomes))))

(test "the fuzzers' targets tell results and refusals apart"
  (assert-distinct fuzz-einsum "0ab,bc->ac" "1a...a" "0a->b" "0a->aa")
  (assert-distinct fuzz-read-csv "\x00a,b\n1,2\n" "\x001\n" "\x001\n\"2")
  (assert-distinct fuzz-load "text" "GGUF" "{\"weight_map\": {}}"))
