# SPDX-License-Identifier: LGPL-3.0-or-later
"""Kernels on PoCL, against the same on our CPU kernel set."""

import math
import os
from pathlib import Path

from workload import workload
from workloads.elementwise import chain
from workloads.indexing import gather, scatter_add
from workloads.sequences import cumsum, topk

LIBRARY = Path(os.environ.get("MORPH_EXTENSION_DIR", ""), "guile-morph-opencl.so")

if LIBRARY.exists() and Path("/etc/OpenCL/vendors/pocl.icd").exists():
    workload("opencl-chain", 10**7, target=3.0, against="chain-1e7")(chain)
    for name, define in [
        ("gather", gather),
        ("scatter-add", scatter_add),
        ("topk", topk),
        ("cumsum", cumsum),
    ]:
        workload(f"opencl-{name}", target=math.inf, against=name)(define)
