;;; The README's chart, from the times that run.py has saved.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (chart)
  #:use-module (morph)
  #:use-module (morph plot)
  #:export (draw-chart))

(define peers
  '(("numpy" . "NumPy") ("numba" . "Numba") ("jax" . "JAX")
    ("torch" . "PyTorch")))

(define (draw-chart times picture)
  "Draw each peer's time over ours, from the file TIMES, into the file PICTURE."
  (define-values (columns levels) (morph-read-columns times))
  (define (column name) (assoc-ref columns name))
  (define names
    (map (lambda (code) (list-ref (assoc-ref levels "row") code))
         (morph->list (column "row"))))
  (plot (bar-mark names
                  (map (lambda (peer)
                         (morph/ (column (car peer)) (column "ours")))
                       peers)
                  #:label (map cdr peers))
        (line-mark (morph (list -0.5 (- (length names) 0.5))) (morph '(1 1))
                   #:label "guile-morph" #:color 'black)
        #:title "Whole programs: above the line, guile-morph is faster"
        #:y-log? #t #:y-label "the peer's time over ours"
        #:size '(1100 520) #:file picture))
