;;; Writing a matrix as CSV.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io csv write)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 textual-ports)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph graph node)
  #:use-module (morph io csv columns)
  #:use-module (morph io names)
  #:use-module (morph io saving)
  #:use-module (morph io sources)
  #:use-module (morph run realize)
  #:use-module (rnrs bytevectors)
  #:use-module ((morph primitives map) #:select (widened))
  #:export (write-csv))

(define plain-chars (char-set-adjoin char-set:letter+digit #\_))

(define (plain-name? name)
  "Return true if NAME is sure to be read as one word, without quotes."
  (and (not (string-null? name))
       (string-every plain-chars name)
       (not (char-numeric? (string-ref name 0)))
       (not (member (string-downcase name)
                    '("inf" "infinity" "nan" "na" "null" "true" "false"
                      "infi" "infj" "nani" "nanj")))))

(define (name->cell name alone?)
  (if (plain-name? name)
      name
      (string-append
       "\"" (string-join (string-split (protect-name name alone?) #\") "\"\"")
       "\"")))

(define (header-line names alone?)
  ;; An empty first name, as over row labels, needs no protection.
  (let ((cells (map (lambda (name) (name->cell name alone?)) names)))
    (string-append (string-join (if (and (string-null? (car names))
                                         (pair? (cdr names)))
                                    (cons "\"\"" (cdr cells))
                                    cells)
                                ",")
                   "\n")))

(define batch-elements (ash 1 16))

(define (write-rows x columns names put)
  "Call (PUT bytes count) on each part of the text of the contiguous X."
  (let* ((buffer (buffer-of x))
         (size (size-of x))
         (text (make-bytevector (* (min size batch-elements)
                                   (%csv-cell-size (dtype-of x))))))
    (when names
      (let ((header (string->utf8 (header-line names (zero? size)))))
        (put header (bytevector-length header))))
    (do ((first 0 (+ first batch-elements))) ((>= first size))
      (put text (%csv-print (buffer-storage buffer) (dtype-of x)
                            (buffer-offset buffer) columns
                            first (min size (+ first batch-elements))
                            text (thread-count))))))

(define (put-text port bytes count)
  "Write COUNT of the UTF-8 BYTES in any particular encoding that PORT has."
  (if (bytewise-port? port)
      (put-bytevector port bytes 0 count)
      (let ((part (make-bytevector count)))
        (bytevector-copy! bytes 0 part 0 count)
        (put-string port (utf8->string part)))))

(define column-limit (ash 1 20))

(define (column-count x)
  (let ((columns (case (rank-of x) ((1) 1) ((2) (extent-of x 1)) (else 0))))
    (unless (<= 1 columns column-limit)
      (raise-morph-error
       'shape "expected a vector, or a matrix of 1 to ~a columns, got the \
shape ~a"
       column-limit (vector->list (shape-of x))
       #:hint "morph-reshape makes a matrix; morph-save takes any shape"))
    columns))

(define (write-csv file x names)
  "Do the work of morph-write-csv."
  (let ((columns (column-count x))
        (names (and names (->names #:names names))))
    (when (and names (not (= (length names) columns)))
      (raise-morph-error 'shape "~a names were given for ~a columns"
                         (length names) columns))
    (cond ((not (port? file)) (check-file-name file))
          ((or (port-closed? file) (not (output-port? file)))
           (raise-morph-error 'value "the port is not open for output")))
    (let ((x (realized-contiguous (on-host (widened x)))))
      (if (port? file)
          (call-with-io-errors
           (port-name file)
           (lambda ()
             (write-rows x columns names
                         (lambda (bytes count) (put-text file bytes count)))
             (force-output file)))
          (call-with-replacement
           file
           (lambda (port)
             (write-rows x columns names
                         (lambda (bytes count)
                           (put-bytes port bytes 0 count)))))))))
