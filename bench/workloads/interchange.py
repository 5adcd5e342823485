# SPDX-License-Identifier: LGPL-3.0-or-later
"""Workloads that hand arrays to another library."""

import numpy as np

from workload import Array, Call, Peer, workload


@workload("dlpack", target=1.1)
def dlpack(peer: Peer) -> list[Call]:
    """An export and its import, which copy nothing."""
    return peer.call(
        [peer.normal(256, 256)],
        numpy=np.from_dlpack,
        torch=lambda a: peer.library.from_dlpack(a),
    )


@workload("bundle", target=1.1)
def bundle(peer: Peer) -> list[Call]:
    """Three results in one vector."""

    def joined(a: Array, b: Array) -> Array:
        return peer.xp.concatenate([a + b, a - b, a * b])

    return peer.call([peer.normal(1_000_000), peer.normal(1_000_000)], joined)
