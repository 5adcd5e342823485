;;; The bundle record, and how its members get into one allocation.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops bundles record)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph packed)
  #:use-module (morph ops bundles capacity)
  #:use-module (morph plan plan)
  #:use-module (morph plan results)
  #:use-module (morph run cache)
  #:use-module (morph run realize)
  #:use-module ((rnrs bytevectors) #:select (bytevector-u8-set!))
  #:use-module (srfi srfi-1)
  #:export (new-bundle
            is-bundle? bundle-members bundle-bytes bundle-offsets
            lay-out))

;; MEMBERS is an alist of morphisms.  They are views of the u8 vector BYTES, at
;; the list of OFFSETS; or those two are #f, if a transform was tracing them.
(define-record-type <bundle>
  (new-bundle members bytes offsets)
  is-bundle?
  (members bundle-members)
  (bytes bundle-bytes)
  (offsets bundle-offsets))

(set-record-type-printer!
 <bundle>
 (lambda (bundle port)
   (display "#<bundle" port)
   (for-each (lambda (member)
               (simple-format port " (~s ~a ~a)" (car member)
                              (dtype-of (cdr member))
                              (vector->list (shape-of (cdr member)))))
             (bundle-members bundle))
   (display ">" port)))

(define (check-on-cpu x)
  (unless (on-host? x)
    (raise-morph-error 'device "the array is not on the CPU"
                       #:hint "move it there with morph-place"))
  x)

(define (aligned offset)
  (* 64 (ceiling-quotient offset 64)))

(define (room-for x)
  (dtype-bytes (dtype-of x) (size-of x)))

(define (compute-into! arrays parts)
  "Compute ARRAYS with one plan, in row-major order, into the bytevectors PARTS.
Those that were abstract have their elements there."
  (define roots (map lazy-copy arrays))
  (define-values (plan frame) (find-plan roots))
  (for-each (lambda (result part)
              (let ((slot (result-storage-slot result)))
                (unless (vector-ref frame slot)
                  (vector-set! frame slot part))))
            (take (plan-results plan) (length roots)) parts)
  (execute plan frame)
  (deliver! (plan-results plan) (plan-dropped plan) frame)
  ;; Equal expressions are computed once, into one of their parts.
  (for-each (lambda (x root part)
              (let ((buffer (buffer-of root)))
                (unless (eq? (buffer-storage buffer) part)
                  (copy-elements! (dtype-of root) (buffer-storage buffer)
                                  (buffer-offset buffer) part 0
                                  (size-of root)))
                (unless (quantized? x)
                  (adopt-storage! x buffer))))
            arrays roots parts))

(define (part-of storage x offset)
  "Return the vector for X's elements at OFFSET in STORAGE, followed by zeros."
  (let* ((type (dtype-vector-type (dtype-of x)))
         (end (+ offset (room-for x))))
    (do ((i (max offset (1- end)) (1+ i)))
        ((>= i (min (array-length storage) (aligned end))))
      (bytevector-u8-set! storage i 0))
    (%storage-part storage type (/ offset (dtype-size type))
                   (/ (room-for x) (dtype-size type)))))

(define (view-of part x)
  "Return the array like X that PART holds, at the capacity of its extents."
  (make-concrete (dtype-of x) (shape-of x) part 0
                 (contiguous-strides (capacity-shape x))))

(define (lay-out members)
  "Return a bundle of the values of MEMBERS, an alist of morphisms."
  (define arrays (map (compose padded-to-capacity check-on-cpu cdr) members))
  (define-values (offsets size)
    (let next ((arrays arrays) (offsets '()) (end 0))
      (if (null? arrays)
          (values (reverse offsets) end)
          (next (cdr arrays) (cons (aligned end) offsets)
                (+ (aligned end) (room-for (car arrays)))))))
  (define storage (%make-storage 'u8 (min size (expt 2 62))))
  (define parts
    (map (lambda (x offset) (part-of storage x offset)) arrays offsets))
  (define work
    (filter-map (lambda (x part)
                  (and (positive? (size-of x)) (cons x part)))
                arrays parts))

  (unless (null? work)
    (compute-into! (map car work) (map cdr work)))
  (new-bundle (map (lambda (member part)
                     (cons (car member) (view-of part (cdr member))))
                   members parts)
              (make-concrete 'u8 (vector size) storage)
              offsets))
