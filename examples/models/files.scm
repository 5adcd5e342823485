;;; The settings, weights and text in a published model's files.  What is
;;; missing or misshapen ends the program, with a message that names it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (models files)
  #:use-module (ice-9 match)
  #:use-module (ice-9 textual-ports)
  #:use-module (morph)
  #:use-module (script)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-9)
  #:export (read-text
            read-lines
            make-settings
            read-settings
            settings-file
            setting
            setting-among
            subsettings
            weights-file
            call-with-weights))

;;; Text

(define* (read-text file #:optional (read get-string-all))
  "Return the text of FILE, which is in UTF-8, or what READ makes of its port."
  (catch 'system-error
    (lambda ()
      (call-with-input-file file
        (lambda (port)
          (set-port-conversion-strategy! port 'error)
          (catch 'decoding-error
            (lambda () (read port))
            (lambda _
              (fail "~a is not in UTF-8, at line ~a"
                    file (1+ (port-line port))))))
        #:encoding "UTF-8"))
    (lambda error
      (fail "cannot read ~a: ~a" file (strerror (system-error-errno error))))))

(define (read-lines file)
  "Return the lines of FILE, without space at their ends or blanks at its end."
  (let ((text (string-trim-right (read-text file))))
    (map string-trim-both
         (string-split text (if (string-index text #\newline)
                                #\newline
                                #\return)))))

;;; Settings

;; VALUE is from guile-json or morph-load-metadata: an alist with string keys.
(define-record-type <settings>
  (make-settings file value)
  settings?
  (file settings-file)
  (value settings-value))

(define (read-json port)
  ;; Loaded only now, so that a GGUF file needs no guile-json.
  (unless (resolve-module '(json) #:ensure #f)
    (fail "a model's folder takes guile-json, which is not installed"))
  ((module-ref (resolve-interface '(json)) 'json->scm) port))

(define (read-settings folder name)
  "Return the settings in the JSON file NAME of FOLDER."
  (let ((file (in-vicinity folder name)))
    (catch 'json-invalid
      (lambda () (make-settings file (read-text file read-json)))
      (lambda _ (fail "~a is not valid JSON" file)))))

(define (look-up value path)
  (fold (lambda (key value)
          (match (and (pair? value) (assoc key value))
            ((_ . value) value)
            (#f 'null)))
        value path))

(define (abridged value)
  (let ((text (object->string value)))
    (if (> (string-length text) 60)
        (string-append (string-take text 60) "...")
        text)))

(define* (setting settings key valid? #:optional (default 'null))
  "Return the value of KEY, which must be VALID?; or if it is absent or null,
any DEFAULT.  KEY may be a list of the keys that lead to it, and the empty list
gives the whole."
  (let ((path (if (list? key) key (list key))))
    (match (look-up (settings-value settings) path)
      ('null (when (eq? default 'null)
               (fail "~a has no setting ~a"
                     (settings-file settings) (string-join path ".")))
             default)
      ((? valid? value) value)
      (value (fail "in ~a, ~a is ~a, which is not understood"
                   (settings-file settings) (string-join path ".")
                   (abridged value))))))

(define* (setting-among settings key choices #:optional (default 'null))
  "Like setting, for a value that must be one of CHOICES."
  (let ((value (setting settings key (const #t) default)))
    (unless (member value choices)
      (fail "in ~a, ~a is ~a, but only ~a is understood"
            (settings-file settings)
            (if (list? key) (string-join key ".") key) (abridged value)
            (string-join (map object->string choices) " or ")))
    value))

(define (subsettings settings key)
  "Return the list of the objects in the array KEY, each as settings."
  (map (lambda (value) (make-settings (settings-file settings) value))
       (vector->list (setting settings key vector? #()))))

;;; Weights

(define (weights-file folder)
  "Return the name of the weights in FOLDER, or of the index of their shards."
  (let* ((file (in-vicinity folder "model.safetensors"))
         (index (string-append file ".index.json")))
    (if (file-exists? index) index file)))

(define* (call-with-weights file proc #:key (spare '()))
  "Return (PROC WEIGHT), where (WEIGHT NAME EXTENT ...) gives the tensor NAME of
FILE, which must have that shape.  PROC must ask for every tensor, except those
whose names end in one of SPARE: a model that left out a bias or an expert would
give wrong answers silently.  Of a list of names, the first in FILE counts."
  (define tensors (morph-load file #:map? #t))
  (define used (make-hash-table))
  (define (weight names . shape)
    (let ((names (if (list? names) names (list names))))
      (match (any (lambda (name) (assoc name tensors)) names)
        (#f (fail "~a has no tensor ~a" file (car names)))
        ((name . x)
         (unless (equal? shape (vector->list (morph-shape x)))
           (fail "in ~a, ~a has the shape ~a, but the settings call for ~a"
                 file name (vector->list (morph-shape x)) shape))
         (hash-set! used name #t)
         x))))
  (let ((result (proc weight)))
    (for-each (match-lambda
                ((name . _)
                 (unless (or (hash-ref used name)
                             (any (lambda (end) (string-suffix? end name))
                                  spare))
                   (fail "~a has the unknown tensor ~a" file name))))
              tensors)
    result))
