;;; Two networks that sort pictures of 28 by 28 into ten classes, for train.scm.
;;;
;;; A network is two alists of arrays: its weights, which are learned, and the
;;; running averages of batch norm.  A procedure for logits takes those, a
;;; matrix of bytes with one picture to a row, and whether this is training.  It
;;; returns the logits and the next averages.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (networks)
  #:use-module (morph)
  #:use-module (srfi srfi-11)
  #:export (new-dense
            dense-logits
            new-convolutional
            convolutional-logits))

(define (draw inputs . shape)
  "Return first weights of SHAPE, for outputs that each sum over INPUTS."
  (morph* (/ (sqrt inputs)) (morph-normal shape #:dtype 'f32)))

(define (filled count value)
  (morph-full (list count) value #:dtype 'f32))

(define (pixels bytes)
  (morph* (morph-cast bytes 'f32) 1/255))

(define (named arrays name layer)
  (assoc-ref arrays (string-append name layer)))

(define (linear weights layer x)
  (morph+ (morph-matmul x (named weights "w" layer)) (named weights "b" layer)))

;;; Dense

(define (new-dense)
  (values `(("w1" . ,(draw 784 784 256)) ("b1" . ,(filled 256 0))
            ("w2" . ,(draw 256 256 10)) ("b2" . ,(filled 10 0)))
          '()))

(define (dense-logits weights averages bytes training?)
  (values (linear weights "2" (morph-relu (linear weights "1" (pixels bytes))))
          averages))

;;; Convolutional

(define (new-convolutional)
  (values `(("w1" . ,(draw 9 16 1 3 3))
            ("gain1" . ,(filled 16 1)) ("b1" . ,(filled 16 0))
            ("w2" . ,(draw (* 16 9) 32 16 3 3))
            ("gain2" . ,(filled 32 1)) ("b2" . ,(filled 32 0))
            ("w3" . ,(draw (* 32 7 7) (* 32 7 7) 10)) ("b3" . ,(filled 10 0)))
          `(("mean1" . ,(filled 16 0)) ("variance1" . ,(filled 16 1))
            ("mean2" . ,(filled 32 0)) ("variance2" . ,(filled 32 1)))))

(define (block weights averages layer x training?)
  "Return the images X convolved, normalized, pooled to half their width and
rectified; and the next averages of this LAYER."
  (define (given name)
    (and (not training?) (named averages name layer)))
  (define (moved name value)
    (cons (string-append name layer)
          (morph+ (morph* 0.9 (named averages name layer)) (morph* 0.1 value))))
  (define-values (y mean variance)
    (morph-batch-norm (morph-conv x (named weights "w" layer) #:padding 1)
                      #:weight (named weights "gain" layer)
                      #:bias (named weights "b" layer)
                      #:mean (given "mean") #:variance (given "variance")))
  (values (morph-relu (morph-pool 'max y 2))
          (list (moved "mean" mean) (moved "variance" variance))))

(define (convolutional-logits weights averages bytes training?)
  (let*-values (((x) (morph-reshape (pixels bytes) '(-1 1 28 28)))
                ((x first) (block weights averages "1" x training?))
                ((x second) (block weights averages "2" x training?))
                ((x) (morph-reshape x (list -1 (* 32 7 7)))))
    (values (linear weights "3" (if training? (morph-dropout x 1/4) x))
            (append first second))))
