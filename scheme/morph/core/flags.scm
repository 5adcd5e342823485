;;; Taking some items of a list out, by a list of flags, and putting them back.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core flags)
  #:use-module (srfi srfi-1)
  #:export (chosen
            replaced
            unchosen))

(define (chosen flags items)
  "Return those of ITEMS whose entry in FLAGS is true."
  (append-map (lambda (flag item) (if flag (list item) '())) flags items))

(define (replaced flags items others)
  "Return ITEMS, with the next of OTHERS where FLAGS has true."
  (cond ((null? items) '())
        ((car flags) (cons (car others)
                           (replaced (cdr flags) (cdr items) (cdr others))))
        (else (cons (car items) (replaced (cdr flags) (cdr items) others)))))

(define (unchosen flags others)
  "Return the next of OTHERS where FLAGS has true, and #f elsewhere."
  (replaced flags (map (const #f) flags) others))
