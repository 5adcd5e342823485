;;; Asking for values, and controlling how they are computed.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops realization)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph core trace)
  #:use-module (morph graph build)
  #:use-module (morph graph coerce)
  #:use-module (morph graph donation)
  #:use-module (morph graph node)
  #:use-module (morph graph packed)
  #:use-module (morph graph quantized)
  #:use-module (morph graph trees)
  #:use-module (morph graph weak)
  #:use-module (morph plan groups)
  #:use-module (morph plan overwrite)
  #:use-module (morph plan plan)
  #:use-module (morph plan results)
  #:use-module (morph primitives check)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module (morph primitives reduce)
  #:use-module (morph run cache)
  #:use-module (morph run native)
  #:use-module (morph run realize)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:export (realize
            realize-into!
            morph-check
            morph-donate
            morph-threads
            morph-native
            morph-memory-stats))

(define (realize tree)
  "Compute every morphism in @var{tree} with one plan, and return @var{tree}.
They are concrete from then on, and hold no history.  While @code{morph-jit} or
@code{morph-vmap} traces, this leaves what depends on the arguments."
  (cond ((and (morphism? tree) (realize-at-once! tree)) tree)
        ((without-value? tree) tree)
        ;; An error in a plan names the operation that it comes from.
        ((and (morphism? tree) (not (quantized? tree))) (realized tree))
        (else (with-origin (or (current-origin) 'realize)
                (realize-all! (remove without-value? (tree-morphisms tree)))
                tree))))

(define (destination-dtype x vector)
  "Check that VECTOR can take X's elements, and return the dtype that it holds."
  (unless (bytevector? vector)
    (raise-morph-error 'dtype "expected a SRFI-4 vector, got ~a"
                       (brief vector)))
  (let* ((type (array-type vector))
         (dtype (dtype-of x))
         (held (cond ((eq? type 'vu8) dtype)
                     ((or (dtype-half? dtype) (dtype-narrow? dtype))
                      (and (eq? type (compute-dtype dtype)) type))
                     (else (and (eq? type (dtype-vector-type dtype)) dtype)))))
    (unless held
      (raise-morph-error 'dtype "cannot write ~a elements into a ~avector"
                         dtype type #:hint "convert them with morph-cast"))
    (unless (= (bytevector-length vector) (dtype-bytes held (size-of x)))
      (raise-morph-error 'shape "the shape ~a has ~a elements, the vector ~a"
                         (vector->list (shape-of x)) (size-of x)
                         (/ (bytevector-length vector) (dtype-size held))))
    (unless (or (%storage-writable? vector) (zero? (size-of x)))
      (raise-morph-error 'value "the vector is a read-only literal"
                         #:hint "make one with make-f64vector or the like"))
    held))

(define (write-directly! x vector)
  "Compute the abstract X straight into VECTOR, unless that could go wrong, and
return true if so."
  (define-values (plan frame) (find-plan (list x)))
  (define slot (result-storage-slot (car (plan-results plan))))
  (and (every step-infallible? (plan-steps plan))
       ;; The vector must not become the storage of a value that is kept.
       (not (any (lambda (result) (= (result-storage-slot result) slot))
                 (cdr (plan-results plan))))
       (not (any (lambda (buffer)
                   (and (eq? (buffer-kind buffer) 'input)
                        (let ((input (vector-ref frame (buffer-place buffer))))
                          (and (bytevector? input)
                               (%storage-overlaps? vector input)))))
                 (plan-buffers plan)))
       (begin (vector-set! frame slot vector)
              (execute plan frame)
              (deliver! (cdr (plan-results plan)) (plan-dropped plan) frame)
              #t)))

(define-operation (realize-into! x vector)
  "Write the elements of @var{x}, in row-major order, into the SRFI-4
@var{vector}, and return @var{vector}.  @var{x} may read @var{vector} too."
  (let* ((x (check-readable (->fixed x)))
         (x (cast x (destination-dtype x vector))))
    (unless (or (zero? (size-of x))
                (and (on-host? x)
                     (not (on-meshes? (list x)))
                     ;; A kernel would leave the last byte's spare bits alone.
                     (integer? (* (size-of x) (dtype-size (dtype-of x))))
                     (write-directly! (lazy-copy (present-view x)) vector)))
      (call-with-values
          (lambda () (element-bytes (realized-contiguous (on-host x))))
        (lambda (storage start size)
          (bytevector-copy! storage start vector 0 size))))
    vector))

(define-operation (morph-check x condition message)
  "Return @var{x}, whose realization is a @code{value} error with the string
@var{message} unless the @code{bool} array @var{condition} is all true."
  (let ((condition (->truths condition)))
    (unless (eq? (dtype-of condition) 'bool)
      (raise-morph-error 'dtype "the condition is ~a, not bool"
                         (dtype-of condition)
                         #:hint "make one with morph> or another comparison"))
    (unless (string? message)
      (raise-morph-error 'value "the message is not a string: ~a"
                         (brief message)))
    (make-check (->morphism x)
                (if (known-zero? (size-of condition))
                    (make-constant #t 'bool)
                    (make-reduce 'min condition (iota (rank-of condition))))
                'value (string-copy message))))

(define-operation (morph-donate x)
  "Return the value of @var{x}, whose storage its consumer may overwrite if
nothing shares it.  A later use of @var{x} is a @code{donated} error."
  (let ((x (if (weak? x) x (->morphism x))))
    (cond ((weak? x) x)
          ((or (current-trace) (traced? x)) (donate-in-trace! x))
          ;; Its blocks are never overwritten.
          ((quantized? x)
           (let ((twin (with-placement x (placement-of x))))
             (set-donated?! x #t)
             twin))
          (else (donate! (realized x))))))

(define morph-threads thread-count)

(set-object-property! morph-threads 'documentation
                      "A parameter: how many threads a kernel may use.")

(define morph-native native-mode)

(set-object-property! morph-native 'documentation
                      "A parameter: @code{auto} to compile kernels and loops
once they are hot, @code{wait} to compile them at once, or @code{off}.")

(define-operation (morph-memory-stats #:optional (device cpu-device))
  "Return an alist with the @code{live-bytes}, @code{pooled-bytes} and
@code{peak-bytes} of the buffer pool of @var{device}, by default the CPU."
  (map cons '(live-bytes pooled-bytes peak-bytes)
       (if (eq? (check-device device) cpu-device)
           (%memory-stats)
           (%device-memory-stats (device-pointer device)))))
