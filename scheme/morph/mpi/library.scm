;;; The library of src/mpi, which is loaded when it is first called.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph mpi library)
  #:use-module ((morph config) #:select (extension-folder))
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph graph node)
  #:use-module (rnrs bytevectors)
  #:use-module (system foreign)
  #:export (have-mpi?
            check-have-mpi
            explain-code
            address-of
            checksum
            mpi-start mpi-finish mpi-abort
            mpi-greatest mpi-broadcast mpi-split
            mpi-sum mpi-gather mpi-exchange
            mpi-open mpi-close mpi-transfer))

(define (library-file)
  (in-vicinity (extension-folder) "guile-morph-mpi.so"))

(define (have-mpi?)
  (file-exists? (library-file)))

(define (check-have-mpi)
  (unless (have-mpi?)
    (raise-morph-error 'unsupported "this build has no MPI"
                       #:hint "install Open MPI (libopenmpi-dev) or MPICH \
(libmpich-dev), and configure again")))

(define library
  (delay (catch 'misc-error
           (lambda () (dynamic-link (library-file)))
           (lambda (key who template arguments . _)
             (raise-morph-error 'unsupported "MPI cannot be loaded: ~a"
                                (apply simple-format #f template arguments))))))

(define* (binding name types #:optional (result int))
  "Return the C function NAME, which takes a bytevector for any pointer."
  (let ((function (delay (pointer->procedure
                          result (dynamic-func name (force library)) types))))
    (lambda arguments
      (apply (force function)
             (map (lambda (x) (if (bytevector? x) (bytevector->pointer x) x))
                  arguments)))))

(define explain (binding "morph_mpi_explain" (list int '* int)))

(define (explain-code code)
  (let ((text (make-bytevector 256 0)))
    (explain code text (bytevector-length text))
    (pointer->string (bytevector->pointer text))))

(define (checked name . types)
  (let ((function (binding name types)))
    (lambda arguments
      (let ((code (apply function arguments)))
        (unless (zero? code)
          (raise-morph-error 'device "MPI failed: ~a" (explain-code code)))))))

(define mpi-start (checked "morph_mpi_start" '*))
(define mpi-finish (checked "morph_mpi_finish"))
(define mpi-abort (checked "morph_mpi_abort" int))
(define mpi-greatest (checked "morph_mpi_greatest" '* int))
(define mpi-broadcast (checked "morph_mpi_broadcast" '* int int))
(define mpi-split (checked "morph_mpi_split" int '*))
(define mpi-sum (checked "morph_mpi_sum" int '* '* int int int))
(define mpi-gather (checked "morph_mpi_gather" int '* '* int int64))
(define mpi-exchange (checked "morph_mpi_exchange" '* '*))

;; These return the code, for an error that names the file.
(define mpi-open (binding "morph_mpi_open" (list int int '*)))
(define mpi-close (binding "morph_mpi_close" (list int int)))
(define mpi-transfer
  (binding "morph_mpi_transfer" (list int int '* int64 int '* '*)))

(define checksum (binding "morph_mpi_checksum" (list '* int64) uint32))

(define (address-of x byte)
  "Return the pointer to BYTE of the contiguous X, which is on the host."
  (let ((buffer (buffer-of x)))
    (if (zero? (size-of x))
        %null-pointer
        (bytevector->pointer (buffer-storage buffer)
                             (+ (* (buffer-offset buffer)
                                   (dtype-size (dtype-of x)))
                                byte)))))
