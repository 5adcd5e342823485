;;; MPI's collectives, as nodes of a rank's graph.
;;;
;;; The ranks' plans differ where their shards do, but all must call MPI in one
;;; order.  So each collective takes a token from the one built before it, and
;;; the last token is computed whether or not a rank needs anything sent to it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding collectives)
  #:use-module (morph core dtypes)
  #:use-module (morph core hashes)
  #:use-module (morph core records)
  #:use-module (morph graph build)
  #:use-module (morph graph node)
  #:use-module (morph graph primitive)
  #:use-module (morph graph results)
  #:use-module (morph mpi job)
  #:use-module (morph mpi library)
  #:use-module (morph primitives view)
  #:use-module (morph sharding mesh)
  #:use-module (rnrs bytevectors)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-4)
  #:use-module (system foreign)
  #:export (call-with-collectives
            purpose
            traffic-observer
            exchange
            all-gather
            all-sum))

;; Operands: a token, and the arrays to send.  Params: the types of those to
;; receive.  Argument: the procedure of the lists of both.  Results: the next
;; token, and the arrays received.
(define-primitive (collective-primitive collective)
  #:type (lambda (operands types) (values (cons '(bool . #()) types) #()))
  #:lower (lambda (operands types)
            (host-call 'collective
                       (lambda (procedure inputs outputs)
                         (procedure (cdr inputs) (cdr outputs)))
                       #:contiguous (iota (length operands)))))

(define-record-type <chain>
  (make-chain token length)
  chain?
  (token chain-token set-chain-token!)
  (length chain-length set-chain-length!))

(define %chain (make-fluid #f))

;; Identifies the work that collectives are being built for, alike on all ranks.
(define purpose (make-fluid #f))

;; #f, or a procedure to call with the bytes that this rank hands to each call.
(define traffic-observer (make-parameter #f))

(define (call-with-collectives token thunk)
  "Return THUNK's value, the token that follows the collectives that it builds
after the morphism TOKEN, and their number."
  (let* ((chain (make-chain token 0))
         (value (with-fluids ((%chain chain)) (thunk))))
    (values value (chain-token chain) (chain-length chain))))

(define (collective what sent types procedure)
  "Return the arrays of TYPES that (PROCEDURE sent received longest) receives,
once the ranks agree on WHAT.  LONGEST is the most bytes in any array SENT."
  (let* ((chain (fluid-ref %chain))
         (signature (datum-hash (cons (fluid-ref purpose) what) 0))
         (longest (fold max 0 (map bytes-of sent)))
         (results (results-of
                   (apply-primitive collective-primitive
                                    (cons (chain-token chain) sent) types
                                    (lambda (sent received)
                                      (procedure sent received
                                                 (agree signature longest)))))))
    (set-chain-token! chain (car results))
    (set-chain-length! chain (1+ (chain-length chain)))
    (cdr results)))

(define (for-each-stretch procedure bytes)
  "Call PROCEDURE on the start of each stretch of BYTES that fits a message."
  (let ((limit (message-limit)))
    (do ((start 0 (+ start limit))) ((>= start bytes))
      (procedure start))))

(define (stretch-size x start)
  (max 0 (min (message-limit) (- (bytes-of x) start))))

(define (note-traffic bytes)
  (when (traffic-observer)
    ((traffic-observer) bytes)))

;;; Within groups

;; An alist from (mesh . names) to communicators, for the job's thread alone.
(define groups '())

(define (communicator mesh names)
  "Return the ranks that differ from this one only along MESH's axes NAMES."
  (or (any (lambda (entry)
             (and (eq? (caar entry) mesh) (equal? (cdar entry) names)
                  (cdr entry)))
           groups)
      (let ((handle (make-s32vector 1)))
        (mpi-split (car (mesh-group mesh names (mesh-rank mesh))) handle)
        (set! groups (acons (cons mesh names) (s32vector-ref handle 0) groups))
        (s32vector-ref handle 0))))

(define (within-group what mesh names x shape send)
  "Return an array of SHAPE, filled by (SEND group x result start size)."
  (car (collective
        (list what (dtype-of x) names (mesh-group mesh names 0))
        (list x) (list (cons (dtype-of x) shape))
        (lambda (sent received longest)
          (let ((group (communicator mesh names))
                (x (car sent)))
            (for-each-stretch (lambda (start)
                                (note-traffic (stretch-size x start))
                                (send group x (car received) start
                                      (stretch-size x start)))
                              (bytes-of x)))))))

(define (all-sum mesh names x)
  "Return the sum of the X of the ranks that differ from this one only along
MESH's axes NAMES.  It holds numbers of 4 or 8 bytes, or pairs of them."
  (let* ((dtype (dtype-of x))
         (width (/ (dtype-size dtype) (if (dtype-complex? dtype) 2 1))))
    (within-group 'sum mesh names x (shape-of x)
                  (lambda (group x sums start size)
                    (mpi-sum group (address-of x start) (address-of sums start)
                             (/ size width) width
                             (if (dtype-inexact? dtype) 1 0))))))

(define (all-gather mesh names x)
  "Return the list of the X of those ranks, in order."
  (let* ((count (length (mesh-group mesh names 0)))
         (axes (iota (rank-of x) 1))
         (all (within-group 'gather mesh names x
                            (batch-shape count (shape-of x))
                            (lambda (group x all start size)
                              (mpi-gather group (address-of x start)
                                          (address-of all start) size
                                          (bytes-of x))))))
    (map (lambda (member)
           (make-view all (shape-of x) (identity-walks axes)
                      (cons member (map (const 0) axes))))
         (iota count))))

;;; Between any ranks

(define (exchange-stretch sent received start)
  "Pass the stretch at START of the arrays in the alists, by rank, SENT and
RECEIVED."
  (let* ((size (job-size (running-job)))
         (width (sizeof '*))
         (places (make-bytevector (* 2 size width) 0))
         (counts (make-s32vector (* 2 size) 0)))
    (define (enter! index x)
      (when (positive? (stretch-size x start))
        (s32vector-set! counts index (stretch-size x start))
        (bytevector-uint-set! places (* index width)
                              (pointer-address (address-of x start))
                              (native-endianness) width)))
    (for-each (lambda (entry) (enter! (car entry) (cdr entry))) sent)
    (for-each (lambda (entry) (enter! (+ size (car entry)) (cdr entry)))
              received)
    (note-traffic (apply + (take (s32vector->list counts) size)))
    (mpi-exchange places counts)))

(define (exchange what dtype pieces shapes)
  "Send the alist PIECES from ranks to arrays of DTYPE.  Return the like for
those received, given the alist of their SHAPES.  WHAT is the same datum on all
ranks."
  (define takers (map car pieces))
  (define givers (map car shapes))
  (map cons givers
       (collective (list 'exchange dtype what) (map cdr pieces)
                   (map (lambda (entry) (cons dtype (cdr entry))) shapes)
                   (lambda (sent received longest)
                     (for-each-stretch
                      (lambda (start)
                        (exchange-stretch (map cons takers sent)
                                          (map cons givers received) start))
                      longest)))))
