# SPDX-License-Identifier: LGPL-3.0-or-later
"""Elementwise operations.  doc/numpy.texi lists where they depart from NumPy."""

from .rounding import ULPS, extended, is_inexact, is_tame, magnitude, near
from .terms import (
    DTYPES,
    Array,
    Draw,
    Near,
    Operation,
    Step,
    Symbol,
    Term,
    call,
    np,
    require,
)


def table(text: str) -> dict[str, Array]:
    """Read words OURS:THEIRS, or a name that both use, as NumPy's functions."""
    pairs = [word.split(":") for word in text.split()]
    return {
        "morph" + "-" * pair[0][0].isalpha() + pair[0]: getattr(np, pair[-1])
        for pair in pairs
    }


UNARY = table(
    "negate:negative abs sign square floor ceiling:ceil truncate:trunc round"
    " isnan isinf isfinite not:invert real imag conj"
)
ARITHMETIC = table("+:add -:subtract *:multiply /:divide maximum minimum")
COMPARISONS = table(
    "=:equal !=:not_equal <:less <=:less_equal >:greater >=:greater_equal"
)
INTEGRAL = table(
    "and:bitwise_and or:bitwise_or xor:bitwise_xor shift-left:left_shift"
    " shift-right:right_shift"
)
DIVISIONS = table("floor-quotient:floor_divide modulo:mod remainder:fmod")
FUNCTIONS = table(
    "sqrt cbrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh"
    " tanh asinh acosh atanh angle"
)
# These are not NumPy's own, and take only real numbers.
FORMULAS: dict[str, Array] = {
    "morph-rsqrt": lambda x: 1 / np.sqrt(x),
    "morph-sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "morph-softplus": lambda x: np.logaddexp(x, 0),
}
BINARY_FUNCTIONS = table("atan2 hypot logaddexp copysign")


def floating(*values: Array) -> list[Array]:
    """Promote, with integers of every width becoming f64."""
    dtype = np.result_type(*values)
    return [np.asarray(x, dtype if dtype.kind in "fc" else "d") for x in values]


def complex_result(function: Array, *values: Array) -> Near:
    """NumPy's own complex products may be fused, so neither side is exact."""
    result = function(*values)
    values = tuple(floating(*values))
    require(is_tame(*values))
    true = function(*map(extended, values))
    return near(true, result.dtype, magnitude(true))


def unary(draw: Draw, x: Term) -> Step:
    name, function = draw.choice(list(UNARY.items()))
    kind = x.value.dtype.kind

    def compute() -> Array:
        if kind == "b" and function in (np.round, np.conj):
            return x.value
        if kind == "c" and function in (np.abs, np.sign, np.square):
            return complex_result(function, x.value)
        return function(x.value)

    return Step(call(name, x), compute, function is not np.sign)


def binary(functions: dict[str, Array]) -> Operation:
    def operation(draw: Draw, x: Term) -> Step:
        name, function = draw.choice(list(functions.items()))
        require(functions is not INTEGRAL or not is_inexact(x.value) or draw.odds(0.1))
        a, b = draw.sample([x, draw.partner(x)], 2)

        def compute() -> Array:
            result = function(a.value, b.value)
            if functions is COMPARISONS:
                # A number must fit, even where NumPy would compare it exactly.
                np.add(a.value, b.value)
            if result.dtype.kind == "c" and function in (np.multiply, np.divide):
                require(function is np.multiply or np.all(b.value))
                return complex_result(function, a.value, b.value)
            by_zero = functions is DIVISIONS and not np.all(b.value)
            if by_zero and result.size and not is_inexact(result):
                raise ZeroDivisionError
            return result

        return Step(call(name, a, b), compute, function not in (np.maximum, np.minimum))

    return operation


def maths(draw: Draw, x: Term) -> Step:
    name, function = draw.choice(list((FUNCTIONS | FORMULAS).items()))
    require(name in FUNCTIONS or x.value.dtype.kind != "c")

    def compute() -> Array:
        (value,) = floating(x.value)
        if value.dtype.kind == "c":
            return complex_result(function, value)
        if function is np.sqrt:
            return function(value)
        true = function(extended(value))
        return near(true, value.dtype, magnitude(true), ULPS)

    return Step(call(name, x), compute)


def binary_maths(draw: Draw, x: Term) -> Step:
    name, function = draw.choice(list(BINARY_FUNCTIONS.items()))
    a, b = draw.sample([x, draw.partner(x)], 2)

    def compute() -> Array:
        first, second = floating(a.value, b.value)
        result = function(first, second)
        if function is np.copysign:
            require(not np.isnan(second).any())
            return result
        true = function(extended(first), extended(second))
        scale = magnitude(true) + (function is np.logaddexp)
        return near(true, result.dtype, scale, ULPS)

    return Step(call(name, a, b), compute)


def power(draw: Draw, x: Term) -> Step:
    y = draw.partner(x)

    def compute() -> Array:
        result = np.power(x.value, y.value)
        if not is_inexact(result):
            return result
        base, exponent = map(extended, floating(x.value, y.value))
        true = np.power(base, exponent)
        if result.dtype.kind == "c":
            require(is_tame(base, exponent, true) and base.all())
            growth = 1 + np.abs(exponent * np.log(base))
            return near(true, result.dtype, magnitude(true) * growth)
        if y.text == "0.5":
            # So does NumPy's operator.  It matters at -0 and at -infinity.
            true = np.sqrt(base)
        return near(true, result.dtype, magnitude(true), ULPS)

    return Step(call("morph-pow", x, y), compute)


def where(draw: Draw, x: Term) -> Step:
    mask = draw.partner(x, "bool" if draw.odds(0.8) else draw.dtype())
    a, b = draw.sample([x, draw.partner(x)], 2)

    def compute() -> Array:
        # np.where would wrap a number that does not fit.
        dtype = np.result_type(a.value, b.value)
        return np.where(mask.value, *(np.asarray(t.value, dtype) for t in (a, b)))

    return Step(call("morph-where", mask, a, b), compute)


def clip(draw: Draw, x: Term) -> Step:
    low, high = draw.partner(x), draw.partner(x)

    def compute() -> Array:
        values = x.value, low.value, high.value
        a, b, c = (np.asarray(v, np.result_type(*values)) for v in values)
        return np.minimum(np.maximum(a, b), c)

    return Step(call("morph-clip", x, low, high), compute, False)


def saturated(x: Array, dtype: Array) -> Array:
    """Cast, defining what NumPy leaves to the processor."""
    if dtype.kind in "iu" and is_inexact(x):
        limits = np.iinfo(dtype)
        x = np.where(np.isnan(x.real), 0, extended(x.real))
        x = x.clip(np.longdouble(limits.min), np.longdouble(limits.max))
    return x.astype(dtype)


def cast(draw: Draw, x: Term) -> Step:
    dtype = draw.dtype()
    return Step(
        call("morph-cast", x, Symbol(dtype)), lambda: saturated(x.value, DTYPES[dtype])
    )


def realize(_: Draw, x: Term) -> Step:
    return Step(call("realize", x), lambda: x.value)


OPERATIONS: dict[Operation, int] = {
    unary: 8,
    binary(ARITHMETIC): 16,
    binary(COMPARISONS): 4,
    binary(INTEGRAL): 5,
    binary(DIVISIONS): 4,
    maths: 7,
    binary_maths: 2,
    power: 2,
    where: 3,
    clip: 1,
    cast: 5,
    realize: 2,
}
