;;; Loops and branches on a mesh, which Scheme runs turn by turn.  Their bodies
;;; are traced only to find that out, and to check them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops control meshes)
  #:use-module (morph core errors)
  #:use-module ((morph core placement) #:select (any-shardings?))
  #:use-module (morph core trace)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module ((morph ops control states) #:select (flatten-state))
  #:use-module (morph primitives control)
  #:use-module (srfi srfi-1)
  #:export (on-mesh?
            tree-on-mesh?
            retrying-for-mesh
            refuse-on-mesh))

(define (on-mesh? body seeds)
  (let ((function (body-function body)))
    (any mesh-of (append seeds (function-outputs function)
                         (map entry-node (function-steps function))))))

(define (tree-on-mesh? tree)
  (any (lambda (leaf) (and (morphism? leaf) (mesh-of leaf)))
       (call-with-values (lambda () (flatten-state tree))
         (lambda (leaves structure) leaves))))

(define (retrying-for-mesh given thunk retry found?)
  "Return the values of THUNK, which traces a body without values.  A mesh may
need those, so after an error return the values of RETRY, if the tree GIVEN is
on a mesh or they satisfy FOUND?."
  (define (catching thunk handler)
    (with-exception-handler handler thunk
      #:unwind? #t #:unwind-for-type 'morph-error))
  (define (again error)
    (if (tree-on-mesh? given)
        (retry)
        (let ((results (catching (lambda () (call-with-values retry list))
                                 (const #f))))
          (if (and results (apply found? results))
              (apply values results)
              (raise-exception error)))))
  (if (any-shardings?) (catching thunk again) (thunk)))

(define (refuse-on-mesh what)
  (raise-morph-error 'unsupported "on a mesh, ~a cannot depend on the \
arguments of morph-jit or morph-vmap" what
                     #:hint "run the loop outside the transform; its body may \
call a jitted procedure"))
