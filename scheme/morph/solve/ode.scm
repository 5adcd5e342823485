;;; Following y' = (f t y) through given times, by steps of adaptive length.
;;;
;;; A step ends on each time, so nothing is interpolated.  Derivatives go
;;; through the steps, and take their lengths as constants.  Time is in f64.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph solve ode)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (morph solve iteration)
  #:use-module (morph solve probes)
  #:use-module (morph solve runge-kutta)
  #:use-module (srfi srfi-1)
  #:export (integrate))

(define (shortest-step t)
  (morph* 4 (epsilon t) (morph-abs t)))

(define (first-length t y slope bounds)
  "Return a step in which Y changes by a hundredth, as measured in BOUNDS."
  (let ((size (largest (morph/ y bounds)))
        (speed (largest (morph/ slope bounds))))
    (morph-maximum (morph-where (morph> (morph-minimum size speed) 1)
                                (morph/ size speed 100)
                                1e-6)
                   (morph* 100 (shortest-step t)))))

(define (growth excess order)
  "Return the factor for a step whose error, of ORDER, was EXCESS bounds."
  (let ((factor (morph* 0.9 (morph-pow excess (/ -1. order)))))
    (morph-where (morph> factor 0.2) (morph-minimum factor 8) 0.2)))

(define (follow probe vary start times relative absolute limit stiff?)
  "Return the states at TIMES, as rows.  PROBE and VARY are as in (morph solve
probes).  LIMIT counts the steps that end on none of TIMES."
  (define (bounds size) (morph+ absolute (morph* relative size)))
  (define (excess error y next)
    (largest (morph/ error
                     (bounds (morph-maximum (morph-abs y) (morph-abs next))))))
  (define (probe-excess tangents)
    (match tangents
      (() 0)
      ((next _ error)
       (let ((excess (morph/ (largest error) (bounds (largest next)))))
         ;; No step would help an infinite derivative.
         (morph-where (morph-isfinite excess) excess 0)))))
  (define (going? point reach arrived? steps)
    (morph-and (morph-not arrived?) (morph<= steps limit)
               (morph> reach (shortest-step (car point)))))
  (define (turn goal point reach arrived? steps)
    (match-let* (((t y slope . probe) point)
                 (left (morph-stop-gradient (morph- goal t)))
                 (last? (morph<= (morph-abs left) reach))
                 (end (morph-where last? goal
                                   (morph+ t (morph-copysign reach left))))
                 (h (morph- end t)))
      (define (step h)
        (vary (lambda (f y slope)
                ((if stiff? rodas dormand-prince) f t y slope h))
              (list y slope) probe))
      (define-values (results tangents) (step h))
      (match-let* (((next _ error) results)
                   (worst (morph-where (all-finite next)
                                       (morph-maximum (excess error y next)
                                                      (probe-excess tangents))
                                       +inf.0))
                   (taken? (morph<= worst 1))
                   (arrived? (morph-and taken? last?))
                   (proposed (morph* (morph-abs h)
                                     (growth worst (if stiff? 4 5)))))
        ;; A product would spread a refused trial's NaN to the derivative, so
        ;; that goes through a second step, which is then empty.
        (define-values (kept . _)
          (if (null? probe) results (step (morph-where taken? h 0))))
        (values (choose taken?
                        `(,end ,@(take kept 2) ,@(take tangents (length probe)))
                        point)
                (morph-stop-gradient
                 (morph-where arrived? (morph-maximum reach proposed) proposed))
                arrived? (morph+ steps (morph-not arrived?))))))
  (define (advance goal state)
    (match-let (((point reach _ steps) state))
      (define-values next
        (morph-while going? (lambda state (apply turn goal state))
                     point reach #f steps))
      (values next (second (car next)))))
  (define first-time (morph-index times 0))
  (define-values (slopes slope-probe)
    (vary (lambda (f y) (list (f first-time y))) (list start) probe))
  (define sound? (morph-and (all-finite start) (all-finite (car slopes))))
  (define-values (state rows)
    (morph-fold-map
     advance
     (list (cons* first-time start (append slopes probe slope-probe))
           (morph-stop-gradient
            (morph-where (morph-and sound? (all-finite times))
                         (first-length first-time start (car slopes)
                                       (bounds (morph-abs start)))
                         0))
           #f (counter))
     times))
  (match-let ((((t . _) reach arrived? steps) state))
    (checked (list rows) "after ~a steps, the time is ~a and the step ~a"
             (list (morph-minimum steps limit) t reach)
             (list (morph-not (all-finite times)) "a time is infinite or NaN"
                   #f)
             (list (morph-not sound?)
                   "the state or its slope is infinite or NaN at the start" #f)
             (list (morph> steps limit) "it has not reached the last time"
                   (if stiff?
                       "raise #:max-steps or #:tolerance"
                       "raise #:max-steps, or try #:stiff? #t"))
             (list (morph-not arrived?) "the step has shrunk to nothing"
                   "the solution may be infinite there, or its slope NaN"))))

(define (integrate closure start times stiff? relative absolute limit)
  "Return the states at TIMES, as rows, for the slope that CLOSURE gives."
  (with-probed-derivative (lambda arguments
                            (apply follow (append arguments (list stiff?))))
                          start closure times relative absolute limit))
