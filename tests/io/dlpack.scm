;;; Plain DLPack tensors, both ways.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support dlpack)
             (support harness)
             (ice-9 match)
             (ice-9 threads)
             (morph)
             (morph dlpack)
             (rnrs bytevectors)
             (srfi srfi-1)
             (system foreign))

(define s32 '(0 32 1))

(define (address-of vector)
  (pointer-address (bytevector->pointer vector)))

(define (fields-of x)
  (call-with-dlpack-view x (lambda (tensor sidecar) (tensor-fields tensor))))

(define (live-bytes)
  (collect)
  (assq-ref (morph-memory-stats) 'live-bytes))

;;; Export

(test "an export is version 1, read-only, on the CPU, and not a copy"
  (let* ((data (f32vector 1 2 3 4 5 6))
         (managed (morph->dlpack (make-morphism data '(2 3) 'f32)))
         (tensor (versioned-tensor managed)))
    (assert-equal 1 (fetch managed 0 uint32))
    (assert-equal 1 (fetch managed 24 uint64))
    (assert-equal '(1 0) (list (fetch tensor 8 int32) (fetch tensor 12 int32)))
    (assert-equal '((2 32 1) (2 3) (3 1) 0) (tensor-fields tensor))
    (assert-equal (address-of data) (tensor-start tensor))
    (assert-false (dlpack-sidecar managed))
    (delete-tensor managed)))

(test "a managed tensor's data is its first element, as PyTorch needs"
  (let* ((data (make-f64vector 12))
         (x (morph-reverse (make-morphism data '(3 4) 'f64) 0)))
    (for-each
     (lambda (versioned?)
       (let* ((managed (morph->dlpack x #:versioned? versioned?))
              (tensor (if versioned? (versioned-tensor managed) managed)))
         (assert-equal '((2 64 1) (3 4) (-4 1) 0) (tensor-fields tensor))
         (assert-equal (+ (address-of data) 64) (fetch tensor 0 uint64))
         (delete-tensor managed #:versioned? versioned?)))
     '(#t #f))))

(test "a borrowed view has signed strides, and its start in the byte offset"
  (let ((x (make-morphism (make-f64vector 12) '(3 4) 'f64)))
    (assert-equal '((2 64 1) (3 4) (-4 1) 64) (fields-of (morph-reverse x 0)))
    (assert-equal '((2 64 1) (2 3) (2 4) 8)
                  (fields-of (morph-transpose
                              (morph-index x #t (slice 1 #f 2)))))
    (assert-equal '((2 64 1) () () 56) (fields-of (morph-index x 1 3)))))

(test "an empty tensor has no data"
  (assert-equal 0 (call-with-dlpack-view (morph-zeros '(3 0))
                    (lambda (tensor sidecar) (tensor-start tensor)))))

(test "each dtype of whole bytes has DLPack's code, and comes back"
  (for-each
   (match-lambda
     ((dtype code bits)
      (let* ((x (morph '(1 1) #:dtype dtype))
             (back (dlpack->morph (morph->dlpack x))))
        (assert-equal (list code bits 1) (car (fields-of x)))
        (assert-false (morph-sidecar x))
        (assert-equal dtype (morph-dtype back))
        (assert-equal (morph->list x) (morph->list back)))))
   '((bool 6 8) (s8 0 8) (s16 0 16) (s32 0 32) (s64 0 64) (u8 1 8) (u16 1 16)
     (u32 1 32) (u64 1 64) (f16 2 16) (f32 2 32) (f64 2 64) (bf16 4 16)
     (c32 5 64) (c64 5 128) (f8e4m3fn 10 8) (f8e5m2 12 8) (f8e8m0 14 8))))

(test "exported memory lives until the deleter runs, on any thread"
  (let* ((before (live-bytes))
         (addresses (map (lambda (k)
                           (pointer-address
                            (morph->dlpack (morph-full '(32768) k))))
                         (iota 40))))
    (assert-true (>= (- (live-bytes) before) (* 39 262144)))
    (realize (map (lambda (k) (morph-full '(32768) -1)) (iota 40)))
    (assert-equal (iota 40)
                  (map (lambda (address)
                         (let ((tensor (make-pointer (+ address 32))))
                           (fetch (make-pointer (tensor-start tensor))
                                  0 int64)))
                       addresses))
    (n-par-for-each 4 (compose delete-tensor make-pointer) addresses)
    (assert-true (< (- (live-bytes) before) (* 10 262144)))))

(test "a view gives its procedure's values, and holds nothing afterwards"
  (assert-equal '(1 2) (call-with-values
                           (lambda ()
                             (call-with-dlpack-view 5 (lambda _ (values 1 2))))
                         list))
  (let ((before (live-bytes)))
    (do ((k 0 (1+ k))) ((= k 40))
      (catch 'leave
        (lambda ()
          (call-with-dlpack-view (morph-full '(32768) k)
            (lambda _ (throw 'leave))))
        (const #f)))
    (assert-true (< (- (live-bytes) before) (* 10 262144))))
  (assert-error 'shape 'morph-matmul
                (call-with-dlpack-view 5 (lambda _ (morph-matmul 1 2)))))

;;; Import

(test "an import shares memory, whatever its strides and offset"
  (for-each
   (lambda (versioned?)
     (define data (s32vector 0 1 2 3 4 5))
     (define (import shape . options)
       (dlpack->morph (apply foreign-tensor data s32 shape
                             #:versioned? versioned? options)
                      #:versioned? versioned?))
     (define rows (import '(2 3)))
     (assert-equal '(3 2 1 0)
                   (morph->list (import '(4) #:strides '(-1) #:byte-offset 12)))
     (assert-equal '((2 5) (1 4))
                   (morph->list (morph+ 0 (import '(2 2) #:strides '(-1 3)
                                                  #:byte-offset 8))))
     (assert-equal '((1 1 1))
                   (morph->list (import '(1 3) #:strides `(,(expt 2 62) 0)
                                        #:byte-offset 4)))
     (assert-equal 4 (morph->list (import '() #:byte-offset 16)))
     (s32vector-set! data 4 -4)
     (assert-equal '((0 1 2) (3 -4 5)) (morph->list rows))
     (assert-equal (address-of data) (address-of (morph->srfi-4 rows))))
   '(#t #f)))

(test "an import may be empty, lack a deleter, or be of a later minor version"
  (assert-equal #(0 3)
                (morph-shape (dlpack->morph (foreign-tensor #f s32 '(0 3)))))
  (assert-equal '(7) (morph->list
                      (dlpack->morph (foreign-tensor (s32vector 7) s32 '(1)
                                                     #:version '(1 9)
                                                     #:deleter %null-pointer))))
  (collect))

(test "DLPack's own packed dtypes are read in place"
  (let ((data #vu8(#x21 #xf3 #x07)))
    (assert-equal '(1 2 3 -1 7)
                  (morph->list
                   (dlpack->morph (foreign-tensor data '(0 4 1) '(5)))))
    (assert-equal '(6. -6. 1.5 1.)
                  (morph->list
                   (dlpack->morph (foreign-tensor data '(17 4 1) '(4)
                                                  #:strides '(-1)
                                                  #:byte-offset 2))))))

(test "a read-only import is copied before Scheme can write to it"
  (let* ((data (s32vector 1 2))
         (x (dlpack->morph (foreign-tensor data s32 '(2) #:flags 1))))
    (s32vector-set! (morph->srfi-4 x) 0 9)
    (array-set! (morph->array (morph-reverse x)) 9 0)
    (assert-equal #s32(1 2) data)
    (assert-error 'unsupported 'morph->dlpack (morph->dlpack x #:versioned? #f)
                  "read-only")))

(test "donation overwrites neither an import nor what has been exported"
  (define (bump x) (realize (morph+ (morph-donate x) 1)))
  (let* ((data (make-s32vector 4096 0))
         (x (realize (morph-iota 4096)))
         (managed (morph->dlpack x)))
    (bump (dlpack->morph (foreign-tensor data s32 '(4096))))
    (bump x)
    (assert-equal (make-s32vector 4096 0) data)
    (assert-equal (iota 4096) (morph->list (dlpack->morph managed)))
    (assert-error 'donated 'morph->dlpack (morph->dlpack x))))

(test "the deleter runs once, after the last view and vector have died"
  (let* ((tensors (map (lambda (k) (foreign-tensor (s32vector 0 k) s32 '(2)))
                       (iota 200)))
         (held (list->vector
                (map (lambda (tensor keep)
                       (keep (dlpack->morph tensor #:frozen? #t)))
                     tensors
                     (circular-list morph-reverse morph-negate identity
                                    (lambda (x)
                                      (morph->srfi-4 x #:frozen? #t)))))))
    (collect)
    (assert-equal 0 (apply + (map deletions tensors)))
    (vector-fill! held #f)
    (collect)
    (assert-equal 1 (apply max (map deletions tensors)))
    ;; The collector is conservative.
    (assert-true (> (apply + (map deletions tensors)) 190))))

(test "large imports bring on the collections that give them back"
  (let* ((data (make-s32vector (expt 2 22)))
         (tensors (map (lambda (k) (foreign-tensor data s32 (list (expt 2 22))))
                       (iota 200))))
    (for-each dlpack->morph tensors)
    (assert-true (> (apply + (map deletions tensors)) 150))))

(test "pinned memory is imported like any other of the host's"
  (for-each (lambda (device)
              (assert-equal '(1 2)
                            (morph->list
                             (dlpack->morph
                              (foreign-tensor (s32vector 1 2) s32 '(2)
                                              #:device device)))))
            '(3 11)))

(test "pairs of fp4 double the last axis, low bits first"
  (define (import shape . options)
    (let ((x (dlpack->morph
              (apply foreign-tensor (u8vector #x21 #x43 #x65 #xf7) '(17 4 2)
                     shape options))))
      (assert-equal 'f4e2m1 (morph-dtype x))
      (morph->list x)))
  (assert-equal '((0.5 1. 1.5 2.) (3. 4. 6. -6.)) (import '(2 2)))
  (assert-equal '((6. -6.) (1.5 2.))
                (import '(2 1) #:strides '(-2 7) #:byte-offset 3))
  (assert-equal '(1.5 2.) (import '() #:byte-offset 1))
  (assert-equal '(() ()) (import '(2 0))))

(test "a tensor that cannot be shared is refused, and deleted once"
  (for-each
   (match-lambda
     ((kind text . arguments)
      (let ((tensor (apply foreign-tensor arguments)))
        (assert-error kind 'dlpack->morph (dlpack->morph tensor) text)
        (assert-equal 1 (deletions tensor)))))
   (let ((data (make-s32vector 4)))
     `((device "type 2" ,data ,s32 (4) #:device 2)
       (unsupported "version 2.0" ,data ,s32 (4) #:version (2 0))
       (unsupported "version 0.8" ,data ,s32 (4) #:version (0 8))
       (unsupported "pads" ,data (17 4 1) (4) #:flags 4)
       (dtype "code 3" ,data (3 64 1) (1))
       (dtype "bits 24" ,data (0 24 1) (1))
       (dtype "lanes 4" ,data (2 32 4) (1))
       (unsupported "last axis" ,data (17 4 2) (2 2) #:strides (1 2))
       (format "2^56" ,data (17 4 2) (,(expt 2 56)))
       (format "rank 33" ,data ,s32 ,(make-list 33 1))
       (format "rank -1" ,data ,s32 () #:rank -1)
       (format "no shape" ,data ,s32 () #:rank 2)
       (format "extent -4" ,data ,s32 (-4))
       (format "2^56" ,data ,s32 (,(expt 2 40) 0 ,(expt 2 40)))
       (format "strides" ,data ,s32 (4) #:strides (,(expt 2 62)))
       (format "address space" ,data ,s32 (2) #:strides (,(- (expt 2 55))))
       (format "address space" ,data ,s32 (4) #:byte-offset ,(- (expt 2 64) 4))
       (format "no data" #f ,s32 (4))
       (value "multiple of 4" ,data ,s32 (1) #:byte-offset 2)))))

(test "a tensor of the other kind is refused, and left to be imported"
  (for-each
   (lambda (versioned?)
     (for-each
      (lambda (tensor)
        (assert-error 'format 'dlpack->morph
                      (dlpack->morph tensor #:versioned? (not versioned?))
                      "#:versioned?")
        (assert-equal '(7) (morph->list
                            (dlpack->morph tensor #:versioned? versioned?))))
      (list (foreign-tensor (s32vector 7) s32 '(1) #:versioned? versioned?)
            (morph->dlpack '(7) #:versioned? versioned?))))
   '(#t #f)))

(test "an export cannot be taken twice, or after its deleter"
  (let* ((taken (morph->dlpack '(1 2)))
         (x (dlpack->morph taken))
         (deleted (morph->dlpack '(1 2))))
    (assert-error 'value 'dlpack->morph (dlpack->morph taken) "already")
    (assert-equal '(1 2) (morph->list x))
    (delete-tensor deleted)
    (assert-error 'value 'dlpack->morph (dlpack->morph deleted) "deleter")
    (assert-error 'value 'dlpack-sidecar (dlpack-sidecar deleted) "deleter")))

(test "what is no pointer to the right thing is refused"
  (assert-error 'value 'dlpack->morph (dlpack->morph 42) "pointer")
  (assert-error 'value 'dlpack->morph (dlpack->morph %null-pointer) "null")
  (assert-error 'value 'dlpack->morph
                (call-with-dlpack-view 1
                  (lambda (tensor _) (dlpack->morph tensor #:versioned? #f)))
                "borrowed")
  (assert-error 'value 'dlpack-sidecar (dlpack-sidecar #f) "pointer")
  (assert-error 'value 'dlpack-validate (dlpack-validate %null-pointer #f))
  (assert-error 'value 'call-with-dlpack-view (call-with-dlpack-view 1 2))
  (assert-error 'dtype 'morph->dlpack (morph->dlpack "text")))

(test "a consumer's write changes the array, and no earlier expression"
  (let* ((x (morph '(1 2 3) #:dtype 's32))
         (before (morph* x 2))
         (managed (morph->dlpack x))
         (after (morph* x 3))
         (memory (pointer->bytevector
                  (make-pointer (tensor-start (versioned-tensor managed))) 4)))
    (bytevector-s32-native-set! memory 0 9)
    (assert-equal '((9 2 3) (2 4 6) (3 6 9))
                  (map morph->list (list x before after)))
    (delete-tensor managed)))
