;;; The parameter that says when hot kernels and loops are compiled.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph run native)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:export (native-mode))

;; In the order of enum native_mode.
(define modes '(off auto wait))

(define (default-mode)
  (let* ((text (string-trim-both (or (getenv "MORPH_NATIVE") "")))
         (mode (string->symbol text)))
    (unless (or (string-null? text) (memq mode modes))
      (simple-format (current-warning-port)
                     "guile-morph: ignoring MORPH_NATIVE=~a: \
it is not auto, wait or off\n" text))
    (if (memq mode modes) mode 'auto)))

(define native-mode
  (make-parameter
   (default-mode)
   (lambda (mode)
     (unless (memq mode modes)
       (with-origin 'morph-native
         (raise-morph-error 'value "expected auto, wait or off, got ~a"
                            (brief mode))))
     mode)))

(%set-native-fluid! (parameter-fluid native-mode) modes)
