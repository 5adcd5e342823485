;;; A GPU's gather, scatter, sort, search, scans and random numbers agree with
;;; the CPU's, across tiles and work-groups.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (srfi srfi-1)
             (support harness)
             (support gpu))

(define (indices low high . shape)
  (realize (morph-randint shape low high
                          #:key (morph-key (apply + high shape)))))

(define (all-values thunk)
  (call-with-values thunk list))

;;; Gather and scatter

(test "a gather mends or skips stray indices, of a strided table"
  (assert-agrees 0 (lambda (x i)
                     (map (lambda (mode)
                            (morph-take (morph-transpose x) i #:axis 1
                                        #:out-of-range mode))
                          '(clamp wrap fill)))
                 (noise 'f32 37 11) (indices -90 90 3 101)))

(test "work-items share long rows, of a gather and of a scatter"
  (for-each (lambda (length)
              (assert-agrees 0 (lambda (x i rows)
                                 (list (morph-take (morph-transpose x) i
                                                   #:out-of-range 'fill)
                                       (morph-put (morph-transpose x) i rows
                                                  #:combine 'add
                                                  #:out-of-range 'drop)))
                             (noise 'f32 length 9) (indices -12 12 21)
                             (noise 'f32 21 length)))
            '(33 256 1001)))

(test "a gather takes windows at several indices"
  (assert-agrees 0 (lambda (x corners)
                     (morph-gather x corners #:offset-dims '(1 2)
                                   #:start-index-map '(0 1)
                                   #:slice-sizes '(2 3)))
                 (noise 'f32 9 8) (indices -2 11 50 2)))

(test "an index may be a u64 beyond s64, or a float"
  (assert-agrees 0 (lambda (x huge floats)
                     (list (morph-take x huge #:out-of-range 'wrap)
                           (morph-take x huge #:out-of-range 'clamp)
                           (morph-take x floats)))
                 (noise 'u8 7) #u64(3 18446744073709551615) #f32(-7 0 6)))

(test "narrow dtypes are gathered, packed or not"
  (for-each (lambda (dtype)
              (assert-agrees 0 (lambda (x i) (morph-cast (morph-take x i) 'f32))
                             (morph-cast (noise 'f32 9 3) dtype)
                             (indices 0 9 7)))
            '(f8e4m3fn f4e2m1)))

(test "a bad index is reported as on the CPU"
  (let ((x (on-device (noise 'u8 7))))
    (assert-error 'value 'morph-take
                  (realize (morph-take x (on-device #f32(1 2.5))))
                  "2.5 is not an integer")
    (assert-error 'index 'morph-take
                  (realize
                   (morph-take x (on-device #u64(18446744073709551615))))
                  "18446744073709551615 is out of range"))
  (assert-error 'index 'morph-put
                (realize (morph-put (on-device #f32(1 2)) (on-device #s64(-3))
                                    1))
                "-3 is out of range for an axis of extent 2"))

(test "a scatter applies the updates of an element in order, to the last bit"
  (assert-agrees 0 (lambda (x i rows)
                     (map (lambda (combine)
                            (morph-put (morph-transpose x) i rows
                                       #:combine combine #:out-of-range 'drop))
                          '(set add max)))
                 (noise 'f32 5 40) (indices -3 44 2500) (noise 'f32 2500 5))
  (assert-agrees 0 morph-put-along
                 (noise 'f32 30 9) (indices 0 9 30 20) (noise 'f32 30 20)))

(test "windows that overlap, or hang over the edge, are scattered in order"
  (assert-agrees 0 (lambda (x i u)
                     (morph-scatter x i u #:update-window-dims '(0)
                                    #:scatter-dims-to-operand-dims '(0)))
                 (noise 'f32 20) (indices -4 22 15 1) (noise 'f32 3 15)))

(test "a long mask gives its true places"
  (assert-agrees 0 (lambda (x mask) (morph-index x mask))
                 (noise 'f32 20011) (morph> (noise 'f32 20011) 0.5)))

;;; Sorting

(define (with-ties . shape)
  (let ((x (morph-round (morph* 3 (apply noise 'f32 shape)))))
    (morph-where (morph= x 2) +nan.0 x)))

(test "rows of any length sort stably, either way"
  (for-each (lambda (shape)
              (assert-agrees 0 (lambda (x)
                                 (list (morph-sort x) (morph-argsort x)
                                       (morph-argsort x #:descending? #t)))
                             (apply with-ties shape)))
            '((5 1) (700 3) (9 100) (3 1024) (2 1025) (11003))))

(test "top-k keeps only its ranks through the merges"
  (for-each (lambda (k)
              (assert-agrees 0 (lambda (x)
                                 (all-values (lambda () (morph-top-k x k))))
                             (with-ties 3 7001)))
            '(1 5 1500 7001)))

(test "other dtypes sort by their own order"
  (assert-agrees 0 morph-argsort (noise 's64 1100))
  (assert-agrees 0 morph-argsort
                 (morph-complex (with-ties 1100)
                                (morph-reverse (with-ties 1100)))))

(test "a search finds either end of a run of equals"
  (assert-agrees 0 (lambda (sorted x)
                     (list (morph-searchsorted sorted x)
                           (morph-searchsorted sorted x #:side 'right)))
                 (morph-sort (with-ties 300)) (with-ties 301)))

;;; Scans

(test "sums run along any axis, from either end, after a carry"
  (for-each (lambda (shape axis)
              (assert-agrees
               1e-7
               (lambda (x carry)
                 (list (morph-cumsum x #:axis axis)
                       (morph-cumsum x #:axis axis #:carry carry #:reverse? #t
                                     #:exclusive? #t)))
               (apply noise 'f32 shape)
               (apply noise 'f32 (append (take shape axis)
                                         (drop shape (1+ axis))))))
            '((100003) (300 5) (3 5000) (5000 3) (2 700 40) (1 9000))
            '(0 1 1 0 1 0)))

(test "each operation scans, from its identity"
  (define (agrees op x)
    (assert-agrees 1e-6 (lambda (x) (morph-scan op x #:exclusive? #t)) x))
  (agrees 'prod (morph+ 1 (morph/ (noise 'f32 2 3000) 100)))
  (agrees 'max (morph-set (noise 'f32 2 3000) +nan.0 1 2000))
  (agrees 'min (noise 's16 2 3000))
  (agrees 'logsumexp (noise 'f32 2 3000)))

;;; Random numbers

(test "a key draws the CPU's numbers"
  (assert-agrees 0 (lambda (key)
                     (list (morph-key-split key 3)
                           (morph-uniform '(1003) #:key key #:dtype 'f32)
                           (morph-randint '(999) 0 (ash 3 61) #:key key)))
                 (morph-key 5))
  ;; A device need not round quotients and roots correctly.
  (assert-agrees 2e-7 (morph-vmap (lambda (key)
                                    (morph-normal '(77) #:key key
                                                  #:dtype 'f32)))
                 #2u32((1 2) (3 4) (5 6))))

(test "a device draws only its shard of the CPU's numbers"
  (let* ((mesh (make-mesh (list (gpu-device) (morph-device 'cpu)) '(2) '(x)))
         (columns (sharded mesh '(#f x)))
         (key (morph-key 7)))
    (for-each (lambda (draw)
                (assert-equal (morph->list (draw #f))
                              (morph->list (from-device (draw columns)))))
              (list (lambda (placement)
                      (morph-normal '(3 37) #:key key #:placement placement))
                    (lambda (placement)
                      (morph-randint '(3 37) 0 (ash 3 61) #:key key
                                     #:placement placement))))))

(test "f64 numbers have the CPU's bits"
  (assert-agrees 0 (lambda (key)
                     (list (morph-normal '(1003) #:key key)
                           (morph-uniform '(1003) #:key key)))
                 (morph-key 6)))
