# SPDX-License-Identifier: LGPL-3.0-or-later
"""Terms: Scheme expressions beside NumPy's values for them, and random leaves."""

import importlib
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

np: Any = importlib.import_module("numpy")

# An array or other object of NumPy, whose types mypy cannot see, or a Python number.
Array: TypeAlias = Any
Shape: TypeAlias = Sequence[int]

INTEGERS = ("s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64")
INEXACT = ("f16", "f32", "f64", "c32", "c64")
DTYPES = {
    name: np.dtype(code)
    for name, code in zip(("bool", *INTEGERS, *INEXACT), "?bhilBHILefdFD", strict=True)
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}
PALETTES = ("small", "positive", "wide", "spiked", "special")
POOL_SIZE = 160_000
# Around the widths of vectors, of their unrolled loops and of blocks.
EDGES = (8, 16, 32, 48, 64, 128, 256, 512, 1024, 2048, 4096)


@dataclass
class Term:
    """Without a slack the value is exact; with one, that is each element's."""

    text: str
    value: Array
    slack: Array = None
    signed_zeros: bool = True


@dataclass
class Near:
    value: Array
    slack: Array


@dataclass
class Step:
    """A call, and how NumPy computes it or fails to."""

    text: str
    compute: Callable[[], Array | Near]
    signed_zeros: bool = True


class Symbol(str):
    pass


def scheme(item: object) -> str:
    match item:
        case Term():
            return item.text
        case Symbol():
            return f"'{item}"
        case str():
            return f'"{item}"'
        case bool() | None:
            return "#t" if item else "#f"
        case float() if not math.isfinite(item):
            return f"{item:+}.0"
        case complex():
            return f"{item.real}{item.imag:+}i"
        case list() | tuple():
            return call("list", *item)
    return str(item)


def call(name: str, *arguments: object, **keywords: object) -> str:
    """Write a call.  Keywords that are None are left out; X_p stands for X?."""
    words = [name, *map(scheme, arguments)]
    for key, item in keywords.items():
        if item is not None:
            spelled = key[:-2] + "?" if key.endswith("_p") else key
            words += ["#:" + spelled.replace("_", "-"), scheme(item)]
    return f"({' '.join(words)})"


def nth(position: int, text: str) -> str:
    return f"(nth-value {position} {text})"


def bulk(shape: Shape) -> int:
    return math.prod(max(1, n) for n in shape)


def make_pool(rng: Array, dtype: Array, palette: str) -> Array:
    """Return the elements that leaves of this dtype and palette are views of."""
    if dtype.kind == "b":
        odds = {"positive": 0.999, "spiked": 0.001}.get(palette, 0.5)
        return rng.random(POOL_SIZE) < odds
    if dtype.kind == "c":
        parts = [make_pool(rng, np.finfo(dtype).dtype, palette) for _ in "ri"]
        return np.stack(parts, -1).view(dtype).ravel()
    if palette == "small":
        return rng.integers(-4 * (dtype.kind != "u"), 5, POOL_SIZE).astype(dtype)
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        edges = [0.0, -0.0, 1, -1, 0.5, 2.5, np.inf, -np.inf, np.nan]
        edges += [limits.max, limits.min, limits.tiny, limits.smallest_subnormal]
        plain = rng.uniform(0.05, 1.5, POOL_SIZE)
        wide = rng.normal(size=POOL_SIZE) * 10 ** rng.uniform(-3, 3, POOL_SIZE)
    else:
        limits = np.iinfo(dtype)
        edges = [0, 1, 2, limits.bits, limits.min, limits.max, limits.max - 1]
        edges += [-1] * (dtype.kind == "i")
        plain = rng.integers(1, 10, POOL_SIZE)
        wide = rng.integers(limits.min, limits.max, POOL_SIZE, dtype, True)
    odds = {"spiked": 0.004, "special": 0.7}.get(palette, 0)
    return np.where(
        rng.random(POOL_SIZE) < odds,
        rng.choice(np.array(edges, dtype), POOL_SIZE),
        (plain if palette == "positive" else wide).astype(dtype),
    )


def make_pools() -> dict[str, Array]:
    rng = np.random.default_rng(0)
    return {
        f"{name}-{palette}": make_pool(rng, dtype, palette)
        for name, dtype in DTYPES.items()
        for palette in PALETTES
    }


