# SPDX-License-Identifier: LGPL-3.0-or-later
"""Convolution."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workload import Array, Call, Peer, workload


@workload("conv-3x3", target=1.0)
def convolution(peer: Peer) -> list[Call]:
    def by_windows(x: Array, w: Array) -> Array:
        padded = np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1)))
        windows = sliding_window_view(padded, (3, 3), (2, 3))
        return np.moveaxis(np.tensordot(w, windows, ((1, 2, 3), (1, 4, 5))), 0, 1)

    return peer.call(
        [peer.normal(32, 64, 56, 56), peer.normal(64, 64, 3, 3) / 24],
        numpy=by_windows,
        torch=lambda x, w: peer.library.nn.functional.conv2d(x, w, padding=1),
        jax=lambda x, w: peer.library.lax.conv(x, w, (1, 1), "SAME"),
    )
