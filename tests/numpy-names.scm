;;; The manual's chapter for NumPy's users names only what exists.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 regex)
             (srfi srfi-1)
             (support harness)
             (support manual))

(define chapter (string-join (manual-lines "numpy.texi")))

(define word-characters (char-set-complement (string->char-set " ()")))

(define (code-words text)
  (append-map (lambda (found)
                (string-tokenize (match:substring found 1) word-characters))
              (list-matches "@code\\{([^}]*)\\}" text)))

(define (unknown names)
  (remove (lambda (name)
            (any (lambda (module)
                   (module-variable (resolve-interface module)
                                    (string->symbol name)))
                 '((morph) (morph dlpack))))
          names))

(test "each name that is said to be the same is exported with the prefix"
  (let* ((start (string-contains chapter "@table @asis"))
         (end (string-contains chapter "@end table" start))
         (names (map (lambda (name)
                       (string-append
                        "morph-" (string-join (string-split name #\_) "-")))
                     (code-words (substring chapter start end)))))
    (assert-true (member "morph-zeros-like" names))
    (assert-equal '() (unknown names))))

(test "each name of ours that is spelled out is exported"
  (let ((names (filter (lambda (word) (string-contains word "morph"))
                       (code-words chapter))))
    (assert-true (member "dlpack->morph" names))
    (assert-equal '() (unknown names))))
