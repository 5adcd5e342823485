# SPDX-License-Identifier: LGPL-3.0-or-later
"""Reductions, scans, sorts and searches."""

from .maps import floating
from .rounding import (
    accumulated,
    extended,
    is_inexact,
    is_plain,
    is_tame,
    magnitude,
    near,
)
from .terms import Array, Draw, Operation, Step, Symbol, Term, call, np, nth, require


def some_axes(draw: Draw, x: Term) -> Array:
    rank = x.value.ndim
    return draw.choice((None, draw.axis(rank), draw.axis(rank), draw.axes(rank)))


def selection(draw: Draw, x: Term) -> Step:
    name = draw.choice(
        ("max", "min", "argmax", "argmin", "any", "all", "count_nonzero")
    )
    axis, keep = some_axes(draw, x), draw.flag()
    require(is_plain(x.value) and not ("arg" in name and isinstance(axis, tuple)))
    return Step(
        call("morph-" + name.replace("_", "-"), x, axis=axis, keepdims_p=keep),
        lambda: getattr(np, name)(x.value, axis=axis, keepdims=keep),
        False,
    )


def total(draw: Draw, x: Term) -> Step:
    name = draw.choice(("sum", "sum", "nansum"))
    axis, keep = some_axes(draw, x), draw.flag()
    require(is_plain(x.value))
    function = getattr(np, name)
    return Step(
        call("morph-" + name, x, axis=axis, keepdims_p=keep),
        lambda: accumulated(lambda v: function(v, axis, keepdims=keep), x.value),
        False,
    )


def statistic(draw: Draw, x: Term) -> Step:
    name = draw.choice(("mean", "nanmean", "var", "std", "median"))
    axis, keep = some_axes(draw, x), draw.flag()
    ddof = {"ddof": draw.randint(0, 1)} if name in ("var", "std") else {}
    require(is_plain(x.value) and (name != "median" or x.value.size))

    def compute() -> Array:
        function = getattr(np, name)
        (v,) = floating(x.value)
        dtype = function(v, axis, keepdims=keep, **ddof).dtype
        true = function(extended(v), axis, keepdims=keep, **ddof)
        if ddof:
            require(is_tame(v[np.isfinite(v)]))
            return near(true, dtype, magnitude(true))
        sizes = np.where(np.isnan(v), np.nan, magnitude(v))
        largest = np.sum(magnitude(v), axis, keepdims=keep)
        fold = np.nanmean if name != "median" else np.max
        scale = np.nan_to_num(fold(sizes, axis, keepdims=keep))
        return near(
            true, dtype, np.where(largest > np.finfo(dtype).max, largest, scale)
        )

    return Step(
        call("morph-" + name, x, axis=axis, keepdims_p=keep, **ddof), compute, False
    )


def product(draw: Draw, x: Term) -> Step:
    name, axis = draw.choice(("prod", "cumprod")), draw.axis(x.value.ndim)
    function = getattr(np, name)

    def compute() -> Array:
        result = function(x.value, axis)
        if not is_inexact(result):
            return result
        running = np.cumprod(extended(x.value), axis)
        require(is_tame(x.value, running))
        true = function(extended(x.value), axis)
        return near(true, result.dtype, magnitude(true), 2 + x.value.shape[axis])

    return Step(call("morph-" + name, x, axis=axis), compute, False)


def scan(draw: Draw, x: Term) -> Step:
    v, axis, back = x.value, draw.axis(x.value.ndim), draw.odds(0.3)
    require(v.ndim and is_plain(v))
    name = draw.choice(("sum", "sum", "max", "min"))
    function = {"sum": np.add, "max": np.maximum, "min": np.minimum}[name].accumulate

    # Equal terms round the same way at each step, as they do in NumPy.  Totals of
    # narrower floats are carried in double precision.
    drift = max(v.shape) / 2 * (v.dtype.char in "dD")

    def scanned(v: Array) -> Array:
        return (
            np.flip(function(np.flip(v, axis), axis), axis)
            if back
            else function(v, axis)
        )

    return Step(
        call("morph-scan", Symbol(name), x, axis=axis, reverse_p=back),
        lambda: accumulated(scanned, v, drift=drift) if name == "sum" else scanned(v),
        False,
    )


