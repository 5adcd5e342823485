;;; The layers of networks, their losses and optimizers, against PyTorch.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
             (morph optim)
             (ice-9 match)
             (srfi srfi-1)
             (support harness)
             (support witness))

(morph-seed! 3)

(define-syntax-rule (define-arrays all (name value) ...)
  (begin (define name (realize value)) ...
         (define all (list (cons 'name name) ...))))

(define-arrays arrays
  (x (morph-normal '(3 4 7 6) #:mean 2))
  (gain (morph-normal '(4)))
  (shift (morph-normal '(4)))
  (spread (morph-uniform '(4) #:low 1/2 #:high 2))
  (w (morph-normal '(4 3 3 2)))
  (k (morph-normal '(3 2 9 6)))
  (v (morph-normal '(3 2 9 5)))
  (labels (morph-randint '(3 4 7) -1 6))
  (odds (morph-softmax (morph-normal '(3 4 7 6))))
  (seen (morph-bernoulli '(3 1 1 9) 0.9))
  (at (morph '(0 1 2 3 50 100 200))))

(define (f32 x) (morph-cast x 'f32))

(define (with-gradients f . arguments)
  "Return F's value, and the gradients of the sum of its sines."
  (cons (apply f arguments)
        (apply (morph-grad (lambda arguments
                             (morph-sum (morph-sin (apply f arguments))))
                           #:argnums (iota (length arguments)))
               arguments)))

(define torch "
import torch, torch.nn.functional as F
T = torch.tensor
def with_gradients(f, *arrays):
    arrays = [T(a, requires_grad=True) for a in arrays]
    y = f(*arrays)
    return y.detach(), *torch.autograd.grad(y.sin().sum(), arrays)
def rope(a, b, base):
    steps = base ** (-torch.arange(a.shape[-1]).double() / a.shape[-1])
    z = torch.complex(a, b) * torch.exp(1j * torch.outer(T(at).double(), steps))
    return z.real, z.imag
def entropy(x, y, **options):
    y = y.movedim(-1, 1) if y.ndim == 4 else y
    return F.cross_entropy(x.movedim(-1, 1), y, reduction='none', **options)
back = torch.arange(2, 9)[:, None] - torch.arange(9)
def attend(q, k, v, mask):
    return F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)
def capped(q, k, v, mask):
    k, v = k.repeat_interleave(2, 1), v.repeat_interleave(2, 1)
    scores = 3 * torch.tanh(q @ k.mT / 6 ** 0.5 / 3)
    return scores.masked_fill(~mask, -np.inf).softmax(-1) @ v
def descend(optimizer, rates=lambda step: 1, limit=np.inf, **options):
    p = [T(gain, requires_grad=True), T(shift, requires_grad=True)]
    optimizer = optimizer(p, 0.1, **options)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rates)
    for _ in range(6):
        optimizer.zero_grad()
        (p[0] * p[1]).square().sum().backward()
        norm = torch.nn.utils.get_total_norm([x.grad for x in p])
        # This undoes the 1e-6 that PyTorch adds to the norm.
        torch.nn.utils.clip_grad_norm_(p, limit * (norm + 1e-6) / norm)
        optimizer.step()
        schedule.step()
    return p[0].detach(), p[1].detach()
")

(define (elementwise-cases)
  (list
   (agrees (with-gradients morph-leaky-relu (morph-round x))
           "with_gradients(F.leaky_relu, x.round())")
   (agrees (with-gradients
            (lambda (x slope)
              (morph-leaky-relu x (morph-reshape slope '(4 1 1))))
            x gain)
           "with_gradients(F.prelu, x, gain)")
   (agrees (with-gradients (lambda (x) (morph-rope x at)) x)
           "with_gradients(lambda x: torch.cat(rope(*x.chunk(2, -1), 1e4), -1),
                           x)")
   (agrees (morph-rope (f32 x) at #:base 500 #:interleaved? #t)
           "torch.stack(rope(T(x[..., ::2]), T(x[..., 1::2]), 500), -1)
                 .flatten(-2).float()")))

(define (batch-norm-cases)
  (list
   (agrees (with-gradients
            (lambda (x w b) (morph-batch-norm x #:weight w #:bias b))
            x gain shift)
           "with_gradients(lambda x, w, b:
                F.batch_norm(x, None, None, w, b, True), x, gain, shift)")
   (agrees (morph-batch-norm (f32 (morph-index x 0 0)) #:eps 0.5)
           "(F.batch_norm(T(x[0, 0]).float(), None, None, None, None, True,
                          eps=0.5),
             *torch.var_mean(T(x[0, 0]).float(), 0, False)[::-1])")
   (agrees (morph-batch-norm (f32 x) #:weight gain #:mean shift
                             #:variance spread)
           "(F.batch_norm(T(x), T(shift), T(spread), T(gain)).float(),
             T(shift).float(), T(spread).float())")))

(define (in-python . arguments)
  (string-join (map (lambda (x) (simple-format #f "~a" x)) arguments) ", "))

(define (transposed-cases)
  (cons*
   (agrees (morph-conv-transpose (morph-index x 0 #t 0) (morph-index w #t #t 0))
           "F.conv_transpose1d(T(x[0, :, 0]), T(w[:, :, 0]))")
   (agrees (morph-conv-transpose x (morph-reshape (morph-index k 0) '(4 3 3 3))
                                 #:stride 3 #:output-padding '(0 2))
           "F.conv_transpose2d(T(x), T(k[0]).reshape(4, 3, 3, 3), None, 3, 0,
                               (0, 2))")
   (map (match-lambda
          ((stride padding extra groups dilation)
           (agrees (with-gradients
                    (lambda (x w)
                      (morph-conv-transpose x w #:stride stride
                                            #:padding padding #:groups groups
                                            #:output-padding extra
                                            #:dilation dilation))
                    x w)
                   (simple-format #f "with_gradients(lambda x, w:
                                    F.conv_transpose2d(x, w, None, ~a), x, w)"
                                  (in-python stride padding extra groups
                                             dilation)))))
        '((1 0 0 1 1) (2 1 1 2 1) (4 3 2 4 2) (1 0 2 1 3) (2 4 0 1 1)))))

(define (pool-cases)
  (append-map
   (match-lambda
     ((size stride padding dilation)
      (define (pool op dilation)
        (with-gradients (lambda (x)
                          (morph-pool op x size #:stride stride #:ceil? #t
                                      #:padding padding #:dilation dilation))
                        x))
      (define (theirs op . more)
        (simple-format #f "with_gradients(lambda x:
                             F.~a_pool2d(x, ~a, True), x)"
                       op (apply in-python size stride padding more)))
      (list (agrees (pool 'max dilation) (theirs 'max dilation))
            (agrees (pool 'mean 1) (theirs 'avg)))))
   '((2 2 0 1) (3 2 1 2) (2 2 1 3) (3 4 0 2) (2 5 1 1) (7 2 0 1))))

(define (attention-cases)
  (define (attend . options)
    (with-gradients (lambda (q k v) (apply attention-morphism q k v options))
                    x k v))
  (define (theirs function mask)
    (simple-format #f "with_gradients(lambda *a: ~a(*a, ~a), x, k, v)"
                   function mask))
  (list
   (agrees (attend #:window 3 #:causal? #t)
           (theirs 'attend "(back >= 0) & (back < 3)"))
   (agrees (attend #:window 3 #:mask seen)
           (theirs 'attend "(back.abs() < 3) & T(seen)"))
   (agrees (attend #:window 2 #:mask (morph-index k 0 0 #t 0))
           (theirs 'attend "T(k[0, 0, :, 0]).where(back.abs() < 2, -np.inf)"))
   (agrees (attend #:softcap 3) (theirs 'capped "back < 99"))
   (agrees (attend #:softcap 3 #:window 5 #:causal? #t #:mask seen)
           (theirs 'capped "(back >= 0) & (back < 5) & T(seen)"))))

(define (loss-cases)
  (list
   (agrees (with-gradients
            (lambda (x)
              (morph-cross-entropy x labels #:ignore -1 #:smoothing 0.2))
            x)
           "with_gradients(lambda x: entropy(x, T(labels), ignore_index=-1,
                                             label_smoothing=0.2), x)")
   (agrees (morph-cross-entropy (f32 x) (morph-cast (morph-abs labels) 'u8)
                                #:ignore -100)
           "entropy(T(x).float(), T(labels).abs())")
   (agrees (with-gradients
            (lambda (x p) (morph-cross-entropy x p #:smoothing 0.1)) x odds)
           "with_gradients(lambda x, p: entropy(x, p, label_smoothing=0.1),
                           x, odds)")))

(define* (descend optimizer #:optional (clip identity))
  (define (loss params) (morph-sum (morph-square (apply morph* params))))
  (define step
    (morph-jit (lambda (i params state)
                 (optimizer-step optimizer state params
                                 (clip ((morph-grad loss) params))))))
  (morph-for 0 6 step (list gain shift)
             (optimizer-init optimizer (list gain shift))))

(define (optimizer-cases)
  (define (params . arguments)
    (first (call-with-values (lambda () (apply descend arguments)) list)))
  (list
   (agrees (params (sgd 0.1 #:momentum 0.5 #:weight-decay 0.3))
           "descend(torch.optim.SGD, momentum=0.5, weight_decay=0.3)")
   (agrees (params (rmsprop 0.1)) "descend(torch.optim.RMSprop)")
   (agrees (params (rmsprop 0.1 #:alpha 0.8 #:eps 0.01 #:momentum 0.5
                            #:weight-decay 0.3))
           "descend(torch.optim.RMSprop, alpha=0.8, eps=0.01, momentum=0.5,
                    weight_decay=0.3)")
   (agrees (params (sgd (lambda (step) (morph/ 0.1 (morph+ step 1))))
                   (lambda (grads) (clip-by-norm grads 0.05)))
           "descend(torch.optim.SGD, lambda step: 1 / (step + 1), 0.05)")
   (agrees (params (adam (cosine-schedule 0.1 5 #:warmup 2)))
           "descend(torch.optim.Adam,
                    [0, .5, 1, .75, .25, 0, 0].__getitem__)")))

(test "values and gradients are PyTorch's"
  (assert-agreements torch arrays
                     (append (elementwise-cases) (batch-norm-cases)
                             (transposed-cases) (pool-cases) (attention-cases)
                             (loss-cases) (optimizer-cases))
                     #:rtol 1e-12 #:atol 1e-13))

(test "layers keep a narrow dtype, whatever that of their other arguments"
  (let ((x (morph-cast x 'bf16)))
    (assert-equal '(bf16 bf16 bf16 bf16)
                  (map morph-dtype
                       (list (morph-leaky-relu x (morph 0.1))
                             (morph-dropout x (morph 0.1))
                             (morph-rope x at)
                             (morph-batch-norm x #:weight gain))))))

(test "batch norm does not overflow where the variance does"
  (assert-close '((-1.0) (1.0))
                (morph->list (morph-batch-norm (f32 '((-3e38) (3e38)))))
                #:rtol 1e-6))

(test "dropout drops its share, and its gradient has the same mask"
  (define ones (morph-ones '(100000)))
  (define (drop x) (morph-dropout x 0.2 #:key (morph-key 1)))
  (assert-equal '(0.0 1.25) (morph->list (morph-unique (drop ones))))
  ;; Four deviations of the mean.
  (assert-close 1 (morph->scalar (morph-mean (drop ones))) #:atol 0.0064)
  (assert-true (morph-equal? (drop ones)
                             ((morph-grad (compose morph-sum drop)) ones)))
  (let ((jitted (morph-jit (lambda (x) (morph-dropout x 1/2)))))
    (assert-false (morph-equal? (jitted ones) (jitted ones)))))

(test "dropout at the rates 0 and 1 keeps all and nothing"
  (assert-true (morph-equal? x (morph-dropout x 0)))
  (assert-equal '((0.0 0.0) (0.0 0.0))
                (map morph->list
                     (with-gradients (lambda (x) (morph-dropout x 1))
                                     (morph '(0.0 +inf.0))))))

(test "what is ignored or ruled out spreads no NaN"
  (assert-equal '((0.0) ((0.0 0.0)))
                (map morph->list
                     (with-gradients
                      (lambda (x) (morph-cross-entropy x '(9) #:ignore 9))
                      (morph '((+nan.0 1.0))))))
  (assert-equal 0.0 (morph->scalar (morph-cross-entropy '(0 -inf.0) '(1. 0.))))
  (assert-equal '((2.0))
                (morph->list (attention-morphism '((1)) '((+nan.0) (1))
                                                 '((+nan.0) (2))
                                                 #:window 1 #:softcap 5))))

(test "a window of attention stores no matrix"
  (let ((q (realize (morph-ones '(2 4096 8) #:dtype 'f32))))
    (assert-true (< (assq-ref (morph-plan-stats
                               (attention-morphism q q q #:window 64))
                              'scratch-bytes)
                    (* 4096 16)))))

(test "clipping keeps small gradients, gaps and dtypes, and does not overflow"
  (define (clipped tree limit)
    (morph-tree-map (lambda (x) (cons (morph-dtype x) (morph->list x)))
                    (clip-by-norm tree limit)))
  (assert-equal '((f32 3.0) #f (f16 4.0))
                (clipped (list #f32(3) #f (morph '(4) #:dtype 'f16)) 5))
  (assert-equal '(f64 0.0) (clipped #f64(0) 0))
  (assert-close '((f64 0.6) (f64 0.8)) (clipped '(#f64(3e300) #f64(4e300)) 1)))

(test "a layer's bad argument is named"
  (assert-error 'value 'morph-dropout (morph-dropout x 1.5) "from 0 to 1")
  (assert-error 'shape 'morph-leaky-relu (morph-leaky-relu x gain) "the slope")
  (assert-error 'shape 'morph-rope (morph-rope '(1 2 3) 0) "odd")
  (assert-error 'shape 'morph-rope (morph-rope x gain) "positions of shape (4)")
  (assert-error 'value 'morph-rope (morph-rope x at #:base 0) "#:base")
  (assert-error 'shape 'morph-batch-norm (morph-batch-norm gain) "(N C ...)")
  (assert-error 'shape 'morph-batch-norm (morph-batch-norm x #:bias at)
                "#:bias has the shape (7)")
  (assert-error 'value 'morph-batch-norm (morph-batch-norm x #:mean gain)
                "both")
  (assert-error 'shape 'morph-conv-transpose (morph-conv-transpose x k)
                "(C O/groups K ...)")
  (assert-error 'value 'morph-conv-transpose
                (morph-conv-transpose x w #:output-padding 1) "output padding")
  (assert-error 'shape 'morph-conv-transpose
                (morph-conv-transpose x w #:padding 4) "no result")
  (assert-error 'value 'attention-morphism (attention-morphism x k v #:window 0)
                "#:window")
  (assert-error 'value 'attention-morphism
                (attention-morphism x k v #:softcap 0) "#:softcap")
  (assert-error 'value 'morph-cross-entropy
                (morph-cross-entropy x odds #:ignore 0) "classes")
  (assert-error 'value 'morph-cross-entropy
                (morph-cross-entropy x odds #:smoothing 2) "#:smoothing"))

(test "a bad schedule or limit is named"
  (assert-error 'value 'cosine-schedule (cosine-schedule 1 5 #:warmup 5)
                "#:warmup")
  (assert-error 'value 'optimizer-step
                (optimizer-step (sgd (const -1)) (optimizer-init (sgd 1) gain)
                                gain gain)
                "the schedule's rate")
  (assert-error 'value 'clip-by-norm (clip-by-norm gain -1) "the limit")
  (assert-error 'dtype 'clip-by-norm (clip-by-norm at 1) "floats"))
