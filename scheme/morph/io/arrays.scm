;;; Loading and saving arrays, in whichever format a file calls for.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io arrays)
  #:use-module (ice-9 match)
  #:use-module (morph core coerce)
  #:use-module (morph core errors)
  #:use-module (morph core morphism)
  #:use-module (morph engine realize)
  #:use-module (morph io format)
  #:use-module (morph io names)
  #:use-module (morph io numpy)
  #:use-module (morph io saving)
  #:use-module (morph io sources)
  #:use-module (srfi srfi-1)
  #:export (load-arrays
            load-metadata
            save-arrays))

;; The first of each sort serves a file whose name has no extension.
(define formats (list npy-format npz-format))

(define (extensions formats)
  (string-join (map format-extension formats) " or "))

;;; Loading

(define (source-format source)
  (or (find (lambda (format) ((format-recognizer format) source)) formats)
      (if (zero? (source-size source))
          (source-error source 'format "the file is empty")
          (source-error source 'format "this is not a ~a file"
                        (extensions formats)
                        #:hint "morph-read-csv reads tables of text"))))

(define (pick-members source members names)
  (let ((table (make-hash-table)))
    (for-each (lambda (entry) (hash-set! table (car entry) entry)) members)
    (map (lambda (name)
           (or (hash-ref table name)
               (source-error source 'value "no member is called ~s; it has ~a"
                             name (list-names (map car members)))))
         names)))

(define (read-members source read names)
  (let* ((wanted (make-hash-table))
         (members (begin
                    (for-each (lambda (name) (hash-set! wanted name #t))
                              (or names '()))
                    (read source (lambda (name)
                                   (or (not names) (hash-ref wanted name))))))
         (repeated (repeated-name (map car members))))
    (when repeated
      (source-error source 'format "two members are called ~s" repeated))
    (filter (match-lambda
              ((name . (? string? contents))
               (source-warning source "left out ~s, which holds ~a"
                               name contents)
               #f)
              (_ #t))
            (if names (pick-members source members names) members))))

(define (load-arrays file names)
  (let ((names (and names (->names #:names names))))
    (call-with-file-source
     file
     (lambda (source)
       (let ((format (source-format source)))
         (cond ((format-named? format)
                (read-members source (format-reader format) names))
               (names
                (source-error source 'value "a ~a file has no named members"
                              (format-extension format)
                              #:hint "leave out #:names"))
               (else ((format-reader format) source (const #t)))))))))

(define (load-metadata file)
  (call-with-file-source
   file
   (lambda (source)
     (let ((read (format-metadata-reader (source-format source))))
       (if read (read source) '())))))

;;; Saving

(define (alist? object)
  (and (list? object)
       (every (match-lambda (((? name?) . _) #t) (_ #f)) object)))

(define (file-format file content)
  (let ((name (basename file)))
    (cond ((find (lambda (format)
                   (string-suffix-ci? (format-extension format) name))
                 formats))
          ((string-index name #\. 1)
           (raise-morph-error 'value "~a: the name should end in ~a"
                              file (extensions formats)
                              #:hint (and (string-suffix-ci? ".csv" name)
                                          "morph-write-csv writes CSV")))
          ((alist? content) (find format-named? formats))
          (else (find (negate format-named?) formats)))))

(define (content-names content format)
  "Return the names in CONTENT, or #f if FORMAT takes a lone array."
  (cond ((not (format-named? format))
         (when (and (pair? content) (alist? content))
           (raise-morph-error
            'value "a ~a file holds one array, not an alist"
            (format-extension format)
            #:hint (string-append "save several as "
                                  (extensions (filter format-named? formats)))))
         #f)
        ((alist? content)
         (let* ((names (map (compose ->name car) content))
                (repeated (repeated-name names)))
           (when repeated
             (raise-morph-error 'value "two arrays are called ~s" repeated))
           names))
        (else
         (raise-morph-error
          'value "a ~a file holds an alist of names and arrays, not ~a"
          (format-extension format)
          (if (morphism? content) "one array" (brief content))
          #:hint "give each a name, as in `((\"x\" . ,x))"))))

(define (save-arrays file content metadata)
  (check-file-name file)
  (let* ((format (file-format file content))
         (names (content-names content format))
         (arrays (map (lambda (object) (->morphism object))
                      (if names (map cdr content) (list content)))))
    (unless (or (format-metadata-reader format) (memq metadata '(#f ())))
      (raise-morph-error 'value "a ~a file cannot hold metadata"
                         (format-extension format)
                         #:hint "leave out #:metadata"))
    (for-each (lambda (x) ((format-dtype-checker format) (dtype-of x))) arrays)
    (realize-all! arrays)
    (let ((arrays (map realized-contiguous arrays)))
      (call-with-replacement
       file
       (lambda (port)
         ((format-writer format) file port
          (if names (map cons names arrays) (car arrays))
          (or metadata '())))))))
