# SPDX-License-Identifier: LGPL-3.0-or-later
"""What a file of workloads/ needs to define a row: its inputs, peers and target."""

import importlib
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

PEERS = ["numpy", "numexpr", "numba", "torch", "jax", "scipy", "pandas"]
GPU_PEERS = ["torch", "jax"]


@dataclass
class Group:
    """Rows that share a table, a way of timing them, and targets for their means."""

    target: float = math.inf  # For the geometric mean of the ratios.
    first_target: float = math.inf  # The same, for the first calls.
    against: str | None = None  # The peer of the ratios, if not the fastest.
    # Whole programs get a fresh process for each row, so that first calls and
    # peak memory are their own, and every peer's results are checked too.
    alone: bool = False
    batches: int = 2  # For each side, in each round.
    seconds: float = 0.2  # The least length of a batch: enough to hold a collection.
    native: str = "auto"  # Our MORPH_NATIVE.  Each process has an empty cache.


# A variant's peers are timed in the group of its row, so their batches are equal.
science_group = partial(Group, alone=True, batches=4, seconds=0.25)

GROUPS = {
    "headline": Group(0.48, batches=3),
    "features": Group(),
    "programs": Group(),
    "sweep": Group(0.6, batches=1),  # It has hundreds of rows.
    "science": science_group(0.7, 1.5, against="numpy"),
    "science-loops": science_group(0.35, against="numpy", native="off"),
    "science-native": science_group(0.6),
    "solvers": Group(alone=True, batches=6, seconds=0.5),
    "reading": science_group(0.7, 1.5, against="numpy"),
    "models": Group(0.7, alone=True, seconds=0.5),
    "models-unrolled": Group(alone=True, seconds=0.5),
    "models-no-jit": Group(1.15, alone=True, seconds=0.5),
}

HEADLINE = """
    add-4 chain-1e4 chain-1e6 chain-1e7 gelu black-scholes softmax layernorm sqdist
    stencil transpose colsum matmul-16 matmul-64 matmul-512 matmul-2048 bmm-8
    attention attention-causal gather scatter-add topk sort cumsum rfft mlp mlp-tiny
""".split()  # noqa: SIM905

HostArray: TypeAlias = npt.NDArray[Any]
Input: TypeAlias = HostArray | dict[str, HostArray]  # Our side gets an alist.
Array: TypeAlias = Any  # An array of whichever peer is being timed.
Library: TypeAlias = Any  # A peer's module.
Function: TypeAlias = Callable[..., Array]


@dataclass
class Call:
    """One way in which a peer computes a row.  Each call makes a fresh result."""

    label: str
    inputs: Sequence[Input]
    thunk: Callable[[], Array]


