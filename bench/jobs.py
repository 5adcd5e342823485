# SPDX-License-Identifier: LGPL-3.0-or-later
"""The rows that run a whole process on each side."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).absolute().parent
GUILE = os.environ.get("GUILE", "guile")
# Python keeps no compiled form of a main script either.
os.environ["GUILE_AUTO_COMPILE"] = "0"


@dataclass
class Job:
    commands: dict[str, list[str]]  # By side: "ours", and a peer or another way.
    runs_a_round: int
    outputs_agree: Callable[[str, str], bool]
    target: float = 1.0
    # Takes the time from the output, for a job that is only part of its process.
    reported_seconds: Callable[[str], float] | None = None

    def run(self, side: str) -> tuple[float, str]:
        """Run SIDE once, and return the seconds that it took and its output."""
        with tempfile.TemporaryDirectory(prefix="morph-job-") as folder:
            start = time.perf_counter()
            output = subprocess.check_output(self.commands[side], text=True, cwd=folder)
            seconds = time.perf_counter() - start
        if self.reported_seconds:
            seconds = self.reported_seconds(output)
        return seconds, output


def counts_agree(ours: str, numpy: str) -> bool:
    """A near tie between two neighbours may fall either way in f32."""
    return abs(int(ours.split()[0]) - int(numpy.split()[0])) <= 3


def quickest_epoch(output: str) -> float:
    return min(map(float, re.findall(r"([\d.]+) seconds", output)))


def accuracies_agree(ours: str, torch: str) -> bool:
    """The two sides draw different weights and orders."""
    first, second = (re.findall(r"([\d.]+)%", text)[-1] for text in (ours, torch))
    return abs(float(first) - float(second)) < 1


def train_on_ranks(count: int) -> list[str]:
    """Single-threaded ranks, each on its own core, over shared memory."""
    return [
        *("env", "MORPH_NUM_THREADS=1", "HWLOC_COMPONENTS=-gl,-opencl"),
        *("mpirun", "--allow-run-as-root", "--use-hwthread-cpus", "-np", str(count)),
        *("--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "osc", "sm"),
        *("--mca", "plm", "isolated", "--mca", "oob_tcp_if_include", "lo"),
        *(GUILE, str(BENCH.parent / "examples/train.scm"), "--mpi"),
        *("--batch=1024", "--epochs=10"),
    ]


def ranks_agree(two: str, one: str) -> bool:
    """Two ranks reach the loss of one, and each holds half as many test images."""
    losses = [float(re.findall(r"loss ([\d.]+)", text)[-1]) for text in (two, one)]
    held = [int(re.findall(r"holds (\d+)", text)[0]) for text in (two, one)]
    return abs(losses[0] - losses[1]) < 2e-3 and 2 * held[0] == held[1]


JOBS = {
    "train-epoch": Job(
        {
            "ours": [GUILE, str(BENCH.parent / "examples/train.scm"), "--epochs=3"],
            "torch": [sys.executable, "-B", str(BENCH / "train.py"), "3"],
        },
        runs_a_round=1,
        outputs_agree=accuracies_agree,
        reported_seconds=quickest_epoch,
    ),
    "train-two-ranks": Job(
        {"ours": train_on_ranks(2), "one rank": train_on_ranks(1)},
        runs_a_round=1,
        outputs_agree=ranks_agree,
        target=1 / 1.6,
        reported_seconds=quickest_epoch,
    ),
    "start-up": Job(
        {
            "ours": [GUILE, "-c", "(use-modules (morph))"],
            "numpy": [sys.executable, "-c", "import numpy"],
        },
        runs_a_round=5,
        outputs_agree=str.__eq__,
    ),
    "nearest-neighbour": Job(
        {
            "ours": [GUILE, str(BENCH.parent / "examples/nearest-neighbour.scm")],
            "numpy": [sys.executable, str(BENCH / "nearest_neighbour.py")],
        },
        runs_a_round=1,
        outputs_agree=counts_agree,
        target=0.55,
    ),
}
