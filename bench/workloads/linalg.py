# SPDX-License-Identifier: LGPL-3.0-or-later
"""Linear algebra in f64, against NumPy alone.

Vectors are computed but not compared, since their signs are arbitrary.
"""

import numpy as np

from workload import Call, Peer, workload


@workload("solve-4", 100000, 4, target=1.1)
@workload("solve-1000", 1000, target=1.1)
def solve(peer: Peer, *shape: int) -> list[Call]:
    if peer.name != "numpy":
        return []
    # Orthogonal matrices need pivoting, and let the solutions be compared closely.
    a = np.linalg.qr(peer.rng.standard_normal((*shape, shape[-1]))).Q
    return peer.call([a, peer.rng.standard_normal((*shape, 1))], np.linalg.solve)


@workload("svd-1000", target=1.1)
def svd(peer: Peer) -> list[Call]:
    return peer.call(
        [peer.rng.standard_normal((1000, 1000))],
        numpy=lambda a: np.linalg.svd(a, full_matrices=False).S,
    )


@workload("eigh-1000", target=1.1)
def eigh(peer: Peer) -> list[Call]:
    a = peer.rng.standard_normal((1000, 1000))
    return peer.call([a + a.T], numpy=lambda a: np.linalg.eigh(a).eigenvalues)
