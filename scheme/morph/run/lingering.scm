;;; Small results that hold large arrays, such as the losses that a loop puts in
;;; a list and reads at the end.  Nothing is built on them, so no cut reaches
;;; them.  Those that stay alive while much else is made are realized unasked.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph run lingering)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph graph node)
  #:use-module (morph run pieces)
  #:use-module (srfi srfi-1)
  #:export (if-harmless
            watch-node!
            lingering-at-cut))

;; From each node that is watched to a pair of its serial number and the bytes
;; of storage made before it.
(define births (make-weak-key-hash-table))

;; Only a collection tells which are alive.  This is that count of bytes, from
;; before the last one, until the table has been looked through; and else #f.
(define latest 0)
(define collected #f)

;; Whether a tiny node has come since the last cut.
(define tiny-ones? #f)

(add-hook! after-gc-hook (lambda () (set! collected latest)))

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

(define (take-nodes! old?)
  "Return the nodes to realize among those that satisfy (OLD? node birth), the
oldest first, and stop watching them."
  (let ((old (hash-fold (lambda (node birth old)
                          (if (and (not (traced? node)) (old? node (cdr birth)))
                              (acons (car birth) node old)
                              old))
                        '() births)))
    (if (> (length old) few)
        (let* ((all (map cdr (sort! old (lambda (a b) (< (car a) (car b))))))
               (nodes (filter wanted? all)))
          (for-each (lambda (node) (hashq-remove! births node)) all)
          (if (pair? nodes) (if-harmless nodes) '()))
        '())))

(define (watch-node! node now)
  "Watch NODE, which was made when NOW bytes of storage had been.  Return the
list of the nodes to realize."
  (define before collected)
  (set! latest now)
  (set! collected #f)
  (hashq-set! births node (cons (%next-serial) now))
  (when (tiny? node)
    (set! tiny-ones? #t))
  (if before
      (take-nodes! (lambda (node birth)
                     (< (+ birth (if (tiny? node) modest-bytes great-age))
                        before)))
      '()))

(define (lingering-at-cut)
  "Return the list of the nodes to realize with a cut, which would otherwise
store what they read."
  (let ((any? tiny-ones?))
    (set! tiny-ones? #f)
    (if any? (take-nodes! (lambda (node _) (tiny? node))) '())))
