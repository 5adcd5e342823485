;;; C programs that embed Guile and this library, built as users build them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 receive)
             (support caps)
             (support files)
             (support harness)
             (support python))

(define top (canonicalize-path (source-file "")))

(define (lines-of . command)
  (string-split (apply program-output command) #\newline))

(define (build-example)
  (program-output "env" "-u" "MAKEFLAGS" "make" "--silent"
                  "CFLAGS=-std=c11 -Wall -Wextra -Werror"
                  "-f" (in-vicinity top "examples/embed/Makefile")))

(test "examples/embed computes on its own buffers, and reports an error"
  (in-scratch-folder
   (build-example)
   (assert-equal '("normalized: (1 -1) (-1 0) (1 0.75) (-1 0)"
                   "channel 1, in our own buffer: -8 0 6 0"
                   "peak: 1 8" "rms: 1 5"
                   "peak: 7 8" "rms: 5 5")
                 (lines-of "./embed"
                           (in-vicinity top "examples/embed/levels.scm")))
   (assert-true (string-prefix? "Usage: " (program-output "./embed" "--help")))
   (write-file "wrong.scm" "(use-modules (morph))
                            (define (normalize x) (morph-matmul x x))")
   (let ((lines (lines-of "sh" "-c" "./embed wrong.scm 2>&1; echo $?")))
     (assert-true (string-prefix? "morph-matmul: cannot" (car lines)))
     (assert-equal '("1") (last-pair lines)))))

(test "a lent buffer is released once, after its exports or on failure"
  (in-scratch-folder
   (program-output
    "sh" "-c" "cc -pthread \"$0\" $(pkg-config --cflags --libs guile-morph)"
    (in-vicinity top "tests/programs/embed-buffers.c"))
   (assert-equal
    '("exported: none released, 0 twice"
      "in place: 1000"
      "deleted: all released, 0 twice"
      "morph_from_buffer: float is not a dtype"
      "morph_from_buffer: the tensor has the extent -6 on axis 0"
      "morph_realize_into: the shape (4) has 4 elements, the vector 3"
      "released on failure: 2")
    (lines-of "./a.out"))))

(test "storage is freed after the application sets a collection listener"
  (in-scratch-folder
   (program-output
    "sh" "-c" "cc \"$0\" $(pkg-config --cflags --libs guile-morph bdw-gc)"
    (in-vicinity top "tests/programs/embed-listener.c"))
   (assert-equal '("unchained: bounded, intact, heard"
                   "put back: bounded, intact, not heard"
                   "chained: bounded, intact, heard"
                   "none: bounded, intact, not heard")
                 (lines-of "./a.out"))))

(define (assert-load-fails definition reason)
  "Assert that the C DEFINITION, in place of a library's own, gives REASON."
  (skip-without-caps)
  (in-scratch-folder
   (write-file "other.c" definition)
   (program-output "cc" "-shared" "-fPIC" "other.c" "-o" "other.so")
   (receive (status output)
       (run-guile '(use-modules (morph))
                  #:env `(("LD_PRELOAD" . ,(canonicalize-path "other.so"))))
     (assert-equal 1 status)
     (assert-true (string-contains output
                                   (string-append "cannot load: " reason))))))

(test "loading fails clearly if a library is not as assumed"
  (assert-load-fails "void GC_set_on_collection_event (void *f) {}" "libgc's")
  (assert-load-fails "void scm_c_bytevector_set_x (void) {}"
                     "Guile's read-only")
  (assert-load-fails "char *openblas_get_config () { return \"USE64BITINT\"; }"
                     "OpenBLAS's integers"))

(test "the library loads while collections are disabled"
  (assert-equal '(0 "")
                (call-with-values
                    (lambda ()
                      (run-guile '(begin (gc-disable)
                                         (resolve-interface '(morph)))))
                  list)))

(test "the installed headers are C++ too"
  (unless (search-path (parse-path (getenv "PATH")) "c++")
    (skip "there is no C++ compiler"))
  (assert-equal
   '("0")
   (lines-of "sh" "-c" "c++ -fsyntax-only -Wall -Werror -x c++ \
$(pkg-config --cflags guile-morph) \"$0\"/*.h; echo $?"
             (in-vicinity top "src/include/guile-morph"))))
