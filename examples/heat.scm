;;; Let heat spread over a plate whose surroundings stay at 0, and draw it.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile heat.scm [MATRIX.csv|.npy] [PICTURE.png|.svg]
;;;        mpirun -np N guile heat.scm --mpi ...
;;; The matrix holds the first temperatures.  By default the data are made up:
;;; two hot patches.  With --mpi, each rank has a band of the plate's rows.

(add-to-load-path (dirname (current-filename)))

(use-modules (morph)
             (morph mpi)
             (morph operators)
             (morph plot)
             (script)
             (ice-9 format)
             (srfi srfi-1))

(answer-help (current-filename))

(define steps 1000)
(define steps-between-reports 50)

;; Diffusivity times the time step, over the grid's spacing squared.  Above 1/4
;; the steps are unstable.
(define rate 1/5)

(define (first-temperatures placement)
  (cond ((not (data-file))
         (at-set (at-set (morph-zeros '(150 200) #:placement placement)
                         ((40 : 90) (40 : 80)) 100)
                 ((80 : 120) (120 : 170)) 60))
        ((string-suffix? ".npy" (data-file))
         (morph-load (data-file) #:placement placement))
        (else (morph-place (morph-read-csv (data-file)) placement))))

;; Move each temperature in U toward those of its four neighbours.
(define (step u)
  (let ((padded (morph-pad u '((1 1) (1 1)))))
    (+ u (* rate (+ (at padded (: -2) (1 : -1))
                    (at padded (2 :) (1 : -1))
                    (at padded (1 : -1) (: -2))
                    (at padded (1 : -1) (2 :))
                    (* -4 u))))))

;; These steps run inside one plan, with no call of Scheme between them.
(define some-steps
  (morph-jit
   (lambda (u) (morph-for 0 steps-between-reports (lambda (i u) (step u)) u))))

(define (main placement speaking?)
  (let* ((reports (/ steps steps-between-reports))
         (u (call-with-progress reports
              (lambda (advance)
                (fold (lambda (_ u) (advance) (some-steps u))
                      (morph-cast (first-temperatures placement) 'f64)
                      (iota reports)))))
         ;; All ranks take part in these two, even if one alone shows them.
         (highest (morph->scalar (morph-max u)))
         (picture (morph-place u (morph-device 'cpu))))
    (when speaking?
      (format #t "After ~a steps the highest temperature is ~,4f~%"
              steps highest)
      (plot-image picture #:title "Temperature" #:file (picture-file)))))

(with-plain-errors
 (if (member "--mpi" (command-line))
     (call-with-mpi
      (lambda () (main (sharded (mpi-mesh) '(x)) (zero? (mpi-rank)))))
     (main (morph-device 'cpu) #t)))
