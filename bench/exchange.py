# SPDX-License-Identifier: LGPL-3.0-or-later
"""Hand a row's inputs to our side, and check results against its first peer's.

Inputs are .npy or .npz files, and results raw row-major elements;
timing/worker.scm is the other end.
"""

import weakref
from pathlib import Path

import numpy as np

from workload import Array, HostArray, Peer, Workload, base_of

# By the size of a real part.  They leave room for NumPy's own rounding errors.
TOLERANCES = {2: 1e-3, 4: 2e-5, 8: 1e-12}

# Many rows share their inputs.  By an array's id, while it lives.
_files: dict[int, Path] = {}


def write_inputs(folder: Path, row: str, workload: Workload) -> None:
    for index, array in enumerate(workload.calls(Peer(workload.peers[0]))[0].inputs):
        file = folder / f"{row}.input-{index}.npy"
        if isinstance(array, dict):
            np.savez(file.with_suffix(".npz"), allow_pickle=False, **array)
        elif id(array) in _files:
            file.hardlink_to(_files[id(array)])
        else:
            np.save(file, np.ascontiguousarray(array))
            _files[id(array)] = file
            weakref.finalize(array, _files.pop, id(array))


def flat_arrays(result: Array) -> list[HostArray]:
    arrays = result if isinstance(result, list | tuple) else [result]
    return [np.ravel(np.asarray(x.cpu() if hasattr(x, "cpu") else x)) for x in arrays]


def write_result(folder: Path, row: str, side: str, result: Array) -> None:
    for index, array in enumerate(flat_arrays(result)):
        array.tofile(folder / f"{row}.{side}-{index}")


def expected_results(workload: Workload, *, wide: bool) -> list[HostArray]:
    thunk = workload.calls(Peer(workload.peers[0], wide=wide))[0].thunk
    return flat_arrays([thunk() for _ in range(workload.steps)][-1])


def agrees(file: Path, expected: HostArray, tolerance: float | None) -> bool:
    # A SRFI-4 vector holds f16 as f32.
    stored = np.dtype(np.float32) if expected.dtype == np.float16 else expected.dtype
    if not file.exists() or file.stat().st_size != expected.size * stored.itemsize:
        return False
    actual = np.fromfile(file, stored)
    if expected.dtype.kind not in "fc":
        return bool(np.array_equal(actual, expected))
    # An element that cancels to nearly zero is judged by its neighbours' size.
    tolerance = tolerance or TOLERANCES[expected.real.itemsize]
    typical = float(np.nanmean(np.abs(expected.astype(stored, copy=False))))
    atol = tolerance * typical
    return bool(np.allclose(actual, expected, tolerance, atol, equal_nan=True))


def wrong_sides(
    folder: Path, row: str, workload: Workload, sides: list[str]
) -> list[str]:
    """Return those of SIDES that did not leave the expected results in FOLDER.

    NumPy's long f32 sums in the sweep drift, so there its f64 result will do too.
    """

    def all_agree(side: str, arrays: list[HostArray]) -> bool:
        stem = f"{row if side == 'ours' else base_of(row)}.{side}"
        return all(
            agrees(folder / f"{stem}-{i}", x, workload.tolerance)
            for i, x in enumerate(arrays)
        )

    plain = expected_results(workload, wide=False)
    wrong = [side for side in sides if not all_agree(side, plain)]
    if not wrong or workload.group != "sweep":
        return wrong
    pairs = zip(expected_results(workload, wide=True), plain, strict=True)
    rounded = [exact.astype(model.dtype) for exact, model in pairs]
    return [side for side in wrong if not all_agree(side, rounded)]
