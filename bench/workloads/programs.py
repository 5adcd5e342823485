# SPDX-License-Identifier: LGPL-3.0-or-later
"""Whole programs.  Each repeats a step from its own language; JAX jits the step."""

import math

import numpy as np

from workload import Array, Call, Function, HostArray, Peer, workload
from workloads.reductions import numpy_softmax


def loop(
    peer: Peer, state: list[HostArray], fixed: list[HostArray], step: Function, n: int
) -> list[Call]:
    """Return the call that replaces STATE by STEP(*STATE, *FIXED), N times."""
    if peer.name == "numexpr":
        return []
    first, others = (list(map(peer.put, arrays)) for arrays in (state, fixed))
    if peer.name == "jax":
        step = peer.library.jit(step)

    def run() -> Array:
        now = first
        for _ in range(n):
            now = step(*now, *others)
        return now[-1].block_until_ready() if peer.name == "jax" else now[-1]

    return [Call(peer.name, state + fixed, run)]


@workload("k-means", target=1.5, group="programs")
def k_means(peer: Peer) -> list[Call]:
    """Ten rounds of Lloyd's algorithm: 20,011 points, 13 dimensions, 10 means."""
    xp, k = peer.xp, 10
    points = peer.rng.standard_normal((20_011, 13))

    def step(means: Array, points: Array) -> list[Array]:
        nearest = ((points[:, None] - means[None]) ** 2).sum(-1).argmin(1)
        members = xp.asarray(nearest[:, None] == xp.arange(k), dtype=points.dtype)
        return [members.T @ points / members.sum(0)[:, None]]

    return loop(peer, [points[:k]], [points], step, 10)


@workload("n-body", target=1.5, group="programs")
def n_body(peer: Peer) -> list[Call]:
    """One step of 1,001 bodies under softened gravity."""
    position, velocity = (peer.rng.standard_normal((1001, 3)) for _ in range(2))

    def step(velocity: Array, position: Array, mass: Array) -> list[Array]:
        apart = position[None] - position[:, None]
        squares = (apart * apart).sum(-1) + 0.01
        pull = mass / (squares * peer.xp.sqrt(squares))
        velocity = velocity + 0.01 * (apart * pull[..., None]).sum(1)
        return [velocity, position + 0.01 * velocity]

    return loop(peer, [velocity, position], [peer.rng.random(1001)], step, 1)


def assigned(peer: Peer, u: Array, where: object, value: Array) -> Array:
    if peer.name == "jax":
        return u.at[where].set(value)
    u = u.clone() if peer.name == "torch" else u.copy()
    u[where] = value
    return u


@workload("heat-101", target=1.5, group="programs")
def heat_rod(peer: Peer) -> list[Call]:
    """A thousand explicit steps on a rod whose ends keep their temperature."""

    def step(u: Array) -> list[Array]:
        inside = u[1:-1] + 0.25 * (u[:-2] - 2 * u[1:-1] + u[2:])
        return [assigned(peer, u, np.s_[1:-1], inside)]

    return loop(peer, [peer.rng.random(101)], [], step, 1000)


@workload("heat-2048", target=1.5, group="programs")
def heat_plate(peer: Peer) -> list[Call]:
    """Five steps on a square plate."""

    def step(u: Array) -> list[Array]:
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        inside = u[1:-1, 1:-1] + 0.2 * (around - 4 * u[1:-1, 1:-1])
        return [assigned(peer, u, np.s_[1:-1, 1:-1], inside)]

    return loop(peer, [peer.rng.random((2048, 2048))], [], step, 5)


@workload("mandelbrot-50", target=1.5, group="programs")
def mandelbrot(peer: Peer) -> list[Call]:
    """Count up to 50 steps before each of 401 x 601 points escapes."""
    c = np.linspace(-2, 1, 601) + 1j * np.linspace(-1, 1, 401)[:, None]

    def step(z: Array, counts: Array, c: Array) -> list[Array]:
        inside = z.real * z.real + z.imag * z.imag <= 4
        return [peer.xp.where(inside, z * z + c, z), counts + inside]

    return loop(peer, [np.zeros_like(c), np.zeros(c.shape, np.int64)], [c], step, 50)


@workload("transformer-block", target=1.5, group="programs")
def transformer_block(peer: Peer) -> list[Call]:
    """Causal attention and a GELU network: 197 tokens, width 384, 6 heads."""
    xp, tokens, width, heads = peer.xp, 197, 384, 6
    sizes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    weights = [peer.normal(*size) / math.sqrt(size[0]) for size in sizes]

    nn = peer.library.nn.functional if peer.name == "torch" else None

    def normalize(x: Array) -> Array:
        if nn:
            return nn.layer_norm(x, (width,))
        d = x - x.mean(-1, keepdims=True)
        return d / xp.sqrt((d * d).mean(-1, keepdims=True) + 1e-5)

    def attend(q: Array, k: Array, v: Array) -> Array:
        if nn:
            batches = q[None], k[None], v[None]
            return nn.scaled_dot_product_attention(*batches, is_causal=True)[0]
        softmax = peer.library.nn.softmax if peer.name == "jax" else numpy_softmax
        scores = q @ k.swapaxes(1, 2) / math.sqrt(q.shape[-1])
        return softmax(xp.where(xp.tri(tokens) > 0, scores, -math.inf)) @ v

    def gelu(x: Array) -> Array:
        if nn:
            return nn.gelu(x, approximate="tanh")
        return 0.5 * x * (1 + xp.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))

    def step(x: Array, qkv: Array, out: Array, up: Array, down: Array) -> list[Array]:
        packed = (normalize(x) @ qkv).reshape(tokens, 3, heads, -1)
        mixed = attend(*(packed[:, part].swapaxes(0, 1) for part in range(3)))
        x = x + mixed.swapaxes(0, 1).reshape(tokens, width) @ out
        return [x + gelu(normalize(x) @ up) @ down]

    return loop(peer, [peer.normal(tokens, width)], weights, step, 1)
