;;; Reading einsum's notation.  A label is an integer: a letter's code, or for
;;; the axes of an ellipsis a negative number, -1 being the last.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops einsum notation)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (srfi srfi-1)
  #:export (parse-einsum))

;; No valid subscripts come near this length, even with spaces.
(define longest-spec 10000)

(define (refuse spec template . arguments)
  (raise-morph-error 'value "malformed subscripts ~a: ~a" (brief spec)
                     (apply simple-format #f template arguments)
                     #:hint "write them like \"ij,jk->ik\" or \"...i->...\""))

(define (read-term spec text)
  "Return the labels in TEXT, with the symbol ellipsis for three dots."
  (let loop ((chars (string->list text)) (labels '()))
    (match chars
      (() (reverse labels))
      ((#\space . rest) (loop rest labels))
      ((#\. #\. #\. . rest)
       (when (memq 'ellipsis labels)
         (refuse spec "~a has two ellipses" (brief text)))
       (loop rest (cons 'ellipsis labels)))
      ((char . rest)
       (unless (or (char<=? #\a char #\z) (char<=? #\A char #\Z))
         (refuse spec "~s is neither a letter nor part of ... or one ->"
                 (string char)))
       (loop rest (cons (char->integer char) labels))))))

(define (expand-ellipsis term count)
  (append-map (lambda (label)
                (if (eq? label 'ellipsis) (iota count (- count)) (list label)))
              term))

(define (input-labels spec text shape)
  (let* ((term (read-term spec text))
         (extra (- (length shape) (count integer? term))))
    (unless (if (memq 'ellipsis term) (>= extra 0) (zero? extra))
      (raise-morph-error 'shape "~a names ~a axes, but its operand has shape ~a"
                         (brief text) (count integer? term) shape))
    (expand-ellipsis term extra)))

(define (implicit-output labels)
  "Return the ellipsis's axes, then the letters that occur once, in order."
  (filter (lambda (label)
            (or (negative? label)
                (= 1 (count (lambda (other) (= other label)) labels))))
          (sort (delete-duplicates labels eq?) <)))

(define (explicit-output spec text labels)
  (let ((term (read-term spec text))
        (broadcast-rank (- (apply min 0 labels))))
    (pair-for-each
     (match-lambda
       (('ellipsis . _) #t)
       ((label . rest)
        (unless (memq label labels)
          (refuse spec "the result's ~a is in no operand"
                  (integer->char label)))
        (when (memq label rest)
          (refuse spec "the result repeats ~a" (integer->char label)))))
     term)
    (unless (or (zero? broadcast-rank) (memq 'ellipsis term))
      (refuse spec "the result needs ... because the operands have it"))
    (expand-ellipsis term broadcast-rank)))

(define (parse-einsum spec shapes)
  "Return the list of the labels of each operand, given their SHAPES as lists,
and the labels of the result."
  (unless (string? spec)
    (refuse spec "they must be a string"))
  (when (> (string-length spec) longest-spec)
    (refuse (string-take spec 40) "the limit is ~a characters" longest-spec))
  (let* ((arrow (string-contains spec "->"))
         (texts (string-split (if arrow (string-take spec arrow) spec) #\,)))
    (unless (= (length texts) (length shapes))
      (refuse spec "they describe ~a operands, but ~a were given"
              (length texts) (length shapes)))
    (let ((inputs (map (lambda (text shape) (input-labels spec text shape))
                       texts shapes)))
      (values inputs
              (if arrow
                  (explicit-output spec (string-drop spec (+ arrow 2))
                                   (concatenate inputs))
                  (implicit-output (concatenate inputs)))))))
