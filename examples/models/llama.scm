;;; The Llama network, with a cache of keys and values that grows in place.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (models llama)
  #:use-module (morph)
  #:use-module ((morph operators) #:select (at))
  #:use-module (srfi srfi-1)
  #:use-module (srfi srfi-9)
  #:use-module (srfi srfi-11)
  #:export (make-llama
            make-reader))

(define-record-type <llama>
  (make-llama embedding layers output-norm output
              head-width key-heads eps base turned interleaved?)
  llama?
  (embedding llama-embedding)
  (layers llama-layers)                 ;an alist of weights for each
  (output-norm llama-output-norm)
  (output llama-output)
  (head-width llama-head-width)
  (key-heads llama-key-heads)
  (eps llama-eps)
  (base llama-base)                     ;of the rotations' frequencies
  (turned llama-turned)                 ;how many elements of a head turn
  (interleaved? llama-interleaved?))    ;whether neighbours turn together

(define (normalize llama x weight)
  (morph-rms-norm x #:weight weight #:eps (llama-eps llama)))

(define (rotate llama x positions)
  (define turned (llama-turned llama))
  (define (rope x)
    (morph-rope x positions #:base (llama-base llama)
                #:interleaved? (llama-interleaved? llama)))
  (if (= turned (llama-head-width llama))
      (rope x)
      (morph-concat (list (rope (at x : : (: turned))) (at x : : (turned :)))
                    2)))

(define (run-layer llama layer x cache start positions filled)
  "Return the rows X after LAYER, and its CACHE with their keys and values.
They are at POSITIONS, from START on, and end where the extent FILLED does."
  (define rows (vector-ref (morph-shape x) 0))
  (define (times name x)
    (morph-matmul x (morph-transpose (assq-ref layer name))))
  ;; As in llama.cpp, a prompt meets quantized weights in eight bits, which
  ;; multiply as integers.
  (define (rounded-for name x)
    (if (and (not (eqv? rows 1)) (morph-quant-scheme (assq-ref layer name)))
        (morph-quantize x 'q8_0)
        x))
  (define (by-head x)
    (let* ((width (llama-head-width llama))
           (heads (/ (vector-ref (morph-shape x) 1) width)))
      (morph-swap-axes (morph-reshape x (list rows heads width)) 0 1)))
  (let* ((y (rounded-for 'queries
                         (normalize llama x (assq-ref layer 'attention-norm))))
         (queries (rotate llama (by-head (times 'queries y)) positions))
         (entries (morph-stack
                   (list (rotate llama (by-head (times 'keys y)) positions)
                         (by-head (times 'values y)))))
         (cache (morph-dynamic-update-slice (morph-donate cache) entries
                                            (list 0 0 start 0)))
         (known (morph-bound cache 2 filled))
         (seen (attention-morphism queries (at known 0) (at known 1)
                                   #:causal? #t))
         (seen (morph-reshape (morph-swap-axes seen 0 1) (list rows -1)))
         (x (morph+ x (times 'mix (rounded-for 'mix seen))))
         (y (rounded-for 'up (normalize llama x (assq-ref layer 'feed-norm))))
         (hidden (morph* (morph-silu (times 'gate y)) (times 'up y))))
    (values (morph+ x (times 'down (rounded-for 'down hidden))) cache)))

(define (run-network llama tokens caches start offsets filled)
  "Return the logits of the token after TOKENS, and the new CACHES.  The tokens
lie at OFFSETS from START."
  (define positions (morph+ start offsets))
  (let loop ((x (morph-cast (morph-take (llama-embedding llama) tokens) 'f32))
             (layers (llama-layers llama))
             (caches caches)
             (updated '()))
    (if (null? layers)
        (values (morph-matvec (llama-output llama)
                              (normalize llama (at x -1)
                                         (llama-output-norm llama)))
                (reverse updated))
        (let-values (((x cache) (run-layer llama (car layers) x (car caches)
                                           start positions filled)))
          (loop x (cdr layers) (cdr caches) (cons cache updated))))))

;; A longer prompt is read in parts, which bounds the memory that it takes.
(define longest-part 256)

(define (make-reader llama capacity choose)
  "Return a procedure (READ IDS START), which puts the list of tokens IDS at the
positions from START on, after those that it has read before, and returns CHOOSE
of the logits of the next.  There is room for CAPACITY tokens.  One plan reads a
single token, and another any number of them."
  (define room (max 2 (min capacity longest-part)))
  (define filled (make-extent 'filled #:min 1 #:capacity (max capacity room)))
  (define fresh (make-extent 'fresh #:min 2 #:capacity room))
  (define caches
    (map (lambda (layer)
           (realize (morph-zeros (list 2 (llama-key-heads llama)
                                       (max capacity room)
                                       (llama-head-width llama))
                                 #:dtype 'f32)))
         (llama-layers llama)))
  (define (compile used count)
    (morph-jit
     (lambda (tokens caches)
       (let-values (((logits caches)
                     (run-network llama (used tokens) caches
                                  (morph- (extent-value filled) (count))
                                  (used (morph-iota (morph-size tokens)))
                                  filled)))
         (values (choose logits) caches)))))
  (define read-one (compile identity (const 1)))
  (define read-several
    (compile (lambda (x) (morph-bound x 0 fresh))
             (lambda () (extent-value fresh))))
  (define (read-part ids start)
    (define count (length ids))
    (define-values (choice updated)
      (with-extents ((filled (+ start count)))
        (if (= count 1)
            (read-one (morph ids) caches)
            (with-extents ((fresh count))
              (read-several (morph (append ids (make-list (- room count) 0)))
                            caches)))))
    (set! caches updated)
    choice)
  (define (read-all ids start)
    (if (<= (length ids) room)
        (read-part ids start)
        (begin (read-part (take ids room) start)
               (read-all (drop ids room) (+ start room)))))
  read-all)
