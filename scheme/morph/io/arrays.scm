;;; Loading and saving arrays, in whichever format a file calls for.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io arrays)
  #:use-module (ice-9 match)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph graph packed)
  #:use-module (morph graph trees)
  #:use-module (morph io format)
  #:use-module (morph io names)
  #:use-module (morph io numpy)
  #:use-module (morph io saving)
  #:use-module (morph io sources)
  #:use-module (morph io trees)
  #:use-module (morph run realize)
  #:use-module (srfi srfi-1)
  #:export (load-arrays
            load-metadata
            save-arrays))

;; In the order in which they are recognized.  The first of each sort serves a
;; file whose name has no extension.  All but NumPy's load on first use.
(define formats
  (delay
    (cons* npy-format npz-format
           (map (match-lambda
                  ((module name) (module-ref (resolve-interface module) name)))
                '(((morph io gguf) gguf-format)
                  ((morph io pictures) png-format)
                  ((morph io pictures) jpg-format)
                  ((morph io pictures) jpeg-format)
                  ((morph io safetensors) safetensors-index-format)
                  ((morph io safetensors) safetensors-format))))))

(define (written-formats)
  (filter format-preparer (force formats)))

(define (extensions formats)
  (match (map format-extension formats)
    ((others ... last) (string-append (string-join others ", ") " or " last))))

;;; Loading

(define (source-format source)
  (cond ((find (lambda (format) ((format-recognizer format) source))
               (force formats)))
        ((zero? (source-size source))
         (source-error source 'format "the file is empty"))
        ((source-begins? source "version https://git-lfs")
         (source-error source 'format "this is only a Git LFS pointer"
                       #:hint "`git lfs pull' fetches the file itself"))
        (else (source-error source 'format "this is not a ~a file"
                            (extensions (written-formats))
                            #:hint "morph-read-csv reads tables of text"))))

(define (pick-members source members names)
  (let ((table (make-hash-table)))
    (for-each (lambda (entry) (hash-set! table (car entry) entry)) members)
    (map (lambda (name)
           (or (hash-ref table name)
               (source-error source 'value "no member is called ~s; it has ~a"
                             name (list-names (map car members)))))
         names)))

(define (read-members source read names map?)
  (let* ((wanted (make-hash-table))
         (members (begin
                    (for-each (lambda (name) (hash-set! wanted name #t))
                              (or names '()))
                    (read source
                          (lambda (name)
                            (or (not names) (hash-ref wanted name)))
                          map?)))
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

(define (load-arrays file names map?)
  (let ((names (and names (->names #:names names))))
    (call-with-file-source
     file
     (lambda (source)
       (let ((format (source-format source)))
         (cond ((format-named? format)
                (read-members source (format-reader format) names map?))
               (names
                (source-error source 'value "a ~a file has no named members"
                              (format-extension format)
                              #:hint "#:names and a tree for #:like need them"))
               (else ((format-reader format) source (const #t) map?))))))))

(define (load-metadata file)
  (call-with-file-source
   file
   (lambda (source)
     (let* ((read (format-metadata-reader (source-format source)))
            (metadata (if read (read source) '()))
            (repeated (repeated-name (map car metadata))))
       (when repeated
         (source-error source 'format "the metadata has ~s twice" repeated))
       metadata))))

;;; Saving

(define (alist? object)
  (and (list? object)
       (every (match-lambda (((? name?) . _) #t) (_ #f)) object)))

(define (file-format file content)
  (let ((name (basename file))
        (formats (written-formats)))
    (cond ((find (lambda (format)
                   (string-suffix-ci? (format-extension format) name))
                 formats))
          ((string-index name #\. 1)
           (raise-morph-error 'value "~a: the name should end in ~a"
                              file (extensions formats)
                              #:hint (and (string-suffix-ci? ".csv" name)
                                          "morph-write-csv writes CSV")))
          ((or (container? content)
               (and (list? content) (every keyed? content)))
           (find format-named? formats))
          (else (find (negate format-named?) formats)))))

(define (->content content format)
  "Return a user's CONTENT as FORMAT takes it: a morphism, or an alist of them."
  (cond ((not (format-named? format))
         (when (and (pair? content) (alist? content))
           (raise-morph-error
            'value "a ~a file holds one array, not an alist"
            (format-extension format)
            #:hint (string-append
                    "save several as "
                    (extensions (filter format-named? (written-formats))))))
         (->fixed content))
        ((lone-array? content)
         (raise-morph-error
          'value "a ~a file holds an alist or another tree of arrays, not one \
array" (format-extension format)
          #:hint "give it a name, as in `((\"x\" . ,x))"))
        (else
         (let* ((arrays (named-arrays content))
                (repeated (repeated-name (map car arrays))))
           (when repeated
             (raise-morph-error 'value "two arrays are called ~s" repeated))
           (map cons (map car arrays) (map (compose ->fixed cdr) arrays))))))

(define (check-metadata metadata format)
  "Return a user's METADATA for FORMAT as an alist with string keys."
  (cond ((memq metadata '(#f ())) '())
        ((not (format-metadata-reader format))
         (raise-morph-error 'value "a ~a file cannot hold metadata"
                            (format-extension format)
                            #:hint "leave out #:metadata"))
        ((not (alist? metadata))
         (raise-morph-error
          'value "the metadata is an alist with string or symbol keys, not ~a"
          (brief metadata)))
        (else
         (let* ((keys (map (compose ->name car) metadata))
                (repeated (repeated-name keys)))
           (when repeated
             (raise-morph-error 'value "the metadata has ~s twice" repeated))
           (map cons keys (map cdr metadata))))))

(define (file-bytes x)
  "Return the list (STORAGE START SIZE) of the contiguous X's bytes in a file."
  (call-with-values (lambda () (element-bytes x))
    (lambda (storage start size)
      (list (if (eq? (dtype-of x) 'bool) (%zeros-and-ones storage) storage)
            start size))))

(define (save-arrays file content metadata)
  (check-file-name file)
  (let* ((format (file-format file content))
         (content (->content content format)))
    (define-values (payloads write)
      ((format-preparer format) content (check-metadata metadata format)))
    (realize-all! payloads)
    (let ((parts (map (compose file-bytes on-host realized-contiguous)
                      payloads)))
      (call-with-replacement file (lambda (port) (write file port parts))))))
