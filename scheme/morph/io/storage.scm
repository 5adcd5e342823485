;;; Storage for the elements in a file: read from it, or mapped over it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io storage)
  #:use-module (morph core dtypes)
  #:use-module (morph core extension)
  #:use-module (morph core shapes)
  #:use-module ((morph run realize) #:select (thread-count))
  #:export (storage-loader))

(define (storage-loader source map?)
  "Return (LOAD start dtype shape [swapped?]), which gives the storage of the
elements that begin at the byte START of SOURCE.  SWAPPED? says that their byte
order is not the machine's, so that they are read in spite of MAP?."
  (define mapping (delay (%map-source source)))
  (lambda* (start dtype shape #:optional swapped?)
    (let ((count (shape-size shape)))
      (if (and map? (not swapped?))
          ((if (eq? dtype 'bool) %zeros-and-ones identity)
           (%mapped-storage (force mapping) dtype start
                            (dtype-bytes dtype count)))
          (%read-storage source start dtype count swapped? (thread-count))))))
