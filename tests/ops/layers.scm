;;; The layers of networks, their losses and their gradients, against PyTorch.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(use-modules (morph)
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

(test "values and gradients are PyTorch's"
  (assert-agreements torch arrays
                     (append (elementwise-cases) (batch-norm-cases))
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
                "both"))
