# SPDX-License-Identifier: LGPL-3.0-or-later
"""Check examples/gpt2.scm against PyTorch on the published distilgpt2.

Run it as build-aux/check-distilgpt2.  It downloads 350 MB from Hugging Face.
"""

import subprocess
import sys
import tempfile

import numpy as np
import torch  # type: ignore[import-not-found, unused-ignore]
import transformers  # type: ignore[import-not-found, unused-ignore]

from jobs import BENCH, GUILE

MODEL = "distilbert/distilgpt2"
EXAMPLE = BENCH.parent / "examples/gpt2.scm"
IDS = [464, 2068, 7586, 21831, 18045, 625, 262, 16931, 3290, 13, 198, 50256, 0]
TOLERANCE = 1e-3


def main() -> int:
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
    with torch.no_grad():
        expected = model.eval()(torch.tensor([IDS])).logits[0].numpy()

    weights = transformers.utils.cached_file(MODEL, "model.safetensors")
    with tempfile.TemporaryDirectory(prefix="morph-gpt2-") as folder:
        file = f"{folder}/logits.npy"
        subprocess.check_call([GUILE, str(EXAMPLE), weights, file, *map(str, IDS)])
        ours = np.load(file)

    if ours.shape != expected.shape:
        sys.exit(f"The logits have shape {ours.shape}, not {expected.shape}")
    difference = float(np.abs(ours - expected).max())
    print(f"{ours.size} logits differ from PyTorch's by at most {difference:.2g}")
    return 0 if difference <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
