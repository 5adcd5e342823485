;;; Finding a CSV file's delimiter, from a sample of its rows.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv delimiter)
  #:use-module (morph io csv rows)
  #:use-module (morph io csv table)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-26)
  #:export (find-delimiter))

;; A reading is the pair of a delimiter and the rows of its usual length.

(define (cells kinds reading)
  "Count READING's cells of the KINDS, from its first row with a value on."
  (apply + (map (lambda (row) (string-count (row-kinds row) kinds))
                (drop-while (negate (cut row-has? <> value-kinds))
                            (cdr reading)))))

(define (value-count reading) (cells value-kinds reading))
(define (word-count reading) (cells word-kinds reading))
(define (row-total reading) (count (negate row-misquoted?) (cdr reading)))

(define (constant? reading column)
  (apply string=? (map (cut row-text <> column) (cdr reading))))

(define (quoted-cells? reading)
  "Return true if READING is one row, with quotes that enclose whole cells."
  (and (= (length reading) 2) (not (row-misquoted? (cadr reading)))
       (row-has? (cadr reading) char-set:upper-case)))

(define (better a b)
  (if (or (> (value-count a) (value-count b))
          (and (= (value-count a) (value-count b))
               (> (row-total a) (row-total b))))
      a
      b))

(define (find-delimiter dialect start)
  "Return the delimiter of the rows from the place START on."
  (define (reading delimiter)
    (cons delimiter
          (usual-rows (data-rows (dialect-with dialect 'delimiter delimiter)
                                 start))))
  (define whole (reading #\newline))
  (define (splits? reading)
    (and (pair? (cdr reading)) (> (row-count (cadr reading)) 1)
         (or (positive? (value-count reading))
             (> (* 2 (row-total reading)) (row-total whole)))))
  ;; A list inside a cell yields more values, but leaves the header out.  A
  ;; title is told from that by the space after its comma.
  (define (covers? reading)
    (define (tight? line)
      (not (string-contains (row-text line 0) (string (car reading) #\space))))
    (and (= (row-total reading) (length (cdr whole)))
         (positive? (value-count reading))
         (not (row-has? (cadr reading) value-kinds))
         (eq? (tight? (cadr whole)) (tight? (last whole)))))
  (define marked
    (reduce better #f
            (prefer covers?
                    (filter splits?
                            (map reading (delv (dialect-ref dialect 'comment)
                                               '(#\tab #\; #\, #\|)))))))
  (define spaced (reading #\space))
  ;; Spaces must do more than cut texts into words and numbers.
  (define spaces?
    (and (splits? spaced)
         (let ((more (- (row-total spaced) (row-total (or marked whole)))))
           (or (> (* 2 more) (row-total spaced))
               (and (positive? (value-count spaced))
                    (or (not marked)
                        (and (>= more 0)
                             (or (zero? (value-count marked))
                                 (< (- (word-count spaced) (min more 1))
                                    (word-count marked))))))))))
  (let ((best (if spaces? spaced marked))
        (comma? (eqv? (dialect-ref dialect 'decimal) #\,)))
    ;; A line may be one value: 12 kg, Jan 5, 2024, or with a decimal comma 1,5.
    (cond ((not best) (if comma? #\newline #\,))
          ((and (= (length whole) 2) (quoted-cells? (reading #\,))) #\,)
          ((and (positive? (value-count whole)) (zero? (word-count whole))
                (if (only-numbers? (last whole))
                    (and comma? (not spaces?))
                    (and (row-has? (cadr best) value-kinds)
                         (or (not (and spaces? (row-has? (last whole) #\a)))
                             (constant? best 0) (constant? best 1)))))
           #\newline)
          (else (car best)))))
