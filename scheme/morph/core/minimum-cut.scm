;;; The minimum cut of a network, by Ford and Fulkerson's method.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph core minimum-cut)
  #:use-module (morph core records)
  #:use-module ((srfi srfi-1) #:select (fold))
  #:export (make-vertex
            connect!
            minimum-cut!))

(define-record-type <vertex>
  (new-vertex edges)
  vertex?
  (edges vertex-edges set-vertex-edges!))

;; ROOM is the capacity that the flow has left, and BACK the opposite edge.
(define-record-type <edge>
  (make-edge target room back)
  edge?
  (target edge-target)
  (room edge-room set-edge-room!)
  (back edge-back set-edge-back!))

(define (make-vertex)
  (new-vertex '()))

(define (connect! from to capacity)
  "Add an edge between two vertices.  Its CAPACITY may be +inf.0."
  (let* ((back (make-edge from 0 #f))
         (edge (make-edge to capacity back)))
    (set-edge-back! back edge)
    (set-vertex-edges! from (cons edge (vertex-edges from)))
    (set-vertex-edges! to (cons back (vertex-edges to)))))

(define (fill! path)
  (let ((flow (apply min (map edge-room path))))
    (define (widen! edge change)
      (set-edge-room! edge (+ (edge-room edge) change)))
    (for-each (lambda (edge)
                (widen! edge (- flow))
                (widen! (edge-back edge) flow))
              path)))

(define (minimum-cut! sources sink)
  "Return the test of whether a vertex stays with the list SOURCES when they are
parted from SINK by the cheapest cut, which must be finite.  Of several such
cuts, it is the nearest to them."
  ;; The vertices that can no longer reach the sink.
  (define parted (make-hash-table))
  (define (part! vertex path) (hashq-set! parted vertex #t))
  (define (drain! source)
    ;; From each vertex that has been reached to the edges that lead to it.
    (define paths (make-hash-table))
    (define (spread vertex found)
      (fold (lambda (edge found)
              (let ((target (edge-target edge)))
                (cond ((or (zero? (edge-room edge)) (hashq-ref paths target)
                           (hashq-ref parted target))
                       found)
                      (else (hashq-set! paths target
                                        (cons edge (hashq-ref paths vertex)))
                            (cons target found)))))
            found (vertex-edges vertex)))
    (hashq-set! paths source '())
    (let search ((vertices (list source)))
      (cond ((hashq-ref paths sink) => (lambda (path)
                                         (fill! path)
                                         (drain! source)))
            ((pair? vertices) (search (fold spread '() vertices)))
            (else (hash-for-each part! paths)))))
  (for-each drain! sources)
  (lambda (vertex) (hashq-ref parted vertex)))
