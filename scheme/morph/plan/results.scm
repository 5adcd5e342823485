;;; Which values a plan keeps, and how they reach their morphisms.
;;;
;;; Beside the roots, a plan keeps a value that an earlier plan has computed and
;;; dropped, and that a new expression now builds on: such a value is the state
;;; of a loop, which would otherwise be computed from its beginning every time.
;;; The earlier plan then regrets its omission, and keeps the value itself.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph plan results)
  #:use-module (ice-9 match)
  #:use-module (morph core dtypes)
  #:use-module (morph core extension)
  #:use-module (morph core records)
  #:use-module (morph core shapes)
  #:use-module (morph core size)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph node)
  #:use-module (morph graph results)
  #:use-module (morph plan groups)
  #:use-module (morph plan layouts)
  #:use-module (morph plan template)
  #:use-module (morph plan values)
  #:use-module (srfi srfi-1)
  #:export (small-enough
            choose-results!
            result-storage-slot result-buffer
            omissions
            deliver!))

;; The node in SLOT gets the storage in STORAGE-SLOT.  With a SIBLING number,
;; that node has several results, and the one with that number gets it.
;; STRIDES and WEIGHT are #f if its shape has run-time lengths.
(define-record-type <result>
  (make-result slot sibling storage-slot strides hash weight private? buffer)
  result?
  (slot result-slot)
  (sibling result-sibling)
  (storage-slot result-storage-slot)
  (strides result-strides)
  (hash result-hash)
  (weight result-weight)
  ;; Whether no other result has the same storage.
  (private? result-private? set-result-private?!)
  (buffer result-buffer))

(%declare-record! <result>)

;; A value is kept unasked only if it has at most this many elements, or as many
;; as the largest array that the plan stores anyway: a broadcast that was fused
;; away may be enormous.
(define small-enough (* 1024 1024))

(define (below-reshapes value)
  (if (eq? (value-kind value) 'reshape)
      (below-reshapes (car (value-operands value)))
      value))

(define (work? value)
  (and (symbol? (value-dtype value))
       (case (value-kind value)
         ((map reduce assemble fold call) #t)
         ;; A copy between devices, or a floating value that a device has
         ;; computed, can be kept only as the storage of a place node.
         ((reshape) (and (eq? (kind-of (value-node value)) 'place)
                         (work? (below-reshapes value))))
         (else #f))))

(define (keepable-test graph)
  "Return the test of whether a value of GRAPH is small enough to keep unasked."
  (define (size value) (present-value (value-size value)))
  (define largest
    (fold (lambda (value largest)
            (if (and (memq (value-kind value) '(leaf call result assemble fold))
                     (> (size value) (present-value largest)))
                (value-size value)
                largest))
          0 (graph-values graph)))
  (lambda (value)
    (or (<= (value-size value) small-enough) (<= (value-size value) largest))))

(define (loop-states graph)
  "Return the values that an earlier plan computed and dropped, and that GRAPH
builds on."
  (define keepable? (keepable-test graph))
  (define (state? value)
    (and (value-computed? value) (keepable? value)))
  (define (below value)
    (if (state? value) '() (value-operands value)))
  (reverse (filter state?
                   (graph-nodes (map second (graph-roots graph)) below))))

(define (note-sharing! results)
  (let ((owners (make-hash-table)))
    (for-each (lambda (result)
                (let ((owner (hashv-ref owners (result-storage-slot result))))
                  (when owner
                    (set-result-private?! owner #f)
                    (set-result-private?! result #f))
                  (hashv-set! owners (result-storage-slot result) result)))
              results)
    results))

(define (choose-results! graph for-later?)
  "Give buffers to the values of GRAPH that are kept, and return their results:
first one for each root, and then, if FOR-LATER?, those that later plans want."
  (define (new-buffer value dtype shape blame)
    (make-plan-buffer 'result (value-device value) dtype (shape-size shape)
                      blame
                      (add-literal! (graph-frame graph) #f)))

  (define* (buffer! value #:optional (blame (value-slot value)))
    (cond ((eq? (value-kind value) 'reshape)
           (buffer! (car (value-operands value)) blame))
          ((eq? (value-kind value) 'result)
           (list-ref (buffer! (car (value-operands value)))
                     (value-params value)))
          ((value-buffer value))
          (else
           (let ((dtype (value-dtype value)))
             (set-value-buffer! value
                                (if (pair? dtype)
                                    (map (lambda (type)
                                           (new-buffer value (car type)
                                                       (cdr type)
                                                       blame))
                                         dtype)
                                    (new-buffer value dtype (value-shape value)
                                                blame)))
             (value-buffer value)))))

  (define* (result slot sibling buffer stored #:optional order)
    (define (unpermuted entries)
      (if order (shape-select entries (inverse-order order)) entries))
    (let ((shape (unpermuted stored))
          (strides (and (not (has-sizes? stored))
                        (unpermuted (contiguous-strides stored))))
          (dtype (buffer-dtype buffer)))
      (make-result slot sibling (buffer-place buffer) strides
                   (%layout-hash dtype shape strides)
                   (and strides
                        (min (dtype-bytes dtype (shape-size shape)) (ash 1 58)))
                   #t buffer)))

  (define (results-of value)
    (append-map
     (lambda (slot)
       (if (pair? (value-dtype value))
           (map (lambda (buffer type sibling)
                  (result slot sibling buffer (cdr type)))
                (buffer! value) (value-dtype value)
                (iota (length (value-dtype value))))
           (list (result slot #f (buffer! value) (value-shape value)))))
     (value-slots value)))

  (note-sharing!
   (append (map-in-order (match-lambda
                           ((slot value order)
                            (result slot #f (buffer! value) (value-shape value)
                                    order)))
                         (graph-roots graph))
           (if for-later?
               (append-map results-of
                           (append (loop-states graph)
                                   (filter (compose pair? value-dtype)
                                           (graph-values graph))))
               '()))))

(define (omissions graph results)
  "Return one for each node that GRAPH's plan computes and does not keep."
  (let ((kept (make-hash-table))
        (keepable? (keepable-test graph)))
    (for-each (lambda (result) (hashv-set! kept (result-slot result) #t))
              results)
    (append-map (lambda (value)
                  (filter-map (lambda (slot)
                                (and (not (hashv-ref kept slot))
                                     (make-omission slot
                                                    (and (keepable? value) 0))))
                              (value-slots value)))
                (filter work? (graph-values graph)))))

(define (deliver! results dropped frame)
  "After a run on FRAME, give the nodes their RESULTS, and mark the DROPPED."
  (%deliver! results dropped frame))
