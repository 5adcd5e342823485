# SPDX-License-Identifier: LGPL-3.0-or-later
"""The sweep's strided operands, assembly and indexing."""

from sweep.cases import CUBE, LONG, NARROW, SQUARE, each, operation
from workload import Array


def copied(xp: Array, view: Array) -> Array:
    """Return VIEW's elements in row-major order, as JAX's results always are."""
    if hasattr(view, "contiguous"):
        return view.contiguous()
    return xp.ascontiguousarray(view) if hasattr(view, "flags") else view


operation("add-transposed", lambda xp, a, b: a + b.T).on(*each("f32 f64", "1021x1021"))
operation("scale-transposed", lambda xp, a: a.T * 2).on(*each("f32 f64", SQUARE))
operation("sum-transposed", lambda xp, a: a.T.sum(1)).on(f"f32-{SQUARE}")
operation("transposed", lambda xp, a: copied(xp, a.T)).on(
    *each("f32", *NARROW, "3x333334"), *each("u8 f64", SQUARE)
)
operation("permuted", lambda xp, a: copied(xp, xp.moveaxis(a, 2, 0))).on(
    f"f32-{CUBE}", "u8-719x1279x3"
)
operation("add-stepped", lambda xp, a: a[:-1:2] + a[1::2]).on(*each("f32 f64", LONG))
operation("sum-stepped", lambda xp, a: a[::3].sum()).on(*each("f32 f64", LONG))
operation("add-columns", lambda xp, a: a[:, 0] + a[:, 2]).on(*each("f64", *NARROW[1:3]))
operation("add-reversed", lambda xp, a: a + xp.flip(a, (-1,))).on(
    *each("f32", LONG, NARROW[1]), f"f64-{SQUARE}"
)
operation("difference", lambda xp, a: a[..., 1:] - a[..., :-1]).on(
    *each("f64", 97, LONG), f"f32-{NARROW[2]}"
)

operation("concat-0", lambda xp, a, b: xp.concatenate([a, b])).on(
    *each("f64", 10, LONG)
)
operation("concat-1", lambda xp, a, b: xp.concatenate([a, b], 1)).on(
    *each("f32", NARROW[1], NARROW[3])
)
operation("stack-1", lambda xp, a, b, c: xp.stack([a, b, c], 1)).on("f64-333331")
operation(
    "pad",
    lambda xp, a: xp.pad(a, 1),
    torch=lambda xp, a: xp.nn.functional.pad(a, (1, 1, 1, 1)),
).on(f"f32-{SQUARE}")
operation("roll", lambda xp, a: xp.roll(a, 1, 1)).on(f"f32-{SQUARE}")

INDICES = {1: (0.0, 1021.0)}

operation("take-0", lambda xp, a, i: a[i], bounds=INDICES).on(
    "f64-1021,s64-10", f"f64-1021,s64-{LONG}", "f32-1021x3,s64-100003"
)
operation("take-1", lambda xp, a, i: a[:, i], bounds=INDICES).on(
    f"f32-{SQUARE},s64-509"
)
operation("select", lambda xp, a: a[a > 0], jax=None).on(*each("f64", 1001, LONG))
operation("bincount", lambda xp, a: xp.bincount(a), jax=None).on(f"s64-{LONG}")
operation(
    "histogram",
    lambda xp, a: xp.histogram(a, 64, (-4, 4))[0],
    torch=lambda xp, a: a.histc(64, -4, 4),
    jax=None,
).on(f"f64-{LONG}")
