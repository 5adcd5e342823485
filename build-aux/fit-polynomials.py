"""Fit the polynomials and tables of the vector maths functions.  Needs mpmath.

    python3 build-aux/fit-polynomials.py > src/cpu/maths/polynomials.h
    clang-format -i src/cpu/maths/polynomials.h

SPDX-License-Identifier: LGPL-3.0-or-later
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import mpmath as mp

mp.mp.dps = 90
NODES = 120
ENTRIES = 16  # Of a table that lanes_lookup reads.
Function = Callable[[mp.mpf], mp.mpf]
Entry = list[mp.mpf]


@dataclass
class Problem:
    """A polynomial P on an interval, such that weight * (P - target) is small.

    The weight turns an error of P into the relative error of the result.
    """

    name: str
    meaning: str
    low: float
    high: float
    target: Function
    weight: Function
    tolerance: float = 0.3  # In rounding errors.


def gaussian_tail(
    name: str, tail: Function, square: float, slope: float, high: float
) -> Problem:
    """The correction to exp (-square a^2) / (1 + slope a) that gives TAIL."""

    def target(u: mp.mpf) -> mp.mpf:
        t = u + 0.5
        a = 3 * t / (1 - t)
        return (tail(a) * (1 + slope * a) * mp.exp(square * a * a) - 1) / t

    return Problem(
        name,
        f"exp (-{square} a^2) (1 + t P (t - 1/2)) / (1 + {slope} a), t = a / (a + 3)",
        -0.5,
        high / (high + 3) - 0.5,
        target,
        lambda u: u + 0.5,
    )


def odd(name: str, function: Function, high: float, tolerance: float = 0.3) -> Problem:
    """An odd FUNCTION, whose slope at zero is one, up to HIGH."""
    return Problem(
        name,
        "x + x^3 P (x^2)",
        0,
        high * high,
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        tolerance,
    )


def logarithm(name: str, high: float) -> Problem:
    return Problem(
        name,
        "2 s + s^3 P (s^2), of (1 + s) / (1 - s)",
        0,
        high,
        lambda z: (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z,
        lambda z: z / 2,
    )


def stirling(z: mp.mpf) -> mp.mpf:
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def problems(single: bool) -> list[Problem]:
    return [
        Problem(
            "exp",
            "1 + r + r^2 P (r)",
            -0.3467,
            0.3467,
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 / abs(mp.expm1(r)),
            0.3 if single else 0.1,
        ),
        Problem(
            "exp_step",
            "1 + r + r^2 P (r), between two of exp_steps",
            -0.0217,
            0.0217,
            lambda r: (mp.expm1(r) - r) / r**2,
            lambda r: r**2 if single else abs(r),
            0.1,
        ),
        logarithm("log", 0.0295),
        logarithm("log_to_two", 1 / 9),
        # A power multiplies this error by up to the log of the greatest float.
        odd(
            "log_step",
            lambda s: 2 * mp.atanh(s / 2),
            0.0445,
            0.1 / 104 if single else 0.1 / 746,
        ),
        # Halley's step cubes this error.
        Problem(
            "cbrt",
            "P (f), of 1 + f",
            -0.293,
            0.415,
            lambda f: mp.cbrt(1 + f),
            lambda f: 1 / mp.cbrt(1 + f),
            2**14 if single else 2**33,
        ),
        odd("sin", mp.sin, 0.792),
        Problem(
            "cos",
            "1 + x^2 P (x^2)",
            0,
            0.792**2,
            lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
            lambda z: z / mp.cos(mp.sqrt(z)),
            0.7,
        ),
        odd("tan", mp.tan, 0.792, 0.4),
        odd("asin", mp.asin, 0.5),
        odd("atan", mp.atan, 1, 0.4),
        Problem(
            "stirling",
            "(x - 1/2) log x - x + log (2 pi) / 2 + P (1 / x^2) / x",
            0,
            1 / 64,
            stirling,
            lambda z: mp.sqrt(z) / mp.loggamma(1 / mp.sqrt(z)),
        ),
        Problem(
            "erf",
            "1 - exp (-a - a P (a))",
            0,
            4 if single else 6,
            lambda a: -mp.log(mp.erfc(a)) / a - 1,
            lambda a: a * mp.erfc(a) / mp.erf(a),
        ),
        gaussian_tail("erfc", mp.erfc, 1, 1.75, 10.5 if single else 27.5),
        gaussian_tail(
            "normal", lambda a: mp.erfc(a / mp.sqrt(2)), 0.5, 1.25, 15 if single else 39
        ),
    ]


def least_squares(
    xs: list[mp.mpf],
    ys: list[mp.mpf],
    weights: list[mp.mpf],
    count: int,
    bits: int | None,
) -> list[mp.mpf]:
    """With BITS, round each coefficient, and let the later ones make up."""
    moments, sums = [], []
    for _ in range(2 * count - 1):
        moments.append(mp.fsum(weights))
        sums.append(mp.fdot(weights, ys))
        weights = [w * x for w, x in zip(weights, xs, strict=True)]
    fixed: list[mp.mpf] = []
    for first in range(count):
        rows = range(first, count)
        solution = mp.lu_solve(
            [[moments[i + j] for j in rows] for i in rows],
            [sums[i] - mp.fdot(fixed, moments[i : i + first]) for i in rows],
        )
        if bits is None:
            return list(solution)
        with mp.workprec(bits):
            fixed.append(+solution[0])
    return fixed


def fit(problem: Problem, bits: int) -> list[mp.mpf]:
    """The shortest polynomial that meets the problem's tolerance."""
    xs = [
        problem.low
        + (problem.high - problem.low)
        * (1 - mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES)))
        / 2
        for i in range(NODES)
    ]
    ys = [problem.target(x) for x in xs]
    scales = [problem.weight(x) for x in xs]

    def errors(terms: list[mp.mpf]) -> list[mp.mpf]:
        return [
            s * abs(mp.polyval(terms[::-1], x) - y)
            for x, y, s in zip(xs, ys, scales, strict=True)
        ]

    for count in range(2, 32):
        weights = [s * s for s in scales]
        # Lawson's iteration takes least squares toward the least maximum.
        for _ in range(4):
            found = errors(least_squares(xs, ys, weights, count, None))
            weights = [w * e / max(found) for w, e in zip(weights, found, strict=True)]
        if max(found) < problem.tolerance * 2**-bits:
            return least_squares(xs, ys, weights, count, bits)
    raise ValueError(f"no polynomial fits {problem.name}")


