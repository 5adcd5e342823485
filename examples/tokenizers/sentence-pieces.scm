;;; Llama 2's tokenizer: SentencePiece's merges by score, with bytes to fall
;;; back on.  A piece marks a space by U+2581, or names one byte, as <0x0A>.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (tokenizers sentence-pieces)
  #:use-module (ice-9 format)
  #:use-module (ice-9 string-fun)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:use-module (tokenizers text)
  #:export (sentence-piece-encoder
            sentence-piece->bytes))

(define (sentence-piece->bytes piece)
  (if (and (= (string-length piece) 6) (string-prefix? "<0x" piece))
      (make-bytevector 1 (string->number (substring piece 3 5) 16))
      (string->utf8 (string-replace-substring piece "\u2581" " "))))

(define* (sentence-piece-encoder vocabulary scores #:key (space? #t))
  "Return a procedure from text to ids.  VOCABULARY is an alist from pieces to
ids, and SCORES an array by id.  With SPACE?, a space is put before the text."
  (define ids (alist->table vocabulary))
  (define (rank left right)
    (let ((id (hash-ref ids (string-append left right))))
      (and id (- (array-ref scores id)))))
  (define (byte-id byte)
    (let ((piece (format #f "<0x~:@(~2,'0x~)>" byte)))
      (or (hash-ref ids piece) (error "the vocabulary lacks the byte" piece))))
  (define (ids-of piece)
    (cond ((hash-ref ids piece) => list)
          (else (map byte-id (bytevector->u8-list (string->utf8 piece))))))
  (lambda (text)
    (append-map ids-of
                (merge-pieces (string-replace-substring
                               (if space? (string-append " " text) text)
                               " " "\u2581")
                              rank))))
