# SPDX-License-Identifier: LGPL-3.0-or-later
"""Hand a row's inputs to our side, and check its results against NumPy's.

The files are raw row-major elements; timing/worker.scm is the other end.
"""

from pathlib import Path

import numpy as np

from workload import HostArray, Peer, Workload

GUILE_DTYPES = {"float32": "f32", "float64": "f64", "int64": "s64"}

# By the size of a real part.  They leave room for NumPy's own rounding errors.
TOLERANCES = {4: 2e-5, 8: 1e-12}


def write_inputs(folder: Path, row: str, workload: Workload) -> list[HostArray]:
    """Write the inputs of ROW into FOLDER, and return NumPy's results."""
    call = workload.calls(Peer("numpy"))[0]
    entries = []
    for index, array in enumerate(call.inputs):
        suffix = f".input-{index}"
        array.tofile(folder / (row + suffix))
        shape = " ".join(map(str, array.shape))
        entries.append(f'("{suffix}" {GUILE_DTYPES[array.dtype.name]} ({shape}))')
    (folder / f"{row}.inputs").write_text(f"({' '.join(entries)})")
    result = call.thunk()
    return [np.ravel(x) for x in (result if isinstance(result, list) else [result])]


def agrees(file: Path, expected: HostArray) -> bool:
    if not file.exists() or file.stat().st_size != expected.nbytes:
        return False
    actual = np.fromfile(file, expected.dtype)
    if expected.dtype.kind not in "fc":
        return bool(np.array_equal(actual, expected))
    # An element that cancels to nearly zero is judged by its neighbours' size.
    tolerance = TOLERANCES[expected.real.itemsize]
    typical = float(np.abs(expected).mean())
    return bool(np.allclose(actual, expected, tolerance, tolerance * typical))


def results_agree(folder: Path, row: str, expected: list[HostArray]) -> bool:
    """Tell whether the results that our side left in FOLDER are EXPECTED."""
    return all(
        agrees(folder / f"{row}.ours-{index}", array)
        for index, array in enumerate(expected)
    )
