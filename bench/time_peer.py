# SPDX-License-Identifier: LGPL-3.0-or-later
"""time_peer.py PEER FOLDER BATCHES SECONDS ROW...: timing/worker.scm for a peer.

It prints the row, a label, and the seconds of a steady call and of the first.
Each peer has a process of its own, so that its spinning threads slow no other.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from exchange import write_result
from workload import GROUPS, Peer, all_workloads


def seconds_for(thunk: Callable[[], object], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        thunk()
    return time.perf_counter() - start


def batch_time(thunk: Callable[[], object], least: float) -> float:
    """Return the mean seconds of the calls of THUNK that fill LEAST seconds."""
    calls, seconds = 0, 0.0
    while seconds <= least:
        more = 1 + calls // 8
        calls, seconds = calls + more, seconds + seconds_for(thunk, more)
    return seconds / calls


def main(peer: str, folder: str, batches: str, seconds: str, *rows: str) -> None:
    workloads = all_workloads()
    for row in rows:
        side = Peer(peer, gpu=os.environ.get("BENCH_DEVICE", "cpu") != "cpu")
        for call in workloads[row].calls(side):
            thunk = side.waiting(call.thunk)
            first = seconds_for(thunk, 1)
            times = [batch_time(thunk, float(seconds)) for _ in range(int(batches))]
            if GROUPS[workloads[row].group].alone:
                write_result(Path(folder), row, peer, thunk())
            print(row, call.label, min(times), first, sep="\t", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
