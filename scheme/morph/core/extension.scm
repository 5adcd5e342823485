;;; Load the C extension, which defines and exports its primitives here.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core extension)
  #:use-module ((morph config) #:select (extension-folder)))

;; The compiler needs the primitives too, to check the modules that use them.
(eval-when (expand load eval)
  (load-extension (in-vicinity (extension-folder) "libguile-morph")
                  "morph_init_extension"))
