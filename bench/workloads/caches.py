# SPDX-License-Identifier: LGPL-3.0-or-later
"""One step of decoding: a row joins a cache, and a query attends to its rows."""

import numpy as np

from workload import Array, Call, Peer, workload

HEADS, CAPACITY, WIDTH = 8, 4096, 64


@workload("kv-cache:16", 16, target=1.0)
@workload("kv-cache:512", 512, target=1.0)
def kv_cache(peer: Peer, used: int) -> list[Call]:
    def updated(cache: Array, row: Array) -> Array:
        cache[:, used - 1 : used] = row
        return cache[:, :used]

    def with_numpy(keys: Array, values: Array, row: Array, _: Array) -> Array:
        scores = row @ updated(keys, row).swapaxes(1, 2) * WIDTH**-0.5
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        return weights @ updated(values, row) / weights.sum(-1, keepdims=True)

    def with_torch(keys: Array, values: Array, row: Array, _: Array) -> Array:
        attend = peer.library.nn.functional.scaled_dot_product_attention
        keys, values = updated(keys, row), updated(values, row)
        return attend(row[None], keys[None], values[None])[0]

    caches = [peer.normal(HEADS, CAPACITY, WIDTH) for _ in range(2)]
    return peer.call(
        [*caches, peer.normal(HEADS, 1, WIDTH), np.array([used - 1])],
        numpy=with_numpy,
        torch=with_torch,
    )
