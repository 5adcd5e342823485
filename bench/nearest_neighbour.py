# SPDX-License-Identifier: LGPL-3.0-or-later
"""The job of examples/nearest-neighbour.scm, in NumPy."""

import gzip
from pathlib import Path

import numpy as np
import numpy.typing as npt

FOLDER = Path("/usr/share/datasets/fashion-mnist")
BATCH_SIZE = 1000


def read_idx(name: str) -> npt.NDArray[np.uint8]:
    """Return the elements of the gzipped IDX file NAME, as a vector."""
    data = gzip.decompress((FOLDER / name).read_bytes())
    return np.frombuffer(data, np.uint8, offset=4 + 4 * data[3])


def read_images(name: str) -> npt.NDArray[np.float32]:
    return read_idx(name).reshape(-1, 784).astype(np.float32)


def main() -> None:
    training = read_images("train-images-idx3-ubyte.gz")
    labels = read_idx("train-labels-idx1-ubyte.gz")
    queries = read_images("t10k-images-idx3-ubyte.gz")
    answers = read_idx("t10k-labels-idx1-ubyte.gz")
    squares = np.square(training).sum(1)
    nearest = [
        (squares - 2 * (queries[start : start + BATCH_SIZE] @ training.T)).argmin(1)
        for start in range(0, len(queries), BATCH_SIZE)
    ]
    right = (labels[np.concatenate(nearest)] == answers).sum()
    print(f"{right} of {len(answers)} right")


if __name__ == "__main__":
    main()
