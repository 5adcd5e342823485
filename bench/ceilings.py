# SPDX-License-Identifier: LGPL-3.0-or-later
"""How near each large row comes to the machine's bandwidth or FMA peak."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

MEGA = 2**20

# The f32 elements that a row must read or write, each counted once.
MOVED = {
    "chain-1e6": 6e6,
    "chain-1e7": 6e7,
    "gelu": 2e7,
    "black-scholes": 8e6,
    "softmax": 8 * MEGA,
    "layernorm": 8 * MEGA,
    "sqdist": 2e7,
    "stencil": 8 * MEGA,
    "transpose": 32 * MEGA,
    "colsum": 16 * MEGA,
    "bmm-8": 3 * 64e5,
    "gather": 256 * (100_000 + 50_000),
    "scatter-add": 256 * (100_000 + 50_000),
    "cumsum": 2e7,
}

# The multiplications and additions of a row's matrix products.
COMPUTED = {
    "matmul-512": 2 * 512**3,
    "matmul-2048": 2 * 2048**3,
    "attention": 4 * 8 * 1024**2 * 64,
    "attention-causal": 2 * 8 * 1024**2 * 64,
    "mlp": 2 * 128 * (2 * 784 * 256 + 3 * 256 * 10),
}


@dataclass
class Ceilings:
    """Each is for a second, on all cores."""

    read: float
    written: float
    operations: float

    def __str__(self) -> str:
        return (
            f"{self.read / 1e9:.0f} GB/s read, {self.written / 1e9:.0f} GB/s written, "
            f"{self.operations / 1e9:.0f} f32 GFLOP/s"
        )

    def share(self, row: str, seconds: float) -> str:
        """Caches, and reading while writing, may take a row past 100%."""
        if row in MOVED:
            bandwidth = max(self.read, self.written)
            return f"{4 * MOVED[row] / seconds / bandwidth:4.0%} memory"
        if row in COMPUTED:
            return f"{COMPUTED[row] / seconds / self.operations:4.0%} FMA"
        return ""


def measure_ceilings() -> Ceilings:
    with tempfile.TemporaryDirectory(prefix="morph-peaks-") as folder:
        program = Path(folder, "peaks")
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-pthread"]
        source = Path(__file__).with_name("peaks.c")
        subprocess.check_call(["cc", *flags, source, "-o", program])
        cores = str(len(os.sched_getaffinity(0)))
        return Ceilings(*map(float, subprocess.check_output([program, cores]).split()))
