;;; What the formats of weights share: tensors as bytes in a mapped file.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io tensors)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core morphism)
  #:use-module (morph io sources)
  #:use-module (rnrs bytevectors)
  #:export (check-byte-order
            map-source
            mapped-array
            mapped-members))

(define (check-byte-order)
  (unless (eq? (native-endianness) 'little)
    (raise-morph-error 'unsupported
                       "files of weights need a little-endian machine")))

(define (map-source source)
  "Return SOURCE's bytes, which stay mapped for as long as they are in use."
  (check-byte-order)
  (%map-source source))

(define (mapped-array bytes dtype shape start size)
  "Return a morphism over the SIZE bytes of the mapped BYTES from START on."
  (let ((storage (%mapped-storage bytes dtype start size)))
    (make-concrete dtype shape
                   (if (eq? dtype 'bool) (%zeros-and-ones storage) storage))))

(define (mapped-members source bytes tensors types wanted? make-array)
  "Return the alist that a format's reader gives for the TENSORS that a parser
found in SOURCE's BYTES.  MAKE-ARRAY is like mapped-array, for any encoding
among the format's TYPES."
  (map (match-lambda
         ((name type shape start size)
          (cons name
                (and (wanted? name)
                     (match (assoc type types)
                       ((_ encoding _)
                        (make-array bytes encoding shape start size))
                       (#f (source-error
                            source 'unsupported
                            "the tensor ~s has the type ~a, which is not read"
                            name type
                            #:hint "#:names picks the other tensors")))))))
       tensors))
