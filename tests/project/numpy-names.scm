;;; The manual's chapter for NumPy's users names only what exists, and accounts
;;; for the whole array API standard.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 regex)
             (srfi srfi-1)
             (support harness)
             (support manual))

(define chapter (string-join (manual-lines "numpy.texi")))

(define word-characters (char-set-complement (string->char-set " ()")))

(define (code-words text)
  (append-map (lambda (found)
                (string-tokenize (match:substring found 1) word-characters))
              (list-matches "@code\\{([^}]*)\\}" text)))

(define (unknown names)
  (remove (lambda (name)
            (any (lambda (module)
                   (module-variable (resolve-interface module)
                                    (string->symbol name)))
                 '((morph) (morph dlpack))))
          names))

(test "each name that is said to be the same is exported with the prefix"
  (let* ((start (string-contains chapter "@table @asis"))
         (end (string-contains chapter "@end table" start))
         (names (map (lambda (name)
                       (string-append
                        "morph-" (string-join (string-split name #\_) "-")))
                     (code-words (substring chapter start end)))))
    (assert-true (member "morph-zeros-like" names))
    (assert-equal '() (unknown names))))

(test "each name of ours that is spelled out is exported"
  (let ((names (filter (lambda (word) (string-contains word "morph"))
                       (code-words chapter))))
    (assert-true (member "dlpack->morph" names))
    (assert-equal '() (unknown names))))

;; Version 2025.12, with linalg and fft, as array-api-strict 2.6.1 has it.
(define standard-functions
  '(abs acos acosh add all any arange argmax argmin argsort asarray asin asinh
    astype atan atan2 atanh bitwise_and bitwise_invert bitwise_left_shift
    bitwise_or bitwise_right_shift bitwise_xor broadcast_arrays broadcast_shapes
    broadcast_to can_cast ceil cholesky clip concat conj copysign cos cosh
    count_nonzero cross cumulative_prod cumulative_sum det diagonal diff divide
    eig eigh eigvals eigvalsh empty empty_like equal exp expand_dims expm1 eye
    fft fftfreq fftn fftshift finfo flip floor floor_divide from_dlpack full
    full_like greater greater_equal hfft hypot ifft ifftn ifftshift ihfft iinfo
    imag inv irfft irfftn isdtype isfinite isin isinf isnan less less_equal
    linspace log log10 log1p log2 logaddexp logical_and logical_not logical_or
    logical_xor matmul matrix_norm matrix_power matrix_rank matrix_transpose max
    maximum mean meshgrid min minimum moveaxis multiply negative nextafter
    nonzero not_equal ones ones_like outer permute_dims pinv positive pow prod
    qr real reciprocal remainder repeat reshape result_type rfft rfftfreq rfftn
    roll round searchsorted sign signbit sin sinh slogdet solve sort sqrt square
    squeeze stack std subtract sum svd svdvals take take_along_axis tan tanh
    tensordot tile trace tril triu trunc unique_all unique_counts unique_inverse
    unique_values unstack var vecdot vector_norm where zeros zeros_like))

(test "each function of the array API standard is supplied"
  (let ((named (map (lambda (word)
                      (string->symbol (last (string-split word #\.))))
                    (code-words chapter))))
    (assert-equal '() (lset-difference eq? standard-functions named))))
