;;; Public procedures that count and compare values: histograms, covariance,
;;; interpolation and integrals.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops statistics)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core numbers)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops arguments fill)
  #:use-module ((morph ops assembly) #:select (morph-concat))
  #:use-module ((morph ops constructors) #:select (morph-eye morph-linspace))
  #:use-module ((morph ops contractions) #:select (morph-matmul))
  #:use-module ((morph ops conversion) #:select (morph->scalar))
  #:use-module (morph ops elementwise)
  #:use-module ((morph ops gather) #:select (morph-take))
  #:use-module ((morph ops indexing) #:select (morph-index slice))
  #:use-module (morph ops indexing indices)
  #:use-module ((morph ops realization) #:select (morph-check realize))
  #:use-module (morph ops reductions)
  #:use-module (morph ops reductions common)
  #:use-module ((morph ops scans) #:select (morph-diff))
  #:use-module ((morph ops sorting) #:select (morph-searchsorted))
  #:use-module ((morph ops views) #:select (morph-diagonal morph-transpose))
  #:use-module ((morph primitives alias) #:select (stop-gradient))
  #:use-module (morph primitives check)
  #:use-module (morph primitives map)
  #:use-module (morph primitives view)
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-11)
  #:export (morph-bincount
            morph-histogram
            morph-nonzero
            morph-unravel-index
            morph-cov
            morph-corrcoef
            morph-interp
            morph-trapezoid))

