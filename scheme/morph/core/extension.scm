;;; Load the C extension, which defines and exports its primitives here.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core extension)
  #:use-module ((morph config) #:select (extension-folder)))

;; The compiler needs the primitives too, to check the modules that use them.
(eval-when (expand load eval)
  (let ((setting (getenv "OPENBLAS_NUM_THREADS"))
        ;; The first value of each is the soft limit, or #f.
        (limited? (or (getrlimit 'as) (getrlimit 'data))))
    ;; OpenBLAS starts its threads as it loads, and each tries for ever to map a
    ;; buffer.  src/blas/bracket.c starts them later, if there is room.
    (when limited? (setenv "OPENBLAS_NUM_THREADS" "1"))
    (load-extension (in-vicinity (extension-folder) "libguile-morph")
                    "morph_init_extension")
    (when limited? (setenv "OPENBLAS_NUM_THREADS" setting))))
