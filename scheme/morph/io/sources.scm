;;; Sources: the bytes of a file or a port, which C may read in any order.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io sources)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 iconv)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (rnrs bytevectors)
  #:use-module ((srfi srfi-1) #:select (any))
  #:use-module (srfi srfi-26)
  #:export (check-file-name
            port-name
            bytewise-port?
            call-with-io-errors
            call-with-cleanup
            call-with-file-source
            call-with-text-source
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

(define (call-with-temporary-source name write proc)
  "Call PROC on a source of what WRITE puts into a port."
  (call-with-cleanup tmpfile
                     (lambda (port)
                       (setvbuf port 'none)
                       (write port)
                       (setvbuf port 'block)
                       (proc (port->source name port)))
                     close-port))

(define (call-with-spooled-source name input proc)
  "Call PROC on a source of the rest of the port INPUT.  More than one piece of
it goes to a temporary file, to spare memory."
  (let* ((first (get-bytevector-n input piece-size))
         (bytes (if (eof-object? first) #vu8() first)))
    (if (< (bytevector-length bytes) piece-size)
        (proc (make-source name (bytevector-length bytes) bytes))
        (call-with-temporary-source
         name
         (lambda (port)
           (do ((piece first (get-bytevector-n input piece-size)))
               ((eof-object? piece))
             (put-bytevector port piece)))
         proc))))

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
                (call-with-spooled-source file port proc))))
        close-port)))))

(define byte-order-marks
  '(("\xef\xbb\xbf" . "UTF-8") ("\xff\xfe\x00\x00" . "UTF-32LE")
    ("\x00\x00\xfe\xff" . "UTF-32BE") ("\xff\xfe" . "UTF-16LE")
    ("\xfe\xff" . "UTF-16BE")))

(define (call-with-text-source file encoding proc)
  "Call PROC on a source with the text of FILE, a name or a port, as UTF-8 that
is yet to be checked.  FILE may be compressed with gzip.  It is in ENCODING,
unless it has a byte-order mark."
  (define (through source decode proc cause hint)
    (call-with-temporary-source
     (source-name source)
     (lambda (port)
       (and=> (decode source port)
              (cut source-error source 'format "byte ~a: ~a" <> cause
                   #:hint hint)))
     proc))
  (define (recode source)
    (let ((encoding (or (any (lambda (mark)
                               (and (source-begins? source (car mark))
                                    (cdr mark)))
                             byte-order-marks)
                        encoding)))
      (if (string-ci=? encoding "UTF-8")
          (proc source)
          (through source (cut %recode <> <> encoding) proc
                   (string-append "the text is not valid " encoding)
                   "#:encoding names another encoding"))))
  (define (unzip source)
    (if (source-begins? source "\x1f\x8b")
        (through source %gunzip recode "the gzip data is damaged or cut short"
                 #f)
        (recode source)))
  (cond ((not (port? file)) (call-with-file-source file unzip))
        ((or (port-closed? file) (not (input-port? file)))
         (raise-morph-error 'value "the port is not open for input"))
        (else (call-with-io-errors
               (port-name file)
               (cut call-with-spooled-source (port-name file) file unzip)))))
