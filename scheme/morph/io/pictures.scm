;;; PNG and JPEG files, as arrays of height, width and channels.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io pictures)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph graph node)
  #:use-module (morph io format)
  #:use-module (morph io sources)
  #:export (png-format
            jpg-format
            jpeg-format))

;;; Reading

(define (upright dtype shape orientation storage)
  "Return the view of STORAGE's rows of pixels that Exif's ORIENTATION asks
for."
  (match-let* ((#(height width channels) shape)
               (row-size (* width channels))
               (upwards? (memv orientation '(3 4 6 7)))
               (leftwards? (memv orientation '(2 3 7 8)))
               (down (if upwards? (- row-size) row-size))
               (across (if leftwards? (- channels) channels))
               (turned? (>= orientation 5)))
    (make-concrete dtype (if turned? (vector width height channels) shape)
                   storage
                   (+ (if upwards? (* (1- height) row-size) 0)
                      (if leftwards? (- row-size channels) 0))
                   (if turned? (vector across down 1) (vector down across 1)))))

;;; Writing

;; What is read again, as src/formats/pictures/pictures.h says.
(define most-pixels (ash 1 28))

(define (check-dtype x name dtypes)
  (unless (memq (dtype-of x) dtypes)
    (raise-morph-error
     'dtype "a ~a holds ~a, not ~a" name
     (string-join (map symbol->string dtypes) " or ") (dtype-of x)
     #:hint "for values from 0 to 1, save \
(morph-cast (morph-round (morph* x 255)) 'u8)")))

(define (picture-shape x name channel-counts longest-side)
  "Return the list of X's height, width and channels, if a file can hold it."
  (match (vector->list (shape-of x))
    ((height width . (and rest (or () ((? (lambda (count)
                                            (memv count channel-counts)))))))
     (unless (and (<= 1 height longest-side) (<= 1 width longest-side)
                  (<= (* height width) most-pixels))
       (raise-morph-error
        'shape "a ~a has from 1 to ~a pixels, and at most ~a on a side, not ~a \
by ~a"
        name most-pixels longest-side height width))
     (cons* height width (if (null? rest) '(1) rest)))
    (shape
     (raise-morph-error
      'shape "a ~a has a height, a width and ~a channels, not the shape ~a"
      name (string-join (map number->string channel-counts) " or ") shape
      #:hint (match shape
               ((_ _ (or 2 4)) "a PNG can hold alpha")
               (((or 1 2 3 4) _ _) "(morph-transpose x '(1 2 0)) puts the \
channels last")
               (_ #f))))))

(define (picture-format extension format magic dtypes channel-counts
                        longest-side)
  (define name (string-upcase (symbol->string format)))
  (define (prepare x metadata)
    (check-dtype x name dtypes)
    (let ((shape (picture-shape x name channel-counts longest-side)))
      (values (list x)
              (match-lambda*
                ((file port ((storage start _)))
                 (%write-picture file (fileno port) format (dtype-of x) shape
                                 storage start))))))
  (make-file-format extension
                    #:recognize (lambda (source) (source-begins? source magic))
                    #:read (lambda (source wanted? map?)
                             (apply upright (%read-picture source format)))
                    #:prepare prepare))

(define png-format
  (picture-format ".png" 'png "\x89PNG" '(u8 u16) '(1 2 3 4) 1000000))

(define-values (jpg-format jpeg-format)
  (apply values
         (map (lambda (extension)
                (picture-format extension 'jpeg "\xff\xd8\xff" '(u8) '(1 3)
                                65500))
              '(".jpg" ".jpeg"))))
