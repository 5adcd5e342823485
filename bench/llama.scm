;;; Our side of llama.py.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile -L examples llama.scm FILE.gguf RUNS PROMPT-LENGTH ID...
;;; Each run prints its two times and its last logits, as a line of JSON.

(use-modules (morph)
             (ice-9 format)
             (ice-9 match)
             ((rnrs eval) #:select (environment))
             (srfi srfi-1))

(define (reader file capacity)
  ;; The examples are not on the path when this is compiled.
  (eval `(make-reader (model-network (load-model ,file)) ,capacity ,identity)
        (environment '(models llama) '(models llama-files))))

(define (seconds)
  (/ (get-internal-real-time) 1.0 internal-time-units-per-second))

(define (run read prompt tokens)
  (let* ((start (seconds))
         (middle (begin (realize (read prompt 0)) (seconds)))
         (logits (fold (lambda (id position _)
                         (realize (read (list id) position)))
                       #f tokens (iota (length tokens) (length prompt))))
         (end (seconds)))
    (format #t "[~a, ~a, [~{~a~^, ~}]]~%" (- middle start) (- end middle)
            (morph->list (morph-index logits (slice 0 256))))))

(match (command-line)
  ((_ file . (= (lambda (words) (map string->number words)) (runs count . ids)))
   (let ((read (reader file (length ids))))
     (for-each (lambda (_) (run read (take ids count) (drop ids count)))
               (iota runs)))))
