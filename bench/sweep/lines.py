# SPDX-License-Identifier: LGPL-3.0-or-later
"""The sweep's reductions, scans and sorts, along each axis."""

from sweep.cases import CUBE, LONG, NARROW, SIZES, SQUARE, each, operation
from workload import Array

SPREAD = {0: (0.0, 2e9)}  # Integers that are worth sorting.

operation("sum", lambda xp, a: a.sum()).on(
    *each("f32", *SIZES), *each("f64", *SIZES[::2]), *each("s32 s64 c64", LONG)
)
operation("max", lambda xp, a: a.max()).on(
    *each("f64", 10, 10_007), *each("f32 f64 u8 s64", LONG)
)
operation("argmax", lambda xp, a: a.argmax()).on(*each("f32 f64 s32", LONG))
operation("mean", lambda xp, a: a.mean()).on(*each("f64", 10, LONG))
operation("std", lambda xp, a: a.std(), torch=lambda xp, a: a.std(correction=0)).on(
    *each("f64", 10, LONG)
)
operation("count", lambda xp, a: xp.count_nonzero(a > 1)).on(*each("f32 u8", LONG))
operation("all", lambda xp, a: (a < 5).all()).on(f"f32-{LONG}")
operation("sum-0-2", lambda xp, a: a.sum((0, 2))).on(f"f32-{CUBE}")


def softmax(xp: Array, a: Array, axis: int) -> Array:
    e = xp.exp(a - a.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def along(axis: int, *shapes: str, others: str) -> None:
    """Define rows along AXIS: in f32 for SHAPES, and for OTHERS in more dtypes."""
    singles = each("f32", *shapes)
    operation(f"sum-{axis}", lambda xp, a: a.sum(axis)).on(
        *singles, *each("f64 s64", others)
    )
    operation(f"max-{axis}", lambda xp, a: xp.amax(a, axis)).on(*singles)
    operation(f"argmax-{axis}", lambda xp, a: a.argmax(axis)).on(*singles)
    operation(
        f"var-{axis}",
        lambda xp, a: a.var(axis),
        torch=lambda xp, a: a.var(axis, correction=0),
    ).on(*singles)
    operation(
        f"softmax-{axis}",
        lambda xp, a: softmax(xp, a, axis),
        torch=lambda xp, a: a.softmax(axis),
    ).on(*singles, f"f64-{others}")
    operation(f"cumsum-{axis}", lambda xp, a: a.cumsum(axis)).on(
        *singles, *each("f64 s64", others)
    )
    # JAX sorts ten to a hundred times slower than NumPy.
    operation(
        f"sort-{axis}",
        lambda xp, a: xp.sort(a, axis),
        torch=lambda xp, a: a.sort(axis),
        jax=None,
    ).on(*singles, f"f64-{others}")


along(0, NARROW[1], NARROW[3], CUBE, others=SQUARE)
along(1, *NARROW, CUBE, others=SQUARE)
along(2, CUBE, others=CUBE)

operation("cumsum-0", lambda xp, a: a.cumsum(0)).on(
    *each("f64", 10, 10_007, LONG), f"s64-{LONG}"
)
operation(
    "sort-0",
    lambda xp, a: xp.sort(a),
    bounds=SPREAD,
    torch=lambda xp, a: a.sort(),
    jax=None,
).on(*each("f64", 10, 1001, LONG), *each("s32 s64", LONG))
operation("argsort", lambda xp, a: xp.argsort(a, stable=True), jax=None).on(
    *each("f32 f64", 1001, 100_003)
)
operation("median", lambda xp, a: xp.median(a), jax=None).on(f"f64-{LONG}")

operation("distances", lambda xp, a, b: ((a[:, None] - b[None]) ** 2).sum(-1)).on(
    "f32-1021x2,f32-509x2",
    "f64-1021x3,f64-509x3",
    "f32-1021x13,f32-251x13",
    "f32-251x101,f32-127x101",
)
operation("weighted-0", lambda xp, a, w: (a * w).sum(0)).on(f"f64-{SQUARE},f64-1021x1")
operation("weighted-1", lambda xp, a, w: (a * w).sum(1)).on(f"f32-{SQUARE},f32-1531")
operation("centre", lambda xp, a: a - a.mean(0)).on(*each("f64", NARROW[2], SQUARE))
