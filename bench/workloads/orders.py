# SPDX-License-Identifier: LGPL-3.0-or-later
"""The row sort again, on inputs in the orders that make some sorts slow.

These have no target against a peer: our time on each should be at most twice
our own on the row sort.
"""

import math
from collections.abc import Callable

import numpy as np

from workload import Call, HostArray, Peer, workload


@workload("sort-equal", np.ones_like, target=math.inf)
@workload("sort-reversed", lambda x: np.sort(x)[::-1].copy(), target=math.inf)
@workload("sort-sorted", np.sort, target=math.inf)
def arranged(peer: Peer, arrange: Callable[[HostArray], HostArray]) -> list[Call]:
    return peer.call([arrange(peer.normal(10**6))], peer.xp.sort)
