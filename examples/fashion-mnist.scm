;;; Reading the Fashion-MNIST data set, for the examples beside this file.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (fashion-mnist)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 popen)
  #:use-module (morph)
  #:use-module (rnrs bytevectors)
  #:export (default-folder
            read-images
            read-labels))

(define default-folder "/usr/share/datasets/fashion-mnist")

(define (give-up file problem)
  (error (format #f "~a ~a
hint: install Debian's dataset-fashion-mnist, or give the data set's folder"
                 file problem)))

(define (read-idx file)
  "Return the array of bytes in the gzipped IDX FILE."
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

(define (read-images folder part)
  "Return the images of @var{part}, \"train\" or \"t10k\", in @var{folder}: a
matrix of bytes with one image to a row."
  (morph-reshape
   (read-idx (in-vicinity folder (string-append part "-images-idx3-ubyte.gz")))
   '(-1 784)))

(define (read-labels folder part)
  "Return the vector of the classes, 0 to 9, of the images of @var{part}."
  (read-idx (in-vicinity folder (string-append part "-labels-idx1-ubyte.gz"))))
