;;; Public procedures: Fourier transforms, their frequencies, and a window.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops fft)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops arguments float-dtype)
  #:use-module (morph ops arguments placed)
  #:use-module ((morph ops assembly) #:select (morph-pad morph-roll))
  #:use-module ((morph ops constructors) #:select (morph-iota morph-ones))
  #:use-module (morph ops elementwise)
  #:use-module ((morph primitives map) #:select (cast))
  #:use-module (srfi srfi-1)
  #:autoload (morph primitives fourier) (half-spectrum-length make-fourier)
  #:export (morph-fft morph-ifft morph-rfft morph-irfft
            morph-hfft morph-ihfft
            morph-fftn morph-ifftn morph-rfftn morph-irfftn
            morph-fftshift morph-ifftshift
            morph-fftfreq morph-rfftfreq
            morph-hann))

;;; One axis

(define (norm->divisor norm kind)
  (let ((forward? (memq kind '(forward from-real))))
    (case norm
      ((backward) (if forward? 'one 'length))
      ((forward) (if forward? 'length 'one))
      ((ortho) 'root)
      (else (raise-morph-error
             'value "#:norm is the symbol backward, ortho or forward, not ~a"
             (brief norm))))))

(define (signal-length kind x axis n)
  "Return a user's length N, or else the one that AXIS of X implies."
  (let* ((extent (extent-of x axis))
         (implied (if (eq? kind 'to-real) (* 2 (1- extent)) extent)))
    (cond (n (check-integer n "the length of a transform" 1))
          ((positive? implied) implied)
          (else (raise-morph-error
                 'shape "axis ~a of the shape ~a is too short to transform"
                 axis (shape-list x)
                 #:hint "give the length of the signal")))))

(define (resize x axis extent)
  "Return X cut, or continued with zeros, to EXTENT along AXIS."
  (let ((missing (- extent (extent-of x axis))))
    (cond ((known-zero? missing) x)
          ((known<= missing 0) (narrow x axis 0 extent))
          (else (morph-pad x (map (lambda (high) (list 0 high))
                                  (start-at (rank-of x) axis missing)))))))

(define (input-dtype kind dtype)
  (cond ((not (eq? kind 'from-real)) (complex-dtype dtype))
        ((dtype-complex? dtype)
         (raise-morph-error 'dtype "expected a real signal, got ~a" dtype
                            #:hint "morph-fft and morph-fftn take complex \
signals"))
        (else (compute-dtype (inexact-dtype dtype)))))

(define (transform kind x n axis norm)
  (let* ((x (->morphism x))
         (axis (->axis axis (rank-of x)))
         (n (signal-length kind x axis n))
         (extent (if (eq? kind 'to-real) (half-spectrum-length n) n)))
    (make-fourier kind
                  (resize (cast x (input-dtype kind (dtype-of x))) axis extent)
                  axis n (norm->divisor norm kind))))

(define-operation (morph-fft x #:key n (axis -1) (norm 'backward))
  "Return the discrete Fourier transform of @var{x} along @var{axis}, which is
first cut, or padded with zeros, to length @var{n}.  @var{norm} names the
direction that is divided by the length, @code{backward} or @code{forward}; with
@code{ortho} each is divided by its root."
  (transform 'forward x n axis norm))

(define-operation (morph-ifft x #:key n (axis -1) (norm 'backward))
  "Return the inverse of @code{morph-fft}."
  (transform 'inverse x n axis norm))

(define-operation (morph-rfft x #:key n (axis -1) (norm 'backward))
  "Like @code{morph-fft}, for a real @var{x}, but return only the frequencies
from 0 up, of which the others are conjugates."
  (transform 'from-real x n axis norm))

(define-operation (morph-irfft x #:key n (axis -1) (norm 'backward))
  "Return the real signal of length @var{n} whose @code{morph-rfft} is @var{x}.
By default @var{n} is even: twice one less than the extent of @var{axis}."
  (transform 'to-real x n axis norm))

;; A Hermitian signal's transform is a real one in the opposite direction.
(define (opposite norm)
  (case norm ((backward) 'forward) ((forward) 'backward) (else norm)))

(define-operation (morph-hfft x #:key n (axis -1) (norm 'backward))
  "Return the real spectrum, of length @var{n}, of the Hermitian signal whose
first half is @var{x}.  By default @var{n} is as in @code{morph-irfft}."
  (transform 'to-real (morph-conj x) n axis (opposite norm)))

(define-operation (morph-ihfft x #:key n (axis -1) (norm 'backward))
  "Return the inverse of @code{morph-hfft}."
  (morph-conj (transform 'from-real x n axis (opposite norm))))

;;; Several axes

(define (axes-and-lengths x shape axes)
  "Return an alist from the axes to transform to their lengths, or #f."
  (let* ((rank (rank-of x))
         (lengths (and shape (->entries shape)))
         (count (if lengths (min rank (length lengths)) rank))
         (axes (if axes (->axes axes rank) (iota count (- rank count)))))
    (when (and lengths (not (= (length lengths) (length axes))))
      (raise-morph-error
       'shape "#:shape ~a needs one length for each of the axes ~a"
       (brief lengths) axes))
    (map cons axes (or lengths (map (const #f) axes)))))

(define (transform-each kind x entries norm)
  (norm->divisor norm kind)             ;checked even if there is no axis
  (fold-right (lambda (entry x) (transform kind x (cdr entry) (car entry) norm))
              (cast x (input-dtype kind (dtype-of x)))
              entries))

(define (real-axis entries)
  (when (null? entries)
    (raise-morph-error 'shape "a real transform needs at least one axis"))
  (last entries))

(define-operation (morph-fftn x #:key shape axes (norm 'backward))
  "Return @code{morph-fft} of @var{x} along each of @var{axes}, with the lengths
in @var{shape}.  By default they are all the axes, or as many of the last as
@var{shape} has entries."
  (let ((x (->morphism x)))
    (transform-each 'forward x (axes-and-lengths x shape axes) norm)))

(define-operation (morph-ifftn x #:key shape axes (norm 'backward))
  "Return the inverse of @code{morph-fftn}."
  (let ((x (->morphism x)))
    (transform-each 'inverse x (axes-and-lengths x shape axes) norm)))

(define-operation (morph-rfftn x #:key shape axes (norm 'backward))
  "Like @code{morph-fftn}, for a real @var{x}, but along the last of @var{axes}
return only the frequencies from 0 up."
  (let* ((x (->morphism x))
         (entries (axes-and-lengths x shape axes))
         (real (real-axis entries)))
    (transform-each 'forward (transform 'from-real x (cdr real) (car real) norm)
                    (drop-right entries 1) norm)))

(define-operation (morph-irfftn x #:key shape axes (norm 'backward))
  "Return the real array whose @code{morph-rfftn} is @var{x}.  Without
@var{shape}, its length along the last of @var{axes} is even."
  (let* ((x (->morphism x))
         (entries (axes-and-lengths x shape axes))
         (real (real-axis entries)))
    (transform 'to-real (transform-each 'inverse x (drop-right entries 1) norm)
               (cdr real) (car real) norm)))

;;; Frequencies

(define (roll-halves x axes direction)
  (let ((x (->morphism x)))
    (fold (lambda (axis x)
            (morph-roll x (* direction (quotient (extent-of x axis) 2))
                        #:axis axis))
          x
          (if axes (->axes axes (rank-of x)) (iota (rank-of x))))))

(define-operation (morph-fftshift x #:key axes)
  "Return the spectrum @var{x} with the frequency 0 moved to the middle of each
of @var{axes}, by default all."
  (roll-halves x axes 1))

(define-operation (morph-ifftshift x #:key axes)
  "Return the inverse of @code{morph-fftshift}."
  (roll-halves x axes -1))

(define (check-length n)
  (check-integer n "the length" 1))

(define (cycles->frequencies cycles n spacing dtype)
  (unless (and (real? spacing) (finite? spacing) (not (zero? spacing)))
    (raise-morph-error
     'value "the spacing must be a finite real other than 0, not ~a"
     (brief spacing)))
  (cast (morph/ cycles (exact->inexact (* n spacing))) (->float-dtype dtype)))

(define-constructor (morph-fftfreq n #:optional (spacing 1) #:key dtype
                                   placement)
  "Return the frequency of each element of @code{morph-fft} of @var{n} samples
that are @var{spacing} apart, in cycles per unit of @var{spacing}."
  (make-plain! n spacing)
  (let ((i (morph-iota (check-length n))))
    (cycles->frequencies (morph-where (morph< i (ceiling-quotient n 2))
                                      i (morph- i n))
                         n spacing dtype)))

(define-constructor (morph-rfftfreq n #:optional (spacing 1) #:key dtype
                                    placement)
  "Like @code{morph-fftfreq}, for @code{morph-rfft}."
  (make-plain! n spacing)
  (cycles->frequencies (morph-iota (half-spectrum-length (check-length n)))
                       n spacing dtype))

(define-constructor (morph-hann n #:key periodic? dtype placement)
  "Return the Hann window of @var{n} points, which rises from 0 to 1 and falls
back.  If @var{periodic?}, it is the window of one more point, less its last."
  (make-plain! n)
  (let ((i (morph-iota (check-integer n "the length" 0)))
        (period (if periodic? n (1- n)))
        (dtype (->float-dtype dtype)))
    (if (<= n 1)
        (morph-ones (list n) #:dtype dtype)
        ;; Measuring from the nearer end makes the symmetry exact.
        (let ((distance (morph-minimum i (morph- period i))))
          (cast (morph-square (morph-sin (morph* distance (/ morph-pi period))))
                dtype)))))
