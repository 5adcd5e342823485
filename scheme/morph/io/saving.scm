;;; Saving a file so that it is, at every moment, wholly old or wholly new.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io saving)
  #:use-module (ice-9 binary-ports)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph io sources)
  #:use-module (srfi srfi-1)
  #:export (call-with-replacement
            put-bytes))

(define piece-size (ash 1 22))

(define (put-bytes port bytes start count)
  "Write COUNT of BYTES from START on to the file PORT, in pieces between which
Ctrl-C is heard."
  (when (positive? count)
    (let ((size (min count piece-size)))
      (put-bytevector port bytes start size)
      (when (>= size (/ piece-size 16))
        (%write-behind (fileno port)))
      (put-bytes port bytes (+ start size) (- count size)))))

(define-syntax-rule (if-possible expression)
  (catch 'system-error (lambda () expression) (const #f)))

(define* (follow-links file #:optional (left 40))
  "Return the name that FILE leads to, whether or not a file has it."
  (let ((target (if-possible (readlink file))))
    (cond ((not target) file)
          ((zero? left) (raise-morph-error 'io "~a: ~a" file (strerror ELOOP)))
          ((absolute-file-name? target) (follow-links target (1- left)))
          (else (follow-links (in-vicinity (dirname file) target) (1- left))))))

(define (temporary-name folder)
  (in-vicinity folder
               (string-append ".morph-"
                              (number->string
                               (random (ash 1 64) (random-state-from-platform))
                               36))))

(define (inherit-permissions port old)
  "Give PORT's file the owner and mode of the status OLD, as far as allowed."
  (let ((same-group? (or (if-possible
                          (chown port (stat:uid old) (stat:gid old)))
                         (if-possible (chown port -1 (stat:gid old))))))
    ;; What the old group was allowed is not for another.
    (if-possible
     (chmod port (logand (stat:perms old) (if same-group? #o777 #o707))))))

(define (sync-folder folder)
  (if-possible
   (call-with-cleanup (lambda () (open-fdes folder (logior O_RDONLY O_CLOEXEC)))
                      fsync close-fdes)))

(define (replace-file file old write by-name?)
  "Have WRITE fill a new file, and then rename that to FILE, whose status is OLD
or #f.  Where the system allows, the new file has no name until it is whole,
unless BY-NAME?."
  (let* ((folder (dirname file))
         (temporary (temporary-name folder))
         (nameless #f))
    (call-with-cleanup
     (lambda ()
       (set! nameless (and (not by-name?) (%open-nameless folder)))
       (fdopen (or nameless
                   (open-fdes temporary
                              (logior O_WRONLY O_CREAT O_EXCL O_CLOEXEC)
                              (if old #o600 #o666)))
               "w0"))
     (lambda (port)
       (when by-name?
         (set-port-filename! port (canonicalize-path temporary)))
       (when old
         (inherit-permissions port old))
       (write port)
       (fsync port)
       (call-with-blocked-asyncs
        (lambda ()
          (when nameless
            (%name-file nameless temporary))
          (rename-file temporary file)))
       (sync-folder folder))
     (lambda (port)
       (if-possible (close-port port))
       (if-possible (delete-file temporary))))))

(define (stream? file old)
  "Return true if FILE, whose status is OLD, stands for something already open,
or for a pipe or device, which cannot be replaced."
  (and old
       (or (not (eq? (stat:type old) 'regular))
           (any (lambda (prefix) (string-prefix? prefix file))
                '("/dev/std" "/dev/fd/" "/proc/self/fd/")))))

(define* (call-with-replacement file write #:key by-name?)
  "Call WRITE on an unbuffered port, whose bytes become FILE's if it returns.
With BY-NAME?, other processes may write too, by the port's file name."
  (check-file-name file)
  (call-with-io-errors
   file
   (lambda ()
     (let ((old (stat file #f)))
       (cond ((and by-name? (stream? file old))
              (raise-morph-error 'io "~a: this needs a regular file" file))
             ((stream? file old)
              (call-with-cleanup (const (open-file file "ab0")) write
                                 close-port))
             ((and old (not (access? file W_OK)))
              (raise-morph-error 'io "~a: ~a" file (strerror EACCES)))
             (else (replace-file (follow-links file) old write by-name?))))))
  *unspecified*)
