# SPDX-License-Identifier: LGPL-3.0-or-later
"""Views, assembly, gathers and scatters: operations that only move elements."""

from .terms import (
    NAMES,
    Array,
    Draw,
    Operation,
    Step,
    Symbol,
    Term,
    Unsuited,
    call,
    np,
    require,
)


def view(draw: Draw, x: Term) -> Step:
    v, rank = x.value, x.value.ndim
    i, j, axes = draw.axis(rank), draw.axis(rank), draw.axes(rank)
    order = draw.sample(range(rank), rank)
    shape = draw.spoiled([v.shape[axis] for axis in order])
    if shape and draw.flag():
        shape[: draw.randint(0, 2)] = [-1]
    wider = [draw.extent(), *draw.spoiled(v.shape)]
    k, size = draw.randint(-3, 3), draw.randint(1, 4)
    windows = np.lib.stride_tricks.sliding_window_view
    return draw.choice(
        (
            lambda: Step(call("morph-transpose", x), lambda: v.T),
            lambda: Step(call("morph-transpose", x, order), lambda: v.transpose(order)),
            lambda: Step(call("morph-swap-axes", x, i, j), lambda: v.swapaxes(i, j)),
            lambda: Step(
                call("morph-move-axis", x, i, j), lambda: np.moveaxis(v, i, j)
            ),
            lambda: Step(call("morph-reverse", x, axes), lambda: np.flip(v, axes)),
            lambda: Step(call("morph-reshape", x, shape), lambda: v.reshape(shape)),
            lambda: Step(call("morph-matrix-transpose", x), lambda: v.mT),
            lambda: Step(call("morph-flatten", x), v.ravel),
            lambda: Step(call("morph-squeeze", x), v.squeeze),
            lambda: Step(call("morph-unsqueeze", x, i), lambda: np.expand_dims(v, i)),
            lambda: Step(
                call("morph-broadcast-to", x, wider), lambda: np.broadcast_to(v, wider)
            ),
            lambda: Step(call("morph-diagonal", x, offset=k), lambda: v.diagonal(k)),
            lambda: Step(
                call("morph-windows", x, size, axis=i), lambda: windows(v, size, i)
            ),
        )
    )()


def specs(draw: Draw, x: Term) -> tuple[list[object], tuple[Array, ...]]:
    """Return the same index in our notation and in NumPy's."""
    pairs: list[tuple[object, object]] = []
    common = [draw.long_extent(40) if draw.odds(0.2) else draw.extent()]
    for n in x.value.shape[: draw.randint(1, 5)]:
        start, stop = (
            None if draw.flag() else draw.randint(-n - 1, n + 1) for _ in "ab"
        )
        step = draw.choice((1, 1, 1, 2, 3, -1, -2))
        match draw.randrange(9):
            case 0:
                position = draw.randint(-n, n - draw.odds(0.9) * (n > 0))
                pairs.append((position, position))
            case 1:
                array = draw.indices(common, n)
                pairs.append((array, array.value))
            case 2 if draw.flag():
                array = draw.leaf(draw.spoiled([n]), "bool")
                pairs.append((array, array.value))
            case 3 | 4:
                pairs.append((True, slice(None)))
            case _:
                text = call("slice", start, stop, step)
                pairs.append((Term(text, None), slice(start, stop, step)))
    for pair in (Symbol("new"), None), (Symbol("..."), ...):
        if draw.odds(0.15):
            pairs.insert(draw.randint(0, len(pairs)), pair)
    return [ours for ours, _ in pairs], tuple(theirs for _, theirs in pairs)


def is_index_array(spec: Array) -> bool:
    return isinstance(spec, np.ndarray) and spec.dtype.kind == "i"


def with_masks_checked(x: Term, theirs: tuple[Array, ...]) -> tuple[Array, ...]:
    """Raise IndexError for an empty mask on an axis with elements, as we do."""
    used = [spec for spec in theirs if spec is not None]
    from_end = False
    for position, spec in enumerate(used):
        from_end |= spec is ...
        empty = isinstance(spec, np.ndarray) and spec.dtype == bool and not spec.size
        if empty and x.value.shape[position - len(used) * from_end]:
            raise IndexError
    return theirs


def index(draw: Draw, x: Term) -> Step:
    ours, theirs = specs(draw, x)

    def compute() -> Array:
        if any(map(is_index_array, theirs)):
            # We check their values only for a result that has elements.
            safe = tuple(0 * s if is_index_array(s) else s for s in theirs)
            require(x.value.size and x.value[safe].size)
        return x.value[with_masks_checked(x, theirs)]

    return Step(call("morph-index", x, *ours), compute)


