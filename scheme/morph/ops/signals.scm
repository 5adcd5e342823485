;;; Public procedures: convolutions of vectors, and digital filters.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops signals)
  #:use-module (morph core errors)
  #:use-module (morph graph recipes)
  #:autoload (morph ops signals butterworth) (butterworth)
  #:autoload (morph ops signals filters) (convolve correlate linear-filter)
  #:export (morph-convolve
            morph-correlate
            morph-lfilter
            morph-butter))

(define-operation (morph-convolve a v #:key (mode 'full) (method 'direct))
  "Return the convolution of the vectors @var{a} and @var{v}.  @var{mode} is
@code{full}, for each shift at which they overlap; @code{same}, for as many as
the longer has elements; or @code{valid}, for those at which they overlap
wholly.  @var{method} is @code{direct} or @code{fft}."
  (convolve a v mode method))

(define-operation (morph-correlate a v #:key (mode 'full) (method 'direct))
  "Like @code{morph-convolve}, with @var{v} reversed and conjugated."
  (correlate a v mode method))

(define-pure-operation (morph-lfilter b a x #:key (axis -1))
  "Return @var{x}, filtered along @var{axis} from a state of rest.  The vectors
@var{b} and @var{a} are the numerator and the denominator of the transfer
function."
  (linear-filter b a x axis))

(define-operation (morph-butter order cutoff #:key (type 'low) (fs 2))
  "Return two values for @code{morph-lfilter}: the numerator and the denominator
of the Butterworth filter of @var{order}.  @var{type} is @code{low} or
@code{high}; or @code{bandpass} or @code{bandstop}, for a @var{cutoff} of two
frequencies.  @var{fs} is the sampling frequency."
  (butterworth order cutoff type fs))
