# SPDX-License-Identifier: LGPL-3.0-or-later
"""Products, linear algebra and Fourier transforms."""

from .maps import floating
from .rounding import accumulated, extended, is_tame, near
from .terms import Array, Draw, Operation, Step, Symbol, Term, call, np, require


def multiplied(text: str, function: Array, x: Term, y: Term, run: int) -> Step:
    require(np.result_type(x.value, y.value).kind != "c" or is_tame(x.value, y.value))
    return Step(
        text, lambda: accumulated(function, x.value, y.value, drift=run**0.5), False
    )


def contraction(draw: Draw, x: Term) -> Step:
    v = x.value
    inner = v.shape[-1] if v.ndim else 1
    outer = draw.long_extent(70) if draw.flag() else draw.extent()
    require(v.size < 20_000 and outer * max(v.size, inner) < 200_000)
    batch = [draw.choice((1, n)) for n in v.shape[:-2]] * draw.flag()
    shape = draw.spoiled([inner] if draw.odds(0.25) else [*batch, inner, outer])
    y = draw.leaf(shape, draw.dtype(x))
    if v.ndim > 1 and len(shape) > 1 and draw.odds(0.3):
        spec = draw.choice(("...ij,...jk->...ki", "...ij,...jk->...j", "...ij,...jk"))
        # Summing before multiplying changes which infinities meet.
        require("->...j" not in spec or is_tame(v, y.value))
        text = call("morph-einsum", spec, x, y)
        return multiplied(text, lambda a, b: np.einsum(spec, a, b), x, y, inner)
    return multiplied(call("morph-matmul", x, y), np.matmul, x, y, inner)


def special_product(draw: Draw, x: Term) -> Step:
    v = x.value
    require(v.ndim and v.size < 5000)
    count = draw.randint(0, v.ndim)
    summed = v.shape[v.ndim - count :]
    name, shape, keywords = draw.choice(
        (
            ("vecdot", v.shape[-1 - count :], {}),
            ("tensordot", [*summed, draw.extent()], {"axes": count}),
            ("outer", [draw.extent()], {}),
            ("kron", [draw.extent(), 2], {}),
        )
    )
    y = draw.leaf(draw.spoiled(shape), draw.dtype(x))
    text = call("morph-" + name, x, y, **keywords)
    function = getattr(np, name)
    return multiplied(text, lambda a, b: function(a, b, **keywords), x, y, v.size)


def linear_algebra(draw: Draw, x: Term) -> Step:
    v = x.value
    require(v.ndim > 1 and v.size and max(v.shape[-2:]) < 70 and v.size < 2000)
    require(v.dtype != np.float16 and is_tame(v))
    name = draw.choice(("svdvals", "eigvalsh", "inv", "pinv", "solve", "cholesky"))
    (a,) = floating(v)
    require(a.shape[-1] == a.shape[-2] or name in ("svdvals", "pinv") or draw.odds(0.1))
    others = []
    if name == "solve":
        shape = draw.spoiled([a.shape[-1], draw.randint(1, 5)][: draw.randint(1, 2)])
        others.append(draw.leaf(shape, draw.dtype(x), "small"))
        require(others[0].value.dtype == v.dtype)
    condition = 1 if "vals" in name else np.linalg.cond(a).max()
    require(condition < 100)

    def compute() -> Array:
        function = getattr(np.linalg, name)
        operands = floating(v, *(y.value for y in others))
        dtype = function(*operands).dtype
        true = function(*(y.astype(np.result_type(y, "d")) for y in operands))
        return near(true, dtype, abs(true).max() * condition * max(a.shape[-2:]))

    return Step(call("morph-" + name, x, *others), compute, False)


def fourier(draw: Draw, x: Term) -> Step:
    v, axis = x.value, draw.axis(x.value.ndim)
    require(v.ndim and v.size < 6000 and v.dtype != np.float16 and is_tame(v))
    name = draw.choice(("fft", "ifft", "rfft", "irfft"))
    n = draw.choice((None, None, draw.long_extent(40)))
    require(v.size or n is None)
    norm = Symbol(draw.choice(("backward", "ortho", "forward")))

    def compute() -> Array:
        function = getattr(np.fft, name)
        (signal,) = floating(v)
        dtype = function(signal, n, axis, norm).dtype
        true = function(extended(signal), n, axis, norm)
        # Every element of a line shares in the rounding errors of the others.
        return near(true, dtype, np.linalg.norm(true, axis=axis, keepdims=True))

    return Step(call("morph-" + name, x, n=n, axis=axis, norm=norm), compute, False)


OPERATIONS: dict[Operation, int] = {
    contraction: 7,
    special_product: 2,
    linear_algebra: 4,
    fourier: 2,
}