class Draw(random.Random):
    """Random shapes, axes and operands.  A few are wrong on purpose."""

    pools: dict[str, Array]

    def odds(self, probability: float) -> bool:
        return self.random() < probability

    def flag(self) -> bool:
        return self.odds(0.5)

    def extent(self) -> int:
        return 0 if self.odds(0.02) else self.randint(1, 5)

    def long_extent(self, limit: int) -> int:
        if self.flag():
            return self.randint(1, self.choice((min(70, limit), limit)))
        return min(limit, self.choice(EDGES) + self.randint(-1, 1))

    def shape(self) -> list[int]:
        shape = [self.extent() for _ in range(self.choice((0, 1, 1, 2, 2, 2, 3, 4)))]
        if shape and self.odds(0.4):
            budget = 150_000 if self.odds(0.02) else 5000
            for _ in range(self.randint(1, 2)):
                axis = self.randrange(len(shape))
                shape[axis] = 1
                shape[axis] = self.long_extent(budget // bulk(shape))
        return shape

    def axis(self, rank: int) -> int:
        if rank == 0 or self.odds(0.02):
            return self.choice((rank + 1, -rank - 2))
        return self.randrange(-rank, rank)

    def axes(self, rank: int) -> tuple[int, ...]:
        chosen = self.sample(range(rank), self.randint(0, rank))
        wrong = [self.axis(rank)] * self.odds(0.03)
        return (*(axis - rank * self.flag() for axis in chosen), *wrong)

    def dtype(self, like: Term | None = None) -> str:
        if like and self.odds(0.7):
            return NAMES[like.value.dtype]
        return self.choice(("f32", "f64") if self.odds(0.4) else tuple(DTYPES))

    def leaf(self, shape: Shape, dtype: str, palette: str | None = None) -> Term:
        """Return a view at any alignment, and at times with odd strides."""
        odd = self.odds(0.35) and bulk(shape) << len(shape) < POOL_SIZE // 8
        order = list(reversed(range(len(shape))))
        if odd:
            self.shuffle(order)
        strides, span = [0] * len(shape), 1
        for axis in order:
            step = self.choice((1, 1, 1, 1, -1, 2, 0)) if odd else 1
            strides[axis] = span * step
            span *= max(1, shape[axis] * abs(step))
        require(span <= POOL_SIZE)
        offset = self.randint(0, POOL_SIZE - span)
        offset -= sum(
            min(0, s) * max(0, n - 1) for s, n in zip(strides, shape, strict=True)
        )
        name = f"{dtype}-{palette or self.choice(('small', *PALETTES))}"
        pool = self.pools[name]
        width = pool.itemsize
        return Term(
            f'(make-morphism (pool "{name}") {scheme(shape)} \'{dtype}'
            f" #:strides {scheme(strides)} #:offset {offset})",
            np.ndarray(
                shape, pool.dtype, pool, offset * width, [s * width for s in strides]
            ),
        )

    def number(self) -> Term:
        whole = (0, 1, 2, 3, 4, -1, -3, 7, 100, 300, 1 << 40, 5)
        others = (0.5, 2.0, -1.5, 0.1, -0.0, 1e10, math.inf, math.nan, 1 + 2j)
        value = self.choice(whole + others)
        return Term(scheme(value), value)

    def partner(self, x: Term, dtype: str | None = None) -> Term:
        """Return an operand that most likely broadcasts with X."""
        if dtype is None and self.odds(0.25):
            return x if self.odds(0.2) else self.number()
        shape = list(x.value.shape)
        if self.flag():
            shape = [1 if self.odds(0.3) else n for n in shape]
            shape = shape[self.randint(0, len(shape)) * self.flag() :]
            if self.odds(0.15) and x.value.size < 2000:
                shape.insert(0, self.extent())
        return self.leaf(self.spoiled(shape), dtype or self.dtype(x))

    def spoiled(self, shape: Shape) -> list[int]:
        result = list(shape)
        if result and self.odds(0.02):
            result[self.randrange(len(result))] += 1
        return result

    def indices(self, shape: Shape, extent: int) -> Term:
        """Return positions from -EXTENT up to EXTENT, or rarely beyond."""
        reach = max(1, extent) + self.odds(0.05)
        source = self.leaf(shape, self.choice(("s32", "s64")), "wide")
        return Term(
            f"(morph- (morph-modulo {source.text} {2 * reach}) {reach})",
            np.asarray(source.value % (2 * reach) - reach),
        )


Operation: TypeAlias = Callable[[Draw, Term], Step]


class Unsuited(Exception):
    """The operation has no agreed value on these operands: draw another."""


def require(condition: object) -> None:
    if not condition:
        raise Unsuited
