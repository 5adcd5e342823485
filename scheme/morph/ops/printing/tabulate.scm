;;; An array's elements as lines of aligned text, without a large one's middle.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops printing tabulate)
  #:use-module (morph core dtypes)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:use-module (morph graph node)
  #:use-module ((morph ops conversion) #:select (morph->list))
  #:use-module ((morph primitives view) #:select (make-view))
  #:use-module (srfi srfi-1)
  #:export (tabulate))

(define most-shown-whole 1000)
(define most-shown-elided 400)
(define array-precision 8)
(define scalar-precision 17)

;;; Which elements are shown

;; Of an axis with EXTENT, the first HEAD and last TAIL entries.  TAIL is 0 or
;; else equals HEAD.
(define-record-type <excerpt>
  (excerpt extent head tail)
  excerpt?
  (extent excerpt-extent)
  (head excerpt-head)
  (tail excerpt-tail))

(define (excerpt-length part)
  (+ (excerpt-head part) (excerpt-tail part)))

(define (choose-excerpts x)
  "Return an excerpt for each axis of X.  The last two get most of the room."
  (define (whole extent)
    (excerpt extent extent 0))
  (define (choose extent inner)
    (let* ((edge (if (< (length inner) 2) 3 1))
           (wanted (if (<= extent (1+ (* 3 edge)))
                       (whole extent)
                       (excerpt extent edge edge))))
      (cons (if (<= (apply * (map excerpt-length (cons wanted inner)))
                    most-shown-elided)
                wanted
                (excerpt extent 1 0))
            inner)))
  (let ((extents (vector->list (shape-of x))))
    (if (<= (size-of x) most-shown-whole)
        (map whole extents)
        (fold-right choose '() extents))))

(define (flatten tree)
  (if (pair? tree) (append-map flatten tree) (list tree)))

(define (shown-elements x excerpts)
  "Return the flat list of X's elements in EXCERPTS, computing no others."
  ;; One window holds them all: an axis that jumps from the head to the tail,
  ;; and one that walks along each.  Each is (extent . walk).
  (define (window-axes part axis)
    (let* ((tail (excerpt-tail part))
           (jump (- (excerpt-extent part) tail)))
      (remove (lambda (window-axis) (= (car window-axis) 1))
              `((,(if (zero? tail) 1 2) (,axis . ,jump))
                (,(excerpt-head part) (,axis . 1))))))
  (let ((axes (append-map window-axes excerpts (iota (rank-of x)))))
    (flatten (morph->list (make-view x (list->vector (map car axes))
                                     (map cdr axes)
                                     (make-list (rank-of x) 0))))))

(define (element->string element dtype precision)
  "Return ELEMENT of DTYPE in Scheme's syntax, in at most PRECISION significant
digits if it is inexact."
  (define (part->string part)
    (let ((x (exact->inexact (part element))))
      ;; The 28 of an f6e3m2 is shown in full, though 30 would round to it.
      (if (finite? x)
          (%float->string x (widened-dtype (real-dtype dtype)) precision)
          (number->string x))))
  (case (dtype-kind dtype)
    ((float) (part->string real-part))
    ((complex)
     (let ((imaginary (part->string imag-part)))
       (string-append (part->string real-part)
                      (if (memv (string-ref imaginary 0) '(#\+ #\-)) "" "+")
                      imaginary "i")))
    (else (object->string element))))

(define (element-texts x excerpts)
  (let ((precision (if (null? excerpts) scalar-precision array-precision)))
    (map (lambda (element) (element->string element (dtype-of x) precision))
         (shown-elements x excerpts))))

(define (groups items size)
  (unfold null?
          (lambda (rest) (take rest (min size (length rest))))
          (lambda (rest) (drop rest (min size (length rest))))
          items))

(define (nest texts excerpts)
  "Return the flat list TEXTS nested by EXCERPTS, with `...' for each gap."
  (if (null? excerpts)
      (car texts)
      (let* ((part (car excerpts))
             (items (map (lambda (group) (nest group (cdr excerpts)))
                         (groups texts (/ (length texts)
                                          (excerpt-length part))))))
        (if (= (excerpt-length part) (excerpt-extent part))
            items
            (append (take items (excerpt-head part))
                    '("...")
                    (drop items (excerpt-head part)))))))

;;; Where they go

(define (align texts)
  "Pad TEXTS to one width, with their first decimal points in one column."
  (let* ((befores (map (lambda (text)
                         (or (string-index text #\.) (string-length text)))
                       texts))
         (left (apply max befores))
         (indented (map (lambda (text before)
                          (string-append (make-string (- left before) #\space)
                                         text))
                        texts befores))
         (width (apply max (map string-length indented))))
    (map (lambda (text) (string-pad-right text width)) indented)))

(define (parenthesize lines)
  (let ((lines (cons (string-append "(" (car lines))
                     (map (lambda (line) (string-append " " line))
                          (cdr lines)))))
    (append (drop-right lines 1) (list (string-append (last lines) ")")))))

(define (fill-lines words width)
  (let loop ((line (car words)) (words (cdr words)))
    (cond ((null? words) (list line))
          ((< (+ (string-length line) (string-length (car words))) width)
           (loop (string-append line " " (car words)) (cdr words)))
          (else (cons line (loop (car words) (cdr words)))))))

(define (nesting->lines nesting rank width)
  (cond ((string? nesting) (list nesting))
        ((= rank 1) (parenthesize (fill-lines nesting (- width 2))))
        (else
         (parenthesize
          ;; A blank line stands between matrices.
          (reduce-right (lambda (lines rest)
                          (append lines (if (> rank 2) '("") '()) rest))
                        '()
                        (map (lambda (item)
                               (nesting->lines item (1- rank) (- width 2)))
                             nesting))))))

(define (tabulate x width)
  "Return two values: the elements of the non-empty X on one line without
padding, and as aligned lines that are about WIDTH at most."
  (let* ((excerpts (choose-excerpts x))
         (texts (element-texts x excerpts)))
    (values (object->string (nest texts excerpts) display)
            (nesting->lines (nest (align texts) excerpts) (rank-of x) width))))
