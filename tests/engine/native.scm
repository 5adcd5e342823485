;;; Native code gives the interpreter's bits, by gcc and by clang.
;;;
;;; TEST_GRAPHS=COUNT or COUNT:SEED sets how many random graphs and nests.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph) (support harness) (support graphs check) (srfi srfi-11))

(define (test-with compiler title expression . env)
  (test (format #f "with ~a, ~a" compiler title)
    (unless (search-path (parse-path (getenv "PATH")) compiler)
      (skip (string-append "there is no " compiler)))
    (let-values (((status output)
                  (run-guile `(begin (use-modules (support harness)
                                                  (support native))
                                     (test "in its process" ,expression))
                             #:env `(("MORPH_CC" . ,compiler) ("TEST_ONLY" . "")
                                     ,@env)
                             #:timeout 3600)))
      (unless (zero? status)
        (display output))
      (assert-equal 0 status))))

(define (test-compiler compiler seed dtypes)
  (define-values (first count) (seeds-to-check seed 8))
  (test-with compiler "each operation has the interpreter's bits"
             `(check-operations ',dtypes))
  (test-with compiler "so do programs of many tiles" '(check-large-programs))
  (test-with compiler "so do loops of changing lengths, and their errors"
             '(check-special-loops))
  (test-with compiler "so do random nests of loops"
             `(check-nests ,first ,count))
  (test-with compiler "so do random graphs"
             `(assert-true
               ((@ (support graphs check) check-seeds) ,first ,count
                #:native? #t))))

(test-compiler "gcc" 1 '(bool s8 u32 s64 f32 f64 c64))
(test-compiler "clang" 1001 '(u8 s16 s32 u64 f64 c32))

(test-with "gcc" "so does each operation on the baseline's vectors"
           '(check-operations '(f64)) '("MORPH_CPU" . "baseline"))

(test "morph-native takes only its three modes"
  (assert-error 'value 'morph-native (morph-native #t) "auto, wait or off"))

(test "MORPH_NATIVE sets it at first, unless that is no mode"
  (define (shown text)
    (let-values (((_ output)
                  (run-guile '(display ((@ (morph) morph-native)))
                             #:env `(("MORPH_NATIVE" . ,text)))))
      output))
  (assert-equal "wait" (shown "wait"))
  (assert-equal "auto" (shown ""))
  (assert-true (string-contains (shown "1") "ignoring MORPH_NATIVE=1")))
