# SPDX-License-Identifier: LGPL-3.0-or-later
"""What jit and run-time lengths add to a call on a small array."""

from workload import Call, Peer, workload
from workloads.reductions import numpy_softmax


@workload("jitted-add-4", target=1.0, against="add-4")
def jitted_add(peer: Peer) -> list[Call]:
    return peer.call([peer.normal(4), peer.normal(4)], lambda a, b: a + b)


@workload("softmax-100", target=1.0)
@workload("bounded-softmax-100", target=2.0, against="softmax-100")
def small_softmax(peer: Peer) -> list[Call]:
    return peer.call([peer.normal(100)], numpy=numpy_softmax)
