;;; Imports point one way, in Scheme and in C.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support files)
             (support harness)
             (ice-9 ftw)
             (ice-9 match)
             (ice-9 regex)
             (srfi srfi-1))

;; The folders of scheme/morph and of src, from the bottom up.  A file may use
;; its own group of folders, and those before it.  `public' stands for
;; scheme/morph.scm and the modules that lie directly in scheme/morph.
(define scheme-layers
  '((config) (core) (graph) (primitives) (plan) (run) (transforms) (io) (mpi)
    (sharding) (ops) (blas) (dlpack) (public plot solve)))

(define c-layers
  '((include) (core) (exec) (blas) (cpu) (formats) (dlpack) (generate) (native)
    (gpu) (mpi) (guile)))

(define (files-under folder . suffixes)
  (let walk ((name folder))
    (cond ((file-is-directory? (source-file name))
           (append-map (lambda (entry) (walk (in-vicinity name entry)))
                       (scandir (source-file name)
                                (lambda (entry)
                                  (not (string-prefix? "." entry))))))
          ((any (lambda (suffix) (string-suffix? suffix name)) suffixes)
           (list name))
          (else '()))))

(define (captures pattern file)
  "Return the first group of each match of PATTERN in FILE."
  (map (lambda (found) (match:substring found 1))
       (list-matches pattern (file-text (source-file file)))))

(define (faults files uses allowed?)
  "Return each (FILE USE), for the (USES FILE), that is not ALLOWED?."
  (append-map (lambda (file)
                (filter-map (lambda (use)
                              (and (not (allowed? file use)) (list file use)))
                            (uses file)))
              files))

(define (at-or-below? layers lower upper)
  (define (height folder)
    (or (list-index (lambda (group) (memq folder group)) layers)
        (error "This folder has no layer:" folder)))
  (<= (height lower) (height upper)))

;;; Scheme

(define scheme-files (files-under "scheme" ".scm"))

(define (module-folder name)
  "Return the folder of the module NAME, given with spaces or as a file."
  (match (string-tokenize name (char-set-complement (char-set #\space #\/)))
    (("scheme" . rest) (module-folder (string-join rest)))
    (("morph" "config") 'config)
    (("morph" folder _ _ ...) (string->symbol folder))
    (_ 'public)))

(define (modules-after pattern)
  (lambda (file)
    (captures (string-append pattern "[ \n]+\\(+(morph[^()]*)\\)") file)))

(define (may-import? file module)
  (at-or-below? scheme-layers (module-folder module) (module-folder file)))

(test "the rules that other modules add to primitives load with the transforms"
  (define (output-of expression)
    (define-values (status output)
      (run-guile `(begin (use-modules (morph))
                         (define early
                           (resolve-module
                            '(morph primitives derivatives gather)
                            #f #f #:ensure #f))
                         (define (ends x) (morph-take x (morph '(0 2))))
                         (write (list early (morph->list ,expression))))))
    output)
  (assert-equal "(#f (2.0 0.0 6.0))"
                (output-of '((morph-grad (lambda (x)
                                           (morph-sum (ends (morph* x x)))))
                             #f64(1 2 3))))
  (assert-equal "(#f ((1 3) (4 6)))"
                (output-of '((morph-vmap ends) (morph '((1 2 3) (4 5 6)))))))

(test "a module imports only from its own layer and those below"
  (assert-true (may-import? "scheme/morph/ops/fft.scm" "morph core errors"))
  (assert-false (may-import? "scheme/morph/graph/data.scm" "morph ops fft"))
  (assert-false (may-import? "scheme/morph/ops/fft.scm" "morph"))
  (assert-true (member "morph ops fft"
                       ((modules-after "#:use-module") "scheme/morph.scm")))
  (assert-equal '() (append-map (lambda (form)
                                  (faults scheme-files (modules-after form)
                                          may-import?))
                                '("#:use-module" "#:autoload" "\\(@@?"))))

;;; C

(define c-files (files-under "src" ".c" ".cc" ".h" ".cl"))

(define (c-folder file)
  (string->symbol (second (string-split file #\/))))

(define (included-files file)
  (filter (lambda (name) (file-exists? (source-file name)))
          (map (lambda (name) (in-vicinity "src" name))
               (captures "#include \"([^\"]*)\"" file))))

(test "C includes only from its own layer and those below"
  (assert-true (member "src/core/run.h" (included-files "src/core/run.c")))
  (assert-equal '() (faults c-files included-files
                            (lambda (file header)
                              (at-or-below? c-layers (c-folder header)
                                            (c-folder file))))))

(test "only src/guile and the header for embedding include libguile"
  (assert-equal '(("src/include/guile-morph/embed.h" "libguile"))
                (faults c-files
                        (lambda (file) (captures "#include <(libguile)" file))
                        (lambda (file _) (eq? (c-folder file) 'guile)))))

(test "only src/guile/runtime sets libguile's cells or reads the marks"
  (define (tricks file)
    (captures "(SCM_SET_CELL|SCM_CELL_|BYTEVECTOR_FLAGS|MUTABLE_BYTEVECTOR|\
gc_mark|GC_is_marked|on_collection_event)" file))
  (assert-true (pair? (tricks "src/guile/runtime/cells.c")))
  (assert-equal '() (faults c-files tricks
                            (lambda (file _)
                              (string-prefix? "src/guile/runtime/" file)))))

(test "C calls no Scheme above the engine, except on an application's behalf"
  (assert-equal '() (faults (delete "src/guile/embed.c" c-files)
                            (lambda (file)
                              (captures "scm_c_[a-z_]+[ \n]+\\([ \n]*\
\"(morph[^\"-]*)\"" file))
                            (lambda (_ module)
                              (at-or-below? scheme-layers (module-folder module)
                                            'run)))))
