;;; Finding the notes and totals under a CSV table, from its last rows.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv footer)
  #:use-module (ice-9 match)
  #:use-module (morph io csv rows)
  #:use-module (morph io csv table)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-26)
  #:export (count-notes))

(define hint "#:skip-footer 1 leaves out the last line, and #:skip-footer 0 \
keeps it")

(define total-words
  '("total" "totals" "subtotal" "sum" "mean" "average" "summe" "gesamt"
    "insgesamt" "totaal" "totale" "totalt" "somme" "suma" "summa" "итого"
    "всего" "合計" "合计" "总计" "합계"))

(define (total-label? row column)
  (match (label-words row column)
    (() #f)
    (words (any (cut member <> total-words) (list (car words) (last words))))))

(define count-words
  '("rows" "records" "updated" "last updated" "generated" "exported" "printed"
    "all rights reserved"))

(define (label-words row column)
  (string-tokenize (string-downcase (row-text row column)) char-set:letter))

(define (note-label? row column)
  (let ((text (string-downcase (row-text row column))))
    (or (string-suffix? ":" text)
        (any (cut string-prefix? <> text) '("copyright" "©" "(c)"))
        (member (string-join (lset-difference equal? (label-words row column)
                                              '("on" "at")))
                count-words))))

(define (remark-label? row column)
  (member (label-words row column)
          '(("source") ("sources") ("note") ("notes"))))

(define (sums? table row above whole?)
  "Return true if most of ROW's numbers are the sums of those ABOVE, nearest
first; or exceed them, unless those are the WHOLE table."
  (define (sum? column)
    (let loop ((rest (row-number row column)) (rows above) (terms 0))
      (cond ((or (not rest) (negative? rest)) #f)
            ((null? rows) (and (> terms 2) (or (zero? rest) (not whole?))))
            (else (let ((term (or (row-number (car rows) column) 0)))
                    (loop (- rest term) (cdr rows)
                          (if (zero? term) terms (1+ terms))))))))
  (let* ((columns (valued table row))
         (sums (count sum? (list-head columns (min 20 (length columns))))))
    (and (>= (* 2 sums) (min 20 (length columns)))
         (>= (* sums (length above)) (if (row-class row 0) 6 3)))))

(define (only-here? label? row column above)
  (and (label? row column) (not (any (cut label? <> column) above))))

(define (check-note table row above)
  "Raise an error if ROW, under the rows ABOVE, may be a note that fills a row.
A remark's label may be data's too, beside values that are not new years."
  (define columns (valued table row))
  (define (new-year? column)
    (only-here? (compose year? row-number) row column above))
  (when (and (pair? above) (word-at? row 0)
             (let ((remark? (only-here? remark-label? row 0 above))
                   (apart? (not (adjacent? (car above) row))))
               (or (only-here? note-label? row 0 above) (and remark? apart?)
                   (and (or remark? (and apart? (pair? columns)))
                        (every new-year? columns)))))
    (refuse row 0 "this row may be data, or a note" #:hint hint)))

(define (check-last-row table row above whole?)
  "Raise an error if ROW, under the rows ABOVE, may be a note or totals."
  (check-note table (car above) (cdr above))
  (check-note table row above)
  (let ((label (row-has? row word-kinds)))
    (cond ((and (lone? table row) label (pair? (value-columns table))
                (not (adjacent? (car above) row)))
           (refuse row 0 "this row may be a note, or data with every number \
missing" #:hint hint))
          ((and (pair? (valued table row))
                (or (and label (only-here? total-label? row label above))
                    (and (or label (eqv? (row-kind row 0) #\space))
                         (sums? table row above whole?))))
           (refuse row (or label 0) "this row may be data, or totals"
                   #:hint hint)))))

(define (count-notes table rows whole? wary?)
  "Return how many of ROWS, the last of a table or if WHOLE? all, are notes.  If
WARY?, raise an error for a last row that may not be data."
  (define (prose? row)
    (and (memv (row-class row 0) '(#\w #\a)) (null? (valued table row))
         (not (eqv? 0 (string-index (row-text row 0) char-set:digit)))
         (or (lone? table row) (pair? (value-columns table)))))
  (define (opens? row above)
    (or (and (lone? table row)
             (or (table-class table 0) (string-index (row-text row 0) #\:)))
        (not (or (fits? table row) (adjacent? above row)))))
  ;; The notes begin at the highest row of prose that cannot be data.
  (let loop ((tail (reverse rows)) (kept (reverse rows)))
    (cond ((and (pair? tail) (pair? (cdr tail)) (prose? (car tail)))
           (loop (cdr tail)
                 (if (opens? (car tail) (cadr tail)) (cdr tail) kept)))
          (else (check-quotes (drop rows (length kept)))
                (when (and wary? (pair? kept) (pair? (cdr kept)))
                  (check-last-row table (car kept) (cdr kept) whole?))
                (- (length rows) (length kept))))))
