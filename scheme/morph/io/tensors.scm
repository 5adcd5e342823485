;;; What the formats of weights share: tensors as bytes in a file.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io tensors)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph io sources)
  #:use-module (rnrs bytevectors)
  #:export (check-byte-order
            tensor-members))

(define (check-byte-order)
  (unless (eq? (native-endianness) 'little)
    (raise-morph-error 'unsupported
                       "files of weights need a little-endian machine")))

(define (tensor-members source tensors types wanted? load-tensor)
  "Return the alist that a format's reader gives for the TENSORS that a parser
found in SOURCE.  (LOAD-TENSOR start encoding shape) makes an array, for any
encoding among the format's TYPES."
  (define (refuse kind template name type)
    (source-error source kind template name type
                  #:hint "#:names picks the other tensors"))
  (define (load name type shape start)
    (match (assoc type types)
      ((_ encoding _) (load-tensor start encoding shape))
      (#f (if (string? type)
              (refuse 'unsupported
                      "the tensor ~s has the type ~a, which is not read"
                      name type)
              (refuse 'format "the tensor ~s has the unknown type ~a"
                      name type)))))
  (check-byte-order)
  (map (match-lambda
         ((name type shape start)
          (cons name (and (wanted? name) (load name type shape start)))))
       tensors))
