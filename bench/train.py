# SPDX-License-Identifier: LGPL-3.0-or-later
"""The epochs of examples/train.scm, in PyTorch.  Usage: train.py EPOCHS"""

import math
import sys
import time

import torch  # type: ignore[import-not-found, unused-ignore]

from nearest_neighbour import read_idx, read_images

BATCH_SIZE = 128
FIRST_RATE = 0.002


def read_part(part: str) -> tuple[torch.Tensor, torch.Tensor]:
    images = read_images(f"{part}-images-idx3-ubyte.gz") / 255
    labels = read_idx(f"{part}-labels-idx1-ubyte.gz").astype("int64")
    return torch.from_numpy(images), torch.from_numpy(labels)


def main(epochs: int) -> None:
    images, labels = read_part("train")
    test_images, test_labels = read_part("t10k")
    torch.manual_seed(1)
    network = torch.nn.Sequential(
        torch.nn.Linear(784, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10)
    )
    adam = torch.optim.Adam(network.parameters(), FIRST_RATE, fused=True)
    batches = math.ceil(len(labels) / BATCH_SIZE)
    for epoch in range(epochs):
        start = time.perf_counter()
        for batch, rows in enumerate(torch.randperm(len(labels)).split(BATCH_SIZE)):
            done = (epoch + batch / batches) / epochs
            adam.param_groups[0]["lr"] = FIRST_RATE * (1 - done)
            adam.zero_grad()
            logits = network(images.index_select(0, rows))
            torch.nn.functional.cross_entropy(logits, labels[rows]).backward()
            adam.step()
        seconds = time.perf_counter() - start
        right = (network(test_images).argmax(1) == test_labels).double().mean()
        print(f"epoch {epoch + 1}: {seconds:.3f} seconds, {right:.2%} right")


if __name__ == "__main__":
    main(int(sys.argv[1]))
