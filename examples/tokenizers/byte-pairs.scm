;;; GPT-2's tokenizer, which merges pairs within the bytes of each word.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (tokenizers byte-pairs)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:use-module (tokenizers text)
  #:export (byte-pair-encoder
            byte-pair->bytes))

;; A vocabulary spells a visible byte as Latin-1 does, and the others as the
;; characters from U+0100 on.
(define byte-characters
  (let ((hidden (append (iota 33) (iota 34 127) '(173))))
    (string-tabulate (lambda (byte)
                       (let ((i (list-index (lambda (b) (= b byte)) hidden)))
                         (integer->char (if i (+ 256 i) byte))))
                     256)))

(define (byte-pair->bytes piece)
  "Return the bytes that PIECE spells; an added token may be plain text."
  (let ((bytes (map (lambda (c) (string-index byte-characters c))
                    (string->list piece))))
    (if (every identity bytes)
        (u8-list->bytevector bytes)
        (string->utf8 piece))))

(define letter? (in-categories 'Lu 'Ll 'Lt 'Lm 'Lo))
(define numeral? (in-categories 'Nd 'Nl 'No))

(define (class-of c)
  (cond ((letter? c) 'letter)
        ((numeral? c) 'numeral)
        ((white-space? c) 'space)
        (else 'other)))

;; GPT-2's pattern is beyond POSIX:
;; 's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
(define (word-end text start)
  "Return the end of the match of GPT-2's pattern at START."
  (define size (string-length text))
  (define (contraction-end ending)
    (and (string-prefix? ending text 0 (string-length ending) start)
         (+ start (string-length ending))))
  (or (and (char=? (string-ref text start) #\')
           (any contraction-end '("'s" "'t" "'re" "'ve" "'m" "'ll" "'d")))
      (let* ((from (if (and (char=? (string-ref text start) #\space)
                            (< (1+ start) size))
                       (1+ start)
                       start))
             (class (class-of (string-ref text from)))
             (end (or (string-skip text (lambda (c) (eq? (class-of c) class))
                                   from)
                      size)))
        ;; The last of several spaces goes with the word that follows.
        (if (and (eq? class 'space) (< end size))
            (max (1+ start) (1- end))
            end))))

(define (words text)
  (let loop ((start 0))
    (if (= start (string-length text))
        '()
        (let ((end (word-end text start)))
          (cons (substring text start end) (loop end))))))

(define* (byte-pair-encoder vocabulary merges #:key digits?)
  "Return a procedure from text to ids.  VOCABULARY is an alist from pieces to
ids, and MERGES a list of strings \"LEFT RIGHT\", the most urgent first.  With
DIGITS?, each digit is a word.  A byte that the vocabulary lacks is dropped."
  (define ids (alist->table vocabulary))
  (define ranks (alist->table (map cons merges (iota (length merges)))))
  (define (rank left right)
    (hash-ref ranks (string-append left " " right)))
  (define (spelling word)
    (string-filter (lambda (c) (hash-ref ids (string c)))
                   (list->string
                    (map (lambda (byte) (string-ref byte-characters byte))
                         (bytevector->u8-list (string->utf8 word))))))
  (define (id-of piece)
    (or (hash-ref ids piece)
        (error "the vocabulary lacks the result of a merge:" piece)))
  (lambda (text)
    (append-map (lambda (word) (map id-of (merge-pieces (spelling word) rank)))
                (append-map words
                            (if digits? (isolate numeral? text) (list text))))))
