;;; C programs that embed Guile and this library, built as users build them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support files)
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

(test "the installed headers are C++ too"
  (unless (search-path (parse-path (getenv "PATH")) "c++")
    (skip "there is no C++ compiler"))
  (assert-equal
   '("0")
   (lines-of "sh" "-c" "c++ -fsyntax-only -Wall -Werror -x c++ \
$(pkg-config --cflags guile-morph) \"$0\"/*.h; echo $?"
             (in-vicinity top "src/include/guile-morph"))))
