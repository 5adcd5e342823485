;;; Print the five classes that a residual network finds likeliest for each JPEG
;;; or PNG file: the probability, the number and the name.
;;; SPDX-License-Identifier: LGPL-3.0-or-later
;;;
;;; Usage: guile classify.scm FOLDER PICTURE... [--labels FILE]
;;;
;;; FOLDER has timm's resnet18 or resnet34: model.safetensors, and config.json,
;;; which takes guile-json.  Get those, as with the command of Python's
;;; huggingface_hub, from https://huggingface.co/timm/resnet18.a1_in1k (47 MB).
;;; They do not name the classes: FILE does, one a line, and is by default
;;; FOLDER/imagenet_classes.txt.  Without it only the numbers are printed.
;;;
;;;   hf download timm/resnet18.a1_in1k config.json model.safetensors \
;;;     --local-dir resnet18
;;;   wget -P resnet18 \
;;;    https://raw.githubusercontent.com/pytorch/hub/master/imagenet_classes.txt
;;;   guile classify.scm resnet18 photograph.jpg

(add-to-load-path (dirname (current-filename)))

(use-modules (morph)
             ((morph operators) #:select (at))
             (models command)
             (models files)
             (script)
             (ice-9 format)
             (ice-9 match)
             (srfi srfi-1)
             (srfi srfi-11))

(answer-help (current-filename))

(define-values (operands options) (parse-command-line #:valued '(labels)))
(define-values (folder files)
  (match operands
    ((folder files ..1) (values folder files))
    (_ (fail "give a model's folder, and a picture; see --help"))))

;;; The model

(define config (read-settings folder "config.json"))

(define depths
  (match (setting-among config "architecture" '("resnet18" "resnet34"))
    ("resnet18" '(2 2 2 2))
    ("resnet34" '(3 4 6 3))))

(define classes (setting config "num_classes" count?))
(define features (setting config "num_features" count?))

;; Each of these takes its weights, and returns the procedure that applies them.

(define (convolution weight name norm inputs outputs size stride)
  "The convolution NAME, and then the batch norm NORM."
  (define (statistic key)
    (weight (string-append norm "." key) outputs))
  (let ((w (weight (string-append name ".weight") outputs inputs size size))
        (scale (statistic "weight"))
        (bias (statistic "bias"))
        (mean (statistic "running_mean"))
        (variance (statistic "running_var")))
    (lambda (x)
      (let-values (((y . _)
                    (morph-batch-norm
                     (morph-conv x w #:stride stride
                                 #:padding (quotient size 2))
                     #:weight scale #:bias bias
                     #:mean mean #:variance variance)))
        y))))

(define (block weight name inputs outputs)
  "A residual block.  One that adds channels halves the height and the width."
  (define stride (if (= inputs outputs) 1 2))
  (define (part convolved norm . sizes)
    (apply convolution weight (string-append name convolved)
           (string-append name norm) sizes))
  (let ((one (part ".conv1" ".bn1" inputs outputs 3 stride))
        (two (part ".conv2" ".bn2" outputs outputs 3 1))
        (shortcut (if (= stride 1)
                      identity
                      (part ".downsample.0" ".downsample.1"
                            inputs outputs 1 2))))
    (lambda (x)
      (morph-relu (morph+ (two (morph-relu (one x))) (shortcut x))))))

(define (network weight)
  "Return the procedure from images (N 3 H W) to their logits."
  (define widths (map (lambda (n) (quotient features n)) '(8 4 2 1)))
  (define (stage number depth inputs outputs)
    (map (lambda (i)
           (block weight (format #f "layer~a.~a" number i)
                  (if (zero? i) inputs outputs) outputs))
         (iota depth)))
  (let ((stem (convolution weight "conv1" "bn1" 3 (car widths) 7 2))
        (blocks (append-map stage '(1 2 3 4) depths (cons (car widths) widths)
                            widths))
        (w (weight "fc.weight" classes features))
        (b (weight "fc.bias" classes)))
    (lambda (x)
      (let* ((x (morph-pool 'max (morph-relu (stem x)) 3
                            #:stride 2 #:padding 1))
             (x (fold (lambda (block x) (block x)) x blocks)))
        (morph+ (morph-matmul (morph-mean x #:axis '(2 3)) (morph-transpose w))
                b)))))

;;; Pictures, prepared as timm does

(define (preparation key valid?)
  (setting config (list "pretrained_cfg" key) valid?))

(define side
  (vector-ref (preparation "input_size"
                           (match-lambda (#(3 (? count? n) n) #t) (_ #f)))
              1))
(define short-side
  (inexact->exact
   (floor (/ side (preparation "crop_pct"
                               (lambda (x) (and (real? x) (<= 0.01 x 1))))))))
(define method
  (match (setting-among config '("pretrained_cfg" "interpolation")
                        '("bicubic" "bilinear"))
    ("bicubic" 'cubic)
    ("bilinear" 'linear)))
(setting-among config '("pretrained_cfg" "crop_mode") '("center") "center")

(define (by-channel key)
  (morph (vector->list
          (preparation key (match-lambda
                             (#((? real?) (? real?) (? real?)) #t)
                             (_ #f))))
         #:dtype 'f32))

(define (load-colours file)
  "Return the picture in FILE without its alpha: grey, or red, green and blue."
  (let ((picture (morph-load file)))
    (match (and (array-morphism? picture) (memq (morph-dtype picture) '(u8 u16))
                (morph-shape picture))
      (#(_ _ (or 1 2)) (at picture : : (: 1)))
      (#(_ _ (or 3 4)) (at picture : : (: 3)))
      (_ (fail "~a is not a picture" file)))))

(define (middle file)
  "Return the middle square of the picture in FILE, at the model's scale."
  (match-let* ((picture (load-colours file))
               (#(height width _) (morph-shape picture))
               (scale (/ short-side (min height width)))
               (rows (floor (* scale height)))
               (columns (floor (* scale width)))
               (top (round (/ (- rows side) 2)))
               (left (round (/ (- columns side) 2))))
    (when (> (max rows columns) (* 100 short-side))
      (fail "~a is ~a by ~a: one side is over 100 times the other"
            file width height))
    (realize (at (morph-resize picture (list rows columns #f) #:method method)
                 (top : (+ top side)) (left : (+ left side))))))

(define classify
  (with-plain-errors
   (let ((logits (call-with-weights (weights-file folder) network
                                    #:spare '("num_batches_tracked")))
         (mean (by-channel "mean"))
         (deviation (by-channel "std")))
     (morph-jit
      (lambda (pixels)
        (let* ((white (if (eq? (morph-dtype pixels) 'u8) 255 65535))
               (x (morph/ (morph- (morph/ (morph-cast pixels 'f32) white) mean)
                          deviation))
               (images (at (morph-transpose x '(2 0 1)) 'new)))
          (morph-top-k (morph-softmax (at (logits images) 0)) 5)))))))

;;; The answers

(define labels
  (let* ((usual (in-vicinity folder "imagenet_classes.txt"))
         (file (or (assq-ref options 'labels) (and (file-exists? usual) usual)))
         (labels (and file (read-lines file))))
    (cond ((not file)
           (format (current-error-port)
                   "--help says where to get the classes' names.~%"))
          ((not (= (length labels) classes))
           (fail "~a has ~a lines, but the model has ~a classes"
                 file (length labels) classes)))
    labels))

(define (report file)
  (let-values (((probabilities ids) (classify (middle file))))
    (format #t "~a~%" file)
    (for-each (lambda (probability id)
                (format #t "~8,4f ~4d~@[  ~a~]~%" probability id
                        (and labels (list-ref labels id))))
              (morph->list probabilities) (morph->list ids))))

(with-plain-errors
 (report (car files))
 (let ((start (get-internal-real-time)))
   (for-each report (cdr files))
   (force-output)
   (when (pair? (cdr files))
     (format (current-error-port) "~,1f pictures a second, after the first~%"
             (/ (length (cdr files)) (seconds-since start))))))
