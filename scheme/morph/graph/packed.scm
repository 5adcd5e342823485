;;; The bytes of concrete arrays, whose elements may take less than a byte.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph graph packed)
  #:use-module (morph core dtypes)
  #:use-module (morph core extension)
  #:use-module (morph graph node)
  #:use-module ((rnrs bytevectors) #:select (bytevector-copy!))
  #:export (copy-elements!
            element-bytes))

(define (copy-elements! dtype source start target at count)
  "Copy COUNT elements of DTYPE from element START of the bytevector SOURCE to
element AT of TARGET, in parts, between which Guile can handle a Ctrl-C."
  (when (> count 0)
    (let ((part (min count (* 4 1024 1024)))
          (size (dtype-size dtype)))
      (if (dtype-packed? dtype)
          (%copy-packed! dtype source start target at part)
          (bytevector-copy! source (* size start) target (* size at)
                            (* size part)))
      (copy-elements! dtype source (+ start part) target (+ at part)
                      (- count part)))))

(define (element-bytes x)
  "Return a bytevector that holds the elements of the concrete, contiguous X,
and where they start in it and how many bytes they take.  It is X's own storage
unless X starts or ends inside a byte; then it is a copy, padded with 0 bits."
  (let* ((dtype (dtype-of x))
         (storage (buffer-storage (buffer-of x)))
         (offset (buffer-offset (buffer-of x)))
         (start (* offset (dtype-size dtype))))
    (if (and (integer? start) (integer? (* (size-of x) (dtype-size dtype))))
        (values storage start (bytes-of x))
        (let ((copy (%make-storage dtype (size-of x))))
          (copy-elements! dtype storage offset copy 0 (size-of x))
          (values copy 0 (bytes-of x))))))
