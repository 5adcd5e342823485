;;; How much memory a test has, and holding a process to less.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support caps)
  #:use-module (support harness)
  #:use-module (support usage)
  #:re-export (peak-resident-bytes)
  #:export (cap-memory!
            skip-without-caps
            skip-without-memory))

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
