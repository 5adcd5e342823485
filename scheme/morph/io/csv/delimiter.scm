;;; Finding a CSV file's delimiter, from a sample of its rows.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv delimiter)
  #:use-module (morph io csv rows)
  #:use-module (srfi srfi-1)
  #:export (usual-count
            thousands-group?
            find-delimiter))

(define (usual-count rows)
  "Return the length of row that accounts for most of the cells of ROWS.  A tie
goes to the later rows, since titles come first."
  (let ((cells (make-hash-table)))
    (fold (lambda (row best)
            (let* ((count (row-count row))
                   (total (+ count (hashv-ref cells count 0))))
              (hashv-set! cells count total)
              (if (>= total (hashv-ref cells best 0)) count best)))
          1 rows)))

(define (merit rows)
  "Return how well ROWS were split, as a list to compare in order: the bytes
that are numbers, then the rows of the usual length."
  (let ((usual (usual-count rows)))
    (list (apply + (map row-numeric-bytes rows))
          (count (lambda (row)
                   (and (= (row-count row) usual) (not (row-misquoted row))))
                 rows))))

(define (better? a b)
  (and (pair? a)
       (or (> (car a) (car b))
           (and (= (car a) (car b)) (better? (cdr a) (cdr b))))))

(define (spaced-thousands? text)
  "Return true if TEXT may be one number, with spaces between its thousands."
  (let ((groups (cdr (string-split text #\space))))
    (and (pair? groups)
         (every thousands-group? groups))))

(define (thousands-group? text)
  (= 3 (or (string-skip text char-set:digit) (string-length text))))

(define (find-delimiter dialect start)
  "Return the delimiter of the rows from the place START on."
  (define (sample delimiter)
    (sample-rows (with-delimiter dialect delimiter) start))
  (define (splits? rows)
    (> (usual-count rows) 1))
  (define decimal-comma? (eqv? (dialect-decimal dialect) #\,))
  (define (comma-splits-numbers? rows)
    (and decimal-comma?
         (not (any (lambda (row) (row-has? row #\c)) rows))
         (not (row-has? (last (sample #\;)) #\w))))
  (define (numbers-between-spaces?)
    (let ((rows (sample #\space)))
      (and (splits? rows)
           (not (row-has? (last rows) #\w))
           (row-has? (last (sample #\;)) #\w))))
  ;; Spaces and digits in a title or a name must not outvote the data.
  (define (leaves-numbers-joined? delimiter)
    (let ((row (last (sample delimiter))))
      (and (row-has? row #\w)
           (not (any spaced-thousands?
                     (cell-texts (with-delimiter dialect delimiter)
                                 (row-place row)))))))
  ;; On a tie, 1,5;x is a decimal comma sooner than a semicolon in a text.
  (let loop ((candidates '(#\tab #\; #\, #\|)) (best #f) (best-merit '(-1)))
    (if (pair? candidates)
        (let ((rows (sample (car candidates))))
          (if (and (splits? rows)
                   (better? (merit rows) best-merit)
                   (not (and (eqv? (car candidates) #\,)
                             (comma-splits-numbers? rows))))
              (loop (cdr candidates) (car candidates) (merit rows))
              (loop (cdr candidates) best best-merit)))
        (cond ((and (or (not best) (leaves-numbers-joined? best))
                    (numbers-between-spaces?)
                    (better? (merit (sample #\space)) best-merit))
               #\space)
              (best)
              ;; One column.  A comma in it is not taken for a decimal mark
              ;; unasked: it may be a row with a cell too many.
              (decimal-comma? #\;)
              (else #\,)))))
