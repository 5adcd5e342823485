;;; Random programs over the public interface.
;;;
;;; To cover another operation, define it in a reference module and add a move
;;; here.  If it is continuous, give it a rule in (support graphs drift) too.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support graphs generate)
  #:use-module (srfi srfi-1)
  #:use-module (support graphs arrays)
  #:use-module (support graphs builder)
  #:use-module (support graphs numbers)
  #:export (random-program))

(define (shape x) (plain-shape (value-of x)))
(define (type x) (plain-type (value-of x)))
(define (rank x) (length (shape x)))
(define (extent x axis) (list-ref (shape x) axis))
(define (some-axis x) (below (rank x)))
(define (some-axes x) (filter (lambda (_) (chance 0.55)) (iota (rank x))))

;;; Leaves and operands

(define (some-type)
  (pick-weighted
   '((14 . f32) (7 . f64) (3 . s32) (3 . s64) (3 . u8) (2 . bool) (2 . f16)
     (2 . bf16) (1 . s8) (1 . s16) (1 . u16) (1 . u32) (1 . u64) (1 . c32)
     (1 . c64))))

(define (small-extent)
  (pick-weighted `((1 . 0) (6 . 1) (30 . ,(between 2 5)) (6 . ,(between 6 19))
                   (2 . ,(pick '(8 16 31 32 33 64 65))))))

(define (some-shape size)
  "Return a shape of about SIZE elements, or a small one if SIZE is #f."
  (if size
      (let* ((others (list-tabulate
                      (pick '(0 1 1 1 1 2 2))
                      (lambda (_)
                        (pick (list (between 1 4) (between 5 40)
                                    (between 41 130) (pick '(16 64 256)))))))
             (rest (max 1 (quotient size (apply * others)))))
        (shuffled (cons rest others)))
      (list-tabulate (pick '(0 1 1 1 2 2 2 2 2 3 3 3 4))
                     (lambda (_) (small-extent)))))

(define (constant type)
  (case (kind-of type)
    ((bool) (detail-pick '(#t #f)))
    ((signed unsigned) (detail-below 10))
    (else (detail-pick '(0.0 1.0 -1.0 2.0 0.5 -0.75 0.1 3.3)))))

;; Leaves draw on a few seeds, so that two of them are at times the same array.
(define data-seed (make-parameter #f))

(define (leaf shape type)
  (define (data shape)
    (emit! `(sample ,(+ (data-seed) (detail-below 4)) ',shape ',type)))
  (case (below 16)
    ((0) (emit! `(morph-full ',shape ,(constant type) #:dtype ',type)))
    ((1) (let ((numbers (emit! `(morph-iota ,(apply * shape) #:dtype 's64))))
           (emit! `(morph-cast ,(emit! `(morph-reshape ,numbers ',shape))
                               ',type))))
    ((2 3) (emit! `(morph-transpose ,(data (reverse shape))
                                    ',(reverse (iota (length shape))))))
    ((4) (let ((starts (map (lambda (_) (detail-below 2)) shape)))
           (emit! `(morph-slice ,(data (map 1+ shape)) ',starts
                                ',(map + starts shape)
                                ',(map (const 1) shape)))))
    (else (data shape))))

(define (operand-like x fits? new-shape)
  "Return an earlier step whose shape FITS?, or else a leaf of NEW-SHAPE."
  (let ((known (filter (lambda (name) (fits? (shape name))) (step-names))))
    (if (and (pair? known) (chance 0.6))
        (twin-of (pick known))
        (leaf new-shape (if (chance 0.75) (type x) (some-type))))))

(define (thinned shape)
  "Return SHAPE, or a shape that broadcasts to it."
  (if (chance 0.55)
      shape
      (map (lambda (extent) (if (chance 0.4) 1 extent))
           (drop shape (if (chance 0.5) 0 (below (1+ (length shape))))))))

(define (partner x)
  "Return a step or a constant that broadcasts with X."
  (if (chance 0.2)
      (constant (if (chance 0.9) (type x) 'f64))
      (operand-like x
                    (lambda (other)
                      (unless-declined
                       (lambda () (common-shape other (shape x)))))
                    (thinned (map (lambda (extent)
                                    (if (= extent 1) (pick '(1 1 3)) extent))
                                  (shape x))))))

(define (same-shape x)
  (operand-like x (lambda (other) (equal? other (shape x))) (shape x)))

(define (some-slice extent)
  "Return (start stop step), inside EXTENT.  The offset is a detail."
  (let* ((step (pick '(1 1 1 1 1 -1 2 -2 3)))
         (most (ceiling-quotient extent (abs step)))
         (count (if (chance 0.6)
                    (max (min most 1) (- most (below 3)))
                    (below (1+ most))))
         (span (max 0 (1+ (* (1- count) (abs step)))))
         (low (detail-below (1+ (- extent span)))))
    (cond ((zero? count) (list low low 1))
          ((positive? step) (list low (+ low span) step))
          (else (list (+ low span -1) (and (positive? low) (1- low)) step)))))

(define (some-specs x)
  (let* ((specs (map (lambda (extent)
                       (case (below 8)
                         ((0 1) #t)
                         ((2) (- (detail-below (* 2 extent)) extent))
                         ((3) `'(slice ,(pick `(#f ,(between -7 7)))
                                       ,(pick `(#f ,(between -7 7)))
                                       ,(pick '(1 1 -1 2 -3))))
                         (else `'(slice ,@(some-slice extent)))))
                     (shape x)))
         (kept (below (1+ (rank x))))
         (specs (case (below 5)
                  ((0) (take specs kept))
                  ((1) (cons ''... (take-right specs kept)))
                  (else specs))))
    (if (chance 0.15)
        (insert-at specs (below (1+ (length specs))) ''new)
        specs)))

(define (regrouped shape)
  "Return another shape with as many elements, by merging or splitting an axis."
  (let* ((axis (below (length shape)))
         (extent (list-ref shape axis))
         (divisors (filter (lambda (n) (zero? (remainder extent n)))
                           (iota 15 2)))
         (changed
          (cond ((and (pair? divisors) (chance 0.4))
                 (let ((n (pick divisors)))
                   (append (take shape axis)
                           (shuffled (list n (quotient extent n)))
                           (drop shape (1+ axis)))))
                ((zero? axis) (shuffled shape))
                (else (replace-at (remove-at shape axis) (1- axis)
                                  (* extent (list-ref shape (1- axis))))))))
    (if (chance 0.3) (regrouped changed) changed)))

;;; Moves

;; Each has a weight, and makes a form from the name of a step.  It may emit
;; other steps first, or decline.
(define-syntax-rule (define-moves name (x) (weight body ...) ...)
  (define name (list (cons weight (lambda (x) body ...)) ...)))

(define (shifted x axis offset)
  (emit! `(morph-index ,x ,@(make-list axis #t)
                       '(slice ,offset ,(and (< offset 2) (- offset 2)) 1))))

(define-moves elementwise-moves (x)
  (24 `(,(pick '(morph+ morph+ morph- morph* morph* morph/ morph-maximum
                 morph-minimum))
        ,@(shuffled (list x (partner x)))))
  (14 `(,(pick '(morph-negate morph-abs morph-square morph-sqrt morph-exp
                 morph-tanh morph-sin morph-log morph-floor morph-relu))
        ,x))
  (3 `(,(pick '(morph= morph!= morph< morph>=)) ,x ,(partner x)))
  (5 `(,(pick '(morph-and morph-or morph-xor)) ,x ,(partner x)))
  (2 `(morph-not ,x))
  (2 `(,(pick '(morph-modulo morph-floor-quotient)) ,x ,(1+ (detail-below 9))))
  (4 `(morph-where ,(emit! `(morph< ,(same-shape x) ,(partner x)))
                   ,@(shuffled (list x (partner x)))))
  (5 `(morph-cast ,x ',(some-type)))
  (3 (let ((axis (some-axis x)))
       `(morph- ,(emit! `(morph+ ,(shifted x axis 0) ,(shifted x axis 2)))
                ,(shifted x axis 1)))))

(define-moves view-moves (x)
  (8 `(morph-reshape ,x ',(regrouped (shape x))))
  (1 `(,(pick '(morph-flatten morph-squeeze)) ,x))
  (1 `(morph-unsqueeze ,x ,(below (1+ (rank x)))))
  (6 `(morph-transpose ,x ',(shuffled (iota (rank x)))))
  (2 `(,(pick '(morph-swap-axes morph-move-axis))
       ,x ,(some-axis x) ,(some-axis x)))
  (2 `(morph-reverse ,x ',(some-axes x)))
  (2 `(morph-broadcast-to
       ,x ',(append (list-tabulate (below 2) (lambda (_) (small-extent)))
                    (map (lambda (n) (if (= n 1) (small-extent) n))
                         (shape x)))))
  (7 `(morph-index ,x ,@(some-specs x)))
  (2 (let ((slices (map some-slice (shape x))))
       `(morph-slice ,x ',(map first slices) ',(map second slices)
                     ',(map third slices))))
  (1 (when (< (rank x) 2) (decline))
     `(morph-diagonal ,x #:offset ,(between -2 2)))
  (1 (let* ((axis (some-axis x))
            (size (below (1+ (extent x axis)))))
       `(list-ref (morph-split ,x '(,size ,(- (extent x axis) size)) ,axis)
                  ,(below 2))))
  (1 (let ((axis (some-axis x)))
       (when (> (extent x axis) 100) (decline))
       `(list-ref (morph-unstack ,x ,axis) ,(detail-below (extent x axis)))))
  (2 `(morph-windows ,x ,(between 1 4) #:step ,(between 1 3)
                     #:axis ,(some-axis x))))

(define (concat-partner x axis)
  (operand-like x
                (lambda (other)
                  (and (= (length other) (rank x))
                       (equal? (remove-at other axis)
                               (remove-at (shape x) axis))))
                (replace-at (shape x) axis (small-extent))))

(define (some-padding extent)
  (let ((low (pick (list 0 1 2 (between -3 3) (between 0 12))))
        (high (pick (list 0 1 2 (between -3 3) (between 0 12))))
        (interior (if (chance 0.15) (between 1 2) 0))
        (shift (if (chance 0.2) (detail-below 2) 0)))
    (list (+ low shift) (- high shift) interior)))

(define-moves assembly-moves (x)
  (4 (let* ((axis (some-axis x))
            (others (list-tabulate (between 1 3)
                                   (lambda (_) (concat-partner x axis)))))
       `(morph-concat (list ,@(shuffled (cons x others))) ,axis)))
  (2 `(morph-stack (list ,x ,@(list-tabulate (between 1 3)
                                             (lambda (_) (same-shape x))))
                   ,(below (1+ (rank x)))))
  (5 `(morph-pad ,x ',(map some-padding (shape x))
                 ',(pick '(constant constant constant edge reflect wrap))
                 ,(constant (type x))))
  (4 (let* ((specs (some-specs x))
            (part (emit! `(morph-index ,x ,@specs))))
       `(morph-set ,x ,(case (below 3)
                         ((0) (constant (type x)))
                         ((1) (emit! `(morph+ ,part ,(same-shape part))))
                         (else (leaf (thinned (shape part)) (some-type))))
                   ,@specs)))
  (1 `(morph-tile ,x ',(map (lambda (_) (pick '(1 1 2 3))) (shape x))))
  (2 `(morph-roll ,x ,(- (detail-below 15) 7)
                  #:axis ,(and (chance 0.8) (some-axis x))))
  (2 (when (< (rank x) 2) (decline))
     `(,(pick '(morph-tril morph-triu)) ,x ,(- (detail-below 5) 2)))
  (1 `(morph-diag ,(emit! `(morph-flatten ,x)) ,(between -2 2)))
  (2 (let ((axis (below (1- (rank x))))
           (step (between 1 3)))
       `(morph-overlap-add ,x ,(+ (* step (extent x axis)) (last (shape x)))
                           #:step ,step #:axis ,axis))))

(define (row-axes x)
  (if (and (> (rank x) 0) (chance 0.5)) (list (1- (rank x))) (some-axes x)))

(define (kept operator x axes)
  (emit! `(,operator ,x #:axis ',axes #:keepdims? #t)))

(define-moves reduction-moves (x)
  (12 `(,(pick '(morph-sum morph-sum morph-sum morph-mean morph-max morph-min
                 morph-var morph-prod morph-any morph-all))
        ,x #:axis ',(some-axes x) #:keepdims? ,(chance 0.4)))
  (2 `(,(pick '(morph-argmax morph-argmin)) ,x #:axis ,(some-axis x)
       #:keepdims? ,(chance 0.4)))
  (5 `(,(pick '(morph+ morph- morph* morph-maximum morph=))
       ,(if (chance 0.7) x (same-shape x))
       ,(kept (pick '(morph-sum morph-mean morph-max morph-min)) x
              (row-axes x))))
  ;; Softmax
  (3 (let* ((axes (row-axes x))
            (e (emit! `(morph-exp
                        ,(emit! `(morph- ,x ,(kept 'morph-max x axes)))))))
       `(morph/ ,e ,(kept 'morph-sum e axes))))
  ;; Layer normalization
  (2 (let* ((axes (row-axes x))
            (centred (emit! `(morph- ,x ,(kept 'morph-mean x axes))))
            (spread (kept 'morph-mean (emit! `(morph-square ,centred)) axes)))
       `(morph/ ,centred
                ,(emit! `(morph-sqrt ,(emit! `(morph+ ,spread 0.5))))))))

(define moves
  (append elementwise-moves view-moves assembly-moves reduction-moves))

;;; Programs

(define (move! x)
  (let ((new (emit! ((pick-weighted moves) x))))
    ;; Emptiness spreads to all that follows, so it is kept rare.
    (when (and (memv 0 (shape new)) (not (memv 0 (shape x))) (chance 0.75))
      (decline))
    new))

(define (grow! tips)
  "Emit a move, and return the new list of the TIPS: the unused results."
  (let* ((x (if (chance 0.8) (car tips) (twin-of (pick (step-names)))))
         (new (attempt (lambda () (move! x)))))
    (if new
        (cons new (delq x tips))
        (grow! tips))))

(define (random-program seed variation)
  "Return a program, and the list of the names of its roots.  Programs with one
SEED and another VARIATION mostly differ only in details."
  (define size
    (case (modulo seed 16)
      ((3 11) (+ 300 (modulo (* seed 7919) 5000)))
      ((7) (+ 10000 (modulo (* seed 7919) 70000)))
      (else #f)))
  (build-program
   seed variation (if size (+ 20000 (* 2 size)) 3000)
   (lambda ()
     (parameterize ((data-seed (below 100000)))
       (let* ((start (let retry ()
                       (or (attempt
                            (lambda () (leaf (some-shape size) (some-type))))
                           (retry))))
              (tips (fold (lambda (_ tips) (grow! tips))
                          (list start)
                          (iota (between 1 (if size 5 10))))))
         (delete-duplicates
          (append tips (filter (lambda (_) (chance 0.04)) (step-names)))))))))
