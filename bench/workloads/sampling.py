# SPDX-License-Identifier: LGPL-3.0-or-later
"""Workloads that draw random numbers."""

from collections.abc import Callable

import numpy as np

from workload import Array, Call, HostArray, Peer, workload

COUNT = 10**6
ALONE = ("numpy",)


@workload("normal", target=1.1)
def normal(peer: Peer) -> list[Call]:
    """Ten million f64.

    The generators differ, so the result that is compared is the mean magnitude
    of the first hundredth, in tenths: 8.
    """

    def numpy() -> Array:
        x = peer.rng.standard_normal(10**7)
        return np.rint(10 * np.abs(x[: 10**5]).mean())

    return peer.call([], numpy=numpy)


def near_mean(
    peer: Peer, draw: Callable[[], HostArray], mean: float, *parameters: object
) -> list[Call]:
    """Time DRAW.  What is compared is the mean of its start, in tenths of MEAN."""
    inputs = [np.array(value) for value in (mean, *parameters)]
    return [Call("numpy", inputs, lambda: np.rint(10 * draw()[:20000].mean() / mean))]


@workload("exponential", target=1.0, peers=ALONE)
def exponential(peer: Peer) -> list[Call]:
    return near_mean(peer, lambda: peer.rng.exponential(1 / 2, COUNT), 1 / 2, 2.0)


@workload("gamma:0.5", 0.5, target=1.0, peers=ALONE)
@workload("gamma:3", 3.0, target=1.0, peers=ALONE)
def gamma(peer: Peer, k: float) -> list[Call]:
    return near_mean(peer, lambda: peer.rng.standard_gamma(k, COUNT), k, k)


@workload("beta:0.5", 0.5, 0.5, target=1.0, peers=ALONE)
@workload("beta:2", 2.0, 5.0, target=1.0, peers=ALONE)
def beta(peer: Peer, a: float, b: float) -> list[Call]:
    return near_mean(peer, lambda: peer.rng.beta(a, b, COUNT), a / (a + b), a, b)


@workload("poisson:3", 3.0, target=1.0, peers=ALONE)
@workload("poisson:100", 100.0, target=1.0, peers=ALONE)
@workload("poisson:each", None, target=1.0, peers=ALONE)
def poisson(peer: Peer, rate: float | None) -> list[Call]:
    rates = rate or peer.rng.uniform(0, 40, COUNT)
    return near_mean(peer, lambda: peer.rng.poisson(rates, COUNT), rate or 20.0, rates)


@workload("binomial:10", 10, target=1.0, peers=ALONE)
@workload("binomial:1000", 1000, target=1.0, peers=ALONE)
def binomial(peer: Peer, n: int) -> list[Call]:
    return near_mean(peer, lambda: peer.rng.binomial(n, 0.3, COUNT), 0.3 * n, n, 0.3)


@workload("choice", target=1.0, peers=ALONE)
def choice(peer: Peer) -> list[Call]:
    x = np.linspace(0, 1, 1000)
    return near_mean(peer, lambda: peer.rng.choice(x, COUNT), 1 / 2, x)


@workload("choice-weighted", target=1.0, peers=ALONE)
def weighted_choice(peer: Peer) -> list[Call]:
    x = np.linspace(0, 1, 1000)
    p = x / x.sum()
    return near_mean(peer, lambda: peer.rng.choice(x, COUNT, p=p), 2 / 3, x, p)


@workload("choice-distinct:few", COUNT // 100, target=1.0, peers=ALONE)
@workload("choice-distinct:half", COUNT // 2, target=1.0, peers=ALONE)
def distinct_choice(peer: Peer, count: int) -> list[Call]:
    def draw() -> HostArray:
        return peer.rng.choice(COUNT, count, replace=False)

    return near_mean(peer, draw, COUNT / 2, count)
