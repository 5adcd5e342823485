# SPDX-License-Identifier: LGPL-3.0-or-later
"""One step of gradient descent on a network with one hidden layer.

Every call starts from the same weights and makes new ones.  NumPy's gradient is
written by hand; PyTorch and JAX differentiate.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from workload import Array, Call, Peer, workload
from workloads.reductions import numpy_softmax

RATE = 0.01

Step: TypeAlias = Callable[[], Array]


def numpy_step(_: Peer, weights: list[Array], x: Array, y: Array) -> Step:
    def step() -> list[Array]:
        w1, b1, w2, b2 = weights
        h = np.maximum(x @ w1 + b1, 0)
        dz = (numpy_softmax(h @ w2 + b2) - y) / len(x)
        dh = (dz @ w2.T) * (h > 0)
        gradients = x.T @ dh, dh.sum(0), h.T @ dz, dz.sum(0)
        return [w - RATE * g for w, g in zip(weights, gradients, strict=True)]

    return step


def torch_step(peer: Peer, weights: list[Array], x: Array, y: Array) -> Step:
    torch = peer.library
    w1, b1, w2, b2 = (w.requires_grad_() for w in weights)
    labels = y.argmax(1)

    def step() -> list[Array]:
        z = torch.addmm(b2, torch.addmm(b1, x, w1).relu(), w2)
        loss = torch.nn.functional.cross_entropy(z, labels)
        gradients = torch.autograd.grad(loss, weights)
        with torch.no_grad():
            return [
                w.sub(g, alpha=RATE) for w, g in zip(weights, gradients, strict=True)
            ]

    return step


def jax_step(peer: Peer, weights: list[Array], x: Array, y: Array) -> Step:
    jax = peer.library

    def loss(weights: list[Array], x: Array, y: Array) -> Array:
        w1, b1, w2, b2 = weights
        z = jax.nn.relu(x @ w1 + b1) @ w2 + b2
        return -(jax.nn.log_softmax(z) * y).sum() / len(x)

    def step(weights: list[Array], x: Array, y: Array) -> list[Array]:
        gradients = jax.grad(loss)(weights, x, y)
        return [w - RATE * g for w, g in zip(weights, gradients, strict=True)]

    jitted = jax.jit(step)
    return lambda: jitted(weights, x, y)[0].block_until_ready()


STEPS = {"numpy": numpy_step, "torch": torch_step, "jax": jax_step}


@workload("mlp-tiny", 4, 16, 3, 16, target=0.5)
@workload("mlp", 784, 256, 10, 128, target=1.0)
def mlp(peer: Peer, features: int, hidden: int, classes: int, batch: int) -> list[Call]:
    if peer.name not in STEPS:
        return []
    shapes = [(features, hidden), (hidden,), (hidden, classes), (classes,)]
    inputs = [peer.normal(*shape) * 0.05 for shape in shapes]
    one_hot = np.eye(classes, dtype=np.float32)[peer.rng.integers(0, classes, batch)]
    inputs += [peer.normal(batch, features), one_hot]
    *weights, x, y = map(peer.put, inputs)
    return [Call(peer.name, inputs, STEPS[peer.name](peer, weights, x, y))]
