;;; PNG and JPEG files, against the specification and Pillow.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support files)
             (support harness)
             (support pictures)
             (support python)
             (ice-9 match)
             (morph)
             (srfi srfi-1))

(define-syntax-rule (test-pictures name body ...)
  (test-in-folder name (skip-without-pictures) body ...))

(define (noise dtype . shape)
  (morph-cast (morph-randint shape 0 65536 #:key (morph-key 1)) dtype))

(define (ramps height width channels)
  (morph-cast (morph+ (morph-reshape (morph-iota height) '(-1 1 1))
                      (morph-reshape (morph-iota width) '(-1 1))
                      (morph* 60 (morph-iota channels)))
              'u8))

(define (assert-pixels name expected actual most)
  "Check that the pixels of the file NAME differ by at MOST from those
EXPECTED."
  (define (facts x) (list name (morph-dtype x) (morph-shape x)))
  (assert-equal (facts expected) (facts actual))
  (assert-equal (list name 0)
                (list name (morph->scalar
                            (morph-sum
                             (morph> (morph-abs (morph- (morph-cast actual 's32)
                                                        expected))
                                     most))))))

(define (replaced text place new)
  (string-replace text new place (+ place (string-length new))))

(define (saved-text file x)
  (morph-save file x)
  (file-text file))

(define* (assert-damaged text #:optional (cause "x: "))
  (assert-error 'format 'morph-load (morph-load (write-file "x" text)) cause))

(test-pictures "every kind of PNG, and JPEGs as people save them, are read"
  (program-output (test-python) "-B" (source-file "tests/python/pictures.py"))
  (let ((names (remove (lambda (name) (string-suffix? ".npy" name))
                       (folder-files))))
    (assert-equal 72 (length names))
    (for-each (lambda (name)
                (assert-pixels name (morph-load (string-append name ".npy"))
                               (morph-load name)
                               (if (string-prefix? "CMYK" name) 1 0)))
              names)))

(test-pictures "a PNG gives back what was saved, from any layout"
  (for-each (lambda (dtype)
              (for-each (lambda (channels)
                          (let ((x (morph-transpose (noise dtype 7 5 channels)
                                                    '(1 0 2))))
                            (morph-save "x.PNG" x)
                            (assert-pixels channels x (morph-load "x.PNG") 0)))
                        '(1 2 3 4)))
            '(u8 u16))
  (let ((rows (morph-index (realize (noise 'u16 9 4)) (slice 2 5))))
    (morph-save "x.png" rows)
    (assert-pixels 'rows (morph-unsqueeze rows 2) (morph-load "x.png") 0)))

(test-pictures "Pillow reads what is saved"
  (let ((cases `(("a.png" ,(noise 'u8 5 7 4) 0) ("b.png" ,(noise 'u16 5 7 1) 0)
                 ("c.jpg" ,(ramps 50 70 3) 3) ("d.jpeg" ,(ramps 50 70 1) 2)
                 ("e.jpg" ,(noise 'u8 400 300 1) 12))))
    (for-each (match-lambda ((name x _) (morph-save name x))) cases)
    (run-python "import os, numpy as np; from PIL import Image"
                "for name in os.listdir():"
                "  np.save(name, np.atleast_3d(Image.open(name)))")
    (for-each (match-lambda
                ((name x most)
                 (assert-pixels name x (morph-load (string-append name ".npy"))
                                most)))
              cases)))

(test-pictures "a picture that is cut short anywhere is a format error"
  (for-each (lambda (file)
              (let ((text (saved-text file (noise 'u8 9 9 3))))
                (for-each (lambda (size)
                            (assert-damaged (string-take text size)))
                          (iota (string-length text)))))
            '("a.png" "a.jpg")))

(test-pictures "a PNG with any byte changed is a format error"
  (let ((text (saved-text "a.png" (noise 'u8 3 3 3))))
    (do ((place 0 (1+ place))) ((= place (string-length text)))
      (assert-damaged
       (replaced text place
                 (string (integer->char
                          (logxor 32 (char->integer
                                      (string-ref text place))))))))))

(test-pictures "a JPEG that lacks a part, or has one twice, is a format error"
  (let ((text (saved-text "a.jpg" (noise 'u8 64 64 3))))
    (assert-damaged (string-append (string-take text 2000)
                                   (string-take-right text 1000))
                    "premature end")
    (assert-damaged (string-append (string-take text 4000)
                                   (string-drop text 2000))
                    "extraneous")))

(define (crc text)
  "Return the four bytes of PNG's checksum of TEXT."
  (big-endian
   4 (logxor #xffffffff
             (string-fold (lambda (c crc)
                            (fold (lambda (_ crc)
                                    (logxor (ash crc -1)
                                            (if (odd? crc) #xedb88320 0)))
                                  (logxor crc (char->integer c)) (iota 8)))
                          #xffffffff text))))

(define (big-endian size number)
  (string-tabulate (lambda (i)
                     (integer->char (logand 255 (ash number
                                                     (* 8 (- (1+ i) size))))))
                   size))

(test-pictures "a size past the limit, or past the file, is refused"
  (define png (saved-text "a.png" (ramps 2 2 3)))
  (define jpeg (saved-text "a.jpg" (ramps 2 2 3)))
  (define (png-of height width)
    (let ((text (replaced png 16 (string-append (big-endian 4 width)
                                                (big-endian 4 height)))))
      (replaced text 29 (crc (substring text 12 29)))))
  (define (jpeg-of height width)
    (replaced jpeg (+ 5 (string-contains jpeg "\xff\xc0"))
              (string-append (big-endian 2 height) (big-endian 2 width))))
  (assert-damaged (png-of 16385 16384) "268435456")
  (assert-damaged (png-of 1 1000001) "1000000")
  (assert-damaged (png-of #x7fffffff #x7fffffff) "limit")
  (assert-damaged (jpeg-of 65000 65000) "268435456")
  (assert-damaged (png-of 16384 16384) "too short")
  (assert-damaged (jpeg-of 16384 16384) "too short"))

(test-pictures "a JPEG of too many scans is refused"
  (let* ((text (saved-text "a.jpg" (ramps 2 2 1)))
         (scan (string-contains text "\xff\xda"))
         (header (replaced (string-take text scan)
                           (string-contains text "\xff\xc0") "\xff\xc2")))
    ;; Each scan gives the one block's mean, as a difference of 0.
    (assert-damaged (string-concatenate
                     `(,header
                       ,@(make-list 501 "\xff\xda\0\x08\x01\x01\0\0\0\0\x3f")
                       "\xff\xd9"))
                    "limit of 500")))

(test-pictures "the most compressible pictures are read"
  (for-each (lambda (file)
              (morph-save file (morph-zeros '(2000 2000) #:dtype 'u8))
              (assert-equal #(2000 2000 1) (morph-shape (morph-load file))))
            '("a.png" "a.jpg")))

(test-pictures "what a format cannot hold is refused, and the old file stays"
  (define (zeros . shape) (morph-zeros shape #:dtype 'u8))
  (define (assert-refused kind file x cause)
    (write-file file "old")
    (assert-error kind 'morph-save (morph-save file x) cause)
    (assert-equal "old" (file-text file)))
  (assert-refused 'dtype "a.png" '((0.5)) "morph-cast")
  (assert-refused 'dtype "a.jpg" (noise 'u16 2 2) "u8")
  (assert-refused 'shape "a.jpg" (zeros 5 5 4) "alpha")
  (assert-refused 'shape "a.png" (zeros 3 8 8) "morph-transpose")
  (assert-refused 'shape "a.png" (zeros 8) "height")
  (assert-refused 'shape "a.png" (zeros 0 8) "from 1")
  (assert-refused 'shape "a.jpg" (zeros 1 65501) "65500")
  (assert-refused 'shape "a.png" (zeros 999999 999999) "268435456"))

(test-pictures "a full disk is an io error"
  (for-each (lambda (file)
              (symlink "/dev/full" file)
              (assert-error 'io 'morph-save (morph-save file (ramps 9 9 3))
                            (strerror ENOSPC)))
            '("a.png" "a.jpg")))
