;;; Arrays that were read are free of their file.  Of those over a mapped file:
;;; how long it stays, and that nothing writes to it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support files)
             (support weights)
             (morph)
             (srfi srfi-4))

(define (save-x file x)
  (morph-save file (if (string-suffix? ".npy" file) x `((x . ,x)))))

(define* (load-x file #:optional (map? #t))
  (let ((content (morph-load file #:map? map?)))
    (if (list? content) (assoc-ref content "x") content)))

(define* (for-each-format name proc
                          #:optional (extensions '(".npy" ".safetensors"
                                                   ".gguf")))
  (for-each (lambda (extension)
              (let ((file (string-append "mapped" extension)))
                (test (string-append name ": " extension)
                  (in-scratch-folder
                   (save-x file (morph-iota 100000))
                   (proc file)))))
            extensions))

(define (total x)
  (morph->scalar (morph-sum x)))

(define (live-bytes)
  (assq-ref (morph-memory-stats) 'live-bytes))

(for-each-format "by default, arrays outlast writing into their file"
  (lambda (file)
    (let ((content (morph-load file)))
      (assert-equal 0 (mapping-count (canonicalize-path file)))
      (save-x (string-append "new-" file) #s64(7))
      (copy-file (string-append "new-" file) file)
      (assert-equal 7 (total (load-x file #f)))
      (assert-equal 4999950000 (total (car (morph-tree-leaves content))))))
  '(".npy" ".npz" ".safetensors" ".gguf"))

(test-in-folder "an archive's members are mapped if they are aligned"
  (let ((members (map (lambda (length)
                        (cons (make-string length #\x) (morph-iota 1000)))
                      (iota 8 1))))
    (morph-save "x.npz" (acons "bytes" #u8(1 2 3) members))
    (let ((loaded (morph-load "x.npz" #:map? #t)))
      (assert-equal 1 (mapping-count (canonicalize-path "x.npz")))
      (assert-equal (cons 6 (make-list 8 499500))
                    (map (compose total cdr) loaded)))))

(for-each-format "#:map? maps the file and copies nothing"
  (lambda (file)
    (let* ((before (live-bytes))
           (x (load-x file)))
      (assert-true (<= (live-bytes) before))
      (gc)
      (assert-equal 1 (mapping-count (canonicalize-path file)))
      (assert-equal 4999950000 (total x)))))

(for-each-format "a view keeps its mapping, and the others go"
  (lambda (file)
    (let ((view (morph-slice (load-x file) '(10) '(12))))
      (do ((i 0 (1+ i))) ((= i 600))
        (load-x file))
      (assert-true (< (mapping-count (canonicalize-path file)) 300))
      (gc)
      (gc)
      (assert-true (< (mapping-count (canonicalize-path file)) 10))
      (assert-equal '(10 11) (morph->list view)))))

(for-each-format "saving over a mapped file harms neither"
  (lambda (file)
    (let ((x (load-x file)))
      (save-x file (morph-reverse x))
      (assert-equal 99999 (morph->scalar (morph-index (load-x file) 0)))
      (save-x file #s64(5))
      (assert-equal 5 (total (load-x file)))
      (delete-file file)
      (assert-equal 4999950000 (total x)))))

(for-each-format "a vector that is given out is a copy"
  (lambda (file)
    (let ((x (load-x file)))
      (s64vector-set! (morph->srfi-4 x) 0 7)
      (array-set! (morph->array x) 7 0)
      (assert-equal 4999950000 (total x)))))

(for-each-format "donating a mapped array leaves the file as it is"
  (lambda (file)
    (let ((update (lambda (x)
                    (morph-dynamic-update-slice (morph-donate x)
                                                #s64(7) '(0)))))
      (assert-equal 4999950007 (total (realize (update (load-x file)))))
      (assert-equal 4999950007 (total ((morph-jit update) (load-x file))))
      (assert-equal 4999950000 (total (load-x file))))))
