;;; The sharding rules of the primitives that move elements by position: view,
;;; reshape, assemble and fold.  Each position reads the box that its own comes
;;; from, so only elements that change their owner are sent.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph sharding windows)
  #:use-module (ice-9 match)
  #:use-module (morph graph node)
  #:use-module (morph primitives arithmetic)
  #:use-module (morph primitives assemble)
  #:use-module (morph primitives view)
  #:use-module (morph sharding boxes)
  #:use-module (morph sharding labels)
  #:use-module (morph sharding mesh)
  #:use-module (morph sharding shards)
  #:use-module (srfi srfi-1)
  #:export (view-rule
            reshape-rule
            assemble-rule
            fold-rule))

;;; Between a window's boxes and its array's

(define (step-along walk axis)
  (or (assv-ref walk axis) 0))

(define (first-index box walks starts)
  "Return the array's index of the first element of a window's BOX."
  (map (lambda (start axis)
         (apply + start (map (lambda (range walk)
                               (* (range-start range) (step-along walk axis)))
                             box walks)))
       starts (iota (length starts))))

(define (reach box walks starts)
  "Return the least box of the array that holds a window's BOX."
  (map (lambda (first axis)
         (let ((moves (map (lambda (range walk)
                             (* (1- (range-count range))
                                (step-along walk axis)))
                           box walks)))
           (if (box-empty? box)
               '(0 . 0)
               (range-between (apply + first (filter negative? moves))
                              (apply + first 1 (filter positive? moves))))))
       (first-index box walks starts) (iota (length starts))))

(define (steps-within range others step)
  "Return the range of counts of STEP that take some of OTHERS into RANGE."
  (let ((low (/ (- (range-start range) (1- (range-end others))) step))
        (high (/ (- (1- (range-end range)) (range-start others)) step)))
    (range-between (ceiling (min low high)) (1+ (floor (max low high))))))

