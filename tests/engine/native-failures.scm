;;; When the compiler is started, what its cache holds, and that no failure of
;;; either changes an answer.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 ftw) (ice-9 match) (srfi srfi-1) (srfi srfi-11)
             (support files) (support harness))

(define-syntax-rule (test-with-cache name body ...)
  (test-in-folder name
    (dynamic-wind (const #t)
                  (lambda () body ...)
                  (lambda () (system* "rm" "-rf" "cache")))))

(define cache "cache/guile-morph")

(define (entries)
  (map (lambda (name) (in-vicinity cache name))
       (or (scandir cache (lambda (name) (not (string-prefix? "." name))))
           '())))

(define* (run program #:key (mode "wait") (env '()))
  "Return the datum that PROGRAM gives in a new process."
  (let-values (((status output)
                (run-guile
                 `(begin
                    (use-modules (morph) (support explanations))
                    (define (squares n)
                      (morph-for 0 n (lambda (i sum) (morph+ sum (morph* i i)))
                                 0))
                    (define (outcome)
                      (let ((sum (morph->scalar (squares 100))))
                        (list sum (last-pair (native-lines (squares 100))))))
                    (write ,program))
                 #:env `(("MORPH_NATIVE" . ,mode)
                         ("XDG_CACHE_HOME" . ,(in-vicinity (getcwd) "cache"))
                         ,@env))))
    (unless (zero? status)
      (display output))
    (assert-equal 0 status)
    (call-with-input-string output read)))

;; The sum of the squares below 100 is 99 * 100 * 199 / 6.
(define (assert-outcome words outcome)
  (match outcome
    ((sum (line))
     (assert-equal (list 328350 words)
                   (list sum (if (string-contains line words) words line))))))

(define (with-compiler . lines)
  "Return an environment whose compiler is a script of these LINES."
  (let ((file (in-vicinity (getcwd) "a $(compiler)")))
    (write-file file (string-join (cons "#!/bin/sh" lines) "\n" 'suffix))
    (chmod file #o755)
    `(("MORPH_CC" . ,file))))

(define (counting-compiler)
  (with-compiler (format #f "echo >> '~a/calls'" (getcwd)) "exec cc \"$@\""))

(define (calls)
  (if (file-exists? "calls") (string-length (file-text "calls")) 0))

(test-with-cache "a short script starts no compiler, and writes nothing"
  (assert-outcome "not hot"
                  (run '(outcome) #:mode "auto" #:env (counting-compiler)))
  (assert-equal 0 (calls))
  (assert-equal #f (file-exists? "cache")))

(test-with-cache "nor does a long one when morph-native is off"
  (assert-outcome "morph-native is off"
                  (run '(begin (realize (squares 2000000)) (outcome))
                       #:mode "off" #:env (counting-compiler)))
  (assert-equal 0 (calls)))

;; The interpreter would take several minutes.
(test-with-cache "a hot loop changes to native code as it runs"
  (let ((n 1000000000))
    (assert-equal (modulo (/ (* (1- n) n (1- (* 2 n))) 6) (expt 2 64))
                  (modulo (run `(morph->scalar (squares ,n)) #:mode "auto")
                          (expt 2 64)))))

(define (repeat-kernel-until line env)
  (run `(let* ((x (realize (morph-ones 100000)))
               (y (lambda () (morph+ (morph-abs x) (morph-maximum x 2)))))
          (do () ((equal? (native-lines (y)) '(,line)))
            (do ((i 0 (1+ i))) ((= i 50)) (realize (y))))
          (morph-ref (y) 99999))
       #:mode "auto" #:env env))

(test-with-cache "so does a hot kernel"
  (assert-equal 3.0 (repeat-kernel-until "yes" '())))

(test-with-cache "but it goes back if its code is not optimized"
  (assert-equal 3.0 (repeat-kernel-until "no: the interpreter has proved faster"
                                         (with-compiler "exec cc \"$@\" -O0"))))

(test-with-cache "nobody waits for a compiler that does not end"
  (let ((env (with-compiler (format #f "while [ -e '~a/cache' ]" (getcwd))
                            "do sleep 0.1; done")))
    (assert-outcome "has been started"
                    (run '(begin (realize (squares 2000000)) (outcome))
                         #:mode "auto" #:env env))))

(test-with-cache "the cache is private, and serves the next process"
  (let ((env (counting-compiler)))
    (assert-outcome "yes" (run '(outcome) #:env env))
    (assert-outcome "yes" (run '(outcome) #:env env))
    (assert-equal 1 (calls))
    (assert-equal '(0 0)
                  (map (lambda (file) (logand (stat:perms (stat file)) #o77))
                       (cons cache (entries))))))

(test-with-cache "another compiler or processor has entries of its own"
  (run '(outcome))
  (run '(outcome) #:env (counting-compiler))
  (assert-equal 2 (length (entries)))
  (unless (eq? 'baseline (run '((@ (morph core extension) %cpu-variant))))
    (run '(outcome) #:env '(("MORPH_CPU" . "baseline")))
    (assert-equal 3 (length (entries)))))

(test-with-cache "a damaged entry is built again"
  (run '(outcome))
  (let* ((entry (car (entries)))
         (whole (file-text entry)))
    (for-each (lambda (text)
                (write-file entry text)
                (assert-outcome "yes" (run '(outcome)))
                (assert-equal whole (file-text entry)))
              (list "" (substring whole 0 5000)
                    (string-replace whole (make-string 500 #\x) 4096 4596)))))

(test-with-cache "a full cache loses its oldest entries, and no other file"
  (define (add name age)
    (let ((file (in-vicinity cache name)))
      (write-file file "")
      (truncate-file file (ash 30 20))
      (utime file 0 (- (current-time) age))
      file))
  (mkdir "cache")
  (mkdir cache #o700)
  (let ((files (map add '("0a.so" "0b.so" "0c.so" "build-1.c" "notes")
                    '(900000 20 10 1000 900000))))
    (run '(outcome))
    (assert-equal '(#f #t #t #f #t) (map file-exists? files))))

(test-with-cache "without a compiler, the interpreter goes on"
  (assert-outcome "no C compiler"
                  (run '(outcome) #:env '(("MORPH_CC" . "no-such-compiler")))))

(test-with-cache "so it does if the compiler fails, or builds nonsense"
  (assert-outcome "failed: no way"
                  (run '(outcome)
                       #:env (with-compiler "echo no way >&2; exit 1")))
  (assert-equal '() (entries))
  (assert-outcome "cannot load"
                  (run '(outcome) #:env (with-compiler "exit 0"))))

(test-with-cache "or if the cache cannot be made"
  (write-file "cache" "")
  (assert-outcome "cannot open the cache" (run '(outcome))))

(test-with-cache "or if it is read-only"
  (mkdir "cache")
  (mkdir cache #o500)
  (chmod "." #o755)
  ;; Nothing is read-only to the superuser.
  (when (zero? (getuid))
    (chown cache 65534 -1))
  (assert-outcome "cannot write to the cache: Permission denied"
                  (run '(begin (parameterize ((morph-native 'off)) (outcome))
                               (when (zero? (getuid)) (seteuid 65534))
                               (outcome)))))

(test-with-cache "or if the disk fills, for the source or for the library"
  (define (with-room bytes)
    (run `(begin (sigaction SIGXFSZ SIG_IGN)
                 (setrlimit 'fsize ,bytes ,bytes)
                 (outcome))))
  (assert-outcome "cannot write to the cache" (with-room 1000))
  (assert-outcome "the compiler failed" (with-room 22000))
  (assert-equal '() (entries)))

(test-with-cache "a folder that others can write to is neither read nor written"
  (run '(outcome))
  (chmod cache #o777)
  (assert-outcome "others can write" (run '(outcome)))
  (assert-equal 1 (length (entries))))

(test-with-cache "a forked child and its parent both get the code"
  (assert-outcome
   "yes"
   (run '(begin
           (parameterize ((morph-native 'auto)) (realize (squares 900000)))
           (let ((child (primitive-fork)))
             (when (zero? child)
               (primitive-_exit (if (equal? (outcome) '(328350 ("yes"))) 0 1)))
             (and (zero? (cdr (waitpid child))) (outcome)))))))

(test-with-cache "so does an application that ignores or reaps its children"
  (for-each (lambda (handler)
              (system* "rm" "-rf" "cache")
              (assert-outcome "yes"
                              (run `(begin (sigaction SIGCHLD ,handler)
                                           (outcome)))))
            '(SIG_IGN (lambda (_) (false-if-exception (waitpid -1 WNOHANG))))))

(test-with-cache "a signal's handler can end a native loop, or the wait for it"
  (define (stopped env)
    (run '(catch 'stop
            (lambda ()
              (sigaction SIGALRM (lambda (_) (throw 'stop)))
              (alarm 1)
              (realize (squares (expt 2 50))))
            (const 'stopped))
         #:env env))
  (assert-equal 'stopped (stopped '()))
  (assert-equal 'stopped
                (stopped (with-compiler
                          (format #f "while [ -e '~a/cache' ]" (getcwd))
                          "do sleep 0.1; done"))))
