;;; How morphisms print.  This module exports nothing.
;;;
;;; Guile has one printer for every occasion, and an error must not start a
;;; computation.  So values are computed on two occasions only: by `display',
;;; outside an error's message, and while the REPL prints a result.  Backtraces,
;;; truncated-print and the debugger all use `write', and get one short line.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops printing)
  #:use-module (morph core errors)
  #:use-module (morph core placement)
  #:use-module (morph core records)
  #:use-module (morph core size)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module ((morph graph quantized) #:select (stored?))
  #:use-module ((morph run realize) #:select (realize-all!))
  #:autoload (morph ops printing tabulate) (tabulate))

(define line-width 79)
(define most-in-summary 16)

;; Up to this size, a printed morphism keeps its values for later use.
(define most-bytes-realized (* 64 1024 1024))

;;; The occasion

(define %repl-printing? (make-thread-local-fluid #f))

(define (repl-printing! . _) (fluid-set! %repl-printing? #t))
(define (repl-done! . _) (fluid-set! %repl-printing? #f))

(add-hook! before-print-hook repl-printing!)
(add-hook! before-read-hook repl-done!)
(add-hook! before-eval-hook repl-done!)

(define (writing? port)
  "Return true if PORT, as a record's printer gets it, comes from `write'."
  ;; This field is writingp, of scm_print_state in Guile's print.h.
  (let ((state (get-print-state port)))
    (and state (not (zero? (struct-ref/unboxed state 2))))))

(define (printing-error?)
  "Return true if Guile is printing an exception, whose message may use ~a."
  (let loop ((frame (stack-ref (make-stack #t) 0)) (frames-left 64))
    (and frame
         (> frames-left 0)
         (or (eq? (frame-procedure-name frame) 'print-exception)
             (loop (frame-previous frame) (1- frames-left))))))

;;; The text

(define (heading x)
  (simple-format #f "#<morph ~a ~a~a" (dtype-of x) (vector->list (shape-of x))
                 (if (on-host? x)
                     ""
                     (string-append " on "
                                    (placement-title (placement-of x))))))

(define (one-line x text)
  (string-append (heading x) ": " text ">"))

(define (table-of x width)
  "Tabulate X, even while it is being differentiated."
  (tabulate (with-fixed-shape
             (cond ((not (traced? x)) x)
                   ((stored? x) (with-placement x (placement-of x)))
                   (else (planning (lazy-copy x)))))
            width))

(define (summary x)
  "Return one line for X, without computing anything."
  (cond ((several? x)
         (simple-format #f "#<morph with ~a results>" (length (dtype-of x))))
        ((donated? x) (string-append (heading x) " donated>"))
        ((zero? (present-value (size-of x)))
         (string-append (heading x) " empty>"))
        ((not (stored? x)) (string-append (heading x) " abstract>"))
        ((or (> (present-value (size-of x)) most-in-summary)
             (not (on-host? x)))
         (string-append (heading x) ">"))
        (else (call-with-values (lambda () (table-of x line-width))
                (lambda (text rows) (one-line x text))))))

(define (full-text x)
  "Return the text that shows the values of X, which has some."
  (when (<= (present-bytes x) most-bytes-realized)
    (realize-all! (list x)))
  (define-values (text rows) (table-of x (- line-width 3)))
  (let ((lines (map (lambda (row) (string-trim-right (string-append "  " row)))
                    rows))
        (line (one-line x text)))
    (if (and (null? (cdr lines)) (<= (string-length line) line-width))
        line
        (string-append (string-join (cons (heading x) lines) "\n") ">"))))

(define (text-or-failure x)
  (catch 'morph-error
    (lambda () (full-text x))
    (lambda (key origin template messages . _)
      (simple-format #f "~a failed in ~a: ~a>"
                     (heading x) origin (car messages)))))

(define (print-morphism x port)
  (let ((repl? (fluid-ref %repl-printing?)))
    (display (if (or (several? x)
                     (zero? (present-value (size-of x)))
                     (donated? x)
                     (and (writing? port) (not repl?))
                     (without-value? x)
                     (printing-error?))
                 (summary x)
                 (with-fluids ((%repl-printing? #f))
                   (with-origin 'display
                     (if repl? (text-or-failure x) (full-text x)))))
             port)))

(set-record-type-printer! <morphism> print-morphism)