(define (landing box shape walks starts)
  "Return a box of the window of SHAPE that has all its elements in the array's
BOX, or #f if there are none."
  (define whole (whole-box shape))
  (define (narrowed own walk)
    (let ((others (reach (map (lambda (range axis)
                                (if (= axis own) '(0 . 1) range))
                              whole (iota (length whole)))
                         walks starts)))
      (fold (match-lambda*
              (((_ . 0) line) line)
              (((axis . step) line)
               (and line
                    (box-overlap line
                                 (list (steps-within (list-ref box axis)
                                                     (list-ref others axis)
                                                     step))))))
            (list (list-ref whole own)) walk)))
  (and (not (box-empty? whole))
       (not (box-empty? box))
       (let ((lines (map narrowed (iota (length walks)) walks)))
         (and (every identity lines)
              (let ((part (concatenate lines)))
                (and (box-overlap box (reach part walks starts)) part))))))

;;; Views

(define (view-rule mesh node operands starts)
  (define x (car operands))
  (define walks (cdr (params-of node)))
  (define (label axis)
    ;; Sliding windows have two walks along an axis; the first counts them.
    (let ((along (filter (lambda (own) (assv axis (list-ref walks own)))
                         (iota (rank-of node)))))
      (cond ((find (lambda (own) (> (extent-of node own) 1)) along))
            ((pair? along) (car along))
            (else #f))))
  (define labels (map label (iota (rank-of x))))
  (define-values (names misfit) (assign-labels operands (list labels)))
  (define (window read box-of)
    (define (source position)
      (reach (box-of position) walks starts))
    (map-shards (lambda (position part)
                  (let ((box (box-of position)))
                    (if (box-empty? box)
                        (zeros (dtype-of x) (box-shape box))
                        (make-view part (box-shape box) walks
                                   (relative-to (source position)
                                                (first-index box walks
                                                             starts))))))
                mesh (read x source)))
  ;; One index of a sharded axis goes to every position.
  (by-windows mesh node (label-axes names (iota (rank-of node)))
              (and (any (lambda (name label)
                          (and name label
                               (not (eq? name (assv-ref names label)))))
                        (axes-of x) labels)
                   misfit)
              window))

;;; Reshapes.  A sharded axis, with those after it up to the next, is a run of
;;; rows, and must start where an axis of the result does.

(define (size-between x start end)
  (apply * (map (lambda (axis) (extent-of x axis)) (iota (- end start) start))))

(define (axis-starting-with x axis node)
  "Return NODE's axis that has as many rows before it as X's AXIS, or #f."
  (and (positive? (size-of x))
       (> (extent-of x axis) 1)
       (find (lambda (own)
               (and (> (extent-of node own) 1)
                    (= (size-between node 0 own) (size-between x 0 axis))))
             (iota (rank-of node)))))

(define (row-sizes x axes)
  "Return the number of elements in a row of each run of X that starts at AXES."
  (map (lambda (axis next) (size-between x (1+ axis) next))
       axes (cdr (append axes (list (rank-of x))))))

(define (flat-box x box axes)
  "Return X's BOX for when its runs that start at AXES, and all that is before
them, are each one axis."
  (cons (cons 0 (size-between x 0 (if (null? axes) (rank-of x) (car axes))))
        (map (lambda (axis size)
               (match (list-ref box axis)
                 ((start . count) (cons (* start size) (* count size)))))
             axes (row-sizes x axes))))

(define (rows-covering x flat axes)
  "Return the least box of X whose flat-box holds FLAT."
  (let ((rows (map (lambda (axis range size)
                     (cons axis
                           (if (zero? (range-count range))
                               '(0 . 0)
                               (range-between
                                (quotient (range-start range) size)
                                (ceiling-quotient (range-end range) size)))))
                   axes (cdr flat) (row-sizes x axes))))
    (map (lambda (range axis) (or (assv-ref rows axis) range))
         (whole-box (shape-of x)) (iota (rank-of x)))))

(define (reshape-rule mesh node operands argument)
  (define x (car operands))
  (define labels
    (map (lambda (name axis) (and name (axis-starting-with x axis node)))
         (axes-of x) (iota (rank-of x))))
  (define-values (names misfit) (assign-labels operands (list labels)))
  (define axes (label-axes names (iota (rank-of node))))
  (define (shards read)
    (define runs (filter (lambda (axis) (list-ref labels axis))
                         (iota (rank-of x))))
    (define (box-of position)
      (mesh-box mesh axes (shape-of node) position))
    (define (wanted position)
      (flat-box node (box-of position) (filter identity labels)))
    (define (source position)
      (rows-covering x (wanted position) runs))
    (define (local position part)
      (let ((held (flat-box x (source position) runs)))
        (reshape (if (equal? held (wanted position))
                     part
                     (cut-box (reshape part (box-shape held)) (wanted position)
                              held))
                 (box-shape (box-of position)))))
    (list (map-shards local mesh (read x source))))
  (make-split (list axes) misfit shards #f))

;;; Writing into windows

(define (writing-rule mesh node operands starts write)
  "Return the split of NODE, which is (WRITE shape base pieces) as for
make-assemble."
  (define base (and (second (params-of node)) (car operands)))
  (define pieces (pieces-of operands (params-of node) starts))
  (define (piece-labels piece)
    (map (lambda (walk) (and (pair? walk) (caar walk))) (second piece)))
  (define-values (names misfit)
    (assign-labels (append (if base (list base) '()) (map first pieces))
                   (append (if base (list (iota (rank-of node))) '())
                           (map piece-labels pieces))))
  (define (window read box-of)
    (define (part-of piece position)
      (match piece
        ((x walks starts)
         (landing (box-of position) (shape-of x) walks starts))))
    ;; Windows that overlap, or interleave, spill over a position's box.
    (define (canvas position)
      (fold (lambda (piece box)
              (match (part-of piece position)
                (#f box)
                (part (box-hull box (apply reach part (cdr piece))))))
            (box-of position) pieces))
    (define (read-piece piece)
      (read (first piece)
            (lambda (position)
              (or (part-of piece position)
                  (map (const '(0 . 0)) (second piece))))))
    (define (local position base . parts)
      (let* ((box (box-of position))
             (canvas (canvas position))
             (blank (zeros (dtype-of node) (box-shape canvas)))
             (own (filter-map
                   (lambda (piece x)
                     (and=> (part-of piece position)
                            (lambda (part)
                              (list x (second piece)
                                    (relative-to canvas
                                                 (apply first-index part
                                                        (cdr piece)))))))
                   pieces parts)))
        (cut-box (if (null? own)
                     (or base blank)
                     (write (box-shape canvas)
                            (or base (and (not (equal? canvas box)) blank))
                            own))
                 box canvas)))
    (let ((bases (if base (read base canvas) (map not (own-positions mesh)))))
      (apply map-shards local mesh bases (map-in-order read-piece pieces))))
  (by-windows mesh node (label-axes names (iota (rank-of node))) misfit window))

(define (assemble-rule mesh node operands starts)
  (writing-rule mesh node operands starts make-assemble))

(define (fold-rule mesh node operands starts)
  (writing-rule mesh node operands starts add-pieces))
