# SPDX-License-Identifier: LGPL-3.0-or-later
"""Workloads that sort, scan or transform along an axis."""

import numpy as np

from workload import Array, Call, Peer, workload


@workload("topk", target=0.25)
def topk(peer: Peer) -> list[Call]:
    """The indices of the 8 largest of each row, largest first."""

    def numpy(x: Array) -> Array:
        i = np.argpartition(x, -8, 1)[:, -8:]
        return np.take_along_axis(i, np.argsort(-np.take_along_axis(x, i, 1), 1), 1)

    return peer.call(
        [peer.normal(4096, 256)],
        numpy=numpy,
        torch=lambda x: x.topk(8)[1],
        jax=lambda x: peer.library.lax.top_k(x, 8)[1],
    )


@workload("sort", target=0.8)
def sort(peer: Peer) -> list[Call]:
    return peer.call([peer.normal(10**6)], peer.xp.sort)


@workload("cumsum", target=0.5)
def cumsum(peer: Peer) -> list[Call]:
    """The first call gives the reference: NumPy's own f32 total drifts."""
    inputs = [peer.normal(10**7)]
    exact = peer.call(
        inputs,
        label="numpy-f64",
        numpy=lambda x: x.cumsum(dtype=np.float64).astype(np.float32),
    )
    return exact + peer.call(inputs, lambda x: x.cumsum(0))


@workload("rfft", target=1.1)
def rfft(peer: Peer) -> list[Call]:
    return peer.call([peer.normal(256, 4096)], peer.xp.fft.rfft)
