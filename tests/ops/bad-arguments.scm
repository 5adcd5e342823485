;;; Whatever a public procedure is given, it returns or raises a morph-error.
;;; TEST_CALLS is how many bad calls each gets, and TEST_SEED picks them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support caps)
             (support files)
             (support harness)
             (support odd-calls)
             (ice-9 match)
             (ice-9 receive)
             (srfi srfi-1))

(define (setting name default)
  (or (and=> (getenv name) string->number) default))

(define names (map car (public-procedures)))

(define (read-outcomes log ending)
  "Return an alist of LOG's calls and outcomes; ENDING if the last has none."
  (call-with-input-file log
    (lambda (port)
      (let loop ((found '()))
        (let* ((call (read port))
               (outcome (read port)))
          (cond ((eof-object? call) (reverse found))
                ((eof-object? outcome) (loop (acons call ending found)))
                (else (loop (acons call outcome found)))))))))

(define (outcomes-from first)
  "Try the procedures from the index FIRST on in another process, and in yet
another those after one that ends it."
  (receive (status output)
      (run-guile `(begin
                    (use-modules (support caps) (support odd-calls))
                    (cap-memory!)
                    (try-procedures ,first ,(setting "TEST_CALLS" 20)
                                    ,(setting "TEST_SEED" 1) "calls.log")
                    (exit 0))
                 #:env `(("TMPDIR" . ,(getcwd))
                         ;; No GPU driver, which would not fit under the cap.
                         ("OCL_ICD_VENDORS" . ,(getcwd))
                         ("CUDA_VISIBLE_DEVICES" . ""))
                 #:timeout 3600)
    (let ((outcomes (read-outcomes
                     "calls.log"
                     (format #f "exit with ~a: ~a" status output))))
      (match (and (positive? status) (last outcomes))
        (#f outcomes)
        (((name . _) . (? string?))
         (append outcomes
                 (outcomes-from (- (length names)
                                   (length (cdr (memq name names)))))))
        (_ (error "the calls ended early:" output))))))

(test "every bad call returns or raises a morph-error"
  (skip-without-caps)
  (let* ((outcomes (in-scratch-folder (outcomes-from 0)))
         (with (lambda (outcome)
                 (filter (lambda (entry) (eq? (cdr entry) outcome)) outcomes)))
         (faults (filter (compose string? cdr) outcomes))
         (never-accepted (lset-difference eq? names
                                          (map caar (with 'accepted)))))
    (format #t "~a calls of ~a procedures: ~a accepted, ~a refused, ~a stopped
never accepted: ~a~%"
            (length outcomes) (length names) (length (with 'accepted))
            (length (with 'refused)) (length (with 'stopped)) never-accepted)
    (for-each (match-lambda
                ((call . fault) (format #t "~s~%    ~a~%" call fault)))
              faults)
    (assert-equal 0 (length faults))
    ;; Otherwise the bad arguments would not get far.
    (assert-true (< (length never-accepted) (/ (length names) 20)))))
