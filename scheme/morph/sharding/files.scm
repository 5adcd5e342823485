;;; Loading and saving arrays that are on a mesh of ranks.  Each rank reads or
;;; writes its own box of a .npy file, by MPI-IO.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding files)
  #:use-module (ice-9 binary-ports)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core placement)
  #:use-module (morph core shapes)
  #:use-module (morph graph node)
  #:use-module (morph graph trees)
  #:use-module (morph io arrays)
  #:use-module (morph io format)
  #:use-module (morph io numpy)
  #:use-module (morph io saving)
  #:use-module (morph io sources)
  #:use-module (morph mpi job)
  #:use-module (morph mpi library)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (morph run realize)
  #:use-module (morph sharding boxes)
  #:use-module (morph sharding identity)
  #:use-module (morph sharding mesh)
  #:use-module (morph sharding run)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-4)
  #:export (load-shards
            save-on-ranks))

;;; Boxes of a file.  They have one more axis, of the bytes of an element.

(define (messages box)
  "Cut BOX into a list of boxes, in row-major order, that each fit a message."
  (match box
    ((? box-empty?) '())
    (((start . count) . inner)
     (let* ((size (shape-size (box-shape inner)))
            (rows (max 1 (quotient (message-limit) size))))
       (append-map
        (lambda (first)
          (map (lambda (inner)
                 (cons (cons (+ start first) (min rows (- count first))) inner))
               (if (> size (message-limit)) (messages inner) (list inner))))
        (iota (ceiling-quotient count rows) 0 rows))))))

(define (merge-runs axes)
  "Return AXES, a list of (count . stride) with the innermost first, with those
merged into that one which continue it.  MPI is faster on one long run."
  (match axes
    (((run . 1) (rows . stride) . outer)
     (if (= run stride) (merge-runs (acons (* run rows) 1 outer)) axes))
    (_ axes)))

(define (transfer-box handle writing? address start shape box)
  "Move BOX, of the elements that lie in SHAPE from the byte START of a file.
Return MPI's code."
  (let* ((strides (vector->list (contiguous-strides shape)))
         (axes (reverse (merge-runs
                         (reverse (map cons (map range-count box) strides))))))
    (mpi-transfer handle (if writing? 1 0) address
                  (apply + start (map * (map range-start box) strides))
                  (length axes) (list->s32vector (map car axes))
                  (list->s64vector (map cdr axes)))))

(define (transfer file name writing? start shape box shard)
  "Read or write the contiguous SHARD as BOX of the array of SHAPE that begins
at the byte START of the file NAME.  The user calls it FILE."
  (define size (dtype-size (dtype-of shard)))
  (define in-bytes (list->vector (append (vector->list shape) (list size))))
  (define (check code)
    (unless (zero? code)
      (raise-morph-error 'io "~a: ~a" file (explain-code code))))
  (define (open descriptor)
    (let ((opened (make-s32vector 1)))
      (check (mpi-open descriptor (if writing? 1 0) opened))
      (s32vector-ref opened 0)))
  (define (move handle)
    (fold (lambda (piece done)
            (check (transfer-box handle writing? (address-of shard done) start
                                 in-bytes piece))
            (+ done (shape-size (box-shape piece))))
          0 (messages (append box (list (cons 0 size))))))
  (call-with-cleanup
   (lambda ()
     (call-with-io-errors
      file
      (lambda ()
        (open-fdes name (logior O_CLOEXEC (if writing? O_WRONLY O_RDONLY))))))
   (lambda (descriptor)
     (call-with-cleanup (lambda () (open descriptor)) move
                        (lambda (handle)
                          (check (mpi-close handle (if writing? 1 0))))))
   close-fdes))

;;; Loading

(define (read-header file)
  "Return what %read-npy-header does for FILE, or #f if that is no regular .npy
file."
  (check-file-name file)
  (and (eq? (and=> (stat file #f) stat:type) 'regular)
       (call-with-file-source
        file
        (lambda (source)
          (and ((format-recognizer npy-format) source)
               (%read-npy-header source))))))

(define (read-box file header box)
  (match header
    ((start swapped? dtype shape fortran? _)
     (let* ((order (if fortran? reverse identity))
            (own (box-shape (order box)))
            (storage (%make-storage dtype (shape-size own)))
            (shard (make-concrete dtype own storage)))
       (agree (list 'load (string-hash file) header))
       (transfer file file #f start (list->vector (order (vector->list shape)))
                 (order box) shard)
       (%decode-npy! storage dtype swapped?)
       (permute shard (order (iota (length box))))))))

(define (load-shards file sharding)
  "Return the array in FILE on SHARDING, if that splits it over ranks and FILE
is a .npy file; or else #f."
  (define mesh (sharding-mesh sharding))
  (define (load)
    (match (read-header file)
      ((or #f (? string?)) (agree 'load-whole) (agree 'loaded) #f)
      ((and header (_ _ dtype shape . _))
       (let ((shards (list (read-box file header
                                     (mesh-box mesh (padded-axes sharding shape)
                                               shape (mesh-rank mesh))))))
         (agree 'loaded)
         (number-shards! shards 0)
         (make-sharded dtype shape sharding shards)))))
  (and (mesh-rank mesh)
       (pair? (sharding-axes sharding))
       (call-with-agreements 2 load)))

;;; Saving

(define (write-shards file x)
  "Save X, which is concrete, as the .npy FILE, with three agreements."
  (define mesh (mesh-of x))
  (define rank (mesh-rank mesh))
  (define header (npy-header x))
  (define shard
    (realized-contiguous
     (let ((shard (car (shards-of x))))
       ;; Any byte but 0 may stand for true.
       (if (eq? (dtype-of x) 'bool) (cast shard 'u8) shard))))
  (define (write-own name)
    (agree (list 'save (string-hash file)))
    (let ((name (broadcast-text name 0)))
      ;; Of the ranks that hold one box, the first writes it.
      (when (memv rank (mesh-group mesh (sharding-names (placement-of x)) 0))
        (transfer file name #t (bytevector-length header)
                  (shape-of x) (mesh-box mesh (axes-of x) (shape-of x) rank)
                  shard)))
    (agree 'written))
  (if (zero? rank)
      (call-with-replacement file
                             (lambda (port)
                               (put-bytevector port header)
                               (write-own (port-filename port)))
                             #:by-name? #t)
      (write-own #f))
  (agree 'saved))

(define (on-ranks? x)
  (and=> (mesh-of x) mesh-rank))

(define (npy-name? file)
  (or (string-suffix-ci? ".npy" file)
      (not (string-index (basename file) #\. 1))))

(define (save-on-ranks file content metadata)
  "If CONTENT has an array on a mesh of ranks, save it, and return true."
  (define arrays (filter on-ranks? (tree-morphisms content)))
  (define (save-whole)
    (when (any split? arrays)
      (raise-morph-error
       'device "only a .npy file, without metadata, takes an array that is \
sharded over ranks"
       #:hint "save each in its own .npy file, or collect it first with \
(morph-place x (replicated mesh))"))
    (when (zero? (job-rank (running-job)))
      (save-arrays file content metadata))
    (agree 'saved))
  (and (pair? arrays)
       (begin
         (check-file-name file)
         (realize-all! (tree-morphisms content))
         (agree-on-digests (graph-digests arrays '()))
         (if (and (morphism? content) (split? content) (npy-name? file)
                  (memq metadata '(#f ())))
             (call-with-agreements 3 (lambda () (write-shards file content)))
             (call-with-agreements 1 save-whole))
         #t)))
