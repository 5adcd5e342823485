;;; Public procedures: the losses that networks are trained on.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops losses)
  #:use-module (morph core dtypes)
  #:use-module (morph core errors)
  #:use-module (morph core shapes)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph coerce)
  #:use-module (morph graph node)
  #:use-module (morph ops arguments axes)
  #:use-module (morph ops elementwise)
  #:use-module (morph ops indexing indices)
  #:use-module (morph ops random parameters)
  #:use-module (morph ops reductions)
  #:use-module (morph ops reductions common)
  #:use-module ((morph primitives alias) #:select (stop-gradient))
  #:use-module ((morph primitives map) #:select (cast))
  #:use-module ((morph primitives view) #:select (reshape))
  #:use-module (srfi srfi-1)
  #:export (morph-cross-entropy))

(define (probabilities? labels logits)
  "Return true if LABELS has a probability for each of LOGITS, and false if it
has a class for each row."
  (let ((same? (shape=? (shape-of labels) (shape-of logits))))
    (cond ((and same? (positive? (rank-of logits))
                (eq? (dtype-kind (dtype-of labels)) 'float)))
          ((and (= (rank-of logits) (1+ (rank-of labels)))
                (every = (shape-list labels) (shape-list logits)))
           #f)
          (else (raise-morph-error
                 'shape "labels of shape ~a do not match logits of shape ~a: \
each row needs one integer, or a float for each class"
                 (shape-list labels) (shape-list logits)
                 #:hint (and same? "morph-argmax turns one-hot rows into \
labels"))))))

(define (row-losses logits labels soft? smoothing)
  "Return the cross-entropy of each row.  LABELS are probabilities if SOFT?."
  (let* ((axis (1- (rank-of logits)))
         (axes (list axis))
         (top (stop-gradient
               (restore-axes (reduce-from -inf.0 'max logits axes) axes)))
         (shifted (morph- logits top))
         ;; Adding TOP to the logarithm first would round a small loss away.
         (total (log-of-weights (morph-exp shifted) axes)))
    (define (of-classes)
      (let* ((column (reshape labels (with-entry (shape-of logits) axis 1)))
             (chosen (gather-selection logits (select-along logits column axis)
                                       'strict)))
        (morph+ total (reshape (morph- top chosen) (shape-of labels)))))
    (define (of-probabilities)
      (let ((p (cast labels (dtype-of logits)))
            (surprises (morph- (restore-axes total axes) shifted)))
        ;; A class that is ruled out costs nothing unless it is expected.
        (morph-sum (morph* p (morph-where (morph-and (morph= p 0)
                                                     (morph-isinf surprises))
                                          0 surprises))
                   #:axis axis)))
    (let ((losses (if soft? (of-probabilities) (of-classes))))
      (if (and (number? smoothing) (zero? smoothing))
          losses
          (let ((share (cast smoothing (dtype-of logits))))
            (morph+ (morph* (morph- 1 share) losses)
                    (morph* share (morph- total (morph-mean shifted
                                                            #:axis axis)))))))))

(define-operation (morph-cross-entropy logits labels #:key ignore (smoothing 0))
  "Return a loss for each row of @var{logits}, along the last axis: minus the
logarithm of its softmax at the index that @var{labels} has for that row, or
weighted by @var{labels} if those are floats in the shape of @var{logits}.  A
row whose label is @var{ignore} has the loss 0.  The share @var{smoothing} of
each label is spread evenly over all classes."
  (let* ((logits (->real-morphism logits))
         (labels (->indices labels))
         (soft? (probabilities? labels logits))
         (smoothing (->parameter-within smoothing #() "#:smoothing" 0 1
                                        "from 0 to 1")))
    (when (and ignore soft?)
      (raise-morph-error 'value "#:ignore needs labels that are classes"
                         #:hint "a row of zeros has no loss"))
    (call-in-floats
     logits
     (lambda (logits)
       (if ignore
           (let ((ignored (morph= labels
                                  (cast (check-integer ignore "#:ignore")
                                        's64))))
             (morph-where ignored 0
                          (row-losses logits (morph-where ignored 0 labels) #f
                                      smoothing)))
           (row-losses logits labels soft? smoothing))))))
