;;; What all the tokenizers do to text: cutting it at special tokens and at
;;; classes of characters, and merging neighbouring pieces.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (tokenizers text)
  #:use-module (ice-9 match)
  #:use-module (srfi srfi-1)
  #:export (in-categories
            white-space?
            alist->table
            isolate
            encode-around
            merge-pieces))

(define (in-categories . categories)
  "Return a predicate for the characters of these Unicode CATEGORIES."
  (lambda (c) (and (memq (char-general-category c) categories) #t)))

(define separator? (in-categories 'Zs 'Zl 'Zp))

;; Unicode's White_Space.  Guile's char-whitespace? lacks U+0085.
(define (white-space? c)
  (or (char<=? #\tab c #\return) (char=? c #\x85) (separator? c)))

(define (alist->table alist)
  (let ((table (make-hash-table (length alist))))
    (for-each (lambda (entry) (hash-set! table (car entry) (cdr entry))) alist)
    table))

(define (isolate alone? text)
  "Return the parts of TEXT, in which each character that is ALONE? is one."
  (let loop ((start 0) (parts '()))
    (if (= start (string-length text))
        (reverse parts)
        (let ((end (max (1+ start) (or (string-index text alone? start)
                                       (string-length text)))))
          (loop end (cons (substring/copy text start end) parts))))))

(define (encode-around specials encode)
  "Return a procedure from text to ids.  SPECIALS is an alist from the strings
that are tokens wherever they stand to their ids; ENCODE takes the rest."
  (define longest-first
    (sort (alist-delete "" specials)
          (lambda (a b) (> (string-length (car a)) (string-length (car b))))))
  (define initials
    (list->char-set (map (lambda (entry) (string-ref (car entry) 0))
                         longest-first)))
  (lambda (text)
    (define (special-at i)
      (find (match-lambda
              ((token . _)
               (string-prefix? token text 0 (string-length token) i)))
            longest-first))
    (define (plain start end)
      (if (= start end) '() (encode (substring/copy text start end))))
    (let loop ((start 0) (from 0))
      (match (string-index text initials from)
        (#f (plain start (string-length text)))
        (i (match (special-at i)
             (#f (loop start (1+ i)))
             ((token . id)
              (let ((end (+ i (string-length token))))
                (append (plain start i) (cons id (loop end end)))))))))))

;; A skew heap is empty, or (TOP LEFT . RIGHT), and TOP is (RANK POSITION ...).
(define (meld a b)
  (cond ((null? a) b)
        ((null? b) a)
        ((before? (car b) (car a)) (meld b a))
        (else (cons* (car a) (meld (cddr a) b) (cadr a)))))

(define (before? a b)
  (or (< (first a) (first b))
      (and (= (first a) (first b)) (< (second a) (second b)))))

(define (merge-pieces text rank)
  "Return the pieces that the characters of TEXT become, if the two neighbours
with the least (RANK LEFT RIGHT) are joined, the leftmost first, until that is
#f for all.  See Sennrich, Haddow and Birch, 2016."
  (define size (string-length text))
  ;; Each piece is at the position where it starts; the others hold #f.
  (define pieces (list->vector (map string (string->list text))))
  (define (next i) (+ i (string-length (vector-ref pieces i))))
  (define (previous i)
    (if (or (zero? i) (vector-ref pieces (1- i))) (1- i) (previous (1- i))))
  (define (consider i heap)
    (if (and (>= i 0) (< (next i) size))
        (let* ((left (vector-ref pieces i))
               (right (vector-ref pieces (next i)))
               (place (rank left right)))
          (if place (meld heap `((,place ,i ,left ,right) ())) heap))
        heap))
  (let loop ((heap (fold consider '() (iota size))))
    (match heap
      (() (filter identity (vector->list pieces)))
      (((_ i left right) a . b)
       (if (and (eq? left (vector-ref pieces i))
                (eq? right (vector-ref pieces (next i))))
           (begin
             (vector-set! pieces (next i) #f)
             (vector-set! pieces i (string-append left right))
             (loop (consider (previous i) (consider i (meld a b)))))
           (loop (meld a b)))))))
