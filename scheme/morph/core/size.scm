;;; Sizes: lengths, strides and positions that may differ from run to run.
;;;
;;; A size is an integer, or a polynomial in run-time integers and in quotients
;;; of sizes.  It has a present value, which answers every question about it.
;;; Where the answer must also hold for later runs, as in a plan or a jitted
;;; procedure, the question is noted as a guard, and those runs check it first.
;;; This is how PyTorch 2 treats dynamic shapes (Ansel et al., ASPLOS 2024).
;;;
;;; A loop is traced only once, so its counter, and any integer that is read
;;; from an array at run time, is DYNAMIC: its range answers what it can.
;;; Beyond that, a question gets its likely answer, which each turn checks.
;;;
;;; Guile's arithmetic fails on a size; (morph core size-arithmetic) does not.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core size)
  #:use-module (morph core errors)
  #:use-module (morph core extension)
  #:use-module (morph core recent)
  #:use-module (morph core records)
  #:use-module (morph core trace)
  #:use-module (srfi srfi-1)
  #:export (<size> size? size-form size-variables size-terms
            make-variable-size
            variable-size
            variable-size? variable-name
            make-dynamic-size dynamic? size-range
            size-min size-max
            datum-variables
            require!
            size-traces
            present-value
            evaluate-size
            map-sizes
            substitute-sizes
            sizes-traces
            has-sizes?
            same-datum?

            add-sizes multiply-sizes divide-exactly divide-sizes
            size=? size<=? known= known<= traced-once?
            size->integer
            fix-sizes
            call-with-guards
            guarded-range))

