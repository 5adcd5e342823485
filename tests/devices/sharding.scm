;;; Arrays sharded over meshes within one process.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (support files)
             (support harness)
             (support meshes)
             (support sharding-checks)
             (srfi srfi-1))

(define cpu (morph-device 'cpu))

(test "loading (morph) loads none of the sharding"
  (define-values (status output)
    (run-guile '(begin (use-modules (morph))
                       (realize (morph+ (morph '(1 2)) 1))
                       (display (resolve-module '(morph sharding) #f #f
                                                #:ensure #f)))))
  (assert-equal '(0 "#f") (list status output)))

(define line (make-mesh (make-list 3 cpu) '(3) '(x)))
(define grid (make-mesh (make-list 6 cpu) '(2 3) '(y x)))

(define (local-lists x)
  (map morph->list (morph-local x)))

(test "the first shards are the longer ones"
  (assert-equal '((0 1 2) (3 4) (5 6))
                (local-lists (morph-iota 7 #:placement (sharded line '(x)))))
  (assert-equal '((0) () ())
                (local-lists (morph-iota 1 #:placement (sharded line '(x))))))

(test "shards are in the mesh's order, and repeat along its other axes"
  (define (shards axes)
    (local-lists (morph '((1 2 3) (4 5 6)) #:placement (sharded grid axes))))
  (assert-equal '(((1)) ((2)) ((3)) ((4)) ((5)) ((6))) (shards '(y x)))
  (assert-equal (append (make-list 3 '((1 2 3))) (make-list 3 '((4 5 6))))
                (shards '(y))))

(test "an array on a device is its own shard"
  (assert-equal '((1 2)) (local-lists (morph '(1 2)))))

(test "equal meshes and placements are eq?"
  (assert-true (eq? line (make-mesh (make-vector 3 cpu) 3 'x)))
  (assert-true (eq? (sharded line '(x #f)) (sharded line '(x))))
  (assert-true (eq? (sharded line '(#f #f)) (replicated line))))

(test "meshes and placements print their axes"
  (assert-equal "#<cpu mesh ((y 2) (x 3))>" (object->string grid))
  (assert-equal "#<morph s64 (7) on cpu mesh ((x 3)), sharded (x) abstract>"
                (object->string
                 (morph-iota 7 #:placement (sharded line '(x))))))

(test "a wrong mesh is refused"
  (assert-error 'shape 'make-mesh (make-mesh (list cpu) '(2) '(x)) "2 devices")
  (assert-error 'value 'make-mesh (make-mesh '(cpu) '(1) '(x)) "devices")
  (assert-error 'value 'make-mesh (make-mesh '() '(0) '(x)) "positive")
  (assert-error 'value 'make-mesh (make-mesh (list cpu) '(1) '(x y)) "1 names")
  (assert-error 'value 'make-mesh (make-mesh (list cpu) '(1 1) '(x x)) "twice"))

(test "a wrong placement is refused"
  (assert-error 'value 'replicated (replicated cpu) "expected a mesh")
  (assert-error 'value 'sharded (sharded line '(y)) "no axis y")
  (assert-error 'value 'sharded (sharded line '(x x)) "twice")
  (assert-error 'value 'sharded (sharded line '(0)) "symbols")
  (assert-error 'shape 'morph-place (morph-place '(1 2) (sharded line '(#f x)))
                "no axis 1"))

(test "arrays on two meshes meet only by morph-place"
  (let ((a (morph-iota 7 #:placement (sharded line '(x))))
        (b (morph-iota 7 #:placement (sharded grid '(y)))))
    (assert-error 'device 'morph+ (morph+ a b) "morph-place")
    (assert-equal (iota 7 0 2)
                  (morph->list
                   (morph+ a (morph-place b (morph-placement a)))))))

(test "constructors follow the default placement, and twins their model"
  (let ((x (parameterize ((morph-default-placement (sharded line '(x))))
             (morph-ones '(4 2)))))
    (assert-equal (sharded line '(x)) (morph-placement x))
    (assert-equal (sharded line '(x)) (morph-placement (morph-zeros-like x)))))

(test "a constructor stores nothing but the shards"
  (define by-columns (sharded line '(#f x)))
  (for-each (lambda (x)
              (assert-equal 0 (assq-ref (morph-plan-stats x) 'scratch-bytes)))
            (list (morph-normal '(900 900) #:placement by-columns)
                  (morph-eye 900 #:placement by-columns))))

(test "a product sharded along both axes of a mesh sums along one"
  (let* ((a (morph '((1 2 3) (4 5 6)) #:placement (sharded grid '(y x))))
         (b (morph '((1) (10) (100)) #:placement (sharded grid '(x))))
         (product (morph-matmul a b)))
    (assert-equal (sharded grid '(y)) (morph-placement product))
    (assert-equal '((321) (654)) (morph->list product))))

(test "elements, vectors and files are read from all the shards"
  (let ((x (morph* 2 (morph-iota 5 #:placement (sharded line '(x))))))
    (assert-equal #s64(1 3 5 7 9)
                  (realize-into! (morph-place (morph+ x 1) cpu)
                                 (make-s64vector 5)))
    (assert-equal 8 (morph-ref x -1))
    (assert-equal #s64(0 2 4 6 8) (realize-into! x (make-s64vector 5)))
    (in-scratch-folder
      (morph-save "x.npy" x)
      (assert-equal '((0 2) (4 6) (8))
                    (local-lists (morph-load "x.npy" #:placement
                                             (morph-placement x)))))))

(test "narrow dtypes and quantized weights go on a mesh"
  (let ((x (morph-place (realize (morph-cast '(1 2 3 4 5) 'u4))
                        (sharded line '(x))))
        (w (morph-quantize (morph-full '(4 32) 127 #:dtype 'f32) 'q8_0)))
    (assert-equal '(5 4 3 2 1) (morph->list (morph-reverse x '(0))))
    (assert-equal (make-list 4 (* 32 127.))
                  (morph->list
                   (morph-matmul (morph-place w (sharded line '(x)))
                                 (make-f32vector 32 1))))))

(test "a traced array has no shards to give"
  (assert-error 'unsupported 'morph-local
                ((morph-grad (lambda (x) (morph-sum (car (morph-local x)))))
                 (morph-ones 3 #:placement (sharded line '(x))))))

(test-sharding "a line of 3" line)
(test-sharding "a grid of 2 by 3" grid)
(contract-on-mesh "a grid of 2 by 3" grid '(x y))
(random-graphs-on-mesh "a line of 3" line '(x) 3000000 32)
(random-graphs-on-mesh "a grid of 2 by 3" grid '(x y) 4000000 16)
