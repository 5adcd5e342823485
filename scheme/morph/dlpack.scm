;;; Sharing arrays with other libraries, through DLPack.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph dlpack)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph dlpack describe)
  #:use-module (morph graph borrow)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops bundles record)
  #:use-module ((morph ops conversion) #:select (morph))
  #:use-module ((morph primitives quantized) #:select (from-parts))
  #:use-module (morph run realize)
  #:export (morph->dlpack
            dlpack->morph
            dlpack-sidecar
            call-with-dlpack-view
            morph-sidecar
            dlpack-validate))

;;; Arrays, as src/guile/dlpack/dlpack.h passes them

(define (array->fields x)
  (let ((buffer (buffer-of x)))
    (list (buffer-storage buffer) (dtype-of x) (shape-of x)
          (buffer-strides buffer) (buffer-offset buffer))))

(define (fields->array fields frozen?)
  (match fields
    ((storage dtype shape strides offset)
     (borrowed (make-concrete dtype shape storage offset strides) frozen?))))

(define (sidecar->fields sidecar)
  "Return SIDECAR, which may be anything, with fields for its buffers' arrays."
  (define (each proc items)
    (if (list? items) (map proc items) items))
  (define field
    (match-lambda
      (('array . x)
       (cons 'array (and (morphism? x) (concrete? x) (array->fields x))))
      (other other)))
  (each (match-lambda
          (('buffers . buffers)
           (cons 'buffers (each (lambda (buffer) (each field buffer)) buffers)))
          (other other))
        sidecar))

;;; Out

(define (export-value x versioned?)
  (define-values (base sidecar copied?) (describe x))
  (unless (or versioned? (zero? (size-of base)) (not (on-host? base))
              (%storage-writable? (buffer-storage (buffer-of base))))
    (raise-morph-error
     'unsupported "the older managed tensor cannot say that this memory is \
read-only" #:hint "export a versioned one, or a copy made by morph"))
  (%export-dlpack (array->fields base) (sidecar->fields sidecar) versioned?
                  copied?))

(define (for-consumer object)
  "Return OBJECT, so shared that a consumer's write changes no other array."
  (let ((x (if (is-bundle? object) object (->morphism object))))
    (when (and (morphism? x) (on-host? x) (not (quantized? x))
               (writable? (realized (check-readable x))))
      (handed-out x #f))
    x))

(define-operation (morph->dlpack x #:key (versioned? #t) frozen?)
  "Return a pointer to a @code{DLManagedTensorVersioned} that shares the memory
of the array or bundle @var{x}; or to the older @code{DLManagedTensor}, unless
@var{versioned?}.  The memory lives until the tensor's deleter is called.
@var{frozen?} promises that the consumer does not write to it."
  (%fold-export-offsets
   (export-value (if frozen? x (for-consumer x)) versioned?)))

(define-operation (dlpack-sidecar pointer)
  "Return a pointer to the sidecar that the managed tensor at @var{pointer}
owns; or @code{#f} if it has none, or was not made by @code{morph->dlpack}."
  (%export-sidecar pointer))

(define (call-with-dlpack-view x proc)
  "Call @var{proc} with pointers to a @code{DLTensor} for the array or bundle
@var{x} and to its sidecar, or @code{#f}.  Both are valid only during the call."
  (let ((managed (with-origin (or (current-origin) 'call-with-dlpack-view)
                   (check-procedure proc)
                   (export-value x #t))))
    (dynamic-wind
      (const #f)
      (let ((tensor (%export-tensor managed))
            (sidecar (%export-sidecar managed)))
        (lambda () (proc tensor sidecar)))
      ;; A continuation may come back in, and must find the view as it was.
      (lambda () (%unroot-export managed)))))

(define-operation (morph-sidecar x)
  "Return the sidecar of the array or bundle @var{x}, as an alist with keys
among @code{dtype}, @code{quant}, @code{extents}, @code{bundle} and
@code{buffers}; or @code{#f} for a plain array."
  (let ((x (if (is-bundle? x) x (->morphism x))))
    (and (or (is-bundle? x) (not (plain? x)))
         (call-with-values (lambda () (describe x))
           (lambda (base sidecar copied?) sidecar)))))

;;; In

(define-operation (dlpack->morph pointer #:key (versioned? #t) sidecar
                                 frozen? copy?)
  "Take over the managed tensor at @var{pointer}, and return a morphism that
shares its memory.  With its @var{sidecar}, return the packed or quantized array
or the bundle.  The deleter is called once: when nothing can reach that memory,
or as the tensor is refused.  @var{frozen?} promises that nobody writes to it.
With @var{copy?}, the result has memory of its own."
  (define (->array fields)
    (let ((shared (fields->array fields frozen?)))
      (if copy? (morph shared) shared)))
  (match (%import-dlpack pointer versioned? (sidecar->fields sidecar))
    (('plain array) (->array array))
    (('quant parts scheme block-size axis)
     (from-parts (map ->array parts) scheme block-size axis))
    (('bundle bytes ((names offsets arrays) ...))
     (new-bundle (map cons names (map ->array arrays))
                 (->array bytes) offsets))))

(define-operation (dlpack-validate tensor sidecar)
  "Return @code{#t} if the @code{DLTensor} at the pointer @var{tensor} is well
formed, and agrees with @var{sidecar}: a pointer, an alist as from
@code{morph-sidecar}, or @code{#f}.  Else raise a @code{format} error."
  (%validate-dlpack tensor (sidecar->fields sidecar)))
