;;; Arrays over a mapped file: how long it stays, and that nothing writes to it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support harness)
             (support files)
             (support weights)
             (morph)
             (srfi srfi-4))

(define (for-each-format name proc)
  (for-each (lambda (extension)
              (let ((file (string-append "mapped" extension)))
                (test (string-append name ": " extension)
                  (in-scratch-folder
                   (morph-save file `((x . ,(morph-iota 100000))))
                   (proc file)))))
            '(".safetensors" ".gguf")))

(define (load-x file)
  (assoc-ref (morph-load file) "x"))

(define (total x)
  (morph->scalar (morph-sum x)))

(define (live-bytes)
  (assq-ref (morph-memory-stats) 'live-bytes))

(for-each-format "loading maps the file and copies nothing"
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
      (morph-save file `((x . ,(morph-reverse x)) (y . ,x)))
      (assert-equal 99999 (morph->scalar (morph-index (load-x file) 0)))
      (morph-save file '((x . #s64(5))))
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
