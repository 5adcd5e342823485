# SPDX-License-Identifier: LGPL-3.0-or-later
"""Hand a row's inputs to our side, and check its results against NumPy's.

Inputs are .npy files, and results raw row-major elements; timing/worker.scm is
the other end.
"""

import weakref
from pathlib import Path

import numpy as np

from workload import Array, HostArray, Peer, Workload

# By the size of a real part.  They leave room for NumPy's own rounding errors.
TOLERANCES = {2: 1e-3, 4: 2e-5, 8: 1e-12}

# Many rows share their inputs.  By an array's id, while it lives.
_files: dict[int, Path] = {}


def write_inputs(folder: Path, row: str, workload: Workload) -> None:
    for index, array in enumerate(workload.calls(Peer("numpy"))[0].inputs):
        file = folder / f"{row}.input-{index}.npy"
        if id(array) in _files:
            file.hardlink_to(_files[id(array)])
        else:
            np.save(file, np.ascontiguousarray(array))
            _files[id(array)] = file
            weakref.finalize(array, _files.pop, id(array))


def numpy_results(workload: Workload, *, wide: bool) -> list[HostArray]:
    result: Array = workload.calls(Peer("numpy", wide=wide))[0].thunk()
    return [np.ravel(x) for x in (result if isinstance(result, list) else [result])]


def agrees(file: Path, expected: HostArray) -> bool:
    # A SRFI-4 vector holds f16 as f32.
    stored = np.dtype(np.float32) if expected.dtype == np.float16 else expected.dtype
    if not file.exists() or file.stat().st_size != expected.size * stored.itemsize:
        return False
    actual = np.fromfile(file, stored)
    if expected.dtype.kind not in "fc":
        return bool(np.array_equal(actual, expected))
    # An element that cancels to nearly zero is judged by its neighbours' size.
    tolerance = TOLERANCES[expected.real.itemsize]
    typical = float(np.abs(expected.astype(stored, copy=False)).mean())
    return bool(np.allclose(actual, expected, tolerance, tolerance * typical))


def results_agree(folder: Path, row: str, workload: Workload) -> bool:
    """Tell whether the results that our side left in FOLDER are NumPy's.

    NumPy's long f32 sums in the sweep drift, so there its f64 result will do too.
    """

    def all_agree(arrays: list[HostArray]) -> bool:
        files = (folder / f"{row}.ours-{index}" for index in range(len(arrays)))
        return all(map(agrees, files, arrays))

    plain = numpy_results(workload, wide=False)
    if all_agree(plain):
        return True
    if workload.group != "sweep":
        return False
    pairs = zip(numpy_results(workload, wide=True), plain, strict=True)
    return all_agree([exact.astype(model.dtype) for exact, model in pairs])
