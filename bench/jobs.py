# SPDX-License-Identifier: LGPL-3.0-or-later
"""The rows that time a whole process, start-up included, against NumPy."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).parent
GUILE = os.environ.get("GUILE", "guile")


@dataclass
class Job:
    commands: dict[str, list[str]]  # By side: "ours" and "numpy".
    runs_a_round: int
    outputs_agree: Callable[[str, str], bool]
    target: float = 1.0

    def run(self, side: str) -> tuple[float, str]:
        """Run SIDE once, and return the seconds that it took and its output."""
        start = time.perf_counter()
        output = subprocess.check_output(self.commands[side], text=True)
        return time.perf_counter() - start, output


def counts_agree(ours: str, numpy: str) -> bool:
    """A near tie between two neighbours may fall either way in f32."""
    return abs(int(ours.split()[0]) - int(numpy.split()[0])) <= 3


JOBS = {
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
    ),
}
