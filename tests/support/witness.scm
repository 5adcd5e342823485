;;; Tests that compare expressions of ours with NumPy's or SciPy's.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support witness)
  #:use-module (ice-9 match)
  #:use-module (morph)
  #:use-module (srfi srfi-1)
  #:use-module (support files)
  #:use-module (support harness)
  #:use-module (support python)
  #:export (python-values
            agrees
            assert-agreements))

(define (python-values imports arrays expressions)
  "Return, for each of the Python EXPRESSIONS, the list of the arrays that it
gives.  They follow the line IMPORTS, and may name those of the alist ARRAYS."
  (in-scratch-folder
   (morph-save "in.npz" (map (match-lambda
                               ((name . x) (cons (symbol->string name) x)))
                             arrays))
   (apply run-python "import numpy as np, warnings" imports
          "warnings.simplefilter('ignore')"
          "globals().update(np.load('in.npz'))"
          "all_results = ["
          `(,@(map (lambda (text) (string-append text ",")) expressions) "]"
            "np.savez('out.npz', **{f'{i} {j:02}': np.array(x)"
            "  for i, xs in enumerate(all_results)"
            "  for j, x in enumerate(xs if isinstance(xs, tuple) else [xs])})"))
   (let ((found (morph-load "out.npz")))
     (list-tabulate (length expressions)
                    (lambda (i)
                      (let ((prefix (simple-format #f "~a " i)))
                        (filter-map (match-lambda
                                      ((name . x)
                                       (and (string-prefix? prefix name) x)))
                                    found)))))))

(define-syntax-rule (agrees expression python)
  "Return the case that the arrays of EXPRESSION are those of the text PYTHON."
  (cons python
        (morph-tree-leaves (call-with-values (lambda () expression) list))))

(define* (assert-agreements imports arrays cases #:key (rtol 1e-12) (atol 0))
  "Assert that each of CASES has Python's dtypes, shapes and values.  In single
precision, RTOL and ATOL are 1e8 times as large."
  (define (described text arrays)
    (cons text
          (map (lambda (x) (list (morph-dtype x) (morph-shape x))) arrays)))
  (for-each
   (match-lambda*
     (((text . ours) theirs)
      (assert-equal (described text theirs) (described text ours))
      (for-each (lambda (expected x)
                  (let ((scale (if (memq (morph-dtype x) '(f32 c32)) 1e8 1)))
                    (assert-close (list text (morph->list expected))
                                  (list text (morph->list x))
                                  #:rtol (* scale rtol) #:atol (* scale atol))))
                theirs ours)))
   cases (python-values imports arrays (map car cases))))
