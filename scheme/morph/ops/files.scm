;;; Public procedures: files.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops files)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core placement)
  #:use-module (morph graph coerce)
  #:use-module (morph ops arguments placed)
  #:use-module ((morph ops conversion) #:select (morph->list))
  #:autoload (morph io arrays) (load-arrays load-metadata save-arrays)
  #:autoload (morph io csv read) (read-table)
  #:autoload (morph io csv write) (write-csv)
  #:autoload (morph io trees) (load-like)
  #:autoload (morph sharding files) (load-shards save-on-ranks)
  #:export (morph-load
            morph-load-metadata
            morph-save
            morph-read-csv
            morph-read-columns
            morph-write-csv))

(define (place-content content placement)
  (if (list? content)
      (map (lambda (entry) (cons (car entry) (moved (cdr entry) placement)))
           content)
      (moved content placement)))

(define-operation (morph-load file #:key names like map? placement)
  "Return the contents of @var{file}, whatever its name: a morphism from a
@file{.npy}, PNG or JPEG file, or an alist with string keys from a @file{.npz},
@file{.safetensors} or @file{.gguf} file or an index of safetensors shards.
@var{names} lists the members to load.  One that holds no numbers is left out,
with a warning.  The arrays are read into memory, or with @var{map?} lie in the
mapped file, which must then not be written to.  They go to @var{placement}.

With the tree @var{like}, return one with its structure and keys, and the arrays
that @code{morph-save} would name as it does those of @var{like}.  A missing
name or another shape is an error."
  (let ((placement (check-placement (or placement (default-placement)))))
    (define (load names)
      (or (and (sharding? placement) (not names) (load-shards file placement))
          (place-content (load-arrays file names map?) placement)))
    (when (and names like)
      (raise-morph-error 'value "give #:names or #:like, not both"))
    (if like (load-like file like load morph->list) (load names))))

(define-operation (morph-load-metadata file)
  "Return the metadata of @var{file} as an alist, which is empty if its format
holds none."
  (load-metadata file))

(define-operation (morph-save file x #:key metadata)
  "Save @var{x} in the format that @var{file}'s extension names: an array as
@file{.npy}, @file{.png} or @file{.jpg}, or a tree of arrays as @file{.npz},
@file{.safetensors} or @file{.gguf}, with names such as @samp{layers.0.w}.  The
last two hold the alist @var{metadata} too.  If saving fails or is interrupted,
an older @var{file} stays whole."
  (unless (and (any-shardings?) (save-on-ranks file x metadata))
    (save-arrays file x metadata)))

(define-syntax-rule (define-reader name matrix? usual-dtype usual-text
                      docstring)
  (define-operation (name file #:key columns (dtype usual-dtype) delimiter
                          decimal (header? 'detect) (comment 'usual)
                          (skip-lines 0) skip-footer (missing +nan.0)
                          (missing-marks '()) (text usual-text)
                          (text-columns '()) date-format encoding)
    docstring
    (make-plain! columns skip-lines skip-footer missing text-columns)
    (read-table file matrix? columns dtype delimiter decimal header? comment
                skip-lines skip-footer missing missing-marks text text-columns
                date-format encoding)))

(define-reader morph-read-csv #t 'f64 'error
  "Read the table in @var{file}, a name or a port, and return a matrix of
@var{dtype}, the list of its columns' names (or @code{#f}), and an alist of the
levels of its encoded columns.  The text is in @var{encoding}, by default UTF-8,
and may be compressed with gzip.

The characters @var{delimiter} and @var{decimal} and the boolean @var{header?}
are detected unless given.  The first @var{skip-lines} lines, the last
@var{skip-footer} and those that begin with @var{comment} are left out.
@var{columns} picks columns by name, or by number from 0.  An empty cell,
@samp{NA} or one of the strings @var{missing-marks} gives @var{missing}.  A date
gives the seconds since 1970, and @var{date-format} spells one for strptime.
@var{text} says what becomes of a column of text, and of @var{text-columns}:
@code{error}, @code{skip}, or @code{encode}, which numbers its strings in order
of appearance.")

(define-reader morph-read-columns #f #f 'encode
  "Read the table in @var{file} as @code{morph-read-csv} does, and return two
alists by column: of the vectors, and of the levels of those that are encoded.
Without @var{dtype}, each is s64, f64 or @code{bool} as its cells allow.")

(define-operation (morph-write-csv file x #:key names)
  "Write the matrix @var{x}, or a vector as one column, to @var{file}, a name or
a port, under a header of @var{names} if given.  Read with the same dtype, it
comes back bit for bit."
  (write-csv file (->fixed x) names))