(define (->reals object what)
  (let ((x (->morphism object)))
    (when (dtype-complex? (dtype-of x))
      (raise-morph-error 'dtype "~a must be real, not ~a" what (dtype-of x)
                         #:hint "take morph-real or morph-abs first"))
    x))

(define (widen x)
  "Return X in f64 or c64."
  (cast x (promote-dtypes (dtype-of x) 'f64)))

(define (all-but-first x) (morph-index x (slice 1 #f)))
(define (all-but-last x) (morph-index x (slice #f -1)))

(define (->knots object what least)
  "Return a user's vector of at least LEAST ascending reals, named WHAT."
  (let ((x (->reals object what)))
    (unless (and (= (rank-of x) 1) (>= (size-of x) least))
      (raise-morph-error 'shape "~a must be a vector of at least ~a, not of \
shape ~a"
                         what least (shape-list x)))
    (morph-check x (morph<= (all-but-last x) (all-but-first x))
                 (string-append what " must be in ascending order"))))

;;; Counting

(define (count-or-weigh bins length weights mode)
  "Return the count, or the sum of a user's WEIGHTS, for each of LENGTH BINS."
  (if weights
      (let ((weights (->morphism weights)))
        (unless (shape=? (shape-of weights) (shape-of bins))
          (raise-morph-error
           'shape "weights of shape ~a do not match values of shape ~a"
           (shape-list weights) (shape-list bins)))
        (sum-segments weights bins length mode))
      (count-indices bins length mode)))

(define (length-for indices)
  "Return the length that has room for the greatest of INDICES.  Counting them
reports those that are not valid."
  (if (zero? (size-of indices))
      0
      (let ((greatest (morph->scalar (morph-max (realize indices)))))
        (if (integer? greatest) (1+ (max 0 (inexact->exact greatest))) 1))))

(define-operation (morph-bincount x #:key length weights (out-of-range 'error))
  "Return how often each integer from 0 up occurs in @var{x}, or the sum of its
@var{weights}.  The result has @var{length} entries, by default just enough.  A
value beyond them is an error, or left out if @var{out-of-range} is
@code{drop}."
  (let* ((x (->morphism x))
         (x (if (eq? (dtype-of x) 'bool) (cast x 'u8) (->indices x)))
         (mode (label-mode out-of-range)))
    (count-or-weigh x
                    (if length
                        (check-integer length "#:length" 0)
                        (length-for x))
                    weights mode)))

(define (histogram-range x range)
  "Return the list of the outer edges for X and a user's RANGE, or #f."
  (let ((ends (cond ((and (pair? range) (number? (cdr range)))
                     (list (car range) (cdr range)))
                    (range (->entries range))
                    ((zero? (size-of x)) '(0 1))
                    (else (map morph->scalar
                               (realize (list (morph-min x) (morph-max x))))))))
    (unless (and (= (length ends) 2) (every real? ends) (every finite? ends)
                 (apply <= ends))
      (if range
          (raise-morph-error
           'value "#:range must be two finite numbers in order, not ~a"
           (brief range))
          (raise-morph-error 'value "the values' range ~a is not finite" ends
                             #:hint "give a #:range; values outside it, and \
NaN, are not counted")))
    (if (apply = ends) (map + ends '(-1/2 1/2)) ends)))

(define (histogram-edges x bins range)
  (cond ((number? bins)
         (let ((count (check-integer bins "#:bins" 1))
               (ends (histogram-range x range)))
           (morph-linspace (first ends) (second ends) (1+ count)
                           #:dtype (dtype-of x))))
        (range (raise-morph-error
                'value "#:range has no effect when #:bins gives the edges"))
        (else (->knots bins "the edges" 2))))

(define-operation (morph-histogram x #:key (bins 10) range weights)
  "Return two values: how many elements of @var{x} fall in each bin, or the sum
of their @var{weights}; and the bins' edges.  @var{bins} is the edges, or the
number of equal bins over @var{range}, by default that of @var{x}."
  (make-plain! bins range)
  (let* ((x (->reals x "the values"))
         ;; Given edges may be integers, which floats could not tell apart.
         (x (if (number? bins)
                (cast x (compute-dtype (inexact-dtype (dtype-of x))))
                x))
         (edges (histogram-edges x bins range))
         (count (1- (size-of edges)))
         ;; The last bin alone includes its upper edge.
         (bin (morph-where (morph= x (morph-index edges -1)) (1- count)
                           (morph- (morph-searchsorted edges x #:side 'right)
                                   1))))
    (values (count-or-weigh bin count (and weights (widen (->morphism weights)))
                            'skip)
            edges)))

(define (unravel positions extents)
  "Return the indices, along each of EXTENTS, of the row-major POSITIONS."
  (let loop ((positions positions) (extents (reverse (cdr extents)))
             (indices '()))
    (if (null? extents)
        (cons positions indices)
        (let ((rest (morph-floor-quotient positions (car extents))))
          (loop rest (cdr extents)
                (cons (morph- positions (morph* rest (car extents)))
                      indices))))))

(define-operation (morph-nonzero x)
  "Return a list with a vector for each axis of @var{x}: the indices of its
elements that are not zero, in row-major order.  This realizes @var{x}."
  (let ((x (->morphism x)))
    (when (zero? (rank-of x))
      (raise-morph-error 'shape "an array of rank 0 has no indices"
                         #:hint "morph-flatten gives it an axis"))
    (unravel (true-positions (cast x 'bool)) (shape-list x))))

(define-operation (morph-unravel-index positions shape)
  "Return a list with an array for each axis of @var{shape}: the indices of the
elements that have these row-major @var{positions}."
  (let ((positions (->morphism positions))
        (shape (->shape shape)))
    (unless (or (dtype-integer? (dtype-of positions))
                (known-zero? (size-of positions)))
      (raise-morph-error 'dtype "positions must be integers, not ~a"
                         (dtype-of positions)))
    (let* ((positions (cast positions 's64))
           (size (shape-size shape))
           (checked (make-check
                     positions
                     (morph-all (morph< -1 positions (cast size 's64))) 'index
                     (simple-format #f "a position is out of range for the \
shape ~a" (vector->list shape)))))
      (cond ((positive? (vector-length shape))
             (unravel checked (vector->list shape)))
            (else (realize checked) '())))))

;;; Covariance

(define (->variables object rowvar?)
  "Return a user's observations as a matrix with a row for each variable."
  (let ((x (widen (->morphism object))))
    (case (rank-of x)
      ((0 1) (reshape x (vector 1 (size-of x))))
      ((2) (if rowvar? x (morph-transpose x)))
      (else (raise-morph-error
             'shape "expected a vector or a matrix, got the shape ~a"
             (shape-list x))))))

(define (over-parts procedure . arrays)
  "Return PROCEDURE of ARRAYS, whose real and imaginary parts it gets apart."
  (if (dtype-complex? (dtype-of (car arrays)))
      (morph-complex (apply procedure (map morph-real arrays))
                     (apply procedure (map morph-imag arrays)))
      (apply procedure arrays)))

(define (scaled-deviations x)
  "Return the distances of X's rows from their means, each over the square of a
unit; and the column of those units, powers of two that keep products in range."
  (define (extreme reducer identity)
    (over-parts (lambda (part)
                  (restore-axes (reduce-from identity reducer part '(1)) '(1)))
                (stop-gradient x)))
  (let* ((low (extreme 'min +inf.0))
         (high (extreme 'max -inf.0))
         (size (morph-maximum (morph-abs low) (morph-abs high)))
         (unit (morph-where (morph> size 1e90) (expt 2. 300)
                            (morph-where (morph< size 1e-90) (expt 2. -300) 1)))
         (scale (morph/ (morph-square unit)))
         (mean (morph-mean x #:axis 1 #:keepdims? #t))
         ;; Rounding may have taken the mean of a constant row off its value.
         (excess (over-parts (lambda (mean low high)
                               (morph- mean (morph-clip mean low high)))
                             (stop-gradient mean) low high)))
    (values (morph- (morph* x scale) (morph* (morph- mean excess) scale))
            unit)))

(define (deviation-products x y rowvar?)
  "Return the sums of products of the variables' scaled deviations, their units,
and the number of observations."
  (let* ((sets (map (lambda (set) (->variables set rowvar?))
                    (if y (list x y) (list x))))
         (counts (map (lambda (set) (extent-of set 1)) sets)))
    (unless (apply = counts)
      (raise-morph-error
       'shape "the variables have ~a and ~a observations"
       (first counts) (second counts)))
    (let-values (((deviations units) (scaled-deviations (morph-concat sets))))
      (values (morph-matmul deviations
                            (morph-transpose (morph-conj deviations)))
              units (car counts)))))

(define (scalar-if-single matrix)
  (if (= (size-of matrix) 1) (reshape matrix #()) matrix))

(define-operation (morph-cov x #:optional y #:key (rowvar? #t) (ddof 1))
  "Return the covariance matrix of the variables in @var{x} and then @var{y}.
Each row is a variable, or without @var{rowvar?} each column.  The divisor is
the number of observations less @var{ddof}."
  (define lost (check-ddof ddof))
  (call-with-values (lambda () (deviation-products x y rowvar?))
    (lambda (products units count)
      (let ((unit (morph* units (morph-transpose units))))
        (scalar-if-single
         (over-parts (lambda (part)
                       (morph* (morph/ part (max 0 (- count lost))) unit unit))
                     products))))))

(define-operation (morph-corrcoef x #:optional y #:key (rowvar? #t))
  "Return the matrix of Pearson's correlations between the variables in @var{x}
and then @var{y}, which are as in @code{morph-cov}."
  (call-with-values (lambda () (deviation-products x y rowvar?))
    (lambda (products units count)
      (let* ((squares (morph-real (morph-diagonal products)))
             (scales (morph-sqrt squares))
             ;; This is symmetric, and exactly 1 on the diagonal.
             (r (morph/ products
                        (morph-where (morph-eye (size-of scales) #:dtype 'bool)
                                     squares
                                     (morph* (morph-index scales #t 'new)
                                             scales)))))
        (scalar-if-single (over-parts (lambda (r) (morph-clip r -1 1)) r))))))

;;; Interpolation

(define (between x x0 x1 y0 y1)
  "Return the height at X of the line from (X0, Y0) to (X1, Y1)."
  (let* ((slope (morph/ (morph- y1 y0)
                        (morph-where (morph= x0 x1) 1 (morph- x1 x0))))
         (forward (morph+ y0 (morph* slope (morph- x x0))))
         (backward (morph+ y1 (morph* slope (morph- x x1)))))
    ;; An infinite end makes one of these NaN, and two equal ones both.
    (morph-where (morph-or (morph= x x0)
                           (morph-and (morph-isinf y0) (morph= y0 y1)
                                      (morph= x x)))
                 y0
                 (morph-where (morph-isnan forward) backward forward))))

(define-operation (morph-interp x xs ys #:key left right)
  "Return the heights at @var{x} of the straight lines that join the points with
the ascending @var{xs} and the heights @var{ys}.  Outside them the result is
@var{left} or @var{right}, by default the nearest height."
  (let ((x (widen (->reals x "the positions")))
        (xs (widen (->knots xs "the points' positions" 1)))
        (ys (widen (->morphism ys))))
    (unless (shape=? (shape-of xs) (shape-of ys))
      (raise-morph-error
       'shape "heights of shape ~a do not match positions of shape ~a"
       (shape-list ys) (shape-list xs)))
    (let* ((next (morph-searchsorted xs x #:side 'right))
           (previous (morph- next 1)))
      (define (at table index)
        (morph-take table index #:out-of-range 'clamp))
      (define (outside beyond? end given inside)
        (morph-where (beyond? x (morph-index xs end))
                     (if given
                         (->fill given (dtype-of ys) #())
                         (morph-index ys end))
                     inside))
      (outside morph< 0 left
               (outside morph> -1 right
                        (between x (at xs previous) (at xs next)
                                 (at ys previous) (at ys next)))))))

;;; Integrals

(define (gaps-along x y axis)
  "Return the gaps between a user's positions X of the heights Y along AXIS."
  (let* ((x (->morphism x))
         (x (cast x (promote-dtypes (inexact-dtype (dtype-of x)) (dtype-of y))))
         (own (if (= (rank-of x) 1) 0 axis)))
    (unless (and (memv (rank-of x) (list 1 (rank-of y)))
                 (= (extent-of x own) (extent-of y axis)))
      (raise-morph-error
       'shape "positions of shape ~a do not match axis ~a of the heights ~a"
       (shape-list x) axis (shape-list y)))
    (restore-axes (morph-diff x #:axis own)
                  (if (= (rank-of x) 1)
                      (other-axes (list axis) (rank-of y))
                      '()))))

(define-operation (morph-trapezoid y #:optional x #:key dx (axis -1))
  "Return the integral along @var{axis} of the straight lines that join the
heights @var{y}, at the positions @var{x}, or else @var{dx} apart: by default
1."
  (let* ((y (->morphism y))
         (y (cast y (inexact-dtype (dtype-of y))))
         (axis (->axis axis (rank-of y)))
         (count (max 0 (1- (extent-of y axis)))))
    (when (and x dx)
      (raise-morph-error 'value "give the positions or #:dx, not both"))
    (morph-sum (morph* (midpoint (narrow y axis 0 count)
                                 (narrow y axis 1 count))
                       (if x (gaps-along x y axis) (or dx 1)))
               #:axis axis)))
