# SPDX-License-Identifier: LGPL-3.0-or-later
"""Workloads that draw random numbers."""

import numpy as np

from workload import Array, Call, Peer, workload


@workload("normal", target=1.1)
def normal(peer: Peer) -> list[Call]:
    """Ten million f64.

    The generators differ, so the result that is compared is the mean magnitude
    of the first hundredth, in tenths: 8.
    """

    def numpy() -> Array:
        x = peer.rng.standard_normal(10**7)
        return np.rint(10 * np.abs(x[: 10**5]).mean())

    return peer.call([], numpy=numpy)