def about(function: Function, centre: float, reach: float, count: int) -> Entry:
    """COUNT terms of FUNCTION (CENTRE + d), for |d| up to REACH."""
    terms = mp.chebyfit(lambda d: function(centre + d), [-reach, reach], count)
    return list(terms[::-1])


def erf_piece(index: int, single: bool) -> Entry:
    width, count = (17 / 64, 6) if single else (25 / 64, 14)
    if index > 0:
        return about(mp.erf, index * width, width / 2, count)
    # Only odd terms keep the relative error small near zero.
    terms = mp.chebyfit(
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z), [0, width**2 / 4], count // 2
    )
    return [term for c in terms[::-1] for term in (0, c)]


def lgamma_piece(index: int, single: bool) -> Entry:
    # INDEX is two bits of a biased exponent, and two of a fraction.
    octave = 2.0 ** ((index // 4 + 2) % 4 - 1)
    return about(
        lambda x: mp.loggamma(x) / ((x - 1) * (x - 2)),
        octave * (1 + (index % 4 + 0.5) / 4),
        octave / 8.001,  # An end may be a zero of the divisor.
        6 if single else 13,
    )


def exp_step(index: int, single: bool) -> Entry:
    exact = 2 ** (mp.mpf(index) / ENTRIES)
    with mp.workprec(24 if single else 53):
        rounded = +exact
    return [rounded, exact / rounded - 1]


def log_step(index: int, single: bool) -> Entry:
    exact = mp.log(1 + mp.mpf((index + 8) % ENTRIES - 8) / ENTRIES)
    unit = 2.0 ** (-15 if single else -41)  # The last place of ln2_high.
    high = mp.nint(exact / unit) * unit
    return [high, exact - high]


TABLES = {
    "exp_steps": (exp_step, "2^(i / 16) is [0][i] (1 + [1][i])"),
    "log_steps": (log_step, "log (1 + i / 16) is [0][i mod 16] + [1][i mod 16]"),
    "erf_pieces": (erf_piece, "erf (d + i erf_piece_width) has the term [k][i] d^k"),
    "lgamma_pieces": (lgamma_piece, "lgamma (x) / (x - 1) (x - 2), by quarter octaves"),
}


def literals(numbers: Iterable[mp.mpf], single: bool) -> str:
    form = "{:.8e}f" if single else "{:.16e}"
    return "{ " + ", ".join(form.format(float(c)) for c in numbers) + " }"


def declaration(name: str, single: bool) -> str:
    return f"const float {name}_f32[]" if single else f"const double {name}_f64[]"


def main() -> None:
    print("""\
/* Coefficients, lowest degree first, written by build-aux/fit-polynomials.py.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_MATHS_POLYNOMIALS_H
#define MORPH_CPU_MATHS_POLYNOMIALS_H
""")
    for pair in zip(problems(True), problems(False), strict=True):
        print(f"/* {pair[0].meaning}.  */")
        for problem, single in zip(pair, (True, False), strict=True):
            terms = literals(fit(problem, 24 if single else 53), single)
            print(f"static {declaration(problem.name + '_terms', single)} = {terms};")
        print()
    for name, (entry, meaning) in TABLES.items():
        print(f"/* {meaning}.  */")
        for single in (True, False):
            print(f"static _Alignas (64) {declaration(name, single)}[{ENTRIES}] = {{")
            for row in zip(*(entry(i, single) for i in range(ENTRIES)), strict=True):
                print(literals(row, single) + ",")
            print("};")
        print()
    print("#endif")


if __name__ == "__main__":
    main()
