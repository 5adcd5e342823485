;;; What a CSV table's columns hold, from the facts that C notes of their cells.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv types)
  #:use-module (morph io csv rows)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-26)
  #:export (facts has? find-decimal text-facts? value-type dtype-for))

(define-syntax facts
  (lambda (form)
    "The set of the named facts.  They are in the order of enum csv_fact."
    (define names
      '(number amount date time truth word missing named nan whole fraction
        point comma maybe-point maybe-comma not-dmy not-mdy not-ymd bound))
    (apply + (map (lambda (name) (ash 1 (list-index (cut eq? name <>) names)))
                  (cdr (syntax->datum form))))))

(define-syntax-rule (has? set name ...)
  (not (zero? (logand set (facts name ...)))))

(define (find-decimal dialect sets)
  "Return DIALECT with the decimal mark that the columns' SETS of facts imply."
  (define (votes all)
    (count (lambda (set) (= (logand set all) all)) sets))
  (define (with mark sure?)
    (dialect-with (dialect-with dialect 'decimal mark) 'sure? sure?))
  (cond ((dialect-ref dialect 'sure?) dialect)
        ((> (votes (facts comma)) (votes (facts point))) (with #\, #t))
        ((positive? (votes (facts point))) (with #\. #t))
        ;; 1,234 beside 56 suggests thousands, but proves them only where
        ;; decimal commas are unusual.
        (else
         (let ((commas? (positive? (votes (facts maybe-comma whole))))
               (points? (positive? (votes (facts maybe-point whole)))))
           (case (dialect-ref dialect 'delimiter)
             ((#\,) (with #\. commas?))
             ((#\;) (with (and (not commas?) #\,) #f))
             ((#\tab) (with (and (not points?) #\.) #f))
             (else (with #\. #f)))))))

(define (varied? rows column)
  "Return true if COLUMN's words in ROWS differ too much to be slips among its
values."
  (let ((classes (filter-map (cut row-class <> column) rows))
        (words (filter-map (lambda (row)
                             (and (word-at? row column)
                                  (string-filter char-set:letter
                                                 (row-text row column))))
                           rows)))
    (>= (length (delete-duplicates words))
        (max 3 (min 10 (1+ (length (delv #\w classes))))))))

(define (text-facts? set rows column truths?)
  "Return true if COLUMN, with the SET of facts and the sample ROWS, is text.
If TRUTHS?, true and false are words."
  (if (has? set number amount date time)
      (and (has? set word) (varied? rows column))
      (or (has? set word) (and truths? (has? set truth)))))

(define (value-type set class decimal exact?)
  "Return the type, as csv_store takes it, of values with the SET of facts.
CLASS, from the sample, settles a mixture.  If EXACT?, no integer is rounded."
  (let* ((kinds (logand set (facts number amount date time truth)))
         (usual (ash 1 (string-index "nadtb" (or class #\n))))
         (kind (cond ((zero? kinds) (facts number))
                     ((logtest kinds usual) usual)
                     (else (logand kinds (- kinds)))))
         (orders (logand set (facts not-dmy not-mdy not-ymd))))
    (+ kind
       (cond ((has? kind date)
              (if (= orders (facts not-dmy not-mdy not-ymd))
                  (facts not-mdy not-ymd)
                  orders))
             ((and exact? (has? (logand kind set) number amount)
                   (not (has? set fraction named))
                   (not (if (eqv? decimal #\,)
                            (has? set maybe-comma)
                            (has? set maybe-point))))
              (facts whole))
             (else 0)))))

(define (dtype-for type set missing)
  "Return the dtype that a column of TYPE with the SET of facts needs, if
MISSING fills its gaps."
  (cond ((and (has? set missing nan) (not (exact-integer? missing))) 'f64)
        ((has? type truth) (if (has? set missing nan) 's64 'bool))
        ((has? type word whole) 's64)
        ((or (has? type number amount) (has? set fraction)) 'f64)
        (else 's64)))
