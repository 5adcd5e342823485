# SPDX-License-Identifier: LGPL-3.0-or-later
"""The sweep's arithmetic, casts, comparisons and maths functions."""

import importlib

from sweep.cases import LONG, NARROW, SIZES, SQUARE, Range, cast, each, operation
from workload import Array

add = operation("add", lambda xp, a, b: a + b, "a+b")
add.on(*each("f32", *SIZES), *each("f64", *SIZES[::2]))
add.on(*each("s64", 10, 10_007), *each("u8 s16 s32 s64 f16 c32 c64", LONG))
add.on(*(f"{a}-{LONG},{b}-{LONG}" for a, b in [("f32", "f64"), ("s32", "s64")]))
add.on(f"u8-{LONG},f32-{LONG}", f"s32-{LONG},f64-{LONG}", "f32-1021x1,f32-1531")
for shape in [*NARROW, SQUARE]:
    rows, columns = shape.split("x")
    add.on(f"f32-{shape},f32-{columns}", f"f32-{shape},f32-{rows}x1")

operation("chain", lambda xp, a, b, c: a * b + c * a - b, "a*b+c*a-b").on(
    *each("f32", *SIZES[:-1]), *each("f64", *SIZES[::2]), *each("s32 s64", LONG)
)
operation("scale", lambda xp, a: a * 3 + 1, "a*3+1").on(
    *each("f64", 10, 1001, LONG), *each("u8 s64", LONG)
)
operation("multiply", lambda xp, a, b: a * b, "a*b").on(*each("s64 c32 c64", 100_003))
operation("divide", lambda xp, a, b: a / b, "a/b").on(*each("f32 f64 c64", 100_003))
operation("floor-quotient", lambda xp, a, b: a // b).on(*each("s32 s64", 100_003))
operation("modulo", lambda xp, a, b: a % b, "a%b").on(*each("s32 s64 f64", 100_003))
operation("modulo-7", lambda xp, a: a % 7, "a%7").on(*each("s32 s64", 100_003))
operation("bits", lambda xp, a, b: (a << 3) ^ (b & a)).on(*each("u8 s64", LONG))

operation("to-f32", lambda xp, a: cast(a, "float32", xp)).on(
    *each("u8 s64 f16 f64", LONG)
)
operation("to-f64", lambda xp, a: cast(a, "float64", xp)).on(*each("s32 f32", LONG))
operation("to-f16", lambda xp, a: cast(a, "float16", xp)).on(f"f32-{LONG}")
operation("to-s32", lambda xp, a: cast(a, "int32", xp)).on(*each("f32 f64 s64", LONG))

operation("less", lambda xp, a, b: a < b, "a<b").on(
    *each("f32", 10, 10_007), *each("f32 f64 s64 u8", LONG)
)
operation("between", lambda xp, a: (a > -1) & (a < 2), "(a>-1)&(a<2)").on(
    *each("f32 f64", LONG)
)
operation("where", lambda xp, a, b: xp.where(a > b, a, -b), "where(a>b,a,-b)").on(
    *each("f32", 10, 10_007), *each("f32 f64 s32", LONG)
)
operation("clip", lambda xp, a: xp.clip(a, 1, 3)).on(*each("f32 f64 s32", LONG))
operation("isnan", lambda xp, a: xp.isnan(a)).on(*each("f32 f64", LONG))

POSITIVE: Range = (0.01, 100)
UNIT: Range = (-0.99, 0.99)


def unary(name: str, theirs: str, bounds: Range = (-4, 4), *, text: bool) -> None:
    operation(
        name,
        lambda xp, a: getattr(xp, theirs)(a),
        f"{theirs}(a)" if text else None,
        {0: bounds},
    ).on(*each("f32 f64", 100_003))


for name in "abs exp expm1 sin cos tan sinh cosh tanh floor".split():  # noqa: SIM905
    unary(name, name, text=True)
for name in ["sqrt", "log", "log1p", "log2", "log10"]:
    unary(name, name, POSITIVE, text=name != "log2")
for name in ["asin", "acos", "atanh"]:
    unary(name, "arc" + name[1:], UNIT, text=True)
unary("atan", "arctan", text=True)
unary("asinh", "arcsinh", text=True)
unary("acosh", "arccosh", (1, 100), text=True)
unary("ceiling", "ceil", text=True)
unary("truncate", "trunc", text=False)
unary("round", "round", text=False)
unary("sign", "sign", text=False)


def library(name: str) -> Array:
    return importlib.import_module(name)


def special(name: str, scipy: str, jax: str, bounds: Range = (-4, 4)) -> None:
    operation(
        name,
        lambda xp, a: getattr(library("scipy.special"), scipy)(a),
        bounds={0: bounds},
        torch=lambda xp, a: getattr(xp, name)(a),
        jax=lambda xp, a: getattr(library("jax.lax"), jax)(a),
    ).on(*each("f32 f64", 100_003))


special("erf", "erf", "erf")
special("erfc", "erfc", "erfc")
special("lgamma", "gammaln", "lgamma", POSITIVE)
special("sigmoid", "expit", "logistic")

for function in [
    operation("cbrt", lambda xp, a: xp.cbrt(a), torch=None),
    operation(
        "rsqrt",
        lambda xp, a: 1 / xp.sqrt(a),
        bounds={0: POSITIVE},
        torch=lambda xp, a: a.rsqrt(),
    ),
    operation(
        "softplus",
        lambda xp, a: xp.logaddexp(a, 0),
        torch=lambda xp, a: xp.nn.functional.softplus(a),
    ),
    operation("pow", lambda xp, a, b: a**b, "a**b", {0: POSITIVE}),
    operation("cube", lambda xp, a: a**3, "a**3"),
    operation("atan2", lambda xp, a, b: xp.arctan2(a, b), "arctan2(a,b)"),
    operation("hypot", lambda xp, a, b: xp.hypot(a, b)),
    operation("logaddexp", lambda xp, a, b: xp.logaddexp(a, b)),
    operation("copysign", lambda xp, a, b: xp.copysign(a, b)),
    operation("maximum", lambda xp, a, b: xp.maximum(a, b)),
]:
    function.on(*each("f32 f64", 100_003))

operation("exp", lambda xp, a: xp.exp(a), "exp(a)").on(
    *each("f64", 10, 1001, 10_000_019), *each("c32 c64", 100_003)
)
operation("abs", lambda xp, a: xp.abs(a)).on(*each("c32 c64", 100_003))