;; FORM is one of
;;
;;   (variable name)   a run-time integer; NAME is its extent, or #f
;;   (variable #f least greatest)   a dynamic one
;;   (quotient a b)    rounded down; A is not negative, and B is positive
;;   (min a b), (max a b)
;;   (sum term ...)    a term is (coefficient atom ...), where an atom is a size
;;                     of another form; the greatest terms come first
;;
;; VARIABLES lists those that it depends on, unless it is one.  TRACE is that of
;; the jitted procedure whose variable it is; or #f; or #t, if it is dynamic.
(define-record-type <size>
  (make-size number form value variables trace)
  size?
  (number size-number)
  (form size-form)
  (value size-value)
  (variables inner-variables)
  (trace size-trace))

(%declare-record! <size>)

(define (size-variables size)
  (or (inner-variables size) (list size)))

(define (variable-size? size)
  (and (size? size) (not (inner-variables size))))

(define (variable-name size)
  "Return the name of SIZE if it is a variable, and else #f."
  (and (variable-size? size) (second (size-form size))))

(define (dynamic-variable? variable)
  (eq? (size-trace variable) #t))

(define (dynamic? size)
  (and (size? size) (any dynamic-variable? (size-variables size))))

(define (dynamic-traces variable)
  "Return the trace that takes the dynamic VARIABLE, and those of the loops and
branches inside it: an index may be out of range where they do not run."
  (let next ((traces (enclosing-traces)) (inside '()))
    (cond ((null? traces) (or (and=> (trace-with-integer variable) list) '()))
          ((assq variable (trace-integers (car traces)))
           (reverse (cons (car traces) inside)))
          (else (next (cdr traces) (if (control-trace? (car traces))
                                       (cons (car traces) inside)
                                       inside))))))

(define (size-traces size)
  "Return the open traces whose variables SIZE depends on."
  (append-map (lambda (variable)
                (let ((trace (size-trace variable)))
                  (cond ((eq? trace #t) (dynamic-traces variable))
                        ((and trace (trace-open? trace)) (list trace))
                        (else '()))))
              (size-variables size)))

;;; Interning

;; Equal sizes are eq? unless this cache has dropped one, which only costs a
;; guard or a plan: size=? does not rely on it.
(define cache (make-recent 1021))

;; Each trace of a loop has new sizes, which would drive out those of its plans.
(define dynamic-cache (make-recent 251))

(define (form-hash form hash)
  (logand (cond ((pair? form)
                 (form-hash (cdr form) (form-hash (car form) hash)))
                ((size? form) (+ (* hash 31) (size-number form)))
                ((exact-integer? form) (+ (* hash 37) form))
                (else (+ hash (hashq form 1021))))
          #xfffffff))

(define (same-form? a b)
  (if (pair? a)
      (and (pair? b) (same-form? (car a) (car b)) (same-form? (cdr a) (cdr b)))
      (eqv? a b)))

(define (same-datum? a b)
  "Like equal?, but also true of equal sizes of which the cache dropped one."
  (cond ((eq? a b) #t)
        ((pair? a)
         (and (pair? b) (same-datum? (car a) (car b))
              (same-datum? (cdr a) (cdr b))))
        ((vector? a)
         (and (vector? b) (same-datum? (vector->list a) (vector->list b))))
        ((size? a)
         (and (size? b) (inner-variables a)
              (same-datum? (size-form a) (size-form b))))
        (else (equal? a b))))

(define (interned form make)
  (find-recent! (if (any dynamic? (datum-sizes form)) dynamic-cache cache)
                (form-hash form 0)
                (lambda (size) (same-form? (size-form size) form))
                make))

(define* (make-variable-size name value #:optional trace)
  "Return a new run-time integer, which is now VALUE."
  (make-size (%next-serial) (list 'variable name) value #f trace))

(define (make-dynamic-size least greatest)
  "Return a new dynamic integer, from LEAST to GREATEST."
  (make-size (%next-serial) (list 'variable #f least greatest)
             (max 2 (min (quotient greatest 2) 1000)) #f #t))

(define variable-cache (make-vector 1024 #f))

(define (variable-size name value)
  "Like make-variable-size, but the same one again for the same arguments."
  (let* ((index (logand (+ (hashq name 1021) value) 1023))
         (size (vector-ref variable-cache index)))
    (if (and size (eq? (cadr (size-form size)) name)
             (eqv? (size-value size) value))
        size
        (let ((size (make-variable-size name value)))
          (vector-set! variable-cache index size)
          size))))

(define (datum-sizes datum)
  "Return the list of the sizes in the pairs and vectors of DATUM."
  (cond ((size? datum) (list datum))
        ((pair? datum) (append (datum-sizes (car datum))
                               (datum-sizes (cdr datum))))
        ((vector? datum) (datum-sizes (vector->list datum)))
        (else '())))

(define (datum-variables datum)
  "Return the variables in DATUM, in the order in which they first appear."
  (if (has-sizes? datum)
      (delete-duplicates (append-map size-variables (datum-sizes datum)) eq?)
      '()))

(define (sizes-traces datum)
  (if (has-sizes? datum) (append-map size-traces (datum-sizes datum)) '()))

(define (compound form)
  (interned form
            (lambda ()
              (make-size (%next-serial) form
                         (evaluate-form form (lambda (size) (size-value size)))
                         (delete-duplicates
                          (append-map size-variables (datum-sizes form)) eq?)
                         #f))))

;;; Values

(define (evaluate-form form value-of)
  (define (value x) (if (size? x) (value-of x) x))
  (case (car form)
    ((sum)
     (fold (lambda (term sum) (+ sum (apply * (map value term)))) 0 (cdr form)))
    ((min) (min (value (second form)) (value (third form))))
    ((max) (max (value (second form)) (value (third form))))
    ;; A divisor may be 0 only at values that a guard goes on to refuse.
    (else (quotient (value (second form)) (max 1 (value (third form)))))))

(define (evaluate-size size values)
  "Return the value of SIZE, were the variables those of the alist VALUES."
  (cond ((not (size? size)) size)
        ((null? values) (size-value size))
        ((inner-variables size)
         (evaluate-form (size-form size)
                        (lambda (size) (evaluate-size size values))))
        (else (or (assq-ref values size) (size-value size)))))

;; While a plan is made: a pair of its guards so far, and the values of those
;; variables that differ from what they were traced with.
(define %plan (make-thread-local-fluid #f))
(%declare-guards! %plan)

(define (present-value size)
  "Return the value that SIZE has now, without a guard: for estimates, and for
the present run alone."
  (if (size? size)
      (evaluate-size size (or (and=> (fluid-ref %plan) cdr) '()))
      size))

(define (map-sizes proc datum)
  "Return DATUM with PROC of each size in its pairs and vectors."
  (cond ((size? datum) (proc datum))
        ((not (has-sizes? datum)) datum)
        ((pair? datum)
         (let next ((rest datum))
           (if (pair? rest)
               (cons (map-sizes proc (car rest)) (next (cdr rest)))
               (map-sizes proc rest))))
        (else (list->vector (map-sizes proc (vector->list datum))))))

(define (has-sizes? datum)
  (%has-sizes? datum))

;;; Polynomials

(define (size-terms size)
  (cond ((eqv? size 0) '())
        ((not (size? size)) `((,size)))
        ((eq? (car (size-form size)) 'sum) (cdr (size-form size)))
        (else `((1 ,size)))))

(define (terms->size terms)
  (cond ((null? terms) 0)
        ((pair? (cdr terms)) (compound (cons 'sum terms)))
        ((null? (cdar terms)) (caar terms))
        ((and (= (caar terms) 1) (null? (cddar terms))) (cadar terms))
        (else (compound (cons 'sum terms)))))

(define (newer? a b)
  (> (size-number a) (size-number b)))

(define (greater-term? a b)
  (if (= (length a) (length b))
      (let next ((a (cdr a)) (b (cdr b)))
        (and (pair? a)
             (if (eq? (car a) (car b))
                 (next (cdr a) (cdr b))
                 (newer? (car a) (car b)))))
      (> (length a) (length b))))

(define (add-terms a b)
  (cond ((null? a) b)
        ((null? b) a)
        ((greater-term? (car a) (car b)) (cons (car a) (add-terms (cdr a) b)))
        ((greater-term? (car b) (car a)) (cons (car b) (add-terms a (cdr b))))
        (else (let ((sum (+ (caar a) (caar b)))
                    (rest (add-terms (cdr a) (cdr b))))
                (if (zero? sum) rest (acons sum (cdar a) rest))))))

(define (scale-terms factor terms)
  (map (lambda (term)
         (cons (* (car factor) (car term))
               (merge (cdr factor) (cdr term) newer?)))
       terms))

(define* (add-sizes a b #:optional (factor 1))
  "Return A plus FACTOR, an integer other than 0, times B."
  (terms->size (add-terms (size-terms a)
                          (scale-terms (list factor) (size-terms b)))))

(define (multiply-sizes a b)
  (terms->size (fold (lambda (term sum)
                       (add-terms (scale-terms term (size-terms b)) sum))
                     '() (size-terms a))))

(define (divide-term a b)
  (and (zero? (remainder (car a) (car b)))
       (let next ((atoms (cdr a)) (divisors (cdr b)) (kept '()))
         (cond ((null? divisors)
                (cons (quotient (car a) (car b)) (append-reverse kept atoms)))
               ((null? atoms) #f)
               ((eq? (car atoms) (car divisors))
                (next (cdr atoms) (cdr divisors) kept))
               (else (next (cdr atoms) divisors (cons (car atoms) kept)))))))

(define (divide-exactly a b)
  "Return A over B, which is not 0, if that is a polynomial; and else #f."
  (let next ((rest (size-terms a)) (found '()))
    (if (null? rest)
        (terms->size (reverse found))
        (let ((term (divide-term (car rest) (car (size-terms b)))))
          (and term
               (next (add-terms rest (scale-terms (cons (- (car term))
                                                        (cdr term))
                                                  (size-terms b)))
                     (cons term found)))))))

(define (divide-sizes a b)
  "Return A over B, which is positive, rounded down."
  (cond ((divide-exactly a b))
        ((and (dynamic? a) (not (size? b)) (not (known<= 0 a)))
         (let ((count (ceiling-quotient (- (car (size-range a))) b)))
           (add-sizes (divide-sizes (add-sizes a (* count b)) b) count -1)))
        ((not (size<=? 0 a))
         (add-sizes 0 (divide-sizes (add-sizes (add-sizes b -1) a -1) b) -1))
        ((and (not (size? a)) (not (size<=? b a))) 0)
        ((or (size? a) (size? b)) (compound (list 'quotient a b)))
        (else (quotient a b))))

(define (substitute-sizes datum images)
  "Return DATUM with the variables of the alist IMAGES replaced."
  (define (substitute size)
    (cond ((not (size? size)) size)
          ((not (inner-variables size)) (or (assq-ref images size) size))
          ((not (eq? (car (size-form size)) 'sum))
           (let ((form (cons (car (size-form size))
                             (map substitute (cdr (size-form size))))))
             (if (has-sizes? form) (compound form) (evaluate-form form #f))))
          (else (fold (lambda (term sum)
                        (add-sizes sum (reduce multiply-sizes 1
                                               (map substitute term))))
                      0 (size-terms size)))))
  (map-sizes substitute datum))

;;; Ranges

;; Beyond any length.  An integer that is read at run time is clamped to this.
(define huge (expt 2 57))

(define (size-range size)
  "Return a pair of integers between which SIZE lies in every run."
  (define (combine proc a b)
    (cons (proc (car a) (car b)) (proc (cdr a) (cdr b))))
  (define (product a b)
    (let ((ends (list (* (car a) (car b)) (* (car a) (cdr b))
                      (* (cdr a) (car b)) (* (cdr a) (cdr b)))))
      (cons (apply min ends) (apply max ends))))
  (if (size? size)
      (let ((parts (cdr (size-form size))))
        (case (car (size-form size))
          ((variable) (if (dynamic-variable? size)
                          (cons (second parts) (third parts))
                          (cons 0 huge)))
          ((min) (apply combine min (map size-range parts)))
          ((max) (apply combine max (map size-range parts)))
          ((quotient)
           (cons 0 (quotient (max 0 (cdr (size-range (first parts))))
                             (max 1 (car (size-range (second parts)))))))
          (else (fold (lambda (term sum)
                        (combine + sum
                                 (reduce product #f (map size-range term))))
                      '(0 . 0) parts))))
      (cons size size)))

(define (extreme name a b lesser greater)
  (let ((range (size-range (add-sizes b a -1))))
    (cond ((>= (car range) 0) lesser)
          ((<= (cdr range) 0) greater)
          (else (compound (list name a b))))))

(define (size-min a b)
  "Return the lesser of A and B in every run, with no guard."
  (extreme 'min a b a b))

(define (size-max a b)
  (extreme 'max a b b a))

;;; Guards.  Each is (size . relation), where the relation that the size must
;;; keep is zero, nonzero or nonnegative.

(define (guarded? size)
  (and (size? size) (or (fluid-ref %plan) (pair? (size-traces size)))))

(define (guard! size relation)
  (when (size? size)
    (let ((guard (cons size relation))
          (plan (fluid-ref %plan)))
      (when plan
        (set-car! plan (cons guard (car plan))))
      (for-each (lambda (trace) (add-guard! trace guard)) (size-traces size)))))

(define (require! size relation kind text . arguments)
  "Have each run check that SIZE, which is dynamic, keeps RELATION.  If not, it
is an error of KIND, whose message is TEXT formatted with the values of
ARGUMENTS."
  (unless (and (eq? relation 'nonnegative) (>= (car (size-range size)) 0))
    (let* ((owners (append (sizes-traces (cons size arguments))
                           (filter control-trace? (enclosing-traces))))
           (trace (find (lambda (trace) (memq trace owners))
                        (append (enclosing-traces) owners))))
      (when trace
        (add-check! trace (cons size relation)
                    (cons* (current-origin) kind text arguments))))))

(define (traced-once? a b)
  (or (dynamic? a) (dynamic? b)))

(define (gap-range a b)
  (size-range (add-sizes b a -1)))

(define (known= a b)
  "Like size=?, but false where the turns of a loop may differ.  This is the
test for a shortcut."
  (if (traced-once? a b) (equal? (gap-range a b) '(0 . 0)) (size=? a b)))

(define (known<= a b)
  (if (traced-once? a b) (>= (car (gap-range a b)) 0) (size<=? a b)))

(define (refuse-length! size relation length)
  "Check that SIZE keeps RELATION, which is to say that LENGTH is not special."
  (require! size relation 'unsupported
            "this operation cannot take a run-time length of ~a" length)
  #f)

(define (dynamic=? a b)
  (define gap (add-sizes a b -1))
  (define range (size-range gap))
  (define (special? number size)
    (and (memv number '(0 1)) (>= (car (size-range size)) 0)))
  (cond ((equal? range '(0 . 0)) #t)
        ((or (positive? (car range)) (negative? (cdr range))) #f)
        ((special? a b) (refuse-length! gap 'nonzero a))
        ((special? b a) (refuse-length! gap 'nonzero b))
        (else (require! gap 'zero 'shape "lengths that must agree are ~a and ~a"
                        a b)
              #t)))

(define (size=? a b)
  (cond ((eq? a b) #t)
        ((traced-once? a b) (dynamic=? a b))
        (else (let ((equal? (= (present-value a) (present-value b))))
                (when (or (guarded? a) (guarded? b))
                  (guard! (add-sizes a b -1) (if equal? 'zero 'nonzero)))
                equal?))))

(define (dynamic<=? a b)
  (define gap (add-sizes b a -1))
  (define range (size-range gap))
  (cond ((>= (car range) 0) #t)
        ((negative? (cdr range)) #f)
        ((memv b '(0 1)) (refuse-length! (add-sizes -1 gap -1) 'nonnegative a))
        (else (require! gap 'nonnegative 'shape
                        "of run-time lengths, ~a should be at most ~a" a b)
              #t)))

(define (size<=? a b)
  (if (traced-once? a b)
      (dynamic<=? a b)
      (let ((holds? (<= (present-value a) (present-value b))))
        (when (or (guarded? a) (guarded? b))
          (guard! (if holds?
                      (add-sizes b a -1)
                      (add-sizes (add-sizes a b -1) -1))
                  'nonnegative))
        holds?)))

(define (size->integer size)
  "Return the value of SIZE.  A plan or a trace then serves that value alone."
  (cond ((not (size? size)) size)
        ((traced-once? size 0)
         (raise-morph-error
          'value "a length is needed that is known only at run time"
          #:hint "compute with the ends of the slice, and make arrays of its \
length with the -like constructors"))
        (else (let ((value (present-value size)))
                (size=? size value)
                value))))

(define (fix-sizes datum)
  (map-sizes size->integer datum))

(define (guarded-range variable guards)
  "Return a range (least . greatest) of values of VARIABLE, around its present
one, in which the list GUARDS is sure to hold."
  (define value (present-value variable))
  (define (narrowed guard range)
    (define terms (size-terms (car guard)))
    (define (from low) (cons (max low (car range)) (cdr range)))
    (define (up-to high) (cons (car range) (min high (cdr range))))
    (cond ((not (memq variable (size-variables (car guard)))) range)
          ((or (eq? (cdr guard) 'zero)
               (not (equal? (append-map cdr terms) (list variable))))
           (cons value value))
          (else
           (let ((root (/ (if (null? (cdr terms)) 0 (- (caadr terms)))
                          (caar terms)))
                 (strict? (eq? (cdr guard) 'nonzero)))
             (if (if strict? (> value root) (positive? (caar terms)))
                 (from (if strict? (1+ (floor root)) (ceiling root)))
                 (up-to (if strict? (1- (ceiling root)) (floor root))))))))
  (fold narrowed (cons 0 most-positive-fixnum) guards))

(define (call-with-guards values thunk)
  "Call (THUNK guards) while the variables of the alist VALUES have those
values.  (GUARDS) returns the list of the guards so far."
  (let ((plan (cons '() values)))
    (with-fluids ((%plan plan))
      (thunk (lambda () (car plan))))))
