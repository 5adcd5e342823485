;;; Small results that hold large arrays, such as the losses that a loop puts in
;;; a list and reads at the end.  Nothing is built on them, so no cut reaches
;;; them.  Those that stay alive while much else is made are realized unasked.
;;; src/guile/graph/growth.c watches them.  A node's birth is the bytes of
;;; storage that were made before it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph run lingering)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph graph node)
  #:use-module (morph run pieces)
  #:use-module (srfi srfi-1)
  #:export (if-harmless
            lingering-since
            lingering-at-cut))

;; A few may be what a user is looking at.
(define few 8)

;; A larger result may well be part of a gradient that is still being built, and
;; realizing some of those by chance would give each gradient other plans.
(define tiny-bytes 128)
(define great-age (* 512 1024 1024))

(define (tiny? node)
  (<= (present-bytes node) tiny-bytes))

(define (wanted? node)
  (and (not (concrete? node)) (not (donated? node)) (not (forgone? node))
       (on-host? node)
       (or (not (computed-before? node)) (zero? (rank-of node)))))

(define (if-harmless nodes)
  "Return the list NODES if realizing them can do no harm, and else none."
  (define-values (hash operations made held arrays largest plain?)
    (%survey-graph nodes cpu-device))
  ;; A broadcast may take any time to go through.
  (if (and plain? (<= made (* operations (max modest-bytes largest))))
      nodes
      '()))

(define (take-nodes! watched due? old?)
  "Return the nodes to realize among those of the alist WATCHED that satisfy
(DUE? node birth).  The others are watched again, as old ones if (OLD? node)."
  (define (ready? pair)
    (and (not (traced? (car pair))) (due? (car pair) (cdr pair))))
  (define (watch-again! pair)
    (%watch! (old? (car pair)) (car pair) (cdr pair)))
  (define wanted (filter (lambda (pair) (wanted? (car pair))) watched))
  (define-values (ready others) (partition ready? wanted))
  (cond ((> (length ready) few)
         (for-each watch-again! others)
         (if-harmless (map car ready)))
        (else (for-each watch-again! wanted) '())))

;; One that has been computed may well be dead, and a cut's plan should not
;; depend on when the last collection was.
(define (joins-cut? node . _)
  (and (tiny? node) (not (computed-before? node)) (not (traced? node))))

(define (lingering-at-cut)
  "Return the list of the nodes to realize with a cut, which would otherwise
store what they read."
  (take-nodes! (%take-watched! #f) joins-cut? (negate joins-cut?)))

(define (lingering-since time)
  "Return the list of the nodes to realize, of those that have survived a
collection after TIME."
  (take-nodes! (append! (%take-watched! #t) (%take-watched! #f))
               (lambda (node birth)
                 (< (+ birth (if (tiny? node) modest-bytes great-age)) time))
               (lambda (node) (not (tiny? node)))))
