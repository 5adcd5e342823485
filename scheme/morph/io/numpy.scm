;;; NumPy's formats: .npy, one array; and .npz, a zip archive of them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io numpy)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core shapes)
  #:use-module (morph graph node)
  #:use-module (morph io format)
  #:use-module (morph io saving)
  #:use-module (morph io sources)
  #:use-module (morph io storage)
  #:use-module (morph run realize)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:export (npy-header
            npy-format
            npz-format))

(define magic "\x93NUMPY")

;;; Reading

(define (reversed vector)
  (list->vector (reverse (vector->list vector))))

(define (->array description load)
  "Return the array of a parser's DESCRIPTION, if it is of one."
  (match description
    ((start swapped? dtype shape fortran? storage)
     (make-concrete dtype shape (or storage (load start dtype shape swapped?)) 0
                    (if fortran?
                        (reversed (contiguous-strides (reversed shape)))
                        (contiguous-strides shape))))
    (other other)))

(define (read-npy source wanted? map?)
  (match (%read-npy-header source)
    ((? string? contents)
     (source-error source 'format "the array holds ~a, which cannot be loaded"
                   contents
                   #:hint "convert it with NumPy, as by astype(float)"))
    ((and description (start . _))
     (let ((array (->array description (storage-loader source map?))))
       (when (< (+ start (bytes-of array)) (source-size source))
         (source-warning source "left out the arrays after the first"))
       array))))

(define (member->name member)
  (if (string-suffix? ".npy" member) (string-drop-right member 4) member))

(define (read-npz source wanted? map?)
  (let ((load (storage-loader source map?))
        (members (%read-npz source (compose wanted? member->name) map?
                            (thread-count))))
    (when (and (pair? members)
               (not (any (match-lambda
                           ((name . array)
                            (or (pair? array) (string-suffix? ".npy" name))))
                         members)))
      (source-error source 'format "this zip archive holds no .npy file"))
    (map (match-lambda
           ((name . array) (cons (member->name name) (->array array load))))
         members)))

;;; Writing

(define (dtype->descr dtype)
  (case dtype
    ((bool s8 s16 s32 s64 u8 u16 u32 u64 f16 f32 f64 c32 c64)
     (simple-format #f "~a~a~a"
                    (cond ((= (dtype-size dtype) 1) "|")
                          ((eq? (native-endianness) 'little) "<")
                          (else ">"))
                    (assq-ref '((bool . "b") (signed . "i") (unsigned . "u")
                                (float . "f") (complex . "c"))
                              (dtype-kind dtype))
                    (dtype-size dtype)))
    (else (raise-morph-error
           'dtype "NumPy's formats have no dtype ~a" dtype
           #:hint "save (morph-cast x 'f32), which has the same values"))))

(define (npy-header x)
  "Return the bytes that precede X's elements, in version 1.0."
  (let* ((text (simple-format
                #f "{'descr': '~a', 'fortran_order': False, 'shape': (~a~a), }"
                (dtype->descr (dtype-of x))
                (string-join (map number->string (vector->list (shape-of x)))
                             ", ")
                (if (= (rank-of x) 1) "," "")))
         (prefix-size 10)
         ;; The elements start at a multiple of 64.
         (size (- (* 64 (ceiling-quotient (+ prefix-size (string-length text) 1)
                                          64))
                  prefix-size))
         (codes (lambda (text) (map char->integer (string->list text)))))
    (u8-list->bytevector
     `(,@(codes magic) 1 0 ,(remainder size 256) ,(quotient size 256)
       ,@(codes (string-pad-right text (1- size))) ,@(codes "\n")))))

(define (prepare-npy x metadata)
  (define header (npy-header x))
  (define (write file port parts)
    (put-bytevector port header)
    (apply put-bytes port (car parts)))
  (values (list x) write))

(define (name->member name)
  (let ((member (string-append name ".npy")))
    (when (or (string-index name #\nul) (> (string-utf8-length member) #xffff))
      (raise-morph-error
       'value "the name ~a has a NUL, or is above the limit of 65,531 bytes"
       (brief name)))
    member))

(define (prepare-npz arrays metadata)
  (define members (map (compose name->member car) arrays))
  (define headers (map (compose npy-header cdr) arrays))
  (define (write file port parts)
    (when (logtest (fcntl port F_GETFL) O_APPEND)
      (raise-morph-error 'io "~a: an archive needs a regular file" file))
    (%write-npz file (fileno port) (map cons* members headers parts)))
  (values (map cdr arrays) write))

(define npy-format
  (make-file-format ".npy"
                    #:recognize (lambda (source) (source-begins? source magic))
                    #:read read-npy
                    #:prepare prepare-npy))

(define npz-format
  (make-file-format ".npz"
                    #:named? #t
                    #:recognize (lambda (source)
                                  (or (source-begins? source "PK\x03\x04")
                                      (source-begins? source "PK\x05\x06")))
                    #:read read-npz
                    #:prepare prepare-npz))
