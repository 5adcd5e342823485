;;; Einstein's notation.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support harness)
             (support products)
             (srfi srfi-1))

(define m (morph '((1 2) (3 4))))

(define (einsum . arguments)
  (morph->list (apply morph-einsum arguments)))

(test "one operand is transposed, summed, or cut to its diagonal"
  (assert-equal '((1 3) (2 4)) (einsum "ji" m))
  (assert-equal '((1 3) (2 4)) (einsum "aB" m))
  (assert-equal 5 (einsum "ii" m))
  (assert-equal '(1 4) (einsum "ii->i" m))
  (assert-equal '(4 6) (einsum " i j -> j " m))
  (assert-equal 7 (einsum "" 7)))

(test "an ellipsis broadcasts, and so does a label of extent 1"
  (assert-equal '(5 11) (einsum "...i,...i" m '(1 2)))
  (assert-equal '(4 6) (einsum "i...->..." m))
  (assert-equal '((11 22) (33 44))
                (einsum "...i,...i->...i" m '((11))))
  (assert-equal #(2 3 4 5)
                (morph-shape (morph-einsum "i...k,...kj->i...j"
                                           (morph-ones '(2 3 1 7))
                                           (morph-ones '(4 7 5)))))
  (assert-equal 12 (einsum "i,i" '(2) '(1 2 3))))

(test "the result has the operands' dtype, and halves are summed in f32"
  (assert-equal 44 (einsum "i->" #s8(100 100 100)))
  (assert-equal #t (einsum "i,j->" '(#t #f) '(#t #t)))
  (assert-equal 5000.0 (einsum "i->" (morph-ones '(5000) #:dtype 'f16)))
  (assert-equal 'f32 (morph-dtype (morph-einsum ",i" 0.5 #f32(1 2))))
  (assert-equal '(0.0 0.0) (einsum "ij->i" (morph-ones '(2 0)))))

(test "random subscripts agree with the definition"
  (do ((i 0 (1+ i)))
      ((= i 200))
    (let* ((letters (string->list "abcDe"))
           (extents (map (lambda (letter)
                           (cons letter (pick '(0 1 2 2 2 2 3 3 3 3))))
                         letters))
           (inputs (map (lambda (_)
                          (map (lambda (_) (pick letters))
                               (iota (random-below 4))))
                        (iota (pick '(1 2 2 2 3 3 4 7)))))
           (output (filter (lambda (_) (zero? (random-below 2)))
                           (shuffle (delete-duplicates (concatenate inputs)))))
           (dtype (pick '(f64 s32 c64)))
           (operands (map (lambda (labels)
                            (random-view (map (lambda (label)
                                                (assv-ref extents label))
                                              labels)
                                         dtype))
                          inputs))
           (spec (string-append (string-join (map list->string inputs) ",")
                                "->" (list->string output))))
      (assert-close (list spec (reference-einsum inputs output operands))
                    (list spec (apply einsum spec operands))
                    #:rtol 0))))

(test "the order of contraction avoids a large intermediate"
  (let ((tall (random-array '(2000 2) 'f64))
        (wide (random-array '(2 2000) 'f64)))
    (define (scratch . arguments)
      (assq-ref (morph-plan-stats (apply morph-einsum arguments))
                'scratch-bytes))
    (assert-true (< (scratch "ij,jk,kl" tall wide tall) 100000))
    (assert-true (< (scratch "ab,bc,cd,de,ef,fg,gh" tall wide tall wide tall
                             wide tall)
                    100000))))

(test "malformed subscripts are errors"
  (for-each (lambda (spec text)
              (assert-error 'value 'morph-einsum (morph-einsum spec m) text))
            (list 'ij "i1" "i.." "ij->i->j" "ij-" "ij->k" "ij->ii" "......"
                  "ij,jk" "...j->j" "i~" (make-string 20000 #\i))
            '("string" "\"1\"" "\".\"" "\"-\"" "\"-\"" "no operand" "repeats i"
              "two ellipses" "2 operands" "needs ..." "\"~\"" "limit"))
  (assert-error 'value 'morph-einsum (morph-einsum "") "0 were given")
  (assert-error 'value 'morph-einsum (apply morph-einsum "" (make-list 65 1))
                "limit of 64"))

(test "subscripts that do not fit the shapes are errors"
  (assert-error 'shape 'morph-einsum (morph-einsum "ijk" m) "names 3 axes")
  (assert-error 'shape 'morph-einsum (morph-einsum "ij,j" m '(1 2 3))
                "j has the extents 2 and 3")
  (assert-error 'shape 'morph-einsum (morph-einsum "ii" '((1 2)))
                "i has the extents 1 and 2")
  (assert-error 'shape 'morph-einsum (morph-einsum "...,..." m '(1 2 3))
                "under ..."))

(test "a sum of no terms is 0, whatever the other operands hold"
  (define special '(+inf.0 +nan.0))
  (assert-equal '(0.0 0.0) (einsum "i,j->j" '() special))
  (assert-equal '(0.0 0.0) (einsum "i,ij" '() (list special)))
  (assert-equal '(0.0 0.0) (einsum "i,i,j" '() '() special)))
