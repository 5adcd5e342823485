# SPDX-License-Identifier: LGPL-3.0-or-later
"""Workloads that gather and scatter rows."""

import numpy as np

from workload import Array, Call, Peer, workload

TABLE = (50000, 256)


@workload("gather", target=0.5)
def gather(peer: Peer) -> list[Call]:
    return peer.call(
        [peer.normal(*TABLE), peer.rng.integers(0, TABLE[0], 10**5)],
        lambda table, i: table[i],
        numpy=lambda table, i: table.take(i, 0),
        torch=lambda table, i: table.index_select(0, i),
    )


@workload("scatter-add", target=0.8)
def scatter_add(peer: Peer) -> list[Call]:
    def numpy(x: Array, i: Array) -> Array:
        table = np.zeros(TABLE, np.float32)
        np.add.at(table, i, x)
        return table

    return peer.call(
        [peer.normal(10**5, TABLE[1]), peer.rng.integers(0, TABLE[0], 10**5)],
        numpy=numpy,
        torch=lambda x, i: x.new_zeros(TABLE).index_add_(0, i, x),
        jax=lambda x, i: peer.xp.zeros(TABLE, x.dtype).at[i].add(x),
    )
