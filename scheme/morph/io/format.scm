;;; What morph-load and morph-save need to know of a file format.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph io format)
  #:use-module (morph core records)
  #:export (make-file-format
            format-extension
            format-named?
            format-recognizer
            format-reader
            format-preparer
            format-metadata-reader))

(define-record-type <file-format>
  (%make-file-format extension named? recognize read prepare read-metadata)
  file-format?
  (extension format-extension)
  (named? format-named?)
  (recognize format-recognizer)
  (read format-reader)
  (prepare format-preparer)
  (read-metadata format-metadata-reader))

(define* (make-file-format extension #:key named? recognize read prepare
                           read-metadata)
  "Return the format of the files whose names end in EXTENSION.  Its content is
one morphism or, if NAMED?, an alist of them with string keys.

(RECOGNIZE source) tells whether the source begins as this format does.
(READ source wanted? map?) returns the content, over the mapped file if MAP?.
  In an alist, a name that WANTED? rejects has #f, and one without numbers has a
  string that says what it holds.
(PREPARE content metadata) refuses what the format cannot hold, and computes
  nothing.  It returns the list of the morphisms whose bytes the file needs, and
  (WRITE file port parts), which gets the file-bytes of each.  METADATA is an
  alist with string keys.  PREPARE is #f if the format is only read.
(READ-METADATA source) returns an alist; it is #f if the format has none."
  (%make-file-format extension named? recognize read prepare read-metadata))
