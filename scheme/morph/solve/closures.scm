;;; Users' procedures, traced, with the arrays that they close over set apart.
;;; A rule for derivatives can then give them others in their place.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph solve closures)
  #:use-module (morph core records)
  #:use-module (morph graph function)
  #:use-module ((morph graph node) #:select (traced?))
  #:use-module (morph primitives control)
  #:use-module (srfi srfi-1)
  #:export (close-over
            closure-arrays closure-open closure-procedure
            given-arrays
            open-all))

;; (OPEN arrays) is a procedure that reads those in place of ARRAYS.
(define-record-type <closure>
  (make-closure arrays open)
  closure?
  (arrays closure-arrays)
  (open closure-open))

(define (close-over procedure . models)
  "Return the closure of PROCEDURE, from arrays like MODELS to an array.  It is
called once, so its random draws are the same at each use."
  (let* ((body (trace-body 'loop '() models
                           (lambda (inputs) (list (apply procedure inputs)))))
         (keys (map-in-order draw-key (function-draws (body-function body))))
         (captures (filter traced? (function-captures (body-function body)))))
    (make-closure (append keys captures)
                  (lambda (arrays)
                    (define-values (own images) (split-at arrays (length keys)))
                    (lambda inputs
                      (car (apply-body body (append inputs own) captures
                                       images)))))))

(define (closure-procedure closure)
  ((closure-open closure) (closure-arrays closure)))

;;; A given is a closure or an array.

(define (given-arrays given)
  (if (closure? given) (closure-arrays given) (list given)))

(define (open-all givens arrays)
  "Return GIVENS as procedures and arrays, with ARRAYS for their own."
  (map-in-order (lambda (given)
                  (define-values (own rest)
                    (split-at arrays (length (given-arrays given))))
                  (set! arrays rest)
                  (if (closure? given) ((closure-open given) own) (car own)))
                givens))
