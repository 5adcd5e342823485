;;; Saving trees, and loading them again like a model.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph optim)
             (srfi srfi-9)
             (support files)
             (support harness))

(define-record-type <dense>
  (make-dense weight bias activation)
  dense?
  (weight dense-weight)
  (bias dense-bias)
  (activation dense-activation))

(define (lists tree) (morph-tree-map morph->list tree))
(define (names file) (map car (morph-load file)))

(define (network value)
  (define (filled . shape) (morph-full shape value #:dtype 'f32))
  `((layers ((w . ,(filled 2 3)) ("b" . ,(filled 2))) ((#:w . ,(filled 1))))
    (pair ,(filled 2) . ,(filled 3))
    (heads . #(,(filled 1) relu ,(filled 1) #f ()))))

(test-in-folder "a tree's arrays are named by their paths, and come back"
  (for-each
   (lambda (file)
     (morph-save file (network 5))
     (assert-equal '("layers.0.w" "layers.0.b" "layers.1.w" "pair.0" "pair.1"
                     "heads.0" "heads.2")
                   (names file))
     (assert-equal (lists (network 5))
                   (lists (morph-load file #:like (network 0) #:map? #t))))
   '("a.npz" "a.safetensors" "a.gguf" "a")))

(test-in-folder "records and hash tables are saved by their fields and keys"
  (define (model x)
    (let ((table (make-hash-table)))
      (hash-set! table "out" (make-dense (morph (list x x)) x 'tanh))
      table))
  (morph-save "a.npz" (model 2.5))
  (assert-equal '("out.weight" "out.bias") (names "a.npz"))
  (let ((dense (hash-ref (morph-load "a.npz" #:like (model 0.0)) "out")))
    (assert-equal '((2.5 2.5) 2.5 tanh)
                  (list (morph->list (dense-weight dense)) (dense-bias dense)
                        (dense-activation dense)))))

(test-in-folder "Scheme numbers come back as Scheme numbers, as exact as before"
  (define tree '((step . 9007199254740993) (best 3 0.5) (grid . #((1 2) (3 4)))
                 (ragged (1) (2 3))))
  (morph-save "a.npz" tree)
  (assert-equal '("step" "best" "grid" "ragged.0" "ragged.1") (names "a.npz"))
  (assert-equal tree
                (morph-load "a.npz" #:like '((step . 0) (best 0 0.0)
                                             (grid . #((0 0) (0 0)))
                                             (ragged (0) (0 0))))))

(test-in-folder "an optimizer's state comes back with its gaps and dtypes"
  (let* ((params (list (morph '(1 2) #:dtype 'bf16) (morph 3) (morph 4.0)))
         (state (optimizer-init (adam 0.1) params)))
    (define (described tree)
      (morph-tree-map (lambda (x) (list (morph-dtype x) (morph->list x))) tree))
    (morph-save "a.safetensors" (list params state))
    (assert-equal (described (list params state))
                  (described (morph-load "a.safetensors"
                                         #:like (list params state))))))

(test-in-folder "a model picks its members, in the file's dtypes"
  (morph-save "a.safetensors" '(("fc.bias" . #f32(1 2)) ("other" . #u8(1))))
  (let ((tree (morph-load "a.safetensors" #:like '((fc (bias . #f64(0 0)))))))
    (assert-equal '((fc (bias 1.0 2.0))) (lists tree))
    (assert-equal '(f32) (map morph-dtype (morph-tree-leaves tree))))
  (morph-save "a.npy" #u8(1 2))
  (assert-equal '(1 2) (lists (morph-load "a.npy" #:like #u8(0 0)))))

(test-in-folder "a missing or misshapen weight is an error that names it"
  (morph-save "a.npz" '((fc (w . #2f32((1 2 3))))))
  (morph-save "a.npy" #u8(1 2))
  (assert-error 'value 'morph-load
                (morph-load "a.npz" #:like '((fc (b . #f32(0)))))
                "a.npz: no member is called \"fc.b\"")
  (assert-error 'shape 'morph-load
                (morph-load "a.npz" #:like '((fc (w . #f32(0 0 0)))))
                "a.npz: \"fc.w\" has the shape (1 3), where (3) is expected")
  (assert-error 'shape 'morph-load (morph-load "a.npy" #:like #u8(0)) "(2)")
  (assert-error 'value 'morph-load (morph-load "a.npz" #:like #u8(0)) "name")
  (assert-error 'value 'morph-load (morph-load "a.npy" #:like '((a . 1)))
                "no named members")
  (assert-error 'value 'morph-load
                (morph-load "a.npz" #:like '((a . 1)) #:names '(a)) "not both"))

(test-in-folder "nothing that has a name is left out in silence"
  (assert-true
   (string-contains
    (warnings-of (lambda () (morph-save "a.npz" '((name . "net") (w . 1)))))
    "left out \"name\""))
  (assert-error 'dtype 'morph-save (morph-save "b.npz" '((v . 1) (w . #f)))
                "\"w\" is #f")
  (assert-error 'value 'morph-save
                (morph-save "b.npz" '((a (b . 1)) ("a.b" . 2))) "two arrays")
  (assert-error 'value 'morph-save (morph-save "b.npz" "text") "no arrays")
  (let ((dense (make-dense 1 (list 2) #f)))
    (set-car! (dense-bias dense) dense)
    (assert-error 'value 'morph-save (morph-save "b.npz" dense) "circular"))
  (assert-equal '("a.npz") (folder-files)))
