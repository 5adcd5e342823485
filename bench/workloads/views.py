# SPDX-License-Identifier: LGPL-3.0-or-later
"""Workloads that read an array through views."""

import numpy as np

from workload import Array, Call, Peer, workload


@workload("stencil", target=0.9)
def stencil(peer: Peer) -> list[Call]:
    def views(u: Array) -> tuple[Array, ...]:
        return u[1:-1, 1:-1], u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:]

    def average(u: Array) -> Array:
        c, n, s, w, e = views(u)
        return 0.2 * (c + n + s + w + e)

    fused = peer.expression("k*(c+n+s+w+e)", "cnswe", k=0.2)
    return peer.call(
        [peer.normal(2048, 2048)], average, numexpr=lambda u: fused(*views(u))
    )


@workload("transpose", target=0.3)
def transpose(peer: Peer) -> list[Call]:
    return peer.call(
        [peer.normal(4096, 4096)],
        numpy=lambda a: np.ascontiguousarray(a.T),
        torch=lambda a: a.T.contiguous(),
        jax=lambda a: a.T,
    )
