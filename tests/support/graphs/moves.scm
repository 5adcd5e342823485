;;; The moves that random programs are made of.
;;;
;;; To cover another operation, define it in a reference module and add a move
;;; here.  If it is continuous, give it a rule in (support graphs drift) too.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (support graphs moves)
  #:use-module (srfi srfi-1)
  #:use-module (support graphs arrays)
  #:use-module (support graphs builder)
  #:use-module (support graphs operands)
  #:export (all-moves
            planning-moves))

;; A move has a weight, and makes a form from the name of a step.  It may emit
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

(define (some-padding _)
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

(define (other-factor x shape)
  (operand-like x (lambda (other) (equal? other shape)) shape))

(define (free-extent x inner)
  "Return an extent for X's other factor that keeps the reference quick."
  (let ((extent (if (chance 0.3) (between 16 70) (small-extent))))
    (when (> (* extent (max inner (apply * (shape x)))) 150000)
      (decline))
    extent))

(define (some-product x)
  (let* ((inner (extent x (if (zero? (rank x)) (decline) (1- (rank x)))))
         (batch (thinned (drop-right (shape x) (min 2 (rank x))))))
    `(morph-matmul ,x ,(other-factor
                        x (if (chance 0.15)
                              (list inner)
                              `(,@batch ,inner ,(free-extent x inner)))))))

(define (some-contraction x)
  (let* ((paired (shuffled (some-axes x)))
         (count (below (1+ (length paired))))
         (extents (map (lambda (axis) (extent x axis)) paired))
         (order (shuffled (iota (1+ (length paired)))))
         (places (map (lambda (k) (list-index (lambda (j) (= j k)) order))
                      (iota (length paired))))
         (all (append extents (list (free-extent x 1)))))
    `(morph-contract
      ,x ,(other-factor x (map (lambda (k) (list-ref all k)) order))
      #:contracting '(,(drop paired count) ,(drop places count))
      #:batch '(,(take paired count) ,(take places count)))))

(define (some-convolution x)
  (when (or (< (rank x) 3) (memv 0 (shape x)))
    (decline))
  (let ((taps (map (lambda (_) (between 1 3)) (drop (shape x) 2))))
    `(morph-conv ,x ,(other-factor x (cons* (between 1 8) (extent x 1) taps))
                 #:stride ,(between 1 2) #:padding ,(below 2))))

(define (some-scan x)
  (let ((axis (some-axis x)))
    `(,@(pick '((morph-cumsum) (morph-cumsum) (morph-scan 'max)
                (morph-scan 'min)))
      ,x #:axis ,axis #:reverse? ,(chance 0.3) #:exclusive? ,(chance 0.2)
      #:carry ,(and (chance 0.25)
                    (other-factor x (remove-at (shape x) axis))))))

(define (some-sort x)
  `(,(pick '(morph-sort morph-sort morph-argsort)) ,x #:axis ,(some-axis x)
    #:descending? ,(chance 0.4)))

(define (indices-into x axis shape)
  "Return a step of SHAPE whose integers lie along AXIS of X, from either end."
  (let ((n (if (zero? (extent x axis)) (decline) (extent x axis)))
        (integers (leaf shape (pick '(s64 s64 s32)))))
    (emit! `(morph- ,(emit! `(morph-modulo ,(emit! `(morph* ,integers 997))
                                           ,(* 2 n)))
                    ,n))))

(define (lines-like x axis)
  (replace-at (shape x) axis (pick (list (extent x axis) (small-extent)))))

(define-moves bare-kernel-moves (x)
  (6 (some-product x))
  (3 (some-contraction x))
  (4 (some-convolution x))
  (6 (some-scan x))
  (3 (some-sort x))
  (3 (let ((axis (some-axis x))
           (shape (list-tabulate (below 3) (lambda (_) (small-extent)))))
       `(morph-take ,x ,(indices-into x axis shape) #:axis ,axis)))
  (2 (let ((axis (some-axis x)))
       `(morph-take-along ,x ,(indices-into x axis (lines-like x axis))
                          #:axis ,axis)))
  (3 (let* ((axis (some-axis x))
            (lines (lines-like x axis)))
       `(morph-put-along ,x ,(indices-into x axis lines)
                         ,(other-factor x (thinned lines))
                         #:axis ,axis #:combine ',(pick '(set add))))))

(define (maybe-mapped x)
  (if (chance 0.7) (emit! ((pick-weighted elementwise-moves) x)) x))

;; Kernels other than the fused one.  A map on either side of one may become its
;; prologue or epilogue.
(define-moves kernel-moves (x)
  (12 ((pick-weighted bare-kernel-moves) x))
  (18 ((pick-weighted elementwise-moves)
       (emit! ((pick-weighted bare-kernel-moves) (maybe-mapped x))))))

(define (some-move-twice x)
  (twice (lambda () (emit! ((pick-weighted all-moves) x)))))

;; Two terms that are common, or that differ only in a constant or an offset.
(define-moves repeating-moves (x)
  (6 `(,(pick '(morph+ morph- morph-maximum)) ,@(some-move-twice x))))

;; What the planner works hardest on: loops that split, and rows.
(define-moves planning-moves (x)
  (6 `(morph-reshape ,x ',(regrouped (shape x))))
  (5 `(morph-transpose ,x ',(shuffled (iota (rank x)))))
  (8 `(,(pick '(morph+ morph- morph*)) ,x ,(partner x)))
  (5 `(morph-index ,x ,@(some-specs x)))
  (2 `(morph-modulo ,x ,(+ 5 (detail-below 9))))
  (4 `(,(pick '(morph-sum morph-max)) ,x #:axis ',(some-axes x)
       #:keepdims? ,(chance 0.4)))
  (6 `(morph- ,(same-shape x)
              ,(emit! `(,(pick '(morph-sum morph-max)) ,x #:axis ',(some-axes x)
                        #:keepdims? ,(chance 0.7)))))
  (20 ((pick-weighted (pick (list view-moves view-moves assembly-moves
                                  reduction-moves kernel-moves
                                  repeating-moves)))
       x)))

(define all-moves
  (append elementwise-moves view-moves assembly-moves reduction-moves
          kernel-moves repeating-moves))
