# SPDX-License-Identifier: LGPL-3.0-or-later
"""Products with narrow or quantized weights, against our own in f32."""

import numpy as np

from workload import Array, Call, HostArray, Peer, workload

SIZE = 4096


@workload("weights-f32:rows", 64, target=1.15)
@workload("weights-f32:few", 4, target=1.15)
@workload("weights-f32", 1, target=1.15)
def plain_product(peer: Peer, rows: int) -> list[Call]:
    inputs = [peer.normal(SIZE, SIZE), peer.normal(rows, SIZE)]
    return peer.call(inputs, lambda w, x: x @ w.T)


@workload("weights-bf16:few", True, 4, target=0.6, against="weights-f32:few")
@workload("weights-f16:few", False, 4, target=0.6, against="weights-f32:few")
@workload("weights-bf16", True, 1, target=0.6, against="weights-f32")
@workload("weights-f16", False, 1, target=0.6, against="weights-f32")
def half_product(peer: Peer, brain: bool, rows: int) -> list[Call]:
    """The weights travel as their bits."""

    def numpy(bits: Array, x: Array) -> Array:
        if brain:
            return x @ (bits.astype(np.uint32) << 16).view(np.float32).T
        return x @ bits.view(np.float16).T

    weights = peer.normal(SIZE, SIZE)
    bits = weights.view(np.uint16)[:, 1::2] if brain else weights.astype(np.float16)
    inputs = [np.ascontiguousarray(bits).view(np.uint16), peer.normal(rows, SIZE)]
    return peer.call(inputs, numpy=numpy)


def random_blocks(peer: Peer, code_bytes: int, rows: int = SIZE) -> HostArray:
    """Return blocks of 32 elements: an f16 scale, then CODE_BYTES."""
    shape = (rows, SIZE // 32)
    scales = (peer.normal(*shape, 1) / 64).astype(np.float16).view(np.uint8)
    codes = peer.rng.integers(0, 256, (*shape, code_bytes), np.uint8)
    return np.concatenate([scales, codes], axis=-1)


def decoded(blocks: HostArray) -> HostArray:
    codes = blocks[..., 2:].view(np.int8)
    if codes.shape[-1] == 16:
        codes = np.concatenate([codes & 15, codes >> 4 & 15], axis=-1) - 8
    scales = blocks[..., :2].view(np.float16).astype(np.float32)
    return np.reshape(scales * codes, (-1, SIZE))


@workload("weights-q4_0:rows", 16, 64, target=1.15, against="weights-f32:rows")
@workload("weights-q8_0:rows", 32, 64, target=1.15, against="weights-f32:rows")
@workload("weights-q4_0", 16, 1, target=0.5, against="weights-f32")
@workload("weights-q8_0", 32, 1, target=0.5, against="weights-f32")
def quantized_product(peer: Peer, code_bytes: int, rows: int) -> list[Call]:
    def numpy(blocks: Array, x: Array) -> Array:
        return x @ decoded(blocks).T

    inputs = [random_blocks(peer, code_bytes), peer.normal(rows, SIZE)]
    return peer.call(inputs, numpy=numpy)


@workload("weights-q4_0-by-q8_0", target=0.75, against="weights-f32:rows")
def integer_product(peer: Peer) -> list[Call]:
    """The other factor is quantized too, as a prompt is in examples/llama.scm."""
    inputs = [random_blocks(peer, 16), random_blocks(peer, 32, 64)]
    return peer.call(inputs, numpy=lambda w, x: decoded(x) @ decoded(w).T)
