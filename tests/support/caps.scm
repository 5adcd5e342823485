;;; How much memory a test has, and holding a process to less.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support caps)
  #:use-module (ice-9 regex)
  #:use-module (ice-9 textual-ports)
  #:use-module (support harness)
  #:export (cap-memory!
            skip-without-caps
            skip-without-memory
            peak-resident-bytes))

(define (text-of file)
  (call-with-input-file file get-string-all))

(define (bytes-in file field)
  (* 1024 (string->number
           (match:substring
            (string-match (string-append field ":[ \t]*([0-9]+)")
                          (text-of file))
            1))))

(define (peak-resident-bytes)
  (bytes-in "/proc/self/status" "VmHWM"))

(define (cap-memory!)
  "Let this process map what it has now, and the pool's first chunks, but not
an array of 2^31 bytes."
  (let ((cap (+ (bytes-in "/proc/self/status" "VmSize") (* 1900 (ash 1 20)))))
    (setrlimit 'as cap cap)))

(define (skip-without-caps)
  (when (string-contains (text-of "/proc/self/maps") "asan")
    (skip "AddressSanitizer's allocator cannot be capped or replaced")))

(define (skip-without-memory bytes)
  "Skip the current test unless the machine, and any container, has BYTES."
  (define allowed
    (or (false-if-exception
         (string->number
          (string-trim-right (text-of "/sys/fs/cgroup/memory.max"))))
        bytes))
  (when (< (min allowed (bytes-in "/proc/meminfo" "MemAvailable")) bytes)
    (skip (simple-format #f "this needs ~a GiB of memory" (ash bytes -30)))))
