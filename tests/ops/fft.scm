;;; Fourier transforms, against the sum that defines them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support stablehlo)
             (support variants)
             (ice-9 threads)
             (morph)
             ((morph core extension) #:select (%have-fftw?))
             (srfi srfi-1))

(define pi (acos -1))

(define (noise shape dtype)
  (let ((state (seed->random-state 5)))
    (define (draw _)
      (make-rectangular (random:normal state)
                        (if (memq dtype '(c32 c64)) (random:normal state) 0)))
    (morph-from-list (list-tabulate (apply * shape) draw) shape dtype)))

(define (dft xs sign)
  (let ((n (length xs)))
    (list-tabulate
     n (lambda (k)
         (fold (lambda (x j sum)
                 (+ sum (* x (make-polar 1 (/ (* sign 2 pi (modulo (* j k) n))
                                              n)))))
               0 xs (iota n))))))

(define (dft-along x axis)
  "Return the forward transform of X along AXIS, by its definition."
  (let* ((lines (morph-move-axis x axis -1))
         (rows (morph-reshape lines
                              (list -1 (vector-ref (morph-shape x) axis)))))
    (morph-move-axis (morph-from-list (append-map (lambda (row) (dft row -1))
                                                  (morph->list rows))
                                      (morph-shape lines) 'c64)
                     -1 axis)))

(define (assert-near expected actual tolerance)
  (define (listed x) (if (array-morphism? x) (morph->list x) x))
  (assert-close (listed expected) (listed actual) #:atol tolerance #:rtol 0))

(define (assert-same a b)
  (assert-true (morph-equal? a b)))

(define transforms
  (list morph-fft morph-ifft morph-rfft morph-irfft
        morph-fftn morph-ifftn morph-rfftn morph-irfftn))

(define-syntax-rule (test-transform name body ...)
  (test name
    (unless (%have-fftw?) (skip "the library was built without FFTW"))
    body ...))

(if (%have-fftw?)
    (test-stablehlo
     "fft"
     (lambda (inputs param)
       ((case (param 'fft-type)
          ((fft) morph-fftn) ((ifft) morph-ifftn)
          ((rfft) morph-rfftn) ((irfft) morph-irfftn))
        (car inputs) #:shape (param 'fft-length))))
    (test "without FFTW, each transform is unsupported"
      (for-each (lambda (transform)
                  (assert-error 'unsupported (procedure-name transform)
                                (transform '(1 2 3 4)) "--without-fftw"))
                transforms)))

(test-transform "each transform is its defining sum, at any length"
  (for-each
   (lambda (n)
     (for-each
      (lambda (real complex tolerance)
        (let* ((x (noise (list n) real))
               (z (noise (list n) complex))
               (half (take (dft (morph->list x) -1) (1+ (quotient n 2)))))
          (assert-near (dft (morph->list z) -1) (morph-fft z) tolerance)
          (assert-near (map (lambda (sum) (/ sum n)) (dft (morph->list z) 1))
                       (morph-ifft z) tolerance)
          (assert-near half (morph-rfft x) tolerance)
          (assert-near x (morph-irfft (morph half #:dtype complex) #:n n)
                       tolerance)))
      '(f32 f64) '(c32 c64) '(2e-5 1e-12)))
   '(1 2 3 4 5 6 7 12 17 30 46 64 97)))

(test-transform "a long tone of prime length has one frequency"
  (let* ((n 100003)
         (angles (morph* (morph-modulo (morph* (morph-iota n) 1234) n)
                         (/ (* 2 pi) n)))
         (spectrum (morph-rfft (morph-cos angles) #:norm 'forward)))
    (assert-true (morph-close? spectrum
                               (morph* 0.5 (morph= (morph-iota 50002) 1234))
                               #:rtol 0 #:atol 1e-14))))

(test-transform "any axis is transformed"
  (let ((z (noise '(3 18 5) 'c64)))
    (for-each (lambda (axis)
                (assert-near (dft-along z axis) (morph-fft z #:axis axis)
                             1e-12))
              '(0 1 2))
    (assert-near (fold (lambda (axis z) (dft-along z axis)) z '(0 1 2))
                 (morph-fftn z) 1e-11)
    (assert-near (dft-along (dft-along z 0) 2) (morph-fftn z #:axes '(-1 0))
                 1e-12)))

(test-transform "real transforms of several axes halve the last one named"
  (let* ((x (noise '(5 4 6) 'f64))
         (half (morph-rfftn x #:axes '(2 0))))
    (assert-near (morph-index (dft-along (dft-along x 0) 2) (slice 0 3))
                 half 1e-12)
    (assert-near x (morph-irfftn half #:axes '(2 0) #:shape '(6 5)) 1e-13)
    (assert-near x (morph-irfftn (morph-rfftn x)) 1e-13)
    (assert-near x (morph-ifftn (morph-fftn x)) 1e-13)))

(test-transform "a view gives the bits of its copy, and is not overwritten"
  (for-each
   (lambda (transform dtype)
     (let* ((x (noise '(4 21 37) dtype))
            (before (morph->list x)))
       (for-each
        (lambda (view)
          (for-each (lambda (axis)
                      (assert-same
                       (morph-move-axis
                        (transform (morph (morph-move-axis view axis -1)))
                        -1 axis)
                       (transform view #:axis axis)))
                    '(0 1 2)))
        (list x (morph-transpose x) (morph-reverse x)
              (morph-index x #t #t (slice 1 #f))
              (morph-index x #t (slice 1 #f 2) (slice #f #f -3))
              (morph-broadcast-to (morph-index x 0 #t (slice 0 1)) '(2 21 8))))
       (assert-equal before (morph->list x))))
   (list morph-fft morph-ifft morph-rfft morph-rfft morph-irfft morph-irfft)
   '(c32 c64 f32 f64 c32 c64)))

(test-transform "one plan serves every alignment"
  (let ((x (noise '(80) 'f32)))
    (for-each (lambda (start)
                (let ((part (morph-index x (slice start (+ start 64)))))
                  (assert-same (morph-rfft (morph part)) (morph-rfft part))))
              (iota 9))))

(test-transform "no bit depends on the number of threads"
  (let ((x (realize (morph-normal '(300 501) #:key (morph-key 1)))))
    (define (on threads)
      (parameterize ((morph-threads threads))
        (realize (morph-irfftn (morph-rfftn x) #:shape '(300 501)))))
    (assert-same (on 1) (on 3))
    (assert-true (morph-close? x (on 3) #:rtol 0 #:atol 1e-13))))

(test-transform "lines that are streamed out have the bits of single ones"
  (for-each
   (lambda (transform dtype length)
     (let* ((x (noise (list 17 length) dtype))
            (all (realize (transform x))))
       (for-each (lambda (i)
                   (assert-true (morph-equal? (transform (morph-index x i))
                                              (morph-index all i))))
                 '(0 7 16))))
   (list morph-rfft morph-rfft morph-rfft morph-irfft morph-ifft)
   '(f32 f64 f32 c32 c64)
   '(512 262 301 201 100)))

(test-transform "threads may plan at once"
  (assert-equal
   (iota 60 20.0)
   (n-par-map 4 (lambda (n)
                  (round (real-part (morph-ref (morph-fft (morph-ones n)) 0))))
              (iota 60 20))))

(define (output-of program . env)
  (call-with-values
      (lambda () (run-guile `(begin (use-modules (morph)) ,program) #:env env))
    list))

(test-transform "an application's setting of FFTW's threads is left as it was"
  (assert-equal
   '(0 "(100000.0 3)")
   (output-of
    '(let ((call (lambda (name . integers)
                   (apply ((@ (system foreign) pointer->procedure)
                           (@ (system foreign) int)
                           (dynamic-func name (dynamic-link))
                           (map (const (@ (system foreign) int)) integers))
                          integers))))
       (call "fftw_init_threads")
       (call "fftw_plan_with_nthreads" 3)
       (let ((sum (morph-ref (morph-fft (morph-ones 100000)) 0)))
         (display (list (real-part sum) (call "fftw_planner_nthreads")))))
    (cons "LD_PRELOAD" (string-append (or (getenv "LD_PRELOAD") "")
                                      " libfftw3_threads.so.3")))))

(test-transform "a length cuts the signal, or pads it with zeros"
  (assert-near '(3 -1) (morph-fft '(1 2 3) #:n 2) 1e-15)
  (assert-near '(3 1-2i -1) (morph-rfft '(1 2) #:n 4) 1e-15)
  (assert-near '(0 0) (morph-fft (morph-zeros 0) #:n 2) 0)
  (assert-near '(1 1 1 1 1) (morph-irfft '(5) #:n 5) 1e-15)
  (assert-near '(2 1) (morph-irfft '(3 1 9 9) #:n 2) 1e-15)
  (assert-equal #(2 5 3)
                (morph-shape (morph-fftn (morph-ones '(2 3 4))
                                         #:shape '(5 3)))))

(test-transform "the inverse real transform ignores what no real signal has"
  (assert-same (morph-irfft '(1 2+i 3))
               (morph-irfft '(1.0+nan.0i 2+i 3+7i))))

(test-transform "the norm decides which direction is divided"
  (for-each (lambda (norm forward inverse)
              (assert-near (list forward 0 0 0)
                           (morph-fft '(1 1 1 1) #:norm norm) 0)
              (assert-near (list inverse 0 0 0)
                           (morph-irfft '(1 1 1) #:norm norm) 0))
            '(backward ortho forward) '(4 2 1) '(1 2 4)))

(test-transform "precision is kept, and integers become double"
  (for-each (lambda (dtype complex real)
              (let ((x (morph-ones 4 #:dtype dtype)))
                (assert-equal (list complex complex real)
                              (map morph-dtype
                                   (list (morph-fft x) (morph-rfft x)
                                                     (morph-irfft x))))))
            '(bool s16 f16 f32 f64) '(c64 c64 c32 c32 c64)
            '(f64 f64 f32 f32 f64)))

(test-transform "a NaN spoils only its own line"
  (let ((spectra (morph-fft '((1 +nan.0) (1 2)))))
    (assert-equal '((#t #t) (#f #f)) (morph->list (morph-isnan spectra)))))

(test-transform "bad arguments are errors"
  (assert-error 'value 'morph-fft (morph-fft '(1 2) #:n 0) "from 1 up")
  (assert-error 'value 'morph-ifft (morph-ifft '(1 2) #:norm "ortho") "symbol")
  (assert-error 'value 'morph-fftn (morph-fftn 1 #:norm 'none) "#:norm")
  (assert-error 'shape 'morph-fft (morph-fft 1) "no axis")
  (assert-error 'shape 'morph-fft (morph-fft (morph-zeros 0)) "too short")
  (assert-error 'shape 'morph-irfft (morph-irfft '(1)) "too short")
  (assert-error 'dtype 'morph-rfft (morph-rfft '(1+i 2)) "real signal")
  (assert-error 'shape 'morph-rfftn (morph-rfftn 1) "at least one axis")
  (assert-error 'shape 'morph-fftn (morph-fftn '(1 2) #:shape '(2 2)) "#:shape")
  (assert-error 'shape 'morph-fftn (morph-fftn '(1 2) #:axes '(0 0))
                "repeated"))

(test-transform "a length that FFTW has no room for is refused"
  (assert-error 'memory 'morph-fft
                (realize (morph-fft (morph-broadcast-to (morph 1+i)
                                                        (expt 2 40)))))
  (assert-equal
   '(0 "(memory)")
   (output-of '(let ((x (morph-broadcast-to (morph 1+i) 20000003))
                     (size (call-with-input-file "/proc/self/statm" read)))
                 (setrlimit 'as (+ (* 4096 size) #e1e9) #f)
                 (catch 'morph-error
                   (lambda () (realize (morph-fft x)))
                   (lambda (key . error) (display (cadddr error))))))))

(test "shifts put the frequencies in order, and back"
  (assert-near '(0 0.2 0.4 -0.4 -0.2) (morph-fftfreq 5) 0)
  (assert-near '(0 2.5 -5 -2.5) (morph-fftfreq 4 0.1) 0)
  (assert-near '(0 2.5 5) (morph-rfftfreq 4 1/10) 0)
  (assert-near '(-0.4 -0.2 0 0.2 0.4) (morph-fftshift (morph-fftfreq 5)) 0)
  (assert-near '((6 4 5) (3 1 2)) (morph-fftshift '((1 2 3) (4 5 6))) 0)
  (assert-near '((2 3 1) (5 6 4)) (morph-ifftshift '((1 2 3) (4 5 6)) #:axes 1)
               0)
  (assert-error 'value 'morph-fftfreq (morph-fftfreq 0) "from 1 up")
  (assert-error 'value 'morph-rfftfreq (morph-rfftfreq 4 0) "spacing"))

(test "the Hann window is a raised cosine"
  (assert-near '(0 0.5 1 0.5 0) (morph-hann 5) 1e-15)
  (assert-near '(0 0.5 1 0.5) (morph-hann 4 #:periodic? #t) 1e-15)
  (assert-same (morph-hann 100) (morph-reverse (morph-hann 100)))
  (assert-equal '(() (1.0)) (map morph->list (map morph-hann '(0 1))))
  (assert-equal 'f32 (morph-dtype (morph-hann 4 #:dtype 'f32)))
  (assert-error 'dtype 'morph-hann (morph-hann 4 #:dtype 's32) "f32"))

(when (%have-fftw?)
  (test-on-other-variants "tests/ops/fft.scm"))