def difference(draw: Draw, x: Term) -> Step:
    axis, n = draw.axis(x.value.ndim), draw.randint(1, 2)
    return Step(
        call("morph-diff", x, axis=axis, n=n), lambda: np.diff(x.value, n, axis)
    )


def sort(draw: Draw, x: Term) -> Step:
    v, axis, k = x.value, draw.axis(x.value.ndim), draw.long_extent(20)
    require(v.ndim)
    if draw.odds(0.3):
        return Step(
            nth(1, call("morph-top-k", x, k, axis=axis, largest_p=False)),
            lambda: np.argsort(v, axis, stable=True).take(
                np.arange(min(k, v.shape[axis])), axis
            ),
        )
    if draw.odds(0.2):
        # Reversing twice keeps equal elements in order.
        return Step(
            call("morph-sort", x, axis=axis, descending_p=True),
            lambda: np.flip(np.sort(np.flip(v, axis), axis, stable=True), axis),
        )
    name = draw.choice(("sort", "argsort"))
    return Step(
        call("morph-" + name, x, axis=axis),
        lambda: getattr(np, name)(v, axis, stable=True),
    )


def search(draw: Draw, x: Term) -> Step:
    v, part = x.value, draw.randint(0, 1)
    require(is_plain(v))
    row = draw.leaf([draw.long_extent(300)], draw.dtype(x))
    side = Symbol(draw.choice(("left", "right")))
    ascending = Term(call("morph-sort", row), np.sort(row.value))
    choices = [
        Step(call("morph-isin", x, row), lambda: np.isin(v, row.value)),
        Step(
            call("morph-searchsorted", ascending, x, side=side),
            lambda: np.searchsorted(ascending.value, v, side),
        ),
        Step(
            nth(part, call("morph-unique", x)),
            lambda: np.unique(v, return_counts=True)[part],
            False,
        ),
    ]
    if v.ndim:
        text = f"(morph-stack {call('morph-nonzero', x)})"
        choices.append(Step(text, lambda: np.stack(v.nonzero())))
    return draw.choice(choices)


def quantile(draw: Draw, x: Term) -> Step:
    axis, q = some_axes(draw, x), draw.choice((0.0, 0.25, 0.5, 0.9, 1.0))
    require(x.value.size and x.value.dtype.kind != "c" and is_tame(x.value))

    def compute() -> Array:
        (v,) = floating(x.value)
        true = np.quantile(extended(v), q, axis)
        return near(true, v.dtype, np.max(magnitude(v), axis))

    return Step(call("morph-quantile", x, q, axis=axis), compute, False)


def exponentials(draw: Draw, x: Term) -> Step:
    name = draw.choice(("logsumexp", "softmax", "log-softmax"))
    axis = draw.axis(x.value.ndim)
    require(x.value.ndim and x.value.size and x.value.dtype.kind != "c")
    require(is_tame(x.value))

    def compute() -> Array:
        (v,) = floating(x.value)
        top = extended(v).max(axis, keepdims=True)
        shifted = extended(v) - top
        logarithm = np.log(np.exp(shifted).sum(axis, keepdims=True))
        if name == "logsumexp":
            scale = 1 + logarithm + abs(top)
            return near((top + logarithm).squeeze(axis), v.dtype, scale.squeeze(axis))
        if name == "log-softmax":
            return near(shifted - logarithm, v.dtype, 1 + logarithm - shifted)
        weights = np.exp(shifted - logarithm)
        return near(weights, v.dtype, weights * (1 - shifted))

    return Step(call("morph-" + name, x, axis=axis), compute, False)


OPERATIONS: dict[Operation, int] = {
    selection: 7,
    total: 5,
    statistic: 4,
    product: 2,
    scan: 4,
    difference: 1,
    sort: 4,
    search: 2,
    quantile: 1,
    exponentials: 2,
}
