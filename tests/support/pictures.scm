;;; What the files of pictures hold.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support pictures)
  #:use-module (ice-9 binary-ports)
  #:use-module (morph core extension)
  #:use-module (rnrs bytevectors)
  #:use-module (support harness)
  #:export (png-size
            skip-without-pictures))

(define (skip-without-pictures)
  (unless (%have-pictures?)
    (skip "this build has no libpng and libjpeg")))

(define (png-size file)
  "Return the list of FILE's width and height, or #f if it is no whole PNG."
  (let* ((bytes (call-with-input-file file get-bytevector-all #:binary #t))
         (word (lambda (place) (bytevector-u32-ref bytes place 'big))))
    (and (= (word 0) #x89504e47)
         (= (word (- (bytevector-length bytes) 8)) #x49454e44)
         (list (word 16) (word 20)))))
