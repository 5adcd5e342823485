;;; Classify Fashion-MNIST's test images by their nearest training image.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile nearest-neighbour.scm [FOLDER]
;;; FOLDER holds the data set's four .gz files.

(use-modules (morph)
             (ice-9 binary-ports)
             (ice-9 format)
             (ice-9 popen)
             (rnrs bytevectors)
             (srfi srfi-1))

(define folder
  (if (pair? (cdr (command-line)))
      (cadr (command-line))
      "/usr/share/datasets/fashion-mnist"))

(define batch-size 1000)

(define (give-up file problem)
  (format (current-error-port) "nearest-neighbour: ~a ~a
hint: install Debian's dataset-fashion-mnist, or give the data set's folder~%"
          file problem)
  (exit 1))

(define (read-idx name)
  "Return the array of bytes in the gzipped IDX file NAME."
  (define file (in-vicinity folder name))
  (define port
    (if (file-exists? file)
        (open-pipe* OPEN_READ "gzip" "-dc" "--" file)
        (give-up file "is missing")))
  (define (read-bytes count)
    (let ((bytes (get-bytevector-n port count)))
      (if (and (bytevector? bytes) (= (bytevector-length bytes) count))
          bytes
          (give-up file "ends too soon"))))
  (let* ((rank (bytevector-u8-ref (read-bytes 4) 3))
         (shape (bytevector->uint-list (read-bytes (* 4 rank)) 'big 4))
         (bytes (read-bytes (apply * shape))))
    (close-pipe port)
    (make-morphism bytes shape 'u8)))

(define (read-images name)
  "Return the images in the file NAME as a matrix, one to a row."
  (realize (morph-cast (morph-reshape (read-idx name) '(-1 784)) 'f32)))

(define (nearest-rows queries training)
  "Return the list of the row of TRAINING that is nearest each row of QUERIES."
  ;; |q - t|^2 = |q|^2 + |t|^2 - 2 q.t, and |q|^2 is the same for every t.
  (define squares (realize (morph-sum (morph-square training) #:axis 1)))
  (define (nearest batch)
    (let ((products (morph-matmul batch (morph-transpose training))))
      (morph-argmin (morph- squares (morph* 2 products)) #:axis 1)))
  (define total (vector-ref (morph-shape queries) 0))
  (define starts (iota (ceiling-quotient total batch-size) 0 batch-size))
  (call-with-progress (length starts)
    (lambda (advance)
      (append-map (lambda (start)
                    (let* ((end (min total (+ start batch-size)))
                           (batch (morph-index queries (slice start end)))
                           (rows (morph->list (nearest batch))))
                      (advance)
                      rows))
                  starts))))

(let* ((start (get-internal-real-time))
       (training (read-images "train-images-idx3-ubyte.gz"))
       (labels (morph->srfi-4 (read-idx "train-labels-idx1-ubyte.gz")))
       (queries (read-images "t10k-images-idx3-ubyte.gz"))
       (answers (morph->list (read-idx "t10k-labels-idx1-ubyte.gz")))
       (guesses (map (lambda (row) (u8vector-ref labels row))
                     (nearest-rows queries training))))
  (format #t "~a of ~a right, in ~,2f seconds~%"
          (count = guesses answers) (length answers)
          (/ (- (get-internal-real-time) start)
             1.0 internal-time-units-per-second)))
