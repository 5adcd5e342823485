# SPDX-License-Identifier: LGPL-3.0-or-later
"""How the sweep applies an operation to operands of many dtypes and shapes.

A row is named OPERATION:OPERAND,..., as in add:f32-1021x13,f32-13.  Our side of
the operation is in workloads/sweep.scm.  Views are taken inside the timed call.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from workload import Array, Call, HostArray, Peer, workload

DTYPES = {
    "u8": "uint8",
    "s16": "int16",
    "s32": "int32",
    "s64": "int64",
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "c32": "complex64",
    "c64": "complex128",
}

Range = tuple[float, float]


def shape_of(operand: str) -> tuple[int, ...]:
    return tuple(map(int, operand.split("-")[1].split("x")))


@functools.cache
def elements(operand: str, position: int, bounds: Range | None) -> HostArray:
    """Return random elements for OPERAND, within BOUNDS."""
    dtype, shape = np.dtype(DTYPES[operand.split("-")[0]]), shape_of(operand)
    rng = np.random.default_rng(position)
    if dtype.kind in "iu":
        low, high = bounds or (1, 100)
        return rng.integers(int(low), int(high), shape, dtype)
    low, high = bounds or (-4, 4)
    array = rng.random(shape, np.float64 if dtype.itemsize > 4 else np.float32)
    array *= high - low
    array += low
    if dtype.kind == "c":
        return (array + 1j * np.flip(array)).astype(dtype)
    return array.astype(dtype, copy=False)


@dataclass
class Operation:
    """Each function takes the peer's namespace, and then the operands."""

    name: str
    arity: int
    every: Callable[..., Array]
    special: dict[str, Callable[..., Array] | None] = field(default_factory=dict)
    text: str | None = None  # For numexpr, of a, b, c, d and e.
    bounds: dict[int, Range] = field(default_factory=dict)  # By position.

    def calls(self, peer: Peer, operands: list[str]) -> list[Call]:
        function = self.special.get(peer.name, self.every)
        if function is None or (peer.name == "numexpr" and not self.text):
            return []
        inputs = [
            elements(operand, position, self.bounds.get(position))
            for position, operand in enumerate(operands)
        ]
        if peer.name != "numexpr":
            return peer.call(inputs, functools.partial(function, peer.xp))
        if any(array.dtype.char not in "fdilD" for array in inputs):
            return []  # It would widen them.
        names = "abcde"[: self.arity]
        return peer.call(inputs, numexpr=peer.expression(str(self.text), names))

    def on(self, *cases: str) -> None:
        """Define a row for each case: one operand for all, or a list of them."""
        for case in cases:
            operands = case.split(",") if "," in case else [case] * self.arity
            define = workload(
                f"{self.name}:{case}", operands, target=2.5, group="sweep"
            )
            define(self.calls)


def operation(
    name: str,
    every: Callable[..., Array],
    text: str | None = None,
    bounds: dict[int, Range] | None = None,
    **special: Callable[..., Array] | None,
) -> Operation:
    """EVERY serves each peer that SPECIAL does not name, or names with None."""
    arity = every.__code__.co_argcount - 1
    return Operation(name, arity, every, special, text, bounds or {})


def cast(array: Array, dtype: str, xp: Array) -> Array:
    """Return ARRAY in the dtype that NumPy calls DTYPE."""
    convert = array.to if hasattr(array, "to") else array.astype
    return convert(getattr(xp, dtype))


def each(dtypes: str, *shapes: object) -> list[str]:
    return [f"{dtype}-{shape}" for dtype in dtypes.split() for shape in shapes]


SIZES = [10, 97, 1001, 10_007, 100_003, 1_000_003, 10_000_019, 100_000_000]
LONG = 1_000_003
SQUARE = "1021x1531"
CUBE = "127x131x67"
NARROW = [f"{LONG // last}x{last}" for last in (2, 3, 13, 101)]
