;;; A CSV table's columns: their names, and the ones that the user picks.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv columns)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph io names)
  #:use-module (morph io sources)
  #:use-module (srfi srfi-1)
  #:export (protect-name
            header->names
            find-columns))

(define number-chars
  (string->char-set "0123456789.,+-\u2212dDeEij()'" char-set:whitespace))

(define blanks (char-set-adjoin char-set:whitespace #\nul))

(define (misleading? name alone?)
  "Return true if NAME, less any apostrophes, would be taken for a formula, a
comment, an empty cell, or a number that was quoted for its comma; or, if it is
ALONE? with no rows below, for any value."
  (let ((rest (string-trim name #\')))
    (or (string-every blanks rest)
        (string-index "=+-@\t\r" (string-ref rest 0))
        (string-prefix? "# " rest)
        (and (string-index rest #\,) (string-every number-chars rest))
        (and alone?
             (or (string-index rest char-set:digit)
                 (<= (string-length rest) (string-length "infinity")))))))

(define (protect-name name alone?)
  "Return NAME as it must be written to stay text, in a spreadsheet too."
  (if (misleading? name alone?) (string-append "'" name) name))

(define (header->names texts count alone?)
  "Return COUNT names, from the header's TEXTS."
  (define (name text)
    (cond ((and (string-prefix? "'" text) (misleading? text alone?))
           (string-normalize-nfc (string-drop text 1)))
          ((string-every char-set:ascii text) text)
          (else (string-normalize-nfc text))))
  (take! (append! (map name texts) (make-list count "")) count))

(define (loosely name)
  (string-map (lambda (char) (if (memv char '(#\_ #\-)) #\space char))
              (string-downcase (string-trim-both name (char-set #\space #\#)))))

(define (find-columns source names width wanted)
  "Return the numbers of the columns WANTED, of the WIDTH that SOURCE has.
NAMES is the list of their names, or #f."
  (define (matches fold-name name)
    (let ((name (fold-name (string-normalize-nfc name))))
      (filter-map (lambda (other column)
                    (and (string=? name (fold-name other)) column))
                  names (iota width))))
  (define (by-name name)
    (unless names
      (source-error source 'value "no header was found, so no column is called \
~s" name #:hint "pick columns by number, or say #:header? #t"))
    (match (match (matches identity name)
             (() (matches loosely name))
             (columns columns))
      ((column) column)
      (() (source-error source 'value "no column is called ~s; it has ~a"
                        name (list-names names)))
      (columns (source-error source 'value "the columns ~a are all called ~s"
                             columns name #:hint "pick one by number"))))
  (define (by-number number)
    (unless (< (- -1 width) number width)
      (source-error source 'index "there is no column ~a among its ~a"
                    (brief number) width #:hint "columns count from 0"))
    (modulo number width))
  (map (lambda (column)
         (if (name? column) (by-name (->name column)) (by-number column)))
       wanted))
