# SPDX-License-Identifier: LGPL-3.0-or-later
"""Scientific kernels, after the algorithms of NPBench.

Numba compiles NumPy's text where it can, and JAX has its loops inside the jit.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from workload import Array, Call, Function, HostArray, Library, Peer, variant, workload

MID = slice(1, -1)


def noise(seed: int, *shape: int) -> HostArray:
    """Numbers from 0 below 1 that look random, by exact integer arithmetic."""
    k = (np.arange(math.prod(shape)) * 7919 + seed * 104729) % 1000003
    return np.reshape(k * k % 1000003 / 1000003, shape)


def noises(count: int, *shape: int) -> list[HostArray]:
    return [noise(1 + index, *shape) for index in range(count)]


def integers(seed: int, bound: int, *shape: int) -> HostArray:
    return (noise(seed, *shape) * bound).astype(np.int64)


def dominant(n: int) -> HostArray:
    """Symmetric, and positive definite by its heavy diagonal."""
    a = noise(1, n, n)
    return np.asarray(a + a.T + 2 * n * np.eye(n))


def kernel(
    numpy: Function,
    inputs: Callable[[], list[HostArray]],
    *,
    numba: Function | None = None,
    jax: Function | None = None,
    overwrites: bool = False,
    target: float = 2.0,
) -> None:
    """Define the row that has the name of the function NUMPY.

    The function JAX takes that library, and then the inputs.
    """
    given = {"numpy": numpy, "numba": numba, "jax": jax}
    functions = {peer: function for peer, function in given.items() if function}

    @workload(numpy.__name__, target=target, group="science", peers=list(functions))
    def calls(peer: Peer) -> list[Call]:
        function = functions[peer.name]
        if peer.name == "jax":
            function = partial(function, peer.library)
        return peer.program(function, inputs(), copy=overwrites)

    variant(numpy.__name__, "native", target=1.5, group="science-native")


# Stencils


def jax_stencil(steps: int, inside: Function) -> Function:
    def step(_: Array, state: Array) -> Array:
        a, b = state
        b = b.at[(MID,) * b.ndim].set(inside(a))
        return a.at[(MID,) * a.ndim].set(inside(b)), b

    return lambda jax, a, b: jax.lax.fori_loop(0, steps, step, (a, b))


def jacobi_1d(a: Array, b: Array) -> Array:
    for _ in range(2 * 799):
        b[1:-1] = 0.33333 * (a[:-2] + a[1:-1] + a[2:])
        a, b = b, a
    return a, b


kernel(
    jacobi_1d,
    lambda: noises(2, 3200),
    numba=jacobi_1d,
    jax=jax_stencil(799, lambda a: 0.33333 * (a[:-2] + a[MID] + a[2:])),
    overwrites=True,
)


def jacobi_2d(a: Array, b: Array) -> Array:
    for _ in range(2 * 79):
        b[1:-1, 1:-1] = 0.2 * (
            a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1]
        )
        a, b = b, a
    return a, b


def smoothed(a: Array) -> Array:
    return 0.2 * (a[MID, MID] + a[MID, :-2] + a[MID, 2:] + a[2:, MID] + a[:-2, MID])


kernel(
    jacobi_2d,
    lambda: noises(2, 350, 350),
    numba=jacobi_2d,
    jax=jax_stencil(79, smoothed),
    overwrites=True,
)


def heat_3d(a: Array, b: Array) -> Array:
    for _ in range(2 * 49):
        c = a[1:-1, 1:-1, 1:-1]
        b[1:-1, 1:-1, 1:-1] = (
            0.125 * (a[2:, 1:-1, 1:-1] - 2.0 * c + a[:-2, 1:-1, 1:-1])
            + 0.125 * (a[1:-1, 2:, 1:-1] - 2.0 * c + a[1:-1, :-2, 1:-1])
            + 0.125 * (a[1:-1, 1:-1, 2:] - 2.0 * c + a[1:-1, 1:-1, :-2])
            + c
        )
        a, b = b, a
    return a, b


def diffused(a: Array) -> Array:
    c = a[MID, MID, MID]
    return (
        0.125 * (a[2:, MID, MID] - 2.0 * c + a[:-2, MID, MID])
        + 0.125 * (a[MID, 2:, MID] - 2.0 * c + a[MID, :-2, MID])
        + 0.125 * (a[MID, MID, 2:] - 2.0 * c + a[MID, MID, :-2])
        + c
    )


kernel(
    heat_3d,
    lambda: noises(2, 40, 40, 40),
    numba=heat_3d,
    jax=jax_stencil(49, diffused),
    overwrites=True,
)


def seidel_2d(a: Array) -> Array:
    n = len(a)
    for _ in range(7):
        for i in range(1, n - 1):
            up, row, down = a[i - 1], a[i], a[i + 1]
            row[1:-1] += (
                up[:-2]
                + up[1:-1]
                + up[2:]
                + row[2:]
                + down[:-2]
                + down[1:-1]
                + down[2:]
            )
            for j in range(1, n - 1):
                a[i, j] = (a[i, j] + a[i, j - 1]) / 9.0
    return a


kernel(seidel_2d, lambda: noises(1, 50, 50), numba=seidel_2d, overwrites=True, target=6)


# Weather


def hdiff(f: Array, coefficient: Array, xp: Library = np) -> Array:
    lap = 4.0 * f[MID, MID] - (f[2:, MID] + f[:-2, MID] + f[MID, 2:] + f[MID, :-2])

    def divergence(axis: int, lap: Array, f: Array) -> Array:
        slope = xp.diff(lap, axis=axis)
        return xp.diff(xp.where(slope * xp.diff(f, axis=axis) > 0, 0, slope), axis=axis)

    return f[2:-2, 2:-2] - coefficient * (
        divergence(0, lap[:, MID], f[MID, 2:-2]) + divergence(1, lap[MID], f[2:-2, MID])
    )


kernel(
    hdiff,
    lambda: [noise(1, 132, 132, 160), noise(2, 128, 128, 160)],
    jax=lambda jax, f, coefficient: hdiff(f, coefficient, jax.numpy),
)


def vadv(
    stage_tendency: Array, stage: Array, wind: Array, position: Array, tendency: Array
) -> Array:
    rate, levels = 0.15, stage.shape[2]
    c, d = np.empty_like(stage), np.empty_like(stage)
    for k in range(levels):
        right = rate * position[:, :, k] + tendency[:, :, k] + stage_tendency[:, :, k]
        pivot = np.full(right.shape, rate)
        above = np.zeros_like(right)
        if k < levels - 1:
            above = 0.125 * (wind[1:, :, k + 1] + wind[:-1, :, k + 1])
            right -= above * (stage[:, :, k + 1] - stage[:, :, k])
            pivot -= above
        if k > 0:
            below = -0.125 * (wind[1:, :, k] + wind[:-1, :, k])
            right -= below * (stage[:, :, k - 1] - stage[:, :, k] + d[:, :, k - 1])
            pivot -= below * (1.0 + c[:, :, k - 1])
        scale = 1.0 / pivot
        c[:, :, k] = above * scale
        d[:, :, k] = right * scale
    for k in range(levels - 2, -1, -1):
        d[:, :, k] -= c[:, :, k] * d[:, :, k + 1]
    return rate * (d - position)


def jax_vadv(jax: Library, *fields: Array) -> Array:
    xp = jax.numpy
    st, s, w, x, t = (xp.moveaxis(field, 2, 0) for field in fields)
    face, zero = 0.125 * (w[1:, 1:] + w[1:, :-1]), xp.zeros_like(s[:1])
    below, above = xp.concatenate([zero, -face]), xp.concatenate([face, zero])
    down, up = xp.roll(s, 1, 0) - s, xp.roll(s, -1, 0) - s
    right = 0.15 * x + t + st - below * down - above * up

    def forward(last: Array, row: Array) -> Array:
        below, above, right = row
        scale = 1 / (0.15 - below - above - last[0] * below)
        return 2 * ((above * scale, (right - last[1] * below) * scale),)

    def backward(d: Array, row: Array) -> Array:
        return 2 * (row[1] - row[0] * d,)

    _, rows = jax.lax.scan(forward, (zero[0], zero[0]), (below, above, right))
    _, d = jax.lax.scan(backward, zero[0], rows, reverse=True)
    return 0.15 * (xp.moveaxis(d, 0, 2) - fields[3])


def vadv_fields() -> list[HostArray]:
    fields = noises(5, 112, 112, 80)
    fields[2] = 0.2 * noise(3, 113, 112, 80)
    return fields


kernel(vadv, vadv_fields, jax=jax_vadv)


# Physics


def gravity(xp: Library, mass: Array, position: Array) -> Array:
    d = [x[None, :] - x[:, None] for x in position.T]
    pull = (0.25 + d[0] ** 2 + d[1] ** 2 + d[2] ** 2) ** -1.5
    return xp.stack([(x * pull) @ mass for x in d], 1)


def nbody_step(xp: Library, mass: Array, x: Array, v: Array, a: Array) -> Array:
    v = v + 0.001 * a
    x = x + 0.002 * v
    a = gravity(xp, mass, x)
    v = v + 0.001 * a
    r = xp.sqrt(sum((c[None, :] - c[:, None]) ** 2 for c in x.T))
    pairs = xp.outer(mass, mass) * xp.where(r > 0, 1 / r, 0)
    return (x, v, a), (0.5 * xp.sum(mass[:, None] * v**2), -xp.sum(xp.triu(pairs, 1)))


def nbody(mass: Array, x: Array, v: Array) -> Array:
    state = x, v, gravity(np, mass, x)
    kinetic, potential = np.empty(250), np.empty(250)
    with np.errstate(divide="ignore"):
        for t in range(250):
            state, (kinetic[t], potential[t]) = nbody_step(np, mass, *state)
    return kinetic, potential


def jax_nbody(jax: Library, mass: Array, x: Array, v: Array) -> Array:
    def step(state: Array, _: None) -> Array:
        return nbody_step(jax.numpy, mass, *state)

    return jax.lax.scan(step, (x, v, gravity(jax.numpy, mass, x)), length=250)[1]


kernel(
    nbody,
    lambda: [np.full(50, 0.4), 3 * noise(1, 50, 3), noise(2, 50, 3) - 0.5],
    jax=jax_nbody,
)


def mandelbrot(x: Array, y: Array) -> Array:
    c = x + 1j * y[:, None]
    z, count = np.zeros_like(c), np.zeros(c.shape)
    for n in range(150):
        inside = abs(z) < 2
        count[inside] = n
        z[inside] = z[inside] ** 2 + c[inside]
    count[count == 149] = 0
    return count


def numba_mandelbrot(x: Array, y: Array) -> Array:
    count = np.zeros((len(y), len(x)))
    for i in range(len(y)):
        for j in range(len(x)):
            c, z, n = complex(x[j], y[i]), 0j, 0
            while n < 150 and z.real * z.real + z.imag * z.imag < 4:
                z, n = z * z + c, n + 1
            count[i, j] = 0 if n == 150 else n - 1
    return count


def jax_mandelbrot(jax: Library, x: Array, y: Array) -> Array:
    xp, c = jax.numpy, x + 1j * y[:, None]

    def step(n: Array, state: Array) -> Array:
        z, count = state
        inside = abs(z) < 2
        return xp.where(inside, z * z + c, z), xp.where(inside, n, count)

    _, count = jax.lax.fori_loop(0, 150, step, (xp.zeros_like(c), xp.zeros(c.shape)))
    return xp.where(count == 149, 0, count)


kernel(
    mandelbrot,
    lambda: [np.arange(250) / 128 - 1.75, np.arange(250) / 128 - 1],
    numba=numba_mandelbrot,
    jax=jax_mandelbrot,
)


def arc_distance_in(xp: Library) -> Function:
    def arc_distance(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Array:
        h = (
            xp.sin((lat2 - lat1) / 2) ** 2
            + xp.cos(lat1) * xp.cos(lat2) * xp.sin((lon2 - lon1) / 2) ** 2
        )
        return 2 * xp.arctan2(xp.sqrt(h), xp.sqrt(1 - h))

    return arc_distance


kernel(
    arc_distance_in(np),
    lambda: noises(4, 10**6),
    numba=arc_distance_in(np),
    jax=lambda jax, *angles: arc_distance_in(jax.numpy)(*angles),
)


# Sparse matrices


def spmv(starts: Array, columns: Array, entries: Array, x: Array) -> Array:
    y = np.empty(len(starts) - 1)
    for i in range(len(y)):
        low, high = starts[i], starts[i + 1]
        y[i] = entries[low:high] @ x[columns[low:high]]
    return y


def spmv_inputs() -> list[HostArray]:
    starts = np.cumsum(np.arange(4097) % 5)
    return [starts, integers(1, 4096, 8192), noise(2, 8192), noise(3, 4096)]


kernel(spmv, spmv_inputs, numba=spmv)


# Linear algebra


def atax(a: Array, x: Array) -> Array:
    return (a @ x) @ a


kernel(
    atax, lambda: [noise(1, 4000, 5000), noise(2, 5000)], jax=lambda _, a, x: atax(a, x)
)


def trisolv(lower: Array, b: Array) -> Array:
    x = np.zeros_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return x


kernel(trisolv, lambda: [dominant(2000), noise(2, 2000)], numba=trisolv)


def cholesky(a: Array) -> Array:
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) / a[j, j]
        a[i, i] = np.sqrt(a[i, i] - a[i, :i] @ a[i, :i])
    return a


kernel(cholesky, lambda: [dominant(100)], numba=cholesky, overwrites=True, target=6)


# Others


def go_fast(a: Array) -> Array:
    total = 0.0
    for i in range(len(a)):
        total += np.tanh(a[i, i])
    return a + total


kernel(go_fast, lambda: noises(1, 2000, 2000), numba=go_fast)


def compute(a: Array, b: Array) -> Array:
    return np.clip(a, 2, 10) * 4 + b * 3 + 9


kernel(
    compute,
    lambda: [integers(seed, 1000, 2000, 2000) for seed in (1, 2)],
    numba=compute,
    jax=lambda jax, a, b: jax.numpy.clip(a, 2, 10) * 4 + b * 3 + 9,
)

for looping in (
    jacobi_1d,
    jacobi_2d,
    heat_3d,
    seidel_2d,
    vadv,
    nbody,
    mandelbrot,
    spmv,
    trisolv,
    cholesky,
    go_fast,
):
    variant(looping.__name__, "for", target=1.2, group="science-loops")
