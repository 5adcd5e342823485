;;; A file that is being saved is, at every moment, wholly old or wholly new.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (support files)
             (support harness)
             ((support python) #:select (program-output))
             (ice-9 receive)
             (morph)
             ((morph io saving) #:select (call-with-replacement))
             ((morph io sources) #:select (call-with-cleanup)))

(define savers
  '((morph-save "a.npy" x) (morph-save "a.npz" `((x . ,x)))
    (morph-save "a.safetensors" `((x . ,x))) (morph-save "a.gguf" `((x . ,x)))
    (morph-write-csv "a.csv" x)))

(define (save saver x)
  ((eval `(lambda (x) ,saver) (current-module)) x))

(define (saved-array file)
  (let ((content (if (string-suffix? ".csv" file)
                     (morph-read-csv file #:dtype 's64)
                     (morph-load file))))
    (morph-flatten (if (pair? content) (cdar content) content))))

(test "an array may be saved over the file that it came from"
  (in-scratch-folder
   (let ((x (morph-iota 100000)))
     (morph-save "a.npy" x)
     (let ((loaded (morph-load "a.npy")))
       (morph-save "a.npy" loaded)
       (assert-true (morph-equal? x (morph-load "a.npy")))
       (morph-save "a.npy" (morph-negate loaded))
       (assert-true (morph-equal? x loaded))
       (assert-equal '("a.npy") (folder-files))))))

(test "what a format cannot hold is refused before anything is computed"
  (in-scratch-folder
   (let ((x (morph+ (morph '(1.0 2.0 3.0)) 1))
         (nul (string #\a #\nul)))
     (define* (refused kind file name array #:optional metadata)
       (assert-error kind 'morph-save
                     (morph-save file `((x . ,x) (,name . ,array))
                                 #:metadata metadata))
       (assert-true (abstract-morphism? x)))
     (refused 'value "a.npz" nul 1)
     (refused 'value "a.safetensors" nul 1)
     (refused 'value "a.safetensors" "__metadata__" 1)
     (refused 'value "a.safetensors" "y" 1 '((count . 1)))
     (refused 'shape "a.safetensors" "y" (morph-cast x 'f4e2m1))
     (refused 'value "a.gguf" (make-string 65 #\y) 1)
     (refused 'value "a.gguf" "y" 1 '((letter . #\a)))
     (refused 'value "a.gguf" "y" 1 '((general.alignment . 3)))
     (refused 'shape "a.gguf" "y" (morph-zeros '(1 1 1 1 1)))
     (assert-error 'value 'morph-write-csv (morph-write-csv 'name x))
     (assert-true (abstract-morphism? x))
     (assert-equal '() (folder-files)))))

(test "a new file obeys the umask, and an old one keeps its permissions"
  (in-scratch-folder
   (morph-save "a.npy" 1)
   (assert-equal (logand #o666 (lognot (umask))) (stat:perms (stat "a.npy")))
   (chmod "a.npy" #o640)
   (morph-save "a.npy" 2)
   (assert-equal #o640 (stat:perms (stat "a.npy")))))

(test "saving follows links, even to a file that is not there yet"
  (in-scratch-folder
   (symlink "middle" "link.npy")
   (symlink "real" "middle")
   (symlink "loop.npy" "loop.npy")
   (morph-save "link.npy" 1)
   (morph-save "link.npy" 2)
   (assert-equal "middle" (readlink "link.npy"))
   (assert-equal 2 (morph->scalar (morph-load "real")))
   (assert-error 'io 'morph-save (morph-save "loop.npy" 1))))

(test "a write that fails, as on a full disk, leaves only the old file"
  (for-each
   (lambda (saver)
     (in-scratch-folder
      (let ((file (write-file (cadr saver) "old")))
        (receive (status output)
            (run-guile `(begin
                          (use-modules (morph))
                          (define x (morph-iota 100000))
                          (sigaction SIGXFSZ SIG_IGN)
                          (setrlimit 'fsize 4096 4096)
                          (catch 'morph-error (lambda () ,saver)
                            (lambda (key origin template message kind)
                              (write (cons origin kind))))))
          (assert-equal (object->string (list (car saver) 'io)) output))
        (assert-equal (list file) (folder-files))
        (assert-equal "old" (file-text file)))))
   savers))

(test "when a real disk fills, the old file stays and the space comes back"
  (in-scratch-folder
   (write-file
    "fill.scm"
    (object->string
     `(begin
        (use-modules (morph) (ice-9 ftw))
        (define (save-all x)
          (map (lambda (save)
                 (catch 'morph-error (lambda () (save x) 'saved)
                   (lambda (key origin template message kind) (car kind))))
               (list ,@(map (lambda (saver) `(lambda (x) ,saver)) savers))))
        (define (files)
          (map (lambda (file)
                 (call-with-input-file file
                   (@ (ice-9 binary-ports) get-bytevector-all)))
               (cddr (scandir "."))))
        (let* ((first (save-all (morph-iota 10)))
               (old (files))
               (second (save-all (morph-iota 1000000)))
               (kept? (equal? old (files))))
          (write (list first second kept? (save-all (morph-iota 1000))))))))
   ;; The disk exists only for the one process, in a namespace of its own.
   (let ((on-small-disk
          (lambda (command)
            (list "unshare" "--map-root-user" "--mount" "sh" "-c"
                  (string-append "exec 3< fill.scm 2>&1; "
                                 "mount -t tmpfs -o size=512k none \"$PWD\" && "
                                 "cd \"$PWD\" && " command)))))
     (unless (false-if-exception (apply program-output (on-small-disk "true")))
       (skip "this user cannot mount a small file system"))
     (assert-equal
      (object->string (list (map (const 'saved) savers) (map (const 'io) savers)
                            #t (map (const 'saved) savers)))
      (apply program-output (on-small-disk "$GUILE -c \"$(cat <&3)\""))))))

(test "leaving a save halfway leaves only the old file"
  (in-scratch-folder
   (write-file "a" "old")
   (catch 'stop
     (lambda ()
       (call-with-replacement "a" (lambda (port)
                                    (display "new" port)
                                    (throw 'stop))))
     (const #t))
   (assert-equal '("a") (folder-files))
   (assert-equal "old" (file-text "a"))))

(test "a process that is killed while it saves leaves the old file"
  (in-scratch-folder
   (write-file "a" "old")
   (receive (status output)
       (run-guile '((@ (morph io saving) call-with-replacement)
                    "a" (lambda (port)
                          (display "new" port)
                          (kill (getpid) SIGKILL))))
     (assert-equal (+ 128 SIGKILL) status))
   (assert-equal "old" (file-text "a"))))

(define (kill-while-saving saver microseconds)
  "Fork a process that saves two arrays in turn for ever, and kill it."
  (let ((child (primitive-fork)))
    (when (zero? child)
      (false-if-exception
       (let loop ((n 30000))
         (save saver (morph-iota n))
         (loop (- 70000 n))))
      (primitive-_exit 1))
    (let ((old (stat:ino (stat (cadr saver)))))
      (while (= old (stat:ino (stat (cadr saver))))
        (assert-equal 0 (car (waitpid child WNOHANG)))
        (usleep 200)))
    (usleep microseconds)
    (kill child SIGKILL)
    (assert-equal SIGKILL (status:term-sig (cdr (waitpid child))))))

(test "a kill at any moment of a save leaves a whole file, in each format"
  (for-each
   (lambda (saver)
     (in-scratch-folder
      (save saver (morph-iota 40000))
      (for-each
       (lambda (microseconds)
         (kill-while-saving saver microseconds)
         (let ((x (saved-array (cadr saver))))
           (assert-true (or (morph-equal? x (morph-iota 30000))
                            (morph-equal? x (morph-iota 40000))))))
       (iota 8 0 450))))
   savers))

(test "a signal at any moment of a save leaves one whole file, and none open"
  (in-scratch-folder
   (let ((x (realize (morph-iota 200000)))
         (armed? #f)
         ;; Guile's own threads open their pipes whenever they get to start.
         (open-count (lambda ()
                       (length (filter (lambda (file)
                                         (false-if-exception
                                          (not (eq? (stat:type (stat file))
                                                    'fifo))))
                                       (iota 64))))))
     (sigaction SIGALRM (lambda (signal) (when armed? (throw 'stop))))
     (morph-save "a.npz" `((x . ,x)))
     (let ((before (open-count)))
       (for-each
        (lambda (microseconds)
          (catch 'stop
            (lambda ()
              (set! armed? #t)
              (setitimer ITIMER_REAL 0 0 0 microseconds)
              (let loop () (morph-save "a.npz" `((x . ,x))) (loop)))
            (lambda _ (set! armed? #f)))
          (assert-equal '("a.npz") (folder-files))
          (assert-true (morph-equal? x (cdar (morph-load "a.npz")))))
        (iota 20 100 700))
       (assert-equal before (open-count))))))

(test "a signal while a file is opened closes it, and the next is heard too"
  (do ((i 0 (1+ i))) ((= i 2))
    (let ((closed '()))
      (assert-equal
       'stop
       (catch 'stop
         (lambda ()
           (call-with-cleanup
            (lambda ()
              (system-async-mark (lambda () (throw 'stop)))
              'file)
            noop
            (lambda (file) (set! closed (cons file closed)))))
         identity))
      (assert-equal '(file) closed))))

(test "a pipe is written and read, not replaced"
  (in-scratch-folder
   (mknod "pipe" 'fifo #o600 0)
   (let ((reader ((@ (ice-9 threads) call-with-new-thread)
                  (lambda () (morph-load "pipe"))))
         (x (morph-iota 100000)))
     (morph-save "pipe" x)
     (assert-true (morph-equal? x ((@ (ice-9 threads) join-thread) reader)))
     (assert-equal 'fifo (stat:type (stat "pipe"))))))
