# SPDX-License-Identifier: LGPL-3.0-or-later
"""Workloads that reduce along an axis."""

import numpy as np

from workload import Array, Call, Peer, workload


def numpy_softmax(x: Array) -> Array:
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@workload("softmax", target=0.85)
def softmax(peer: Peer) -> list[Call]:
    return peer.call(
        [peer.normal(4096, 1024)],
        numpy=numpy_softmax,
        torch=lambda x: x.softmax(-1),
        jax=lambda x: peer.library.nn.softmax(x),
    )


@workload("layernorm", target=0.9)
def layernorm(peer: Peer) -> list[Call]:
    def composed(x: Array, weight: Array, bias: Array) -> Array:
        d = x - x.mean(-1, keepdims=True)
        return d / peer.xp.sqrt((d * d).mean(-1, keepdims=True) + 1e-5) * weight + bias

    return peer.call(
        [peer.normal(4096, 1024), peer.normal(1024), peer.normal(1024)],
        composed,
        torch=lambda x, w, b: peer.library.nn.functional.layer_norm(x, (1024,), w, b),
    )


@workload("sqdist", target=1.0)
def sqdist(peer: Peer) -> list[Call]:
    return peer.call(
        [peer.normal(10**7), peer.normal(10**7)],
        lambda a, b: ((a - b) ** 2).sum(),
        numexpr=peer.expression("sum((a-b)**2)", "ab"),
    )


@workload("colsum", target=0.7)
def colsum(peer: Peer) -> list[Call]:
    return peer.call([peer.normal(4096, 4096)], lambda a: a.sum(0))
