# SPDX-License-Identifier: LGPL-3.0-or-later
# mypy: disable-error-code="import-not-found"
"""Time the Llama of examples/models beside llama.cpp, in each scheme of weights.

It needs PyPI's gguf and llama-cpp-python, which pip builds for this processor.
Run it through build/pre-inst-env.  The weights are random, and GGML quantizes
them.  Each side reads a prompt and then takes single tokens, and keeps its best
run; llama.cpp gets the faster of its two attentions.
"""

import argparse
import ctypes
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import gguf
import llama_cpp
import numpy as np
from llama_cpp._ggml import libggml

from jobs import BENCH, GUILE
from workload import HostArray

SCHEMES = """f16 bf16 q8_0 q5_1 q5_0 q4_1 q4_0 iq4_nl mxfp4
q6_k q5_k q4_k iq4_xs q3_k q2_k"""
PROMPT, TOKENS, RUNS, HEAD_WIDTH = 256, 32, 3, 64
IDS = [300 + 7 * i for i in range(PROMPT + TOKENS)]


class Shape(NamedTuple):
    layers: int
    width: int
    hidden: int
    key_heads: int
    vocabulary: int


# The first is that of SmolLM2, whose rows do not divide into blocks of 256.
SHAPES = {
    "135M": Shape(30, 576, 1536, 3, 49152),
    "210M": Shape(16, 1024, 2816, 4, 32000),
}


class Timing(NamedTuple):
    prompt: float  # In seconds, as is the next.
    tokens: float
    logits: list[float]  # After the last token.


def random_blocks(kind: int) -> HostArray:
    """Return blocks of GGML's type KIND, one to a row."""
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    values = np.random.default_rng(0).standard_normal(256 * 4099, np.float32) / 50
    blocks = np.empty((values.size // elements, size), np.uint8)
    extents = map(ctypes.c_int64, (0, values.size // 256, 256))
    pointers = (ctypes.c_void_p(x.ctypes.data) for x in (values, blocks))
    libggml.ggml_quantize_chunk(kind, *pointers, *extents, None)
    return blocks


def write_model(file: Path, shape: Shape, kind: int) -> None:
    layers, width, hidden, key_heads, vocabulary = shape
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_context_length(2048)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_block_count(layers)
    writer.add_head_count(width // HEAD_WIDTH)
    writer.add_head_count_kv(key_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list([f"<0x{i:02X}>" for i in range(vocabulary)])
    writer.add_token_scores([0.0] * vocabulary)
    writer.add_token_types([gguf.TokenType.NORMAL] * vocabulary)

    blocks, rng = random_blocks(kind), np.random.default_rng(1)

    def add_matrix(name: str, rows: int, columns: int) -> None:
        count = rows * columns // gguf.GGML_QUANT_SIZES[kind][0]
        start = rng.integers(len(blocks))
        data = np.resize(np.roll(blocks, start, 0), (count, blocks.shape[1]))
        writer.add_tensor(f"{name}.weight", data.reshape(rows, -1), raw_dtype=kind)

    add_matrix("token_embd", vocabulary, width)
    writer.add_tensor("output_norm.weight", np.ones(width, np.float32))
    for layer in (f"blk.{i}" for i in range(layers)):
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"{layer}.{name}.weight", np.ones(width, np.float32))
        for name in ("attn_q", "attn_output"):
            add_matrix(f"{layer}.{name}", width, width)
        for name in ("attn_k", "attn_v"):
            add_matrix(f"{layer}.{name}", key_heads * HEAD_WIDTH, width)
        for name in ("ffn_gate", "ffn_up"):
            add_matrix(f"{layer}.{name}", hidden, width)
        add_matrix(f"{layer}.ffn_down", width, hidden)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def our_runs(file: Path, threads: int) -> list[Timing]:
    script = ["-L", str(BENCH.parent / "examples"), str(BENCH / "llama.scm")]
    output = subprocess.check_output(
        [GUILE, *script, file, *map(str, (RUNS, PROMPT, *IDS))],
        env=os.environ | {"MORPH_NUM_THREADS": str(threads)},
    )
    return [Timing(*json.loads(line)) for line in output.splitlines()]


def their_runs(file: Path, threads: int, flash: bool) -> list[Timing]:
    model = llama_cpp.Llama(
        str(file),
        n_ctx=len(IDS),
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=flash,
        verbose=False,
    )

    def read(ids: list[int]) -> None:
        tokens = (llama_cpp.llama_token * len(ids))(*ids)
        batch = llama_cpp.llama_batch_get_one(tokens, len(ids))
        if llama_cpp.llama_decode(model.ctx, batch) != 0:
            raise RuntimeError(f"llama.cpp cannot run {file}")

    def run() -> Timing:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(model.ctx), False)
        start = time.perf_counter()
        read(IDS[:PROMPT])
        middle = time.perf_counter()
        for token in IDS[PROMPT:]:
            read([token])
        end = time.perf_counter()
        logits = llama_cpp.llama_get_logits_ith(model.ctx, -1)
        return Timing(middle - start, end - middle, logits[:256])

    return [run() for _ in range(RUNS)]


def compare(file: Path, threads: int) -> str:
    ours = our_runs(file, threads)
    theirs = their_runs(file, threads, False) + their_runs(file, threads, True)
    if not np.corrcoef(ours[0].logits, theirs[0].logits)[0, 1] > 0.99:
        raise RuntimeError(f"the logits of {file} disagree")
    columns = []
    for part, count in (("prompt", PROMPT), ("tokens", TOKENS)):
        we, they = (min(getattr(run, part) for run in runs) for runs in (ours, theirs))
        columns.append(f"{count / we:8.0f} {count / they:9.0f} {we / they:6.2f}")
    return " ".join(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schemes", nargs="*", default=SCHEMES.split())
    parser.add_argument("--shape", choices=SHAPES, default="210M")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    shape = SHAPES[options.shape]
    print("Tokens a second, and our time over theirs")
    print(f"{'':7}{'prompt':>8} llama.cpp  ratio {'single':>8} llama.cpp  ratio")
    for scheme in options.schemes:
        kind = gguf.GGMLQuantizationType[scheme.upper()]
        if shape.width % gguf.GGML_QUANT_SIZES[kind][0] == 0:
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder) / f"{scheme}.gguf"
                write_model(file, shape, kind)
                print(f"{scheme:7}{compare(file, options.threads)}", flush=True)


if __name__ == "__main__":
    main()