class Peer:
    """A library, with a source of inputs that is the same for every peer.

    A WIDE one computes in double precision, to give the results to expect.
    One on a GPU multiplies in true f32, as we do, and not in TF32.
    """

    def __init__(self, name: str, *, wide: bool = False, gpu: bool = False) -> None:
        self.name = name
        self.wide = wide
        self.gpu = gpu
        self.rng = np.random.default_rng(0)
        self.library: Any = importlib.import_module(name)
        self.xp: Any = np  # The peer's counterpart of the numpy namespace.
        if name == "torch":
            self.xp = self.library
            self.library.backends.cudnn.allow_tf32 = False
        elif name == "jax":
            self.library.config.update("jax_enable_x64", True)
            self.xp = self.library.numpy
            if gpu:
                self.library.config.update("jax_default_matmul_precision", "highest")
                self.library.devices("gpu")  # It must not fall back on the CPU.

    def normal(self, *shape: int) -> HostArray:
        return self.rng.standard_normal(shape, dtype=np.float32)

    def put(self, array: HostArray) -> Array:
        """Return ARRAY in memory that the peer allocated itself."""
        if self.wide and array.dtype.kind in "fc":
            return array.astype(np.promote_types(array.dtype, np.float64))
        if self.name == "torch":
            tensor = self.library.from_numpy(array)
            return tensor.cuda() if self.gpu else tensor.clone()
        return self.xp.array(array).block_until_ready() if self.name == "jax" else array

    def waiting(self, thunk: Callable[[], Array]) -> Callable[[], Array]:
        """Return THUNK, made to wait for PyTorch's GPU as the other sides do."""
        if not (self.gpu and self.name == "torch"):
            return thunk
        wait = self.library.cuda.current_stream().synchronize
        return lambda: (thunk(), wait())[0]

    def call(
        self,
        inputs: Sequence[HostArray],
        every: Function | None = None,
        *,
        label: str | None = None,
        **special: Function,
    ) -> list[Call]:
        """Apply this peer's function to INPUTS, if it has one.

        EVERY serves each peer but numexpr that SPECIAL does not name.
        JAX is jitted and waited for.
        """
        function = special.get(self.name, None if self.name == "numexpr" else every)
        if function is None:
            return []
        label = label or self.name
        arrays = [self.put(array) for array in inputs]
        if self.name == "jax":
            jitted = self.library.jit(function)
            return [Call(label, inputs, lambda: jitted(*arrays).block_until_ready())]
        return [Call(label, inputs, lambda: function(*arrays))]

    def program(
        self, function: Function, inputs: Sequence[HostArray], *, copy: bool = False
    ) -> list[Call]:
        """Apply FUNCTION to INPUTS, or to copies if it overwrites them.

        It may return several arrays.  Numba and JAX compile it at its first call.
        """
        arrays = [self.put(array) for array in inputs]
        if self.name == "jax":
            jitted, wait = self.library.jit(function), self.library.block_until_ready
            return [Call(self.name, inputs, lambda: wait(jitted(*arrays)))]
        if self.name == "numba":
            warnings.simplefilter("ignore", self.library.NumbaPerformanceWarning)
            function = self.library.njit(function)
        if copy:
            return [Call(self.name, inputs, lambda: function(*map(np.copy, arrays)))]
        return [Call(self.name, inputs, lambda: function(*arrays))]

    def expression(self, text: str, names: str, **constants: float) -> Function:
        """Return numexpr's function for TEXT, of the one-letter variables NAMES."""
        singles = {name: np.float32(value) for name, value in constants.items()}
        return lambda *arrays: self.library.evaluate(
            text,
            local_dict=dict(zip(names, arrays, strict=True), **singles),
            global_dict={},
        )


@dataclass
class Workload:
    target: float  # The most that our time may be, over the peer's.
    calls: Callable[[Peer], list[Call]]
    group: str  # One of GROUPS.
    against: str | None  # Another of our rows, which stands for the peers.
    peers: Sequence[str]  # The first gives the inputs, and the results to expect.
    steps: int  # The calls that a row with state needs to reach its result.
    megabytes: float = math.inf  # The most memory that our process may hold.
    tolerance: float | None = None  # Of its results, if rounding is not what sets it.


Definition: TypeAlias = Callable[..., list[Call]]

_workloads: dict[str, Workload] = {}


def workload(
    name: str,
    *parameters: object,
    target: float,
    group: str = "features",
    against: str | None = None,
    peers: Sequence[str] = ("numpy", "numexpr", "torch", "jax"),
    steps: int = 1,
    tolerance: float | None = None,
) -> Callable[[Definition], Definition]:
    """Define the row NAME by a function of a peer and PARAMETERS."""

    def register(define: Definition) -> Definition:
        _workloads[name] = Workload(
            target,
            lambda peer: define(peer, *parameters),
            "headline" if name in HEADLINE else group,
            against,
            peers,
            steps,
            tolerance=tolerance,
        )
        return define

    return register


def variant(
    name: str,
    way: str,
    *,
    target: float,
    group: str,
    against: str | None = None,
    megabytes: float = math.inf,
) -> None:
    """Define the row NAME+WAY: another program of ours for the row NAME.

    It shares that row's inputs, results and peers' times.
    """
    _workloads[f"{name}+{way}"] = replace(
        _workloads[name],
        target=target,
        group=group,
        against=against,
        megabytes=megabytes,
    )


def base_of(name: str) -> str:
    """Return the row of which NAME is a variant, or else NAME."""
    return name.partition("+")[0]


def all_workloads() -> dict[str, Workload]:
    """Return the rows that workloads/ and sweep/ define, headline first."""
    for folder in ["workloads", "sweep"]:
        for file in sorted(Path(__file__).with_name(folder).glob("*.py")):
            importlib.import_module(f"{folder}.{file.stem}")
    return {name: _workloads[name] for name in HEADLINE} | _workloads
