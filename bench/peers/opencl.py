# SPDX-License-Identifier: LGPL-3.0-or-later
"""A fused program on PoCL, against the same on our CPU kernel set."""

import os
from pathlib import Path

from peers.elementwise import chain
from workload import workload

LIBRARY = Path(os.environ.get("MORPH_EXTENSION_DIR", ""), "guile-morph-opencl.so")

if LIBRARY.exists() and Path("/etc/OpenCL/vendors/pocl.icd").exists():
    workload("opencl-chain", 10**7, target=3.0, against="chain-1e7")(chain)
