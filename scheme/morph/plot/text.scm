;;; Users' titles and labels, as text that gnuplot draws as it is.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plot text)
  #:use-module (ice-9 string-fun)
  #:use-module (morph core errors)
  #:export (->text
            ->line
            shortened
            line-count
            drawable))

(define longest-text 400)

(define (shortened text size)
  "Return TEXT, cut with an ellipsis if it has more than SIZE characters."
  (if (> (string-length text) size)
      (string-append (string-take text size) "...")
      text))

(define (blank-if-control c)
  (if (and (or (char-set-contains? char-set:iso-control c)
               (char<=? #\xfffe c #\xffff))
           (not (char=? c #\newline)))
      #\space
      c))

(define (->text object)
  "Return a user's title or label as a string, or #f for #f."
  (and object
       (string-map blank-if-control
                   (shortened
                    (cond ((string? object) object)
                          ((symbol? object) (symbol->string object))
                          ((number? object) (number->string object))
                          (else (raise-morph-error
                                 'value "a title or label is a string, not ~a"
                                 (brief object))))
                    longest-text))))

(define (->line object)
  "Like ->text, where there is no room for a second line."
  (and object (string-replace-substring (->text object) "\n" " ")))

(define (line-count text)
  (if text (1+ (string-count text #\newline)) 0))

(define (drawable text medium)
  "Return the string that makes gnuplot draw TEXT on MEDIUM."
  ;; Gnuplot lets XML's character references through, and escapes no `>'.
  (if (eq? medium 'svg)
      (string-replace-substring
       (string-replace-substring text "&#x" "&#x26;#x") "]]>" "]]&#x3e;")
      text))
