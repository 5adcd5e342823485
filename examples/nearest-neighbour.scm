;;; Classify Fashion-MNIST's test images by their nearest training image.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile nearest-neighbour.scm [FOLDER]
;;; FOLDER holds the data set's four .gz files, by default where Debian's
;;; package dataset-fashion-mnist puts them.  They are Zalando Research's, from
;;; https://github.com/zalandoresearch/fashion-mnist.

(add-to-load-path (dirname (current-filename)))

(use-modules (fashion-mnist)
             (morph)
             (morph operators)
             (script)
             (ice-9 format)
             (srfi srfi-1))

(answer-help (current-filename))

(define folder
  (if (pair? (cdr (command-line))) (cadr (command-line)) default-folder))

(define batch-size 1000)

(define (nearest-rows queries training)
  "Return the list of the row of TRAINING that is nearest each row of QUERIES."
  ;; |q - t|^2 = |q|^2 + |t|^2 - 2 q.t, and |q|^2 is the same for every t.
  ;; Products of bytes are summed in s32, so the distances are exact.
  (define squares
    (realize (morph-contract training training #:dtype 's32
                             #:contracting '((1) (1)) #:batch '((0) (0)))))
  (define (nearest batch)
    (let ((products (morph-contract batch training #:dtype 's32
                                    #:contracting '((1) (1)))))
      (morph-argmin (morph- squares (morph* 2 products)) #:axis 1)))
  (define total (vector-ref (morph-shape queries) 0))
  (define starts (iota (ceiling-quotient total batch-size) 0 batch-size))
  (call-with-progress (length starts)
    (lambda (advance)
      (append-map (lambda (start)
                    (let* ((end (min total (+ start batch-size)))
                           (batch (at queries (start : end)))
                           (rows (morph->list (nearest batch))))
                      (advance)
                      rows))
                  starts))))

(with-plain-errors
 (let* ((start (get-internal-real-time))
        (training (read-images folder "train"))
        (labels (morph->srfi-4 (read-labels folder "train")))
        (queries (read-images folder "t10k"))
        (answers (morph->list (read-labels folder "t10k")))
        (guesses (map (lambda (row) (u8vector-ref labels row))
                      (nearest-rows queries training))))
   (format #t "~a of ~a right, in ~,2f seconds~%"
           (count = guesses answers) (length answers) (seconds-since start))))
