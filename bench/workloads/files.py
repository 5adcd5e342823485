# SPDX-License-Identifier: LGPL-3.0-or-later
"""Workloads that read a file.  Each side writes its own, which stays cached."""

import tempfile

import numpy as np

from workload import Call, Peer, workload


@workload("read-csv", target=1.1)
def read_csv(peer: Peer) -> list[Call]:
    """100 MB: ten columns of f64, in the fewest digits that read back."""
    if peer.name != "numpy":
        return []
    table = peer.rng.standard_normal((510_000, 10))
    file = tempfile.NamedTemporaryFile("w")  # noqa: SIM115 - the call keeps it.
    file.writelines(",".join(map(repr, row)) + "\n" for row in table.tolist())
    file.flush()
    return peer.call([table], lambda _: np.loadtxt(file.name, delimiter=","))


@workload("load-npy", target=1.1)
def load_npy(peer: Peer) -> list[Call]:
    """400 MB of f32."""
    if peer.name != "numpy":
        return []
    array = peer.normal(10_000, 10_000)
    file = tempfile.NamedTemporaryFile()  # noqa: SIM115 - the call keeps it.
    np.save(file, array)
    file.flush()
    return peer.call([array], lambda _: np.load(file.name))
