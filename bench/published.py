# SPDX-License-Identifier: LGPL-3.0-or-later
# mypy: disable-error-code="import-not-found"
"""Compare the examples that run published models with PyTorch, and time both.

Run it as build-aux/check-models.  The models are downloaded into its argument.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

from huggingface_hub import snapshot_download
from PIL import Image
from tokenizers import Tokenizer

from jobs import BENCH, GUILE

sys.path.append(str(BENCH.parent / "tests/python"))
from llama_gguf import convert

EXAMPLES = BENCH.parent / "examples"
MODELS = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "resnet18": "timm/resnet18.a1_in1k",
}
LICENCE = (BENCH.parent / "COPYING").read_text("utf-8")
SAMPLES = [
    "Crème brûlée, naïve Ångström, İstanbul, Straße, Việt Nam, e\u0301, ΟΔΟΣ",
    "東京は日本の首都です。北京欢迎你 안녕하세요 Привет مرحبا नमस्ते สวัสดี",
    "Nice 👍🏽! 👩\u200d👩\u200d👧 🇫🇷 ❤\ufe0f 1\ufe0f\u20e3",
    "I'll say it's 3.14159, THEY'RE ½ ²\t\r\n\n   x\xa0\x85y\0\ufffd  ",
    "<|im_start|>user <|im_end <|endoftext|> [CLS] a[MASK]b [mask]" + "a" * 101,
]
TOKENIZE = """
(use-modules (json) (tokenizers load))
(define tokenizer (apply folder-tokenizer (cdr (command-line))))
(for-each (lambda (text) (scm->json (list->vector (tokenize tokenizer text)))
                         (newline))
          (vector->list (json->scm)))
"""


def same_ids(folder: Path, kind: str) -> bool:
    generator = random.Random(0)
    texts = SAMPLES + LICENCE.split("\n\n")
    texts += ["".join(generator.choices("".join(SAMPLES), k=40)) for _ in range(2000)]
    ours = subprocess.check_output(
        [GUILE, "-L", str(EXAMPLES), "-c", TOKENIZE, str(folder), kind],
        input=json.dumps(texts),
        text=True,
    ).splitlines()
    peer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    peer.no_padding()
    peer.no_truncation()
    wrong = [
        text
        for text, ids in zip(texts, ours, strict=True)
        if json.loads(ids) != peer.encode(text, add_special_tokens=False).ids
    ]
    print(f"{folder.name}: {len(wrong)} of {len(texts)} texts get other ids", *wrong)
    return not wrong


def run(*command: object) -> tuple[str, float, float]:
    """Return COMMAND's output, its seconds, and the rate that it reports."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout, seconds, float(done.stderr.splitlines()[-1].split()[0])


def same_scores(ours: str, theirs: str, places: int = 4) -> bool:
    """Whether the lines `SCORE NUMBER' agree, to one in the last of PLACES."""

    def scores(text: str) -> list[tuple[int, float]]:
        rows = (line.split() for line in text.splitlines() if line[0] in " -")
        return sorted((int(row[1]), float(row[0])) for row in rows)

    pairs = list(zip(scores(ours), scores(theirs), strict=True))
    return bool(pairs) and all(
        i == j and abs(x - y) < 1.5 / 10**places for (i, x), (j, y) in pairs
    )


def compare(
    title: str,
    example: str,
    ours: list[object],
    theirs: list[object],
    agree: Callable[[str, str], bool],
) -> bool:
    output, seconds, rate = run(GUILE, EXAMPLES / f"{example}.scm", *ours)
    expected, their_seconds, their_rate = run(
        sys.executable, BENCH / "published_peers.py", example, *theirs
    )
    same = agree(output, expected)
    print(
        f"{title:<24} {'same' if same else 'DIFFERENT':<9}"
        f" {seconds:6.2f} {their_seconds:7.2f} {rate:8.1f} {their_rate:7.1f}"
    )
    if not same:
        print(f"Ours:\n{output}PyTorch's:\n{expected}")
    return same


def main(home: Path, scratch: Path) -> bool:
    for name, model in MODELS.items():
        snapshot_download(
            model, local_dir=home / name, allow_patterns=["*.json", "model.safetensors"]
        )
    smollm2, minilm, resnet18 = (home / name for name in MODELS)
    results = [same_ids(smollm2, "BPE"), same_ids(minilm, "WordPiece")]

    print(f"\n{'':34} {'whole seconds':>14} {'items a second':>16}")
    print(f"{'':24} {'answers':<9} {'ours':>6} PyTorch {'ours':>8} PyTorch")
    gguf = scratch / "smollm2.gguf"
    convert(smollm2, gguf)
    short = "Écris un poème sur 東京, with an emoji 🙂, then explain it in English."
    long = f"Summarize this:\n{LICENCE[:4000]}"
    for title, file, prompt in [
        ("SmolLM2", smollm2, short),
        ("SmolLM2, a long prompt", smollm2, long),
        ("SmolLM2, GGUF", gguf, short),
    ]:
        ours: list[object] = [file, 64, "--prompt", prompt]
        theirs: list[object] = [smollm2, 64, prompt, "float32"]
        results.append(compare(title, "llama", ours, theirs, str.__eq__))

    lines = [line.strip() for line in LICENCE.splitlines() if line.strip()]
    lines += SAMPLES[:3]
    (scratch / "lines").write_text("\n".join(lines), "utf-8")
    theirs = [minilm, scratch / "lines", "May I charge money for a copy?"]
    ours = [*theirs, "--top", len(lines)]
    results.append(compare("MiniLM", "search", ours, theirs, same_scores))

    # Resized pixels may differ from Pillow's by a level, which moves the fourth
    # place.  So the network alone is compared on photographs that need no resizing.
    images = files("sklearn.datasets.images")
    whole = [str(images / name) for name in ("china.jpg", "flower.jpg")]
    small = [str(scratch / Path(file).name) for file in whole]
    for photograph, copy in zip(whole, small, strict=True):
        Image.open(photograph).resize((352, 235)).save(copy)
    for title, pictures, places in ("ResNet-18", small, 4), ("and resizing", whole, 3):
        ours = [resnet18, *pictures * 20]
        agree = partial(same_scores, places=places)
        results.append(compare(title, "classify", ours, ours, agree))
    return all(results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="morph-models-") as folder:
        sys.exit(0 if main(Path(sys.argv[1]), Path(folder)) else 1)
