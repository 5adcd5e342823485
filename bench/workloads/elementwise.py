# SPDX-License-Identifier: LGPL-3.0-or-later
"""Workloads that compute each element by itself."""

import importlib
import math

from workload import Array, Call, Peer, workload


@workload("add-4", target=1.1)
def add(peer: Peer) -> list[Call]:
    return peer.call(
        [peer.normal(4), peer.normal(4)],
        lambda a, b: a + b,
        numexpr=peer.expression("a+b", "ab"),
    )


@workload("chain-1e7", 10**7, target=0.5)
@workload("chain-1e6", 10**6, target=1.0)
@workload("chain-1e4", 10**4, target=1.0)
def chain(peer: Peer, size: int) -> list[Call]:
    return peer.call(
        [peer.normal(size) for _ in range(5)],
        lambda a, b, c, d, e: a * b + c * d - e,
        numexpr=peer.expression("a*b+c*d-e", "abcde"),
    )


@workload("gelu", target=0.5)
def gelu(peer: Peer) -> list[Call]:
    k, c = 0.7978845608, 0.044715
    return peer.call(
        [peer.normal(10**7)],
        lambda x: 0.5 * x * (1 + peer.xp.tanh(k * (x + c * x * x * x))),
        torch=lambda x: peer.library.nn.functional.gelu(x, approximate="tanh"),
        numexpr=peer.expression(
            "h*x*(o+tanh(k*(x+c*x*x*x)))", "x", h=0.5, o=1, k=k, c=c
        ),
    )


@workload("black-scholes", target=0.5)
def black_scholes(peer: Peer) -> list[Call]:
    if peer.name == "numexpr":  # It has no erf.
        return []
    home = {"numpy": "scipy.special", "torch": "torch", "jax": "jax.lax"}
    erf = importlib.import_module(home[peer.name]).erf
    xp, rate, volatility = peer.xp, 0.02, 0.3

    def cdf(d: Array) -> Array:
        return 0.5 + 0.5 * erf(d * math.sqrt(0.5))

    def price(spot: Array, strike: Array, years: Array) -> Array:
        spread = volatility * xp.sqrt(years)
        d1 = (xp.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
        return spot * cdf(d1) - strike * xp.exp(-rate * years) * cdf(d1 - spread)

    ranges = [(10, 50), (10, 50), (1, 2)]
    return peer.call([peer.rng.uniform(*bounds, 10**6) for bounds in ranges], price)
