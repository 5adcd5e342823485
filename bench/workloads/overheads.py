# SPDX-License-Identifier: LGPL-3.0-or-later
"""What jit, loops and run-time lengths add to a call on a small array."""

from functools import reduce

from workload import Array, Call, Peer, workload
from workloads.reductions import numpy_softmax


@workload("jitted-add-4", target=1.0, against="add-4")
def jitted_add(peer: Peer) -> list[Call]:
    return peer.call([peer.normal(4), peer.normal(4)], lambda a, b: a + b)


@workload("softmax-100", target=1.0)
@workload("bounded-softmax-100", target=2.0, against="softmax-100")
def small_softmax(peer: Peer) -> list[Call]:
    return peer.call([peer.normal(100)], numpy=numpy_softmax)


@workload("turns", target=1.0)
def turns(peer: Peer) -> list[Call]:
    """A loop of 10,000 turns, with one kernel on 100 elements."""

    def relax(_: int, x: Array) -> Array:
        return x * 0.999 + 0.001

    return peer.call(
        [peer.normal(100)],
        numpy=lambda x: reduce(lambda x, i: relax(i, x), range(10_000), x),
        jax=lambda x: peer.library.lax.fori_loop(0, 10_000, relax, x),
    )
