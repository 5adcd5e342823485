;;; Gathers and scatters that are large enough to be divided among threads, or
;;; long enough for vector instructions.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (srfi srfi-1)
             (support gather-spec)
             (support harness)
             (support variants))

(define (scrambled count low high)
  "Return COUNT integers from LOW below HIGH, in no order."
  (let ((i (morph-iota count)))
    (realize
     (morph+ low (morph-modulo
                  (morph-shift-right (morph* i (morph+ i 12345) 2654435761) 13)
                  (- high low))))))

(define (noise . shape)
  (realize (morph-reshape (morph-cast (morph-sin (morph-iota (apply * shape)))
                                      'f32)
                          shape)))

(define (positions . shape)
  (realize (morph-reshape (morph-iota (apply * shape) #:dtype 's32) shape)))

(define (column x)
  (morph-index x #t 'new))

(define (assert-on-any-threads expected thunk)
  (for-each (lambda (threads)
              (parameterize ((morph-threads threads))
                (assert-true (morph-equal? expected (realize (thunk))))))
            '(1 2 5)))

(test "take moves rows of any length, cached or streamed"
  (for-each
   (lambda (rows width count)
     (let ((x (positions rows width))
           (indices (scrambled count -1 (1+ rows))))
       (assert-on-any-threads
        (morph-where (column (morph-and (morph>= indices 0)
                                        (morph< indices rows)))
                     (morph+ (column (morph* indices width)) (morph-iota width))
                     0)
        (lambda () (morph-take x indices #:out-of-range 'fill)))))
   '(600000 1000 3000 7)
   '(1 3 201 40001)
   '(100003 50000 21000 110)))

(test "take collects short rows of every size, by either width of index"
  (for-each
   (lambda (dtype width index-dtype)
     (let ((indices (scrambled 17001 0 90))
           (entry (lambda (row)
                    (morph-cast (morph-modulo (morph+ (column (morph* row 7))
                                                      (morph-iota width))
                                              251)
                                dtype))))
       (assert-on-any-threads
        (entry indices)
        (lambda ()
          (morph-take (realize (entry (morph-iota 90)))
                      (realize (morph-cast indices index-dtype)))))))
   '(u8 u8 u8 s16 f32 f64 f32 f32 f64 c64 u8 u8)
   '(1 2 3 3 1 1 3 5 5 5 255 256)
   '(s64 s32 s64 s32 s32 s64 s64 s32 s64 s64 s32 s64)))

(test "take reads along the lines of a large table, from either end"
  (let ((x (positions 1100 500))
        (indices (morph-set (scrambled 131 0 500) -1 77))
        (rows (column (morph* (morph-iota 1100) 500))))
    (for-each (lambda (indices)
                (assert-on-any-threads
                 (morph+ rows (morph-modulo indices 500))
                 (lambda () (morph-take x indices #:axis 1))))
              (list indices (morph-abs indices)))))

(test "integers that workers add apart give the sums of a plain loop"
  (let* ((count 100003)
         (cycle (morph-modulo (morph-iota count) 12))
         (indices (realize (morph- cycle 1)))
         ;; Each index from -1 to 10 comes 8333 times, and 7 of them once more.
         (times (morph+ 8333 (morph< (morph-iota 10) 6))))
    (for-each
     (lambda (dtype)
       (assert-on-any-threads
        (morph-cast (column (morph+ (morph-iota 10) (morph* 3 times))) dtype)
        (lambda ()
          (morph-put (morph-cast (column (morph-iota 10)) dtype) indices 3
                     #:combine 'add #:out-of-range 'drop))))
     '(u8 s32 s64))
    (assert-error 'index 'morph-bincount
                  (realize (morph-bincount cycle #:length 11))
                  "11")))

(test "take and take-along reach along the other axes"
  (let ((x (positions 300 500))
        (indices (scrambled 701 0 300))
        (lines (morph-reshape (scrambled (* 300 77) 0 500) '(300 77)))
        (rows (column (morph* (morph-iota 300) 500))))
    (assert-on-any-threads (morph+ rows indices)
                           (lambda () (morph-take x indices #:axis 1)))
    (assert-on-any-threads (morph+ (column indices) (morph-transpose rows))
                           (lambda () (morph-take (morph-transpose x) indices)))
    (assert-on-any-threads (morph+ rows lines)
                           (lambda () (morph-take-along x lines)))))

(test "an index out of range is found wherever it is"
  (let ((indices (morph-set (scrambled 300000 0 50) 50 299990)))
    (assert-error 'index 'morph-take (realize (morph-take (noise 50) indices))
                  "the index 50")
    (assert-error 'index 'morph-put
                  (realize (morph-put (noise 50 32) indices 1))
                  "the index 50")))

(define (keep-new old new) new)

(test "put has the bits of a plain loop, on any number of threads"
  (for-each
   (lambda (rows width count combine update)
     (let ((x (noise rows width))
           (indices (scrambled count -1 (1+ rows)))
           (updates (noise count width)))
       (assert-on-any-threads
        (reference-put update x (morph* indices width) updates)
        (lambda ()
          (morph-put x indices updates #:combine combine
                     #:out-of-range 'drop)))))
   '(100 600000 900 3000 3 500 4)
   '(1 1 5 33 100 32 20001)
   '(500000 50000 30000 9000 4000 135000 20)
   '(add set add set add add add)
   (list + keep-new + keep-new + + +)))

(test "put starts from a strided, repeated or pending array"
  (let ((indices (scrambled 5000 0 700))
        (updates (noise 5000 130)))
    (for-each
     (lambda (make)
       (assert-on-any-threads
        (reference-put + (make) (morph* indices 130) updates)
        (lambda () (morph-put (make) indices updates #:combine 'add))))
     (list (lambda () (morph-transpose (noise 130 700)))
           (lambda () (morph-broadcast-to (noise 130) '(700 130)))
           (lambda () (morph-zeros '(700 130) #:dtype 'f32))
           (lambda () (morph* 2 (morph-reverse (noise 700 130))))))))

(test "put-along keeps index order within each line"
  (for-each
   (lambda (rows count)
     (let ((x (noise rows 20))
           (indices (morph-reshape (scrambled (* rows count) 0 20)
                                   (list rows count)))
           (updates (noise rows count)))
       (assert-on-any-threads
        (reference-put + x
                       (morph+ indices (column (morph* (morph-iota rows) 20)))
                       (morph-reshape updates '(-1 1)))
        (lambda () (morph-put-along x indices updates #:combine 'add)))))
   '(3001 2)
   '(50 470000)))

(test "windows that overlap, or hang over an end, apply one after another"
  (for-each
   (lambda (width count overhang)
     (let ((x (noise 50000))
           (starts (scrambled count (- overhang) (- (+ 50000 overhang) width)))
           (updates (noise count width)))
       (assert-on-any-threads
        (reference-put + x starts updates)
        (lambda ()
          (morph-scatter x starts (morph-transpose updates)
                         #:update-window-dims '(0) #:index-vector-dim 1
                         #:scatter-dims-to-operand-dims '(0))))))
   '(100 100 40000 40000)
   '(3000 3000 8 8)
   '(0 500 0 20000)))

(test "rows of every dtype combine as the elementwise operations do"
  (for-each
   (lambda (dtype)
     (define (row offset)
       (let ((x (morph-index (scrambled 300 -100 100) 'new
                             (slice offset (+ offset 131)))))
         (realize (morph-cast (case dtype
                                ((c32 c64) (morph* x (morph-exp (morph* x +i))))
                                ((f16 bf16 f32 f64) (morph/ x 7))
                                (else x))
                              dtype))))
     (let ((a (row 0)) (b (row 150)))
       (for-each (lambda (combine operation)
                   (assert-equal (list dtype combine #t)
                                 (list dtype combine
                                       (morph-equal?
                                        (operation a b)
                                        (morph-put a '(0) b
                                                   #:combine combine)))))
                 '(set add mul max min)
                 (list keep-new morph+ morph* morph-maximum morph-minimum))))
   '(bool s8 s16 s32 s64 u8 u16 u32 u64 f16 bf16 f32 f64 c32 c64)))

(test "a long mask selects its true elements in order"
  (let ((x (morph-iota 400003)))
    (assert-on-any-threads
     (morph-range 2 400003 7)
     (lambda () (morph-index x (morph= (morph-modulo x 7) 2))))))

(test-on-other-variants "tests/ops/gather-kernels.scm")
