;;; Past each limit of the manual's chapter, the refusal is quick and small.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support caps)
             (support files)
             (support harness)
             (support weights)
             (ice-9 match)
             (morph)
             ((morph core errors) #:select (brief))
             (morph dlpack)
             (morph plot)
             (srfi srfi-1))

(define (assert-refused kind origin text thunk)
  "Assert THUNK's error, in little processor time and memory."
  (let ((start (get-internal-run-time))
        (peak (peak-resident-bytes)))
    (assert-error kind origin (thunk) text)
    (assert-true (< (- (get-internal-run-time) start)
                    (* 3 internal-time-units-per-second)))
    (assert-true (< (- (peak-resident-bytes) peak) (ash 200 20)))))

(define-syntax-rule (test-refusals (kind origin text expression) ...)
  (begin
    (test (format #f "~a is refused at once" (brief 'expression))
      (in-scratch-folder
       (assert-refused 'kind 'origin text (lambda () expression))))
    ...))

(test "the tests below run under a cap on memory"
  (skip-without-caps)
  (cap-memory!)
  (assert-error 'memory 'morph-ones
                (realize (morph-ones (expt 2 31) #:dtype 'u8))))

;; A refusal that never came would end the file here.
(setrlimit 'cpu 120 120)

(define (vast . shape) (morph-broadcast-to 1. shape))

;;; Arrays

(test "the greatest rank and size are allowed"
  (assert-equal 32 (morph-rank (realize (morph-ones (make-list 32 1)))))
  (assert-equal (1- (expt 2 56)) (morph-ref (morph-iota (expt 2 56)) -1)))

(test-refusals
 (shape morph-ones "limit of 32" (morph-ones (make-list 33 1)))
 (shape morph "" (morph (fold (lambda (_ x) (list x)) 1 (iota 100000))))
 (shape morph-ones "2^56" (morph-ones (1+ (expt 2 56))))
 (shape morph-ones "2^56" (morph-ones (list 0 (expt 2 30) (expt 2 30))))
 (shape morph-outer "2^56" (morph-outer (vast (expt 2 30)) (vast (expt 2 30))))
 (shape make-morphism "2^56"
        (make-morphism #f64(1) 1 'f64 #:strides (list (expt 2 57))))
 (memory morph-iota "bytes" (realize (morph-iota (expt 2 50))))
 (memory morph-sort "" (realize (morph-sort (vast (expt 2 50)))))
 (memory morph-check-grad "" (morph-check-grad morph-sum (vast (expt 2 50))))
 (memory morph->list "GB" (morph->list (vast (expt 2 50))))
 (memory morph->list "GB" (morph->list (vast (expt 2 50) 0)))
 (shape make-extent "2^32" (make-extent 'n #:capacity (1+ (expt 2 32)))))

;;; Operations

(define (jit-with-extents count capacity)
  (let bind ((extents (list-tabulate
                       count (lambda (_) (make-extent 'n #:capacity capacity))))
             (bound '()))
    (match extents
      (() ((morph-jit (lambda (x)
                        (map (lambda (n) (morph-sum (morph-bound x 0 n)))
                             bound)))
           (vast capacity)))
      ((n . rest) (with-extents ((n 1)) (bind rest (cons n bound)))))))

(define (einsum-of count)
  (apply morph-einsum (string-join (make-list count "i") ",")
         (make-list count '(1))))

(test "the greatest counts of operands and extents are allowed"
  (assert-equal 1 (morph->scalar (einsum-of 64)))
  (assert-equal 40 (length (jit-with-extents 40 (expt 2 32)))))

(test-refusals
 (memory morph-split "16777216" (morph-split (vast (expt 2 25)) (expt 2 25)))
 (memory morph-unstack "16777216" (morph-unstack (vast (1+ (expt 2 24)))))
 (memory morph-key-split "16777216"
         (morph-key-split (morph-key 0) (1+ (expt 2 24))))
 (value morph-einsum "limit of 64" (einsum-of 65))
 (value morph-einsum "10000" (morph-einsum (make-string 10001 #\i) '(1)))
 (shape morph-inv "" (realize (morph-inv (vast 46341 46341))))
 (value morph-take ""
        (realize (morph-take (vast (expt 2 30)) #f32(16777218))))
 (value morph-key "64 bits" (morph-key (expt 2 64)))
 (value morph-threads "1024" (parameterize ((morph-threads 1025)) #t))
 (shape plot-lines "256" (plot-lines (vast 2 (expt 2 40))))
 (value plot-histogram "10000" (plot-histogram '(1) #:bins 10001))
 (value plot "100" (plot (make-list 101 (panel))))
 (value contour-mark "100" (contour-mark '((1 2) (3 4)) #:levels 101))
 (value plot "10000" (plot #:size '(10001 600)))
 (value plot-lines "1e300" (plot-lines '(1 1e301))))

;;; Files

(define (load-padded . texts)
  "Load a file of TEXTS, and then 256 MiB of zeros that take no room on disk."
  (write-file "x" (string-concatenate texts))
  (truncate-file "x" (ash 1 28))
  ;; Unmaps the file before.
  (gc)
  (morph-load "x"))

(define (load-json text)
  (load-padded (u64 (string-length text)) text))

(define (load-gguf tensors entries . texts)
  (apply load-padded "GGUF" (u32 3) (u64 tensors) (u64 entries) texts))

(define (load-gguf-array . texts)
  (apply load-gguf 0 1 (u64 1) "k" (u32 9) texts))

(define (load-inflated-npz)
  "Load an archive whose directory claims 4 GB for a small deflated member."
  (morph-save "x.npz" '((x . 1)))
  (let* ((text (file-text "x.npz"))
         (entry (string-contains text "PK\x01\x02")))
    (define (with text place new)
      (string-replace text new place (+ place (string-length new))))
    (morph-load (write-file "x.npz"
                            (with (with text (+ entry 10) (little-endian 2 8))
                                  (+ entry 24) (u32 4000000000))))))

(define (read-endless-row)
  (write-file "x.csv" "a\n\"")
  (truncate-file "x.csv" (ash 1 32))
  (morph-read-csv "x.csv"))

(define (validate-sidecar sidecar)
  (call-with-dlpack-view '(1)
    (lambda (tensor _) (dlpack-validate tensor sidecar))))

(test-refusals
 (format morph-load "1048576"
         (load-padded "\x93NUMPY\x02\0" (u32 (1+ (ash 1 20)))))
 (format morph-load "1032" (load-inflated-npz))
 (format morph-read-csv "limit" (read-endless-row))
 (format morph-read-csv "1048576"
         (morph-read-csv (write-file "x.csv" (make-string (ash 1 20) #\,))))
 (format morph-load "100000000" (load-padded (u64 100000001) "{"))
 (format morph-load "100000000" (load-gguf 0 1 (u64 1) "k" (u32 8) (u64 #e2e8)))
 (format morph-load "limit of 64"
         (load-json (string-append "{\"a\":" (make-string 64 #\[))))
 (format morph-load "64"
         (apply load-gguf-array (make-list 65 (string-append (u32 9) (u64 1)))))
 (format morph-load "2000000"
         (load-json (string-append "{" (make-string 2000001 #\,))))
 (format morph-load "1000000" (load-gguf 1000001 0))
 (format morph-load "1000000" (load-gguf 0 1000001))
 (format morph-load "8000000" (load-gguf-array (u32 7) (u64 8000001)))
 (format dlpack-validate "65536"
         (validate-sidecar `((extents ,@(make-list 65537 '())))))
 (value morph-save "65,531"
        (morph-save "x.npz" `((,(make-string 65532 #\a) . 1))))
 (value morph-save "64" (morph-save "x.gguf" `((,(make-string 65 #\a) . 1))))
 (shape morph-save "limit of 4"
        (morph-save "x.gguf" `((x . ,(vast 2 2 2 2 2)))))
 (shape morph-write-csv "1048576"
        (morph-write-csv "x.csv" (vast 999999 (1+ (ash 1 20))))))
