# SPDX-License-Identifier: LGPL-3.0-or-later
"""time_peer.py PEER [ROW BUDGET]...: print row, label and best seconds a call.

Each peer has a process of its own, so that its spinning threads slow no other.
"""

import sys
import time
from collections.abc import Callable

from workload import Peer, all_workloads


def best_time(thunk: Callable[[], object], budget: float) -> float:
    """Return the least seconds a call, over BUDGET seconds and 3 batches or more.

    Python frees a result at once, so a batch of a millisecond bears that cost.
    """

    def sample(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            thunk()
        return (time.perf_counter() - start) / calls

    thunk()
    calls = max(1, int(1e-3 / sample(1)))
    end = time.perf_counter() + budget
    times: list[float] = []
    while len(times) < 3 or time.perf_counter() < end:
        times.append(sample(calls))
    return min(times)


def main(peer: str, *words: str) -> None:
    workloads = all_workloads()
    for row, budget in zip(words[::2], words[1::2], strict=True):
        for call in workloads[row].calls(Peer(peer)):
            seconds = best_time(call.thunk, float(budget))
            print(row, call.label, seconds, sep="\t", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
