# SPDX-License-Identifier: LGPL-3.0-or-later
"""The row sort again, on inputs in the orders that make some sorts slow.

Our time on each should also be at most twice our time on the row sort.
"""

from collections.abc import Callable

import numpy as np

from workload import Call, HostArray, Peer, workload


@workload("sort-equal", np.ones_like, target=0.8)
@workload("sort-reversed", lambda x: np.sort(x)[::-1].copy(), target=0.8)
@workload("sort-sorted", np.sort, target=0.8)
def arranged(peer: Peer, arrange: Callable[[HostArray], HostArray]) -> list[Call]:
    return peer.call([arrange(peer.normal(10**6))], peer.xp.sort)
