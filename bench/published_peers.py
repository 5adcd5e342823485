# SPDX-License-Identifier: LGPL-3.0-or-later
# mypy: disable-error-code="import-not-found"
"""The jobs of llama.scm, search.scm and classify.scm in PyTorch, printed alike.

Each imports only what it needs, since the whole process is timed.
"""

import sys
import time
from pathlib import Path

import torch


def llama(folder: str, tokens: str, prompt: str, dtype: str) -> None:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
    inputs = tokenizer.apply_chat_template(
        [{"role": "user", "content": prompt}],
        add_generation_prompt=True,
        return_tensors="pt",
    )
    times = []

    def note_time(_ids: object, logits: object) -> object:
        times.append(time.perf_counter())
        return logits

    ids = model.generate(
        **inputs, max_new_tokens=int(tokens), logits_processor=[note_time]
    )
    print(tokenizer.decode(ids[0, -len(times) :], skip_special_tokens=True))
    rate = (len(times) - 2) / (times[-1] - times[1])
    print(f"{rate:.1f} tokens a second", file=sys.stderr)


def search(folder: str, file: str, question: str) -> None:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(folder, device="cpu")
    lines = Path(file).read_text("utf-8").splitlines()
    start = time.perf_counter()
    cosines = model.encode(lines) @ model.encode(question)
    rate = len(lines) / (time.perf_counter() - start)
    for i in (-cosines).argsort(kind="stable"):
        print(f"{cosines[i]:7.4f} {i + 1:5d}  {lines[i]}")
    print(f"{rate:.1f} lines a second", file=sys.stderr)


def classify(folder: str, *files: str) -> None:
    import timm
    from PIL import Image

    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    model.to(memory_format=torch.channels_last)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    times = []
    for file in files:
        images = prepare(Image.open(file).convert("RGB"))[None]
        print(file)
        for probability, i in zip(*model(images)[0].softmax(0).topk(5), strict=True):
            print(f"{probability:8.4f} {i:4d}")
        times.append(time.perf_counter())
    if len(times) > 1:
        rate = (len(times) - 1) / (times[-1] - times[0])
        print(f"{rate:.1f} pictures a second", file=sys.stderr)


if __name__ == "__main__":
    with torch.inference_mode():
        globals()[sys.argv[1]](*sys.argv[2:])
