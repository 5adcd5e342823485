# SPDX-License-Identifier: LGPL-3.0-or-later
"""How far a result that is rounded more than once may lie from the true one."""

from collections.abc import Callable

from .terms import Array, Near, np

# In units of the dtype's epsilon, times the magnitude of what was combined.
SLACK = 8
# What the manual promises of the real maths functions.
ULPS = 4


def is_inexact(x: Array) -> bool:
    return np.asarray(x).dtype.kind in "fc"


def is_tame(*arrays: Array) -> bool:
    """Tell whether no element is NaN, or near overflow or underflow."""
    sizes = [np.abs(extended(x)) for x in arrays]
    return all(((s == 0) | (s > 1e-9) & (s < 1e9)).all() for s in sizes)


def is_plain(x: Array) -> bool:
    """Complex infinities and NaN combine in no agreed way."""
    return x.dtype.kind != "c" or is_tame(x)


def extended(x: Array) -> Array:
    return np.asarray(x, np.clongdouble if np.iscomplexobj(x) else np.longdouble)


def magnitude(x: Array) -> Array:
    """Return the sizes of the finite elements, and 0 for the others."""
    return np.where(np.isfinite(x), np.abs(extended(x)), 0)


def near(true: Array, dtype: Array, scale: Array, units: float = SLACK) -> Near:
    """An element is not compared if a step towards it may overflow."""
    limits = np.finfo(dtype)
    slack = units * (limits.eps * extended(scale) + limits.smallest_subnormal)
    return Near(
        np.asarray(true).astype(dtype), np.where(scale > limits.max, np.inf, slack)
    )


def accumulated(
    function: Callable[..., Array], *arrays: Array, drift: float = 0
) -> Array | Near:
    """Return a sum of products, which is exact if they are small integers.

    DRIFT is the number of epsilons that uncompensated additions may add.
    """
    result = function(*arrays)
    if not is_inexact(result):
        return result
    arrays = tuple(np.asarray(x, result.dtype) for x in arrays)
    true = function(*map(extended, arrays))
    scale = function(*map(magnitude, arrays))
    whole = all((np.rint(x) == x).all() and np.isfinite(x).all() for x in arrays)
    if whole and (scale * np.finfo(result.dtype).eps < 1).all():
        return true.astype(result.dtype)
    return near(true, result.dtype, scale, SLACK + drift)
