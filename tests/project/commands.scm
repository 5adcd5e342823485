;;; The shell commands in the manual and the README work.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Each runs as it is written, in a folder that stands for the top of a built
;;; tree.  Of one that takes minutes or downloads, only the scripts, goals,
;;; files and rows that it names are looked up, unless the regular expression
;;; TEST_COMMANDS matches it: then it runs in a new copy of the source.

(use-modules (morph)
             (support files)
             (support harness)
             (support manual)
             (support pictures)
             (support python)
             (ice-9 match)
             (ice-9 regex)
             (srfi srfi-1))

;;; Finding them

(define (captures pattern text)
  (map (lambda (found) (match:substring found 1)) (list-matches pattern text)))

(define (replace pattern replacement text)
  (regexp-substitute/global #f pattern text 'pre replacement 'post))

(define (command? text)
  (string-match "^([A-Z_]+=[^ ]+ )*(build-aux/|build/pre-inst-env |\\./|\
(autoreconf|cc|guile|make|mpirun) [^(:=])" text))

(define (commands-in pieces)
  (filter command?
          (map (lambda (piece)
                 (string-join (string-tokenize (replace " #( .*)?$" "" piece))))
               pieces)))

(define (lines-between opening closing text)
  "Return the lines of TEXT's blocks, each joined with its continuations."
  (let next ((lines (string-split (replace "\\\\\n" " " text) #\newline)))
    (match (member opening lines)
      (#f '())
      ((_ . lines)
       (call-with-values
           (lambda () (break (lambda (line) (string=? line closing)) lines))
         (lambda (inside rest) (append inside (next rest))))))))

(define (texinfo-commands text)
  (let ((text (replace "@@" "@" (replace "@var\\{([^}]*)\\}"
                                         (lambda (found)
                                           (string-upcase
                                            (match:substring found 1)))
                                         text))))
    (commands-in (append (lines-between "@example" "@end example" text)
                         (captures "@code\\{([^{}]*)\\}" text)
                         (captures "@command\\{([^{}]*)\\}" text)
                         (captures "@samp\\{([^{}]*)\\}" text)))))

(define (markdown-commands text)
  (commands-in (append (lines-between "```sh" "```" text)
                       (captures "`([^`]+)`" (replace "```" "" text)))))

(test "commands are found in blocks and in sentences, and nothing else is"
  (assert-equal '("cc a.c -lm" "guile x.scm FILE" "make bench ROWS=a")
                (texinfo-commands "@example\ncc a.c \\\n  -lm  # why\nx := 1
guile x.scm @var{file}\n@end example\n@code{make bench\nROWS=a} @code{make}"))
  (assert-equal '("build-aux/setup demo" "make html")
                (markdown-commands
                 "```sh\nbuild-aux/setup demo\n```\n`make html` or `x`")))

;;; Running them

(define top (canonicalize-path (source-file "")))

(define (shell script . arguments)
  "Return the output of SCRIPT, which must succeed.  It has the ordinary build,
even under the sanitizers."
  (apply program-output "env" "-u" "MAKEFLAGS" "-u" "MAKELEVEL"
         "-u" "TEST_COMMANDS" "-u" "LD_PRELOAD"
         (build-file "pre-inst-env") "sh" "-ec"
         (string-append "exec 2>&1 < /dev/null\n" script) "sh" arguments))

(define (published-model name)
  (let ((folder (build-file (in-vicinity "models" name))))
    (if (file-exists? folder)
        folder
        (skip "run build-aux/check-models, which downloads the model"))))

(define (some-picture)
  (skip-without-pictures)
  (morph-save "noise.jpg" (random-bits 'u8 240 320))
  "noise.jpg")

;; What the docs leave to the reader, by the word that stands for it.
(define inputs
  `(("app.c" . ,(lambda () (source-file "examples/embed/embed.c")))
    ("toy.c" . ,(lambda () (source-file "examples/kernel-set/toy.c")))
    ("notes.txt" . ,(lambda () (source-file "NEWS")))
    ("photograph.jpg" . ,some-picture)
    ,@(map (lambda (name) (cons name (lambda () (published-model name))))
           '("smollm2" "minilm" "resnet18"))
    ("FOLDER" . ,(lambda () (shared-data "nist")))
    ("penguins.csv" . ,(lambda () (shared-data "datasets/penguins.csv")))
    ("sunspots.csv" . ,(lambda () (shared-data "datasets/sunspots.csv")))
    ("stories260K.gguf"
     . ,(lambda () (shared-data "weights/stories260K.gguf")))))

(define (link-inputs words)
  (for-each (lambda (word)
              (and=> (assoc-ref inputs word)
                     (lambda (find) (symlink (canonicalize-path (find)) word))))
            words))

(define (in-its-folder command)
  "A make that names no folder is meant for the build's."
  (if (string-match "configure|make -C|^build|^guile" command)
      command
      (replace "(^| )make " " make -C build " command)))

(define (run-in-place command)
  (for-each (lambda (name) (symlink (in-vicinity top name) name))
            '("bench" "build-aux" "examples" "tests"))
  (symlink (build-file "") "build")
  (link-inputs (string-tokenize command))
  (when (string-contains command ".png")
    (skip-without-pictures))
  ;; Debian's python3 is the one that has NumPy.  No sanitizer is preloaded.
  (shell (string-append "export PATH=/usr/bin:$PATH SAMPLES=200\n"
                        "export MORPH_EXTENSION_DIR=$PWD/build/.libs\n"
                        (in-its-folder command))))

(define (run-in-copy command)
  (link-inputs (string-tokenize command))
  (shell "trap 'chmod -R u+w .; rm -rf ./* ./.[a-z]*' EXIT
tar -C \"$1\" --exclude-ignore=.gitignore --exclude=./build --exclude=./.git \
  -c . | tar -x
echo \"prefix=$PWD/installed\" > config.site
export CONFIG_SITE=$PWD/config.site
case $2 in
  autoreconf* | build-aux/setup*) ;;
  *configure*) autoreconf --install ;;
  *installcheck*) build-aux/setup build; make -C build install ;;
  *) build-aux/setup build ;;
esac
sh -ec \"$2\"" top (in-its-folder command)))

(define (long? command)
  (string-match "build-aux/|configure|record-exports|\
make .*(bench|check|install|library)|examples/(train|nearest)|mpirun" command))

(define (unknown-names command)
  "Return what COMMAND names that does not exist."
  (define makefile (file-text (build-file "Makefile")))
  (define (goal? word)
    (string-contains makefile (string-append "\n" word ":")))
  (define (option? word)
    (string-contains (shell "\"$1/configure\" --help" top)
                     (replace "^--with(out)?|=.*" "" word)))
  (append (remove (lambda (name) (file-exists? (in-vicinity top name)))
                  (captures "((bench|build-aux|examples|tests)/[-a-z0-9_./]+)"
                            command))
          (remove goal? (append-map string-tokenize
                                    (captures "make -C build(( [-a-z]+)+)"
                                              (in-its-folder command))))
          (remove option?
                  (append-map (lambda (rest) (captures "(--[^ ]+)" rest))
                              (captures "(setup .*|configure .*)" command)))))

(define (list-rows command)
  "Have the benchmark look up the rows and options in COMMAND."
  (shell (string-append "make -s -C \"$1\" print-ROWS print-BENCH_FLAGS "
                        (replace ".*make .*bench( |$)" "" command)
                        " | xargs \"$2\" -B \"$3/bench/run.py\" --list")
         (build-file "") (test-python) top))

(test "a command that names what does not exist is found out"
  (assert-equal '("tests/none.scm" "cheque")
                (unknown-names "make cheque TEST_FILES=tests/none.scm"))
  (assert-equal '("--without-tea")
                (unknown-names "build-aux/setup demo --without-tea --quiet")))

(define (check command)
  (cond ((not (long? command))
         (test-in-folder (string-append "this runs: " command)
           (assert-true (run-in-place command))))
        ((and=> (getenv "TEST_COMMANDS")
                (lambda (pattern) (string-match pattern command)))
         (test-in-folder (string-append "this runs in a new tree: " command)
           (assert-true (run-in-copy command))))
        (else
         (test (string-append "all exists that this names: " command)
           (assert-equal '() (unknown-names command))
           (when (string-match "make .*bench .*(ROWS|FLAGS)=" command)
             (list-rows command))))))

(for-each check
          (delete-duplicates
           (append (markdown-commands (file-text (source-file "README.md")))
                   (append-map (compose texinfo-commands manual-text)
                               (manual-files)))))
