# SPDX-License-Identifier: LGPL-3.0-or-later
"""The layers of workloads/models.py, and ways to run them, in PyTorch and JAX.

P is a model's parameters, and NAME the prefix of a layer's among them.
"""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from workload import Array, Function, Library

Params: TypeAlias = dict[str, Array]
Thunk: TypeAlias = Callable[[], Array]


def affine(p: Params, name: str) -> tuple[Array, Array]:
    return p[f"{name}.weight"], p.get(f"{name}.bias")


def moments(p: Params, name: str) -> tuple[Array, Array]:
    return p[f"{name}.running_mean"], p[f"{name}.running_var"]


class Torch:
    """Eager PyTorch, with its fused layers."""

    def __init__(self, torch: Library) -> None:
        self.xp, self.nn = torch, torch.nn.functional
        self.gelu, self.cat, self.split = self.nn.gelu, torch.cat, torch.chunk

    def linear(self, p: Params, x: Array, name: str) -> Array:
        return self.nn.linear(x, *affine(p, name))

    def layer_norm(self, p: Params, x: Array, name: str, eps: float = 1e-5) -> Array:
        return self.nn.layer_norm(x, x.shape[-1:], *affine(p, name), eps)

    def rms_norm(self, p: Params, x: Array, name: str) -> Array:
        return self.nn.rms_norm(x, x.shape[-1:], p[f"{name}.weight"], 1e-5)

    def frozen_bn(self, p: Params, x: Array, name: str) -> Array:
        return self.nn.batch_norm(x, *moments(p, name), *affine(p, name))

    def batch_norm(self, p: Params, x: Array, name: str) -> Array:
        return self.nn.batch_norm(x, None, None, *affine(p, name), training=True)

    def conv(
        self, x: Array, w: Array, stride: int = 1, padding: int = 0, groups: int = 1
    ) -> Array:
        return self.nn.conv2d(x, w, None, stride, padding, 1, groups)

    def pool(self, x: Array, size: int, stride: int, padding: int) -> Array:
        return self.nn.max_pool2d(x, size, stride, padding)

    def cross_entropy(self, z: Array, y: Array) -> Array:
        return self.nn.cross_entropy(z.reshape(-1, z.shape[-1]), y.reshape(-1))

    def attend(
        self, q: Array, k: Array, v: Array, mask: Array = None, causal: bool = False
    ) -> Array:
        return self.nn.scaled_dot_product_attention(
            q, k, v, mask, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1]
        )

    def store(self, cache: Array, x: Array, start: int) -> Array:
        cache[:, :, start : start + x.shape[2]] = x
        return cache

    def lstm(self, p: Params, xs: Array) -> Array:
        state = (xs.new_zeros(1, xs.shape[1], 128),) * 2
        weights = [p["ih.weight"], p["hh"], p["ih.bias"], xs.new_zeros(512)]
        return self.xp.lstm(xs, state, weights, True, 1, 0.0, True, False, False)[0]

    def compiled(self, function: Function, donated: int | None = None) -> Function:
        return partial(function, self)

    def grad(self, loss: Function, p: Params, *batch: Array) -> Thunk:
        leaves = [x.requires_grad_() for x in p.values()]
        return lambda: self.xp.autograd.grad(loss(self, p, *batch), leaves)

    def train(self, loss: Function, p: Params, *batch: Array) -> Thunk:
        leaves = [x.requires_grad_() for x in p.values()]
        optimizer = self.xp.optim.Adam(leaves, 1e-3, fused=True)

        def step() -> Array:
            optimizer.zero_grad()
            value = loss(self, p, *batch)
            value.backward()
            optimizer.step()
            return value.detach()

        return step


