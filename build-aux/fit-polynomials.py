"""Fit the polynomials of the vector maths functions.  Needs mpmath.

    python3 build-aux/fit-polynomials.py > src/cpu/vector/maths/polynomials.h
    clang-format -i src/cpu/vector/maths/polynomials.h

SPDX-License-Identifier: LGPL-3.0-or-later
"""

from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp

mp.mp.dps = 90
NODES = 120
PIECE_WIDTH = 25 / 64
PIECE_TERMS = 14
Function = Callable[[mp.mpf], mp.mpf]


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
            "log",
            "2 s + s^3 P (s^2), of (1 + s) / (1 - s)",
            0,
            0.0295,
            lambda z: (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z,
            lambda z: z / 2,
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


def erf_piece(index: int) -> list[mp.mpf]:
    """The terms of erf about INDEX times PIECE_WIDTH."""
    centre = index * PIECE_WIDTH
    if index == 0:
        # Only odd terms keep the relative error small near zero.
        odd = mp.chebyfit(
            lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z),
            [0, PIECE_WIDTH**2 / 4],
            PIECE_TERMS // 2,
        )
        return [term for c in odd[::-1] for term in (0, c)]
    return list(
        mp.chebyfit(
            lambda d: mp.erf(centre + d),
            [-PIECE_WIDTH / 2, PIECE_WIDTH / 2],
            PIECE_TERMS,
        )[::-1]
    )


def print_erf_pieces() -> None:
    print(f"/* erf (d + {PIECE_WIDTH} i) has the term erf_pieces[k][i] d^k.  */")
    print(f"static const double erf_piece_width = {PIECE_WIDTH};")
    print(f"static _Alignas (64) const double erf_pieces[{PIECE_TERMS}][16] = {{")
    for terms in zip(*map(erf_piece, range(16)), strict=True):
        print("{", ", ".join(f"{float(c):.16e}" for c in terms), "},")
    print("};\n")


def main() -> None:
    print("""\
/* Coefficients, lowest degree first, written by build-aux/fit-polynomials.py.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_VECTOR_MATHS_POLYNOMIALS_H
#define MORPH_CPU_VECTOR_MATHS_POLYNOMIALS_H
""")
    for single, double in zip(problems(True), problems(False), strict=True):
        print(f"/* {single.meaning}.  */")
        for problem, bits, ctype, dtype, form in (
            (single, 24, "float", "f32", "{:.8e}f"),
            (double, 53, "double", "f64", "{:.16e}"),
        ):
            terms = ", ".join(form.format(float(c)) for c in fit(problem, bits))
            print(
                f"static const {ctype} {problem.name}_terms_{dtype}[] = {{ {terms} }};"
            )
        print()
    print_erf_pieces()
    print("#endif")


if __name__ == "__main__":
    main()
