;;; Gather, scatter and the dynamic slices, on StableHLO's published cases.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (ice-9 match)
             (morph)
             (srfi srfi-1)
             (support harness)
             (support stablehlo))

(define (keywords param . names)
  (append-map (lambda (name) (list (symbol->keyword name) (param name))) names))

(test-stablehlo "gather"
  (lambda (inputs param)
    (apply morph-gather
           (append inputs
                   (keywords param 'offset-dims 'collapsed-slice-dims
                             'start-index-map 'index-vector-dim 'slice-sizes
                             'operand-batching-dims
                             'start-indices-batching-dims)))))

(test-stablehlo "take"
  (match-lambda*
    (((x indices) param)
     (let ((extent (vector-ref (morph-shape x) (param 'axis))))
       (morph-take x (morph-where (morph< indices 0) (morph+ indices extent)
                                  indices)
                   #:axis (param 'axis) #:out-of-range 'fill)))))

(for-each
 (lambda (file)
   (test-stablehlo file
     (lambda (inputs param)
       (apply morph-scatter
              (append inputs
                      (list #:combine (match (param 'update-computation)
                                        ('replace 'set)
                                        (other other))
                            #:unique? (param 'unique-indices))
                      (keywords param 'update-window-dims 'inserted-window-dims
                                'scatter-dims-to-operand-dims 'index-vector-dim
                                'input-batching-dims
                                'scatter-indices-batching-dims))))))
 '("scatter" "scatter-add" "scatter-mul" "scatter-max" "scatter-min"))

(test-stablehlo "dynamic-slice"
  (lambda (inputs param)
    (morph-dynamic-slice (car inputs) (cdr inputs) (param 'slice-sizes))))

(test-stablehlo "dynamic-update-slice"
  (match-lambda*
    (((x update . starts) _) (morph-dynamic-update-slice x update starts))))