class Jax:
    """JAX, with each row under one jit."""

    def __init__(self, jax: Library) -> None:
        jax.config.update("jax_enable_x64", False)
        self.jax, self.nn, self.xp = jax, jax.nn, jax.numpy
        self.gelu = partial(jax.nn.gelu, approximate=False)
        self.cat, self.split = self.xp.concatenate, self.xp.split

    def linear(self, p: Params, x: Array, name: str) -> Array:
        weight, bias = affine(p, name)
        return x @ weight.T if bias is None else x @ weight.T + bias

    def layer_norm(self, p: Params, x: Array, name: str, eps: float = 1e-5) -> Array:
        weight, bias = affine(p, name)
        return self.nn.standardize(x, -1, epsilon=eps) * weight + bias

    def rms_norm(self, p: Params, x: Array, name: str) -> Array:
        scale = self.jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)
        return x * scale * p[f"{name}.weight"]

    def frozen_bn(self, p: Params, x: Array, name: str) -> Array:
        (weight, bias), (mean, variance) = affine(p, name), moments(p, name)
        scale = weight * self.jax.lax.rsqrt(variance + 1e-5)
        return x * scale[:, None, None] + (bias - mean * scale)[:, None, None]

    def batch_norm(self, p: Params, x: Array, name: str) -> Array:
        weight, bias = (v[:, None, None] for v in affine(p, name))
        return self.nn.standardize(x, (0, 2, 3), epsilon=1e-5) * weight + bias

    def conv(
        self, x: Array, w: Array, stride: int = 1, padding: int = 0, groups: int = 1
    ) -> Array:
        return self.jax.lax.conv_general_dilated(
            x, w, (stride, stride), [(padding, padding)] * 2, feature_group_count=groups
        )

    def pool(self, x: Array, size: int, stride: int, padding: int) -> Array:
        lax, pads = self.jax.lax, [(0, 0)] * 2 + [(padding, padding)] * 2
        return lax.reduce_window(
            x, -np.inf, lax.max, (1, 1, size, size), (1, 1, stride, stride), pads
        )

    def cross_entropy(self, z: Array, y: Array) -> Array:
        return -self.xp.take_along_axis(self.nn.log_softmax(z), y[..., None], -1).mean()

    def attend(
        self, q: Array, k: Array, v: Array, mask: Array = None, causal: bool = False
    ) -> Array:
        q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
        seen = self.nn.dot_product_attention(q, k, v, mask=mask, is_causal=causal)
        return seen.swapaxes(1, 2)

    def store(self, cache: Array, x: Array, start: int) -> Array:
        return self.jax.lax.dynamic_update_slice(cache, x, (0, 0, start, 0))

    def lstm(self, p: Params, xs: Array) -> Array:
        sigmoid, tanh = self.nn.sigmoid, self.xp.tanh

        def cell(state: Array, x: Array) -> Array:
            i, f, g, o = self.split(x + state[0] @ p["hh"].T, 4, 1)
            c = sigmoid(f) * state[1] + sigmoid(i) * tanh(g)
            h = sigmoid(o) * tanh(c)
            return (h, c), h

        state = (self.xp.zeros((xs.shape[1], 128)),) * 2
        return self.jax.lax.scan(cell, state, self.linear(p, xs, "ih"))[1]

    def compiled(self, function: Function, donated: int | None = None) -> Function:
        jitted = self.jax.jit(partial(function, self), donate_argnums=donated)
        return lambda *arguments: self.jax.block_until_ready(jitted(*arguments))

    def grad(self, loss: Function, p: Params, *batch: Array) -> Thunk:
        gradient, in_order = self.compiled(self.jax.grad(loss, 1)), itemgetter(*p)
        return lambda: in_order(gradient(p, *batch))

    def train(self, loss: Function, p: Params, *batch: Array) -> Thunk:
        each, xp = self.jax.tree.map, self.xp

        def adam(_: Jax, state: Array, *batch: Array) -> Array:
            p, m, v, t = state

            def moved(x: Array, m: Array, v: Array) -> Array:
                spread = xp.sqrt(v / (1 - 0.999**t)) + 1e-8
                return x - 1e-3 * m / (1 - 0.9**t) / spread

            value, g = self.jax.value_and_grad(loss, 1)(self, p, *batch)
            m = each(lambda m, g: 0.9 * m + 0.1 * g, m, g)
            v = each(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
            return value, (each(moved, p, m, v), m, v, t + 1)

        update = self.compiled(adam, donated=0)
        state = p, each(xp.zeros_like, p), each(xp.zeros_like, p), xp.ones((), "int32")

        def step() -> Array:
            nonlocal state
            value, state = update(state, *batch)
            return value

        return step


Framework: TypeAlias = Torch | Jax
