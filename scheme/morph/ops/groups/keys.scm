;;; Numbering the keys of morph-group-by.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops groups keys)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module ((morph ops assembly) #:select (morph-concat))
  #:use-module ((morph ops conversion)
                #:select (morph->list morph->scalar))
  #:use-module (morph ops elementwise)
  #:use-module ((morph ops gather) #:select (morph-take))
  #:use-module ((morph ops indexing) #:select (morph-index slice))
  #:use-module (morph ops queries)
  #:use-module ((morph ops realization) #:select (realize))
  #:use-module (morph ops reductions)
  #:use-module ((morph ops sorting) #:select (morph-searchsorted))
  #:use-module ((morph ops sets) #:select (morph-unique))
  #:use-module ((morph primitives map) #:select (cast))
  #:use-module (srfi srfi-1)
  #:export (number-keys))

;; A numbering is the list (IDS SIZE DECODE).  IDS has an s64 below SIZE for
;; each row, in the order of the keys, and DECODE turns ids into a list of keys.

(define (sample key count)
  (morph-index key (slice #f #f (1+ (quotient (morph-size key) count)))))

(define (by-steps key)
  "Number KEY by equal steps from its least element, as suits codes and days; or
return #f unless that takes little more numbers than there are rows."
  (let* ((dtype (morph-dtype key))
         (wide (cond ((dtype-inexact? dtype) 'f64)
                     ((eq? dtype 'u64) dtype)
                     (else 's64)))
         (key (cast key wide))
         (limit (+ (morph-size key) 256)))
    (match-let* ((ends (realize (list (morph-min key) (morph-max key))))
                 ((low high) (map morph->scalar ends))
                 (span (- high low))
                 (offsets (if (eqv? low 0) key (morph- key low))))
      (and (integer? low) (integer? span) (< span (ash 1 53))
           (let* ((some (cons span (morph->list (sample offsets 64))))
                  (step (cond ((< span limit) 1)
                              ((every integer? some) (apply gcd some))
                              (else 1)))
                  (ids (cast (if (= step 1)
                                 offsets
                                 (morph/ (cast offsets 'f64) step))
                             's64)))
             (define (decode ids)
               (morph+ (morph* (cast ids wide) step) low))
             (and (< (/ span step) limit)
                  (or (and (= step 1) (not (eq? wide 'f64)))
                      (morph-all? (morph= key (decode (realize ids)))))
                  (list ids (1+ (inexact->exact (/ span step)))
                        (lambda (ids) (list (cast (decode ids) dtype))))))))))

(define sample-size 32768)

(define (by-search key)
  "Number KEY by its distinct elements.  If those are few, a sample has most."
  (define (distinct x)
    (call-with-values (lambda () (morph-unique x)) (lambda (x counts) x)))
  (define (numbering known)
    (list (realize (morph-searchsorted known key)) (morph-size known)
          (lambda (ids) (list (morph-take known ids)))))
  (let ((known (distinct (sample key sample-size))))
    (cond ((< (morph-size key) sample-size) (numbering known))
          ((> (* 4 (morph-size known)) sample-size) (numbering (distinct key)))
          (else
           (let* ((guess (numbering known))
                  (found (morph-take known (car guess) #:out-of-range 'clamp))
                  (new (realize (morph!= key found))))
             (if (morph-any? new)
                 (numbering (distinct (morph-concat
                                       (list known (morph-index key new)))))
                 guess))))))

(define (number-key key)
  (or (and (positive? (morph-size key)) (by-steps key)) (by-search key)))

(define (join minor major)
  (match (list major minor)
    (((high _ decode-high) (low size decode-low))
     (match (number-key (realize (morph+ (morph* high size) low)))
       ((ids count decode)
        (list ids count
              (lambda (ids)
                (let* ((both (car (decode ids)))
                       (high (morph-floor-quotient both (max size 1))))
                  (append (decode-high high)
                          (decode-low (morph- both (morph* high size))))))))))))

(define (number-keys keys)
  "Return the numbering of KEYS, a list of real vectors without NaN."
  (reduce join #f (map number-key keys)))
