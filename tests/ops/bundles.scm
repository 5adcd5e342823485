;;; Bundles: named results of one plan, in one allocation.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support dlpack)
             (support harness)
             (morph)
             (morph dlpack)
             ((morph run cache) #:select (plans-made))
             ((morph run realize) #:select (step-observer))
             (rnrs bytevectors)
             (system foreign))

(define (contents bundle)
  (map (lambda (name) (cons name (morph->list (bundle-ref bundle name))))
       (bundle-names bundle)))

(define (start-of x)
  (call-with-dlpack-view x (lambda (tensor sidecar) (tensor-start tensor))))

(define x (morph '((1. 2. 3.) (4. 5. 6.))))

(test "a bundle holds any arrays, under symbols or strings"
  (let ((bundle (make-bundle `((sum . ,(morph-sum x))
                               ("mask" . ,(morph> x 2))
                               (turned . ,(morph-transpose x))
                               (none . ,(morph-zeros '(0)))
                               (product . ,(morph-matmul x '(1 0 1)))
                               (nibbles . ,(morph '(1 -2 3) #:dtype 's4))
                               (number . 1+2i)))))
    (assert-true (bundle? bundle))
    (assert-equal '((sum . 21.) ("mask" (#f #f #t) (#t #t #t))
                    (turned (1. 4.) (2. 5.) (3. 6.)) (none) (product 4. 10.)
                    (nibbles 1 -2 3) (number . 1.+2.i))
                  (contents bundle))
    (assert-equal 'bool (morph-dtype (bundle-ref bundle 'mask)))
    (assert-true (concrete-array? (bundle-ref bundle "sum")))
    (assert-equal '() (contents (make-bundle '())))))

(test "the members lie in one allocation, at multiples of 64 bytes"
  (let ((bundle (make-bundle `((a . ,(morph '(1 2 3) #:dtype 'u8))
                               (b . ,(morph-iota 9))
                               (c . ,(morph-cast (morph-sum x) 'u8))))))
    (assert-equal '(0 64 192)
                  (map (lambda (name)
                         (- (start-of (bundle-ref bundle name))
                            (start-of bundle)))
                       '(a b c)))
    (call-with-dlpack-view bundle
      (lambda (tensor sidecar)
        (assert-equal '((1 8 1) (193) (1) 0) (tensor-fields tensor))
        (assert-equal (append '(1 2 3) (make-list 61 0))
                      (bytevector->u8-list
                       (pointer->bytevector (fetch tensor 0 '*) 64)))))))

(test "one run computes the members in place, and a loop plans once"
  (define runs 0)
  (define (count-run . _) (set! runs (1+ runs)))
  (define (step k)
    (let* ((y (morph* x (+ k 0.5)))
           (bundle (with-fluids ((step-observer count-run))
                     (make-bundle `((y . ,y) (top . ,(morph-max y)))))))
      (assert-equal (start-of y) (start-of (bundle-ref bundle 'y)))
      (morph->list (bundle-ref bundle 'top))))
  (step 0)
  (let ((before (plans-made)))
    (assert-equal '(9. 15. 21.) (map step '(1 2 3)))
    (assert-equal (list 4 before) (list runs (plans-made)))))

(test "equal members and reshapes of each other each have their own place"
  (let* ((y (morph+ x 1))
         (bundle (make-bundle `((a . ,y) (b . ,y) (c . ,(morph-flatten y))
                                (d . ,x) (e . ,x) (f . ,(morph+ x 1))))))
    (assert-equal '((a (2. 3. 4.) (5. 6. 7.)) (b (2. 3. 4.) (5. 6. 7.))
                    (c 2. 3. 4. 5. 6. 7.) (d (1. 2. 3.) (4. 5. 6.))
                    (e (1. 2. 3.) (4. 5. 6.)) (f (2. 3. 4.) (5. 6. 7.)))
                  (contents bundle))
    (assert-equal (iota 6 (start-of bundle) 64)
                  (map (lambda (name) (start-of (bundle-ref bundle name)))
                       (bundle-names bundle)))))

(test "the results of one kernel, and of a Scheme procedure, can be bundled"
  (call-with-values (lambda () (morph-top-k x 1))
    (lambda (top where)
      (assert-equal '((where (2) (2)) (top (3.) (6.)) (more (4.) (7.)))
                    (contents
                     (make-bundle `((where . ,where) (top . ,top)
                                    (more . ,(morph-map 1+ top)))))))))

(test "a member outlives its bundle"
  (let ((last (bundle-ref (make-bundle `((a . ,(morph-zeros '(4096)))
                                         (b . ,(morph-iota 4096))))
                          'b)))
    (collect)
    (realize (map (lambda (k) (morph-full '(8192) k)) (iota 20)))
    (assert-equal (iota 4096) (morph->list last))))

(test "donating what went into a bundle, or came out, leaves it as it was"
  (let* ((y (morph+ (morph-iota 4096) 0))
         (z (realize (morph-iota 4096)))
         (bundle (make-bundle `((y . ,y) (z . ,(morph* (morph-donate z) 1))))))
    (realize (morph+ (morph-donate y) 1))
    (realize (morph+ (morph-donate (bundle-ref bundle 'z)) 1))
    (assert-equal `((y ,@(iota 4096)) (z ,@(iota 4096))) (contents bundle))))

(test "transforms see through a bundle"
  (define (f v)
    (let ((bundle (make-bundle `((square . ,(morph* v v)) (one . 1.)))))
      (morph+ (morph-sum (bundle-ref bundle 'square))
              (bundle-ref bundle 'one))))
  (assert-equal '((2. 4. 6.) (8. 10. 12.)) (morph->list ((morph-grad f) x)))
  (assert-equal 92. (morph->list ((morph-jit f) x)))
  (assert-equal '(15. 78.) (morph->list ((morph-vmap f) x))))

(test "a bundle prints its members' types"
  (assert-equal "#<bundle (x f64 (2 3)) (\"n\" s64 ())>"
                (object->string (make-bundle `((x . ,x) ("n" . 1))))))

(test "a bundle's mistakes are named"
  (assert-error 'value 'make-bundle (make-bundle x) "alist")
  (assert-error 'value 'make-bundle (make-bundle `((1 . ,x))) "symbol")
  (assert-error 'value 'make-bundle (make-bundle '((a . 1) ("a" . 2))) "two")
  (assert-error 'dtype 'make-bundle (make-bundle '((a . "text"))))
  (assert-error 'memory 'make-bundle
                (make-bundle `((a . ,(morph-zeros (list (expt 2 50)))))))
  (assert-error 'value 'morph-check
                (make-bundle `((a . ,(morph-check x (morph< x 2) "big")))))
  (assert-error 'value 'bundle-ref (bundle-ref (make-bundle '((a . 1))) 'b)
                "only (a)")
  (assert-error 'value 'bundle-names (bundle-names x) "expected a bundle"))
