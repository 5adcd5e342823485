;;; What morph-load and morph-save need to know of a file format.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io format)
  #:use-module (morph core records)
  #:export (make-file-format
            format-extension
            format-named?
            format-recognizer
            format-reader
            format-writer
            format-dtype-checker
            format-keeper
            format-metadata-reader))

(define-record-type <file-format>
  (%make-file-format extension named? recognize read write check-dtype keeps?
                     read-metadata)
  file-format?
  (extension format-extension)
  (named? format-named?)
  (recognize format-recognizer)
  (read format-reader)
  (write format-writer)
  (check-dtype format-dtype-checker)
  (keeps? format-keeper)
  (read-metadata format-metadata-reader))

(define* (make-file-format extension #:key named? recognize read write
                           check-dtype (keeps? (const #f)) read-metadata)
  "Return the format of the files whose names end in EXTENSION.  Its content is
one morphism or, if NAMED?, an alist of them with string keys.

(RECOGNIZE source) tells whether the source begins as this format does.
(READ source wanted?) returns the content.  In an alist, a name that WANTED?
  rejects has #f, and one without numbers has a string that says what it holds.
(WRITE file port content metadata) gets concrete, contiguous morphisms, and
  an alist with string keys; it is #f if the format is only read.
(CHECK-DTYPE dtype) raises an error if the format lacks that dtype.
(KEEPS? x) is true if WRITE takes X as it is, for it is stored so.
(READ-METADATA source) returns an alist; it is #f if the format has none."
  (%make-file-format extension named? recognize read write check-dtype keeps?
                     read-metadata))
