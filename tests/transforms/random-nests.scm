;;; Random nests of loops and branches, with updates in place and slices that
;;; change, agree with the same programs run step by step in Scheme.
;;; TEST_GRAPHS is how many there are, and TEST_SEED the first.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness) (support nests))

(define (setting name default)
  (or (and=> (getenv name) string->number) default))

(define (test-nests title count transform tolerance)
  (test (string-append title " of random nests are those of Scheme's loops")
    (for-each (lambda (seed)
                (check-nest (random-nest seed) transform #:tolerance tolerance))
              (iota (setting "TEST_GRAPHS" count) (setting "TEST_SEED" 1)))))

(test-nests "the bits" 150 identity 0)
(test-nests "the replays" 40 replays 0)
(test-nests "the jvps" 40 tangents 1e-9)
(test-nests "the vjps" 40 cotangents 1e-9)
(test-nests "the batches" 40 batches 1e-9)
(test-nests "the batches of vjps" 10 (compose replays batches cotangents) 1e-9)
(test-nests "the second derivatives" 10 (compose cotangents cotangents) 1e-9)
