;;; Sources: the bytes of a file or a port, which C may read in any order.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io sources)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 iconv)
  #:use-module (ice-9 textual-ports)
  #:use-module (morph core errors)
  #:use-module (rnrs bytevectors)
  #:export (check-file-name
            port-name
            bytewise-port?
            call-with-io-errors
            call-with-cleanup
            call-with-file-source
            call-with-port-source
            call-with-recoded-source
            source-name
            source-size
            source-prefix
            source-begins?
            source-error
            source-warning))

(define (check-file-name file)
  (unless (and (string? file) (not (string-null? file))
               (not (string-index file #\nul)))
    (raise-morph-error 'value "expected a file name, got ~a" (brief file))))

(define (port-name port)
  (if (string? (port-filename port)) (port-filename port) "the port"))

(define (bytewise-port? port)
  "Return true if PORT's encoding is one that ports get without being asked."
  (member (port-encoding port)
          '("UTF-8" "ISO-8859-1" "ANSI_X3.4-1968" "US-ASCII")))

(define (call-with-io-errors name thunk)
  "Call THUNK, and report the system's errors in it as about the file NAME."
  (catch 'system-error thunk
    (lambda error
      (let ((errno (system-error-errno error)))
        (raise-morph-error (if (eqv? errno ENOMEM) 'memory 'io) "~a: ~a" name
                           (if errno (strerror errno) "the port failed"))))))

(define (call-with-cleanup acquire use release)
  "Call USE, and however it ends RELEASE, on what ACQUIRE returns.  Ctrl-C can
interrupt only USE."
  ;; Not with call-with-unblocked-asyncs: if a signal that is already waiting
  ;; throws out of that, Guile hears no signal on the thread again.
  (define held '())
  (define (take!)
    (set! held (list (acquire))))
  (define (let-go!)
    (let ((resources held))
      (set! held '())
      (for-each release resources)))
  (dynamic-wind
    noop
    (lambda ()
      (call-with-blocked-asyncs take!)
      (call-with-values (lambda () (use (car held)))
        (lambda results
          ;; Here too, since a signal could cut short the guard below.
          (call-with-blocked-asyncs let-go!)
          (apply values results))))
    (lambda () (call-with-blocked-asyncs let-go!))))

;; C reads this vector too.  DATA is a bytevector or PORT's descriptor.
(define* (make-source name size data #:optional port)
  (vector name size data port))
(define (source-name source) (vector-ref source 0))
(define (source-size source) (vector-ref source 1))

(define (port->source name port)
  (make-source name (stat:size (stat port)) (fileno port) port))

(define (source->port source)
  (let ((port (vector-ref source 3)))
    (cond (port (seek port 0 SEEK_SET) port)
          (else (open-bytevector-input-port (vector-ref source 2))))))

(define (source-prefix source count)
  "Return SOURCE's first COUNT bytes, or all of fewer, as a Latin-1 string."
  (let ((bytes (get-bytevector-n (source->port source) count)))
    (if (eof-object? bytes) "" (bytevector->string bytes "ISO-8859-1"))))

(define (source-begins? source magic)
  (string=? magic (source-prefix source (string-length magic))))

(define (source-error source kind template . arguments)
  "Like raise-morph-error, for an error about SOURCE."
  (apply raise-morph-error kind (string-append "~a: " template)
         (source-name source) arguments))

(define (source-warning source template . arguments)
  (simple-format (current-warning-port) "~a: warning: ~a: ~a\n"
                 (current-origin) (source-name source)
                 (apply simple-format #f template arguments)))

(define piece-size (ash 1 18))

(define (call-with-spooled-source name next-piece proc)
  "Call PROC on a source of the bytevectors that NEXT-PIECE returns, up to an
end of file.  More than one go to a temporary file, to spare memory."
  (let* ((first (next-piece))
         (second (if (eof-object? first) first (next-piece))))
    (cond
     ((eof-object? first) (proc (make-source name 0 #vu8())))
     ((eof-object? second)
      (proc (make-source name (bytevector-length first) first)))
     (else
      (call-with-cleanup
       tmpfile
       (lambda (port)
         (setvbuf port 'none)
         (put-bytevector port first)
         (do ((piece second (next-piece))) ((eof-object? piece))
           (put-bytevector port piece))
         (setvbuf port 'block)
         (proc (port->source name port)))
       close-port)))))

(define (byte-pieces port)
  (lambda () (get-bytevector-n port piece-size)))

(define (utf-8-pieces port)
  (lambda ()
    (let ((text (get-string-n port piece-size)))
      (if (eof-object? text) text (string->utf8 text)))))

(define (call-with-file-source file proc)
  "Call PROC on a source of FILE's bytes."
  (check-file-name file)
  (call-with-io-errors
   file
   (lambda ()
     ;; Opening a pipe waits for its writer, so it must be interruptible.
     (let ((port (open file (logior O_RDONLY O_CLOEXEC))))
       (call-with-cleanup
        (const port)
        (lambda (port)
          (let ((status (stat port)))
            (case (stat:type status)
              ((directory)
               (raise-morph-error 'io "~a: ~a" file (strerror EISDIR)))
              ((char-special)
               (unless (isatty? port)
                 (raise-morph-error 'io "~a: this is a device" file))))
            ;; A pipe, or a file of /proc, does not know its size.
            (if (and (eq? (stat:type status) 'regular)
                     (positive? (stat:size status)))
                (proc (port->source file port))
                (call-with-spooled-source file (byte-pieces port) proc))))
        close-port)))))

(define (call-with-port-source port proc)
  "Call PROC on a source of the rest of PORT: as UTF-8 if the port has been
given a particular encoding, or else byte for byte."
  (call-with-io-errors
   (port-name port)
   (lambda ()
     (call-with-spooled-source
      (port-name port)
      (if (bytewise-port? port) (byte-pieces port) (utf-8-pieces port))
      proc))))

(define (call-with-recoded-source source encoding proc)
  "Call PROC on a source with SOURCE's text, which is in ENCODING, as UTF-8."
  (let ((port (source->port source)))
    (set-port-encoding! port encoding)
    (set-port-conversion-strategy! port 'substitute)
    (call-with-spooled-source (source-name source) (utf-8-pieces port) proc)))
