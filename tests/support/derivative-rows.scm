;;; The rows of the table of derivatives, and the random arguments that they
;;; take.  Each module of support/derivatives exports, for one subject:
;;;
;;;   rows        a list of (row NAMES PROCEDURE ARGUMENT ...);
;;;   exceptions  a list of ("reason" name ...), for exports that have no row.
;;;
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support derivative-rows)
  #:use-module (morph)
  #:use-module (morph core records)
  #:export (row make-row
            row-names row-title row-procedure row-arguments row-skips
            without
            sample-state
            reals positives between complexes integers booleans))

(define-record-type <row>
  (make-row names title procedure arguments skips)
  row?
  (names row-names)
  (title row-title)
  (procedure row-procedure)
  (arguments row-arguments)
  (skips row-skips))

(define-syntax row
  (syntax-rules ()
    "A row for the exports NAMES, one or a list.  PROCEDURE takes the ARGUMENTs,
morphisms that are evaluated afresh for each example of a batch, and returns any
number of trees.  The inexact ones among both are differentiated."
    ((_ (name ...) procedure argument ...)
     (make-row '(name ...) '(procedure argument ...) procedure
               (lambda () (list argument ...)) '()))
    ((_ name procedure argument ...)
     (row (name) procedure argument ...))))

(define (without checks row)
  "Return ROW, less the list CHECKS, of: derivative, second-order, f32, vmap."
  (make-row (row-names row) (row-title row) (row-procedure row)
            (row-arguments row) checks))

(define sample-state (make-parameter (seed->random-state 0)))

(define (sample draw dtype shape)
  (morph-from-list (map (lambda (_) (draw (sample-state)))
                        (iota (apply * shape)))
                   shape dtype))

(define (between low high . shape)
  (sample (lambda (state) (+ low (* (- high low) (random:uniform state))))
          'f64 shape))

(define (reals . shape) (apply between -2 2 shape))
(define (positives . shape) (apply between 1/2 2 shape))

(define (complexes . shape)
  (realize (morph-complex (apply reals shape) (apply reals shape))))

(define (integers limit . shape)
  "Return s64 numbers from 0 below LIMIT."
  (sample (lambda (state) (random limit state)) 's64 shape))

(define (booleans . shape)
  (sample (lambda (state) (zero? (random 2 state))) 'bool shape))
