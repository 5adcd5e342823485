# SPDX-License-Identifier: LGPL-3.0-or-later
"""Small problems, one or a thousand, against SciPy's solver of the same method.

SciPy gets the same tolerance, and derivatives that are written out.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from workload import Call, HostArray, Peer, workload

one = partial(workload, target=0.2, group="solvers", peers=["scipy"], tolerance=1e-5)
many = partial(one, target=0.02)


def each_row(
    solve: Callable[[HostArray], HostArray], rows: HostArray, *others: HostArray
) -> list[Call]:
    """Solve for each of ROWS.  If there is one, our side gets it as a vector."""
    inputs = [rows[0] if len(rows) == 1 else rows, *others]
    return [Call("scipy", inputs, lambda: np.array([solve(row) for row in rows]))]


@one("fit", 1)
@many("fit-1000", 1000)
def fit(peer: Peer, count: int) -> list[Call]:
    """A Gaussian peak on a constant, through 100 noisy points."""
    x = np.linspace(-5, 5, 100)

    def model(p: HostArray) -> HostArray:
        return np.asarray(p[0] * np.exp(-(((x - p[1]) / p[2]) ** 2)) + p[3])

    def jacobian(p: HostArray) -> HostArray:
        z = (x - p[1]) / p[2]
        peak = np.exp(-z * z)
        slope = 2 * p[0] / p[2] * z * peak
        return np.stack([peak, slope, slope * z, np.ones_like(x)], axis=1)

    def solve(y: HostArray) -> HostArray:
        found = peer.library.optimize.least_squares(
            lambda p: model(p) - y, [1.0, 0.0, 1.0, 0.0], jacobian, method="lm"
        )
        found.x[2] = abs(found.x[2])  # The data don't decide the width's sign.
        return np.asarray(found.x)

    truths = peer.rng.uniform([1, -1, 1, 0], [3, 1, 2, 1], (count, 4))
    noise = peer.rng.normal(0, 0.05, (count, len(x)))
    return each_row(solve, np.array([model(p) for p in truths]) + noise, x)


@one("minimize", 1)
@many("minimize-1000", 1000)
def minimize(peer: Peer, count: int) -> list[Call]:
    """Rosenbrock's function of ten variables."""

    def value_and_gradient(x: HostArray) -> tuple[float, HostArray]:
        a = x[:-1]
        bend, miss = x[1:] - a * a, 1 - a
        gradient = np.zeros_like(x)
        gradient[:-1] = -400 * a * bend - 2 * miss
        gradient[1:] += 200 * bend
        return 100 * bend @ bend + miss @ miss, gradient

    def solve(start: HostArray) -> HostArray:
        found = peer.library.optimize.minimize(
            value_and_gradient,
            start,
            jac=True,
            method="L-BFGS-B",
            options={"gtol": 1e-8, "ftol": 0},
        )
        return np.asarray(found.x)

    return each_row(solve, peer.rng.uniform(0.2, 0.6, (count, 10)))


@one("lorenz", 1)
@many("lorenz-1000", 1000)
def lorenz(peer: Peer, count: int) -> list[Call]:
    """The Lorenz system, at 21 times up to 2."""
    times = np.linspace(0, 2, 21)

    def slope(_: float, state: HostArray) -> list[float]:
        x, y, z = state
        return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]

    def solve(start: HostArray) -> HostArray:
        found = peer.library.integrate.solve_ivp(
            slope, (0, times[-1]), start, t_eval=times, rtol=1e-8, atol=1e-8
        )
        return np.asarray(found.y.T)

    return each_row(solve, peer.rng.uniform(1, 10, (count, 3)), times)
