# SPDX-License-Identifier: LGPL-3.0-or-later
"""The narrow dtypes.  Their arrays travel as bytes."""

import numpy as np

from workload import Array, Call, HostArray, Peer, workload

SIDE = 4096


def signed_values(bits: int, fraction_bits: int, bias: int) -> HostArray:
    """Return the value of each code of a float, as if none were special."""
    exponent, fraction = np.divmod(np.arange(1 << (bits - 1)), 1 << fraction_bits)
    significand = (exponent > 0) + fraction / (1 << fraction_bits)
    sizes = significand * 2.0 ** (np.maximum(exponent, 1) - bias)
    return np.concatenate([sizes, -sizes]).astype(np.float32)


E4M3 = signed_values(8, 3, 7)
E2M1 = signed_values(4, 1, 1)


def e4m3_codes(peer: Peer, *shape: int) -> HostArray:
    """Return codes of either sign, whose values are below 2."""
    return peer.rng.integers(0, 256, shape, dtype=np.uint8) & 0xBF


def decoded(peer: Peer, codes: Array) -> Array:
    if peer.name == "numpy":
        return E4M3[codes]
    values = codes.view(peer.xp.float8_e4m3fn)
    return values.float() if peer.name == "torch" else values.astype(np.float32)


@workload("f8-decode", target=1.0)
def decode(peer: Peer) -> list[Call]:
    return peer.call([e4m3_codes(peer, 10**7)], lambda codes: decoded(peer, codes))


@workload("f8-matvec", target=1.0)
def matvec(peer: Peer) -> list[Call]:
    return peer.call(
        [e4m3_codes(peer, SIDE, SIDE), peer.normal(SIDE)],
        lambda codes, x: decoded(peer, codes) @ x,
    )


@workload("f4-scaled-matvec", target=1.0)
def scaled_matvec(peer: Peer) -> list[Call]:
    """A matrix of f4e2m1, with an f8e8m0 scale for each 32 elements of a row."""

    def product(packed: Array, exponents: Array, x: Array) -> Array:
        xp = peer.xp
        codes = xp.stack([packed & 15, packed >> 4], -1).reshape(SIDE, -1, 32)
        scales = xp.exp2(exponents.astype(np.float32) - 127)[..., None]
        return (xp.asarray(E2M1)[codes] * scales).reshape(SIDE, SIDE) @ x

    inputs = [
        peer.rng.integers(0, 256, (SIDE, SIDE // 2), dtype=np.uint8),
        peer.rng.integers(122, 127, (SIDE, SIDE // 32), dtype=np.uint8),
        peer.normal(SIDE),
    ]
    return peer.call(inputs, numpy=product, jax=product)
