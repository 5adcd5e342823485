;;; BERT's tokenizer, which covers each word by the longest pieces that it has.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (tokenizers word-pieces)
  #:use-module (srfi srfi-1)
  #:use-module (tokenizers text)
  #:export (word-piece-encoder))

(define control? (in-categories 'Cc 'Cf 'Co))
(define accent? (in-categories 'Mn))
(define mark? (in-categories 'Pc 'Pd 'Ps 'Pe 'Pi 'Pf 'Po))

(define (dropped? c)
  (or (char=? c #\xfffd)
      (and (control? c) (not (memv c '(#\tab #\newline #\return))))))

;; As in the `tokenizers' package, whose sixth range starts later than BERT's.
(define ideographs
  (fold (lambda (first last set) (ucs-range->char-set first (1+ last) #f set))
        char-set:empty
        '(#x3400 #x4e00 #xf900 #x20000 #x2a700 #x2b920 #x2f800)
        '(#x4dbf #x9fff #xfaff #x2a6df #x2b81f #x2ceaf #x2fa1f)))

(define (alone? c)
  (if (char<? c #\delete)
      (not (char-set-contains? char-set:letter+digit c))
      (or (char-set-contains? ideographs c) (mark? c))))

(define* (word-piece-encoder vocabulary unknown
                             #:key lower-case? (strip-accents? lower-case?)
                             (prefix "##") (longest 100))
  "Return a procedure from text to ids.  VOCABULARY is an alist from pieces to
ids, in which PREFIX marks those that continue a word.  A word that they cannot
cover, or of more than LONGEST characters, becomes the piece UNKNOWN."
  (define ids (alist->table vocabulary))
  (define unknown-id
    (or (hash-ref ids unknown) (error "the vocabulary lacks" unknown)))
  (define (normalize text)
    (let* ((text (string-delete dropped? text))
           (text (if strip-accents?
                     (string-delete accent? (string-normalize-nfd text))
                     text)))
      (if lower-case? (string-downcase text) text)))
  (define (cover word)
    (define size (string-length word))
    (let loop ((start 0) (end size) (found '()))
      (cond ((= start size) (reverse found))
            ((or (= start end) (> size longest)) (list unknown-id))
            ((hash-ref ids (string-append (if (zero? start) "" prefix)
                                          (substring word start end)))
             => (lambda (id) (loop end size (cons id found))))
            (else (loop start (1- end) found)))))
  (lambda (text)
    (append-map (lambda (run) (append-map cover (isolate alone? run)))
                (string-split (normalize text) white-space?))))
