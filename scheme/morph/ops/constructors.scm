;;; Public procedures: arrays made from a rule.  They take no storage until they
;;; are realized, and fuse into whatever reads them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops constructors)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core extents)
  #:use-module (morph core numbers)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph build)
  #:use-module (morph graph coerce)
  #:use-module ((morph graph data) #:select (own-dtype))
  #:use-module (morph graph node)
  #:use-module ((morph ops arguments axes) #:select (check-integer flatten))
  #:use-module (morph ops arguments fill)
  #:use-module (morph ops arguments placed)
  #:use-module ((morph ops conversion) #:select (morph->scalar))
  #:use-module (morph primitives alias)
  #:use-module (morph primitives leaves)
  #:use-module (morph primitives map)
  #:use-module ((morph primitives place) #:select (beside))
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (morph-full
            morph-zeros
            morph-ones
            morph-full-like
            morph-zeros-like
            morph-ones-like
            morph-iota
            morph-range
            morph-linspace
            morph-eye
            morph-meshgrid))

;;; One value throughout

(define-constructor (morph-full shape value #:key dtype placement)
  "Return an array of @var{shape} filled with @var{value}, a scalar or an array
that broadcasts to it.  The default @var{dtype} is the value's own."
  (let* ((shape (->shape shape))
         (value (->operand value))
         (fill (cast-operand value (cond (dtype (check-dtype dtype))
                                         ((scalar? value) (own-dtype value))
                                         (else (dtype-of value))))))
    (unless (broadcastable? (shape-of fill) shape)
      (raise-morph-error 'shape "cannot fill the shape ~a with a value of ~a"
                         (vector->list shape) (vector->list (shape-of fill))))
    (broadcast (if (eq? fill value) (lazy-copy fill) fill) shape)))

(define-constructor (morph-zeros shape #:key dtype placement)
  "Return an array of @var{shape} filled with 0, by default in f64."
  (morph-full shape 0 #:dtype (or dtype 'f64)))

(define-constructor (morph-ones shape #:key dtype placement)
  "Return an array of @var{shape} filled with 1, by default in f64."
  (morph-full shape 1 #:dtype (or dtype 'f64)))

(define-operation (morph-full-like x value #:key dtype placement)
  "Return an array filled with @var{value} that has the shape of @var{x} and,
by default, its dtype and placement."
  (let ((x (->morphism x)))
    (morph-full (shape-of x) value #:dtype (or dtype (dtype-of x))
                #:placement (or placement (placement-of x)))))

(define-operation (morph-zeros-like x #:key dtype placement)
  "Return zeros with the shape of @var{x} and, by default, its dtype and
placement."
  (morph-full-like x 0 #:dtype dtype #:placement placement))

(define-operation (morph-ones-like x #:key dtype placement)
  "Return ones with the shape of @var{x} and, by default, its dtype and
placement."
  (morph-full-like x 1 #:dtype dtype #:placement placement))

;;; Evenly spaced values

(define (map-2 name x y)
  "Return the scalar operation NAME of X and Y, which may be a Scheme number."
  (make-map-2 (scalar-op name) x (cast y (dtype-of x))))

(define (->count object)
  (define n (if (extent? object) (extent-size object) (plain object)))
  (unless (and (exact-integer? n) (>= n 0))
    (raise-morph-error 'shape "a count is an integer from 0 up, not ~a"
                       (brief n)))
  n)

(define (->finite object)
  "Return OBJECT, a finite number or an array of just one, as a number."
  (let ((z (if (morphism? object)
               (morph->scalar (stop-gradient object))
               (fix-sizes object))))
    (when (boolean? z)
      (refuse-boolean z))
    (unless (number? z)
      (raise-morph-error 'dtype "expected a number, got ~a" (brief z)))
    (let ((rounded (exact->inexact z)))
      (unless (and (finite? (real-part rounded)) (finite? (imag-part rounded)))
        (raise-morph-error 'value "expected a finite number, got ~a"
                           (brief z))))
    z))

(define (check-ends count first last dtype)
  "Raise an error unless COUNT values from FIRST to LAST all fit in DTYPE."
  (when (> count 0)
    (scalar->element first dtype)
    (scalar->element last dtype)))

(define (progression count start step dtype)
  "Return START + i STEP for each i below COUNT, computed in DTYPE."
  (let* ((i (cast (make-iota count) dtype))
         (steps (if (eqv? step 1) i (map-2 'multiply i step))))
    (if (eqv? start 0) steps (map-2 'add steps start))))

(define (integer-dtype a b)
  "Return s64 or u64, whichever first holds the integers A and B, or #f."
  (find (lambda (dtype)
          (call-with-values (lambda () (integer-range dtype))
            (lambda (least greatest) (<= least (min a b) (max a b) greatest))))
        '(s64 u64)))

(define (wrapped n dtype)
  "Return the integer of DTYPE, s64 or u64, that has the low bits of N."
  (call-with-values (lambda () (integer-range dtype))
    (lambda (least _) (+ least (modulo (- n least) (ash 1 64))))))

(define (integer-progression count start step dtype)
  ;; A step too large for DTYPE wraps around to the same values.
  (progression count (wrapped start dtype) (wrapped step dtype) dtype))

(define (range-count start stop step)
  (let ((steps (/ (- stop start) step)))
    (cond ((not (if (positive? step) (< start stop) (> start stop))) 0)
          ((inf? steps) (raise-morph-error 'shape "the range is too long"))
          (else (max 1 (inexact->exact (ceiling steps)))))))

(define (range start stop step dtype)
  (let* ((count (range-count start stop step))
         (last (+ start (* (max 0 (1- count)) step)))
         (integers? (every exact-integer? (list start stop step)))
         ;; Exact values are integers over this, and are rounded only once.
         (divisor (and (exact? start) (exact? step)
                       (lcm (denominator start) (denominator step))))
         (carrier (and divisor
                       (integer-dtype (* start divisor) (* last divisor))))
         (dtype (or dtype (if integers? (or carrier 's64) 'f64))))
    (define (numerators)
      (integer-progression count (* start divisor) (* step divisor) carrier))
    (check-shape (vector count))
    (check-ends count start last dtype)
    (cast (cond ((and carrier (= divisor 1)) (numerators))
                ((and carrier (<= divisor (ash 1 53)))
                 (map-2 'divide (cast (numerators) 'f64) divisor))
                ;; As in NumPy, the step is the gap between the first two.
                (else (progression count start
                                   (if (> count 1) (- (+ start step) start) 0)
                                   'f64)))
          dtype)))

(define-constructor (morph-iota n #:key dtype placement)
  "Return the vector of the @var{n} integers from 0 up, by default in s64."
  (let ((n (->count n))
        (dtype (check-dtype (or dtype 's64))))
    (unless (or (eq? dtype 's64) (dtype-inexact? dtype))
      (check-ends n 0 (1- n) dtype))
    (cast (make-iota n) dtype)))

(define (traced-bound object)
  "Return OBJECT at rank 0 if it is an array of one element in a trace, or #f."
  (and (traced? object) (= (size-of object) 1) (reshape object #())))

(define (beside-bounds points . bounds)
  "Return POINTS on the device of those BOUNDS that are arrays."
  (fold (lambda (bound points)
          (if (morphism? bound) (beside bound points) points))
        points bounds))

(define (varying-with points start step)
  "Return POINTS, which were made from the values of START and STEP, with their
derivatives by those that are traced."
  (define (add-change points bound weights)
    (if (and bound (dtype-inexact? (dtype-of bound)))
        (let ((change (map-2 'subtract bound (stop-gradient bound))))
          (map-2 'add points (map-2 'multiply (cast change 'f64) weights)))
        points))
  (if (dtype-inexact? (dtype-of points))
      (add-change (add-change points (traced-bound start) 1)
                  (traced-bound step) (make-iota (size-of points)))
      points))

(define-constructor (morph-range start stop #:optional (step 1) #:key dtype
                                 placement)
  "Return the vector of the values from @var{start}, @var{step} apart, that come
before @var{stop}.  The default @var{dtype} is s64 if all three are exact
integers, and f64 otherwise."
  (let ((bounds (map ->finite (list start stop step))))
    (unless (every real? bounds)
      (raise-morph-error 'dtype "a range needs real numbers, not ~a"
                         (brief bounds)))
    (when (zero? (exact->inexact (third bounds)))
      (raise-morph-error 'value "the step is 0"))
    (beside-bounds (varying-with (range (first bounds) (second bounds)
                                        (third bounds)
                                        (and dtype (check-dtype dtype)))
                                 start step)
                   start stop step)))

(define (subdivide count start stop gaps dtype)
  "Return the first COUNT points of those that cut START to STOP into GAPS."
  (let* ((span (- stop start))
         (step (/ span gaps)))
    (cond ((or (inf? (real-part span)) (inf? (imag-part span)))
           (map-2 'multiply (subdivide count (/ start 2) (/ stop 2) gaps dtype)
                  2))
          ((and (zero? step) (not (zero? span))) ;it underflowed
           (let ((fractions (map-2 'divide (progression count 0 1 dtype) gaps)))
             (map-2 'add (map-2 'multiply fractions span) start)))
          (else (progression count start step dtype)))))

(define (linspace start stop n dtype endpoint?)
  (let* ((start (exact->inexact (->finite start)))
         (stop (exact->inexact (->finite stop)))
         (gaps (max 1 (if endpoint? (1- n) n)))
         (wide (if (and (real? start) (real? stop)) 'f64 'c64))
         (dtype (check-dtype (or dtype wide)))
         (last (cond ((= n 1) start)
                     (endpoint? stop)
                     (else (- stop (- (/ stop gaps) (/ start gaps))))))
         (points (subdivide n start stop gaps wide))
         (points (if (and endpoint? (> n 1))
                     (make-map (scalar-op 'where)
                               (map-2 'equal (make-iota n) gaps)
                               (cast stop wide) points)
                     points)))
    (if (and (dtype-integer? dtype) (eq? wide 'f64))
        (begin
          (check-ends n (floor start) (floor last) dtype)
          (cast (make-map-1 (scalar-op 'floor) points) dtype))
        (begin
          (check-ends n start last dtype)
          (cast points dtype)))))

(define (traced-linspace start stop n dtype endpoint?)
  "Like linspace, without reading the ends that are traced."
  (let* ((ends (map (lambda (end) (or (traced-bound end) (->finite end)))
                    (list start stop)))
         (wide (promote-dtypes 'f64 (result-dtype ends)))
         (dtype (check-dtype (or dtype wide)))
         (start (cast (first ends) wide))
         (stop (cast (second ends) wide))
         (gaps (max 1 (if endpoint? (1- n) n)))
         (step (map-2 'divide (map-2 'subtract stop start) gaps))
         (points (make-map (scalar-op 'where) (map-2 'equal (make-iota n) gaps)
                           stop (progression n start step wide))))
    (cast (if (and (dtype-integer? dtype) (eq? wide 'f64))
              (make-map-1 (scalar-op 'floor) points)
              points)
          dtype)))

(define (integer-end? end)
  (if (morphism? end) (dtype-integer? (dtype-of end)) (exact-integer? end)))

(define (divided end gaps)
  "Return the floor quotient, wrapped, and the remainder of the integer END over
GAPS, in s64."
  (if (morphism? end)
      (let ((end (if (eq? (dtype-of end) 'u64) end (cast end 's64))))
        (values (cast (map-2 'floor-quotient end gaps) 's64)
                (cast (map-2 'modulo end gaps) 's64)))
      (values (cast (wrapped (floor-quotient end gaps) 's64) 's64)
              (cast (modulo end gaps) 's64))))

(define (integer-linspace start stop n dtype endpoint?)
  "Like linspace, exactly, for integer ends and an integer DTYPE.  The products
may wrap around, but their sums fit."
  (let*-values (((start) (or (traced-bound start) (->finite start)))
                ((stop) (or (traced-bound stop) (->finite stop)))
                ((gaps) (max 1 (if endpoint? (1- n) n)))
                ((q0 r0) (divided start gaps))
                ((q1 r1) (divided stop gaps)))
    (define (between from to)
      "Return GAPS times the points from FROM to TO."
      (progression n (map-2 'multiply from gaps) (map-2 'subtract to from)
                   (dtype-of from)))
    (when (and (number? start) (number? stop))
      (check-ends n start (floor (+ start (* (- stop start) (/ (1- n) gaps))))
                  dtype))
    ;; The remainders' share is estimated in floats, and then corrected.
    (let* ((estimate (cast (map-2 'divide
                                  (between (cast r0 'f64) (cast r1 'f64)) gaps)
                           's64))
           (rest (map-2 'subtract (between r0 r1)
                        (map-2 'multiply estimate gaps))))
      (cast (map-2 'add (map-2 'add (between q0 q1) estimate)
                   (map-2 'floor-quotient rest gaps))
            dtype))))

(define-constructor (morph-linspace start stop n #:key dtype (endpoint? #t)
                                    placement)
  "Return the vector of @var{n} evenly spaced values from @var{start} to exactly
@var{stop}, or to a step short of it unless @var{endpoint?}.  The default
@var{dtype} is f64, or c64 for a complex end.  An integer dtype rounds down."
  (beside-bounds
   ((cond ((and (dtype-integer? dtype) (integer-end? start) (integer-end? stop))
           integer-linspace)
          ((or (traced? start) (traced? stop)) traced-linspace)
          (else linspace))
    start stop (size->integer (->count n)) dtype endpoint?)
   start stop))

;;; Grids

(define (along x axis shape)
  "Return the vector X laid along AXIS of SHAPE, and repeated on the others."
  (make-view x shape
             (map (lambda (each) (if (= each axis) '((0 . 1)) '()))
                  (iota (vector-length shape)))
             '(0)))

(define-constructor (morph-eye n #:optional m #:key (k 0) dtype placement)
  "Return the matrix of @var{n} rows and @var{m} columns, by default as many,
with ones on its diagonal, or on the one @var{k} places above, and zeros
elsewhere.  The default @var{dtype} is f64."
  (let* ((m (->count (or m n)))
         (n (->count n))
         (k (max (- (expt 2 57)) (min (check-integer k "#:k") (expt 2 57))))
         (shape (vector n m)))
    (cast (map-2 'equal (along (progression n k 1 's64) 0 shape)
                 (along (make-iota m) 1 shape))
          (check-dtype (or dtype 'f64)))))

(define-operation (morph-meshgrid #:key (indexing 'xy) placement
                                  #:allow-other-keys #:rest arguments)
  "Return a list of coordinate arrays over the grid that the given vectors span,
each a view of its vector.  With @var{indexing} @code{ij}, vector k runs along
axis k; with @code{xy}, the default, the first two axes are exchanged."
  (unless (memq indexing '(xy ij))
    (raise-morph-error 'value "the indexing is xy or ij, not ~a"
                       (brief indexing)))
  (let* ((vectors (let loop ((rest arguments))
                    (cond ((null? rest) '())
                          ((keyword? (car rest))
                           (check-keywords (take rest (min 2 (length rest)))
                                           '(#:indexing #:placement))
                           (loop (cddr rest)))
                          (else (cons (flatten (->morphism (car rest)))
                                      (loop (cdr rest)))))))
         (rank (length vectors))
         (axes (if (and (eq? indexing 'xy) (>= rank 2))
                   (cons* 1 0 (iota (- rank 2) 2))
                   (iota rank)))
         (shape (shape-select (list->vector (map size-of vectors)) axes)))
    (check-shape shape)
    (map (lambda (x axis)
           (placed 'morph-meshgrid placement (along x axis shape)))
         vectors axes)))
