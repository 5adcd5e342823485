# SPDX-License-Identifier: LGPL-3.0-or-later
"""Matrix products and attention."""

import numpy as np

from workload import Array, Call, Function, Peer, workload
from workloads.reductions import numpy_softmax


@workload("bmm-8", 100000, 8, 8, target=0.5)
@workload("matmul-2048", 2048, 2048, target=1.05)
@workload("matmul-512", 512, 512, target=1.1)
@workload("matmul-64", 64, 64, target=1.0)
@workload("matmul-16", 16, 16, target=1.0)
def matmul(peer: Peer, *shape: int) -> list[Call]:
    return peer.call([peer.normal(*shape), peer.normal(*shape)], lambda a, b: a @ b)


@workload("matmul-s8", np.int8, target=0.65, against="matmul-2048")
@workload("matmul-u8", np.uint8, target=0.65, against="matmul-2048")
def byte_matmul(peer: Peer, dtype: type) -> list[Call]:
    """Bytes into s32, against our own product in f32.  The target needs no VNNI."""

    def product(a: Array, b: Array) -> Array:
        return (a.astype(float) @ b.astype(float)).astype(np.int32)

    inputs = peer.rng.integers(0, 256, (2, 2048, 2048), np.uint8)
    return peer.call([x.view(dtype) for x in inputs], numpy=product)


@workload("fallback-gemm", target=1 / 0.7)
def openblas_matmul(peer: Peer) -> list[Call]:
    """The library's own kernel is held to 70% of the speed of NumPy's OpenBLAS."""
    return peer.call([peer.normal(1024, 1024) for _ in "ab"], numpy=np.matmul)


@workload("attention-causal", True, target=0.7)
@workload("attention", False, target=0.9)
def attention(peer: Peer, causal: bool) -> list[Call]:
    def composed(softmax: Function) -> Function:
        def attend(q: Array, k: Array, v: Array, mask: Array) -> Array:
            scores = (q * 0.125) @ k.swapaxes(-1, -2)
            return softmax(scores + mask if causal else scores) @ v

        return attend

    def fused(q: Array, k: Array, v: Array) -> Array:
        functional = peer.library.nn.functional
        return functional.scaled_dot_product_attention(q, k, v, is_causal=causal)

    qkv = [peer.normal(1, 8, 1024, 64) for _ in range(3)]
    mask = np.triu(np.full((1024, 1024), -np.inf, np.float32), 1)
    return peer.call(
        [*qkv, mask],
        numpy=composed(numpy_softmax),
        torch=composed(lambda s: s.softmax(-1)),
        jax=composed(lambda s: peer.library.nn.softmax(s)),
    ) + peer.call(qkv, torch=fused, label="torch-sdpa")


@workload("attention-grad", target=1.0)
def attention_gradients(peer: Peer) -> list[Call]:
    """Causal attention, and the pullback of a cotangent to all three operands."""

    def numpy(q: Array, k: Array, v: Array, cotangent: Array) -> list[Array]:
        mask = np.triu(np.full((1024, 1024), -np.inf, np.float32), 1)
        weights = numpy_softmax((q * 0.125) @ k.swapaxes(-1, -2) + mask)
        result = weights @ v
        baselines = (result * cotangent).sum(-1, keepdims=True)
        slopes = 0.125 * weights * (cotangent @ v.swapaxes(-1, -2) - baselines)
        dk, dv = slopes.swapaxes(-1, -2) @ q, weights.swapaxes(-1, -2) @ cotangent
        return [result, slopes @ k, dk, dv]

    def torch(q: Array, k: Array, v: Array, cotangent: Array) -> list[Array]:
        operands = [x.requires_grad_() for x in (q, k, v)]
        functional = peer.library.nn.functional
        result = functional.scaled_dot_product_attention(*operands, is_causal=True)
        return [result, *peer.library.autograd.grad(result, operands, cotangent)]

    inputs = [peer.normal(1, 8, 1024, 64) for _ in range(4)]
    return peer.call(inputs, numpy=numpy, torch=torch)
