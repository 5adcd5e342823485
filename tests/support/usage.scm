;;; What Linux says of the memory in use.  The benchmark needs it too, without
;;; the harness.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support usage)
  #:use-module (ice-9 regex)
  #:use-module (ice-9 textual-ports)
  #:export (text-of
            bytes-in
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
