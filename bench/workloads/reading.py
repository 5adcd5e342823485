# SPDX-License-Identifier: LGPL-3.0-or-later
"""Programs that read a result at each step, to choose the next step or to log it.

Numba compiles NumPy's text, so each program holds its own helpers.
"""

from functools import partial

import numpy as np

from workload import Array, Call, Library, Peer, workload

row = partial(workload, target=2.0, group="reading", peers=["numpy", "numba"])


@row("runge-kutta")
def runge_kutta(peer: Peer) -> list[Call]:
    """Van der Pol's oscillator, by Bogacki and Shampine's adaptive 3(2) pair."""

    def integrate(y: Array) -> Array:
        def slope(y: Array) -> Array:
            x, v = y[0], y[1]
            return np.array([v, 2 * (1 - x * x) * v - x])

        t, h, end, k1, tries = 0.0, 0.01, 20.0, slope(y), 0
        while t < end:
            h = min(h, end - t)
            k2 = slope(y + h / 2 * k1)
            k3 = slope(y + 0.75 * h * k2)
            after = y + h / 9 * (2 * k1 + 3 * k2 + 4 * k3)
            k4 = slope(after)
            gap = h / 72 * (-5 * k1 + 6 * k2 + 8 * k3 - 9 * k4)
            excess = np.abs(gap).max() / 1e-6
            if excess <= 1:
                t, y, k1 = t + h, after, k4
            h *= min(5.0, max(0.2, 0.9 * excess ** (-1 / 3)))
            tries += 1
        return y, tries

    return peer.program(integrate, [np.array([2.0, 0.0])])


@row("conjugate-gradients")
def conjugate_gradients(peer: Peer) -> list[Call]:
    """An implicit step of heat on a 200 x 200 plate, solved to a tolerance."""

    def solve(b: Array) -> Array:
        def implicit_heat(u: Array) -> Array:
            around = np.zeros_like(u)
            around[1:] += u[:-1]
            around[:-1] += u[1:]
            around[:, 1:] += u[:, :-1]
            around[:, :-1] += u[:, 1:]
            return 41 * u - 10 * around

        x, r, p, rr, steps = np.zeros_like(b), b, b, (b * b).sum(), 0
        while np.sqrt(rr) >= 1e-9:
            ap = implicit_heat(p)
            alpha = rr / (p * ap).sum()
            x, r = x + alpha * p, r - alpha * ap
            rr, last = (r * r).sum(), rr
            p = r + rr / last * p
            steps += 1
        return x, steps

    return peer.program(solve, [peer.rng.random((200, 200))])


BATCH, RATE = 128, 0.1


def numpy_descent(features: Array, labels: Array, order: Array) -> Array:
    weights, losses = np.zeros(features.shape[1]), []
    for start in range(0, len(order), BATCH):
        rows = order[start : start + BATCH]
        x, y = features[rows], labels[rows]
        z = x @ weights
        losses.append((np.logaddexp(0.0, z) - y * z).mean())
        weights = weights - RATE / BATCH * ((1 / (1 + np.exp(-z)) - y) @ x)
    return weights, np.array(losses)


def torch_descent(
    torch: Library, features: Array, labels: Array, order: Array
) -> Array:
    logistic_loss = torch.nn.functional.binary_cross_entropy_with_logits
    weights, losses = features.new_zeros(features.shape[1]), []
    for rows in order.split(BATCH):
        loss = logistic_loss(features[rows] @ weights.requires_grad_(), labels[rows])
        losses.append(loss.item())
        weights = weights.detach() - RATE * torch.autograd.grad(loss, weights)[0]
    return weights, np.array(losses)


@row("minibatches", peers=["numpy", "numba", "torch"])
def minibatches(peer: Peer) -> list[Call]:
    """Three epochs of logistic regression on 100 features, logging each loss.

    NumPy's gradient is written by hand; we and PyTorch differentiate.  The
    shuffled order is an input, so that every side takes the same batches.
    """
    rng, count = peer.rng, 160 * BATCH
    features = rng.standard_normal((count, 100))
    scores = features @ rng.standard_normal(100) / 5 + rng.logistic(size=count)
    order = np.concatenate([rng.permutation(count) for _ in range(3)])
    with_torch = partial(torch_descent, peer.library)
    descent = with_torch if peer.name == "torch" else numpy_descent
    return peer.program(descent, [features, 1.0 * (scores > 0), order])