def assign(draw: Draw, x: Term) -> Step:
    ours, theirs = specs(draw, x)
    try:
        part = np.asarray(x.value[with_masks_checked(x, theirs)])
    except IndexError:
        raise Unsuited from None
    value = draw.partner(Term("", part), NAMES[x.value.dtype])
    require(value.value.ndim <= part.ndim)

    def compute() -> Array:
        result = x.value.copy()
        result[theirs] = value.value.copy()
        return result

    return Step(call("morph-set", x, value, *ours), compute)


def join(draw: Draw, x: Term) -> Step:
    stack = draw.odds(0.3)
    axis = draw.axis(x.value.ndim + stack)
    pieces = [x]
    for _ in range(draw.randint(0, 3)):
        shape = draw.spoiled(x.value.shape)
        if not stack and -len(shape) <= axis < len(shape) and draw.flag():
            shape[axis] = draw.extent()
        pieces.insert(draw.randint(0, len(pieces)), draw.leaf(shape, draw.dtype(x)))
    function = np.stack if stack else np.concatenate
    return Step(
        call("morph-stack" if stack else "morph-concat", pieces, axis),
        lambda: function([piece.value for piece in pieces], axis),
    )


def assemble(draw: Draw, x: Term) -> Step:
    v, rank = x.value, x.value.ndim
    require(rank and v.size < 20_000)
    axis, k, count = draw.axis(rank), draw.randint(-7, 7), draw.randint(0, 3)
    maybe = draw.choice((axis, None))
    counts = [draw.randint(1, 2) for _ in range(draw.randint(0, 3))]
    widths = [[draw.randint(0, 6 // rank) for _ in "lh"] for _ in v.shape]
    mode = Symbol(draw.choice(("constant", "edge", "reflect", "wrap")))
    triangle = draw.choice(("tril", "triu"))
    choices = [
        Step(call("morph-roll", x, k, axis=maybe), lambda: np.roll(v, k, maybe)),
        Step(
            call("morph-repeat", x, count, axis=maybe), lambda: v.repeat(count, maybe)
        ),
        Step(call("morph-tile", x, counts), lambda: np.tile(v, counts)),
        Step(call("morph-pad", x, widths, mode), lambda: np.pad(v, widths, mode)),
    ]
    if rank > 1:
        function = getattr(np, triangle)
        choices.append(Step(call("morph-" + triangle, x, k), lambda: function(v, k)))
    if v.size < 100:
        choices.append(Step(call("morph-diag", x, k), lambda: np.diag(v, k)))
    return draw.choice(choices)


def take(draw: Draw, x: Term) -> Step:
    v = x.value
    require(v.ndim and v.size)
    axis = draw.randrange(-v.ndim, v.ndim)
    shape = list(v.shape)
    shape[axis] = draw.long_extent(max(1, 5000 * shape[axis] // v.size))
    if draw.flag():
        lines = draw.indices(shape, v.shape[axis])
        return Step(
            call("morph-take-along", x, lines, axis=axis),
            lambda: np.take_along_axis(v, lines.value, axis),
        )
    chosen = draw.indices(draw.choice(([], [shape[axis]], [2, 3])), v.shape[axis])
    ours, theirs = draw.choice((("error", "raise"), ("wrap",) * 2, ("clamp", "clip")))
    return Step(
        call("morph-take", x, chosen, axis=axis, out_of_range=Symbol(ours)),
        lambda: np.take(v, chosen.value, axis, mode=theirs),
    )


def put(draw: Draw, x: Term) -> Step:
    v = x.value
    require(v.ndim and v.size and v.dtype.kind != "c")
    count = draw.long_extent(max(1, 2000 * len(v) // v.size))
    chosen = draw.indices([count], len(v))
    updates = draw.leaf([count, *v.shape[1:]], NAMES[v.dtype])
    combine, function = draw.choice(
        (
            ("add", np.add),
            ("mul", np.multiply),
            ("max", np.maximum),
            ("min", np.minimum),
        )
    )

    def compute() -> Array:
        result = v.copy()
        function.at(result, chosen.value, updates.value)
        return result

    text = call("morph-put", x, chosen, updates, combine=Symbol(combine))
    return Step(text, compute, combine in ("add", "mul"))


OPERATIONS: dict[Operation, int] = {
    view: 10,
    index: 6,
    assign: 2,
    join: 3,
    assemble: 4,
    take: 3,
    put: 2,
}
