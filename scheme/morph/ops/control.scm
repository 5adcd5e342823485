;;; Public procedures: loops and branches that run inside a plan.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops control)
  #:use-module (morph core errors)
  #:autoload (morph ops control loops) (for-loop while-loop fold-map branch)
  #:export (morph-for
            morph-while
            morph-fold-map
            morph-if))

(define (for-caller name procedure)
  "Return PROCEDURE, for the loop or branch NAME.  If another operation has
called that, PROCEDURE stays a part of that operation, and is no user's code:
its errors name the operation, and what it constructs floats."
  (define origin (current-origin))
  (check-procedure procedure)
  (if (eq? origin name)
      procedure
      (lambda arguments (with-origin origin (apply procedure arguments)))))

(define-operation (morph-for from to proc . seeds)
  "For each @var{i} from @var{from} below @var{to}, call @code{(@var{proc}
@var{i} @var{seed} @dots{})}, which returns the next seeds; return the last.
@var{proc} is traced, and the loop runs inside a plan."
  (apply values (for-loop from to (for-caller 'morph-for proc) seeds)))

(define-operation (morph-while test proc . seeds)
  "While @code{(@var{test} @var{seed} @dots{})} is true, call @code{(@var{proc}
@var{seed} @dots{})}, which returns the next seeds; return the last.  Both are
traced, and the loop runs inside a plan."
  (apply values (while-loop (for-caller 'morph-while test)
                            (for-caller 'morph-while proc) seeds)))

(define-operation (morph-fold-map proc seed xs #:key reverse?)
  "For each entry @var{x} along the first axis of the tree @var{xs}, call
@code{(@var{proc} @var{x} @var{state})}, which returns the next state and an
output.  Return the last state, and the outputs, stacked in the order of
@var{xs}.  @var{reverse?} begins with the last entry."
  (fold-map (for-caller 'morph-fold-map proc) seed xs reverse?))

(define (choose test consequent alternative)
  (with-origin (or (current-origin) 'morph-if)
    (apply values (branch test (for-caller 'morph-if consequent)
                          (for-caller 'morph-if alternative)))))

(define-syntax-rule (morph-if test consequent alternative)
  "Return the value of @var{consequent} if @var{test}, a @code{bool} of rank 0,
is true, and else that of @var{alternative}.  Both are traced, and only the
chosen one is computed."
  (choose test (lambda () consequent) (lambda () alternative)))
