# SPDX-License-Identifier: LGPL-3.0-or-later
"""Compare random expressions with NumPy.

Expression N depends on N alone.  It is a chain of up to five operations, of
which all but the last have exact results, so that no error is amplified.  A
Guile (tests/support/evaluator.scm) evaluates it.  Each difference is printed,
and then the counts.  To repeat expression N alone:

    PYTHONPATH=tests/python build/pre-inst-env python -m differential.compare N 1
"""

import os
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from . import algebra, folds, maps, moves
from .terms import DTYPES, Array, Draw, Near, Term, Unsuited, make_pools, np, require

OPERATIONS = maps.OPERATIONS | moves.OPERATIONS | folds.OPERATIONS | algebra.OPERATIONS
LARGEST = 200_000
# The kinds of ours that answer to each exception; the first that matches counts.
KINDS: dict[type[Exception], tuple[str, ...]] = {
    np.exceptions.AxisError: ("shape",),
    TypeError: ("dtype",),
    OverflowError: ("dtype",),
    ZeroDivisionError: ("value",),
    IndexError: ("index", "shape"),
    ValueError: ("shape", "value"),
}


@dataclass
class Refusal:
    text: str
    error: Exception


def extend(draw: Draw, x: Term) -> Term | Refusal:
    """Apply a random operation to X."""
    while True:
        (operation,) = draw.choices(list(OPERATIONS), list(OPERATIONS.values()))
        try:
            step = operation(draw, x)
            try:
                result = step.compute()
            except tuple(KINDS) as error:
                # Errors would otherwise end most chains early.
                require(draw.odds(0.4))
                return Refusal(step.text, error)
        except Unsuited:
            continue
        if isinstance(result, Near):
            return Term(step.text, result.value, result.slack, False)
        if np.size(result) <= LARGEST:
            return Term(step.text, np.asarray(result), None, step.signed_zeros)


def expression(draw: Draw) -> Term | Refusal:
    x = draw.leaf(draw.shape(), draw.dtype())
    for _ in range(draw.randint(1, 5)):
        if not x.signed_zeros and x.value.dtype.kind in "fc":
            # Adding 0 makes every zero positive.
            x = Term(f"(morph+ {x.text} 0)", np.asarray(x.value + 0))
        result = extend(draw, x)
        if isinstance(result, Refusal) or result.slack is not None:
            return result
        x = result
    return x


def receive(answers: IO[bytes]) -> Array | str:
    """Read an array, or the kind and the message of an error."""
    line = answers.readline().decode()
    if not line:
        raise EOFError
    name, *words = line.split()
    if name not in DTYPES:
        return line.strip()
    shape = [int(word) for word in words]
    sent = DTYPES["f32" if name == "f16" else name]
    data = answers.read(int(np.prod(shape)) * sent.itemsize)
    array = np.frombuffer(data, sent).reshape(shape)
    return array.astype(DTYPES[name])


def agreement(expected: Term, actual: Array) -> Array:
    """Tell of each element whether it is right."""
    value = expected.value
    if value.dtype.kind not in "fc":
        return value == actual
    same = np.True_
    for a, b in (value.real, actual.real), (value.imag, actual.imag):
        signs = np.signbit(a) == np.signbit(b) if expected.signed_zeros else True
        same = same & ((a == b) & signs | np.isnan(a) & np.isnan(b))
    if expected.slack is None:
        return same
    return same | (np.abs(value - actual) <= expected.slack) | np.isinf(expected.slack)


def difference(expected: Term | Refusal, actual: Array | str) -> str | None:
    if isinstance(expected, Refusal):
        kinds = next(KINDS[key] for key in KINDS if isinstance(expected.error, key))
        if isinstance(actual, str) and actual.split()[0] in kinds:
            return None
        found = actual if isinstance(actual, str) else "no error"
        return f"expected {expected.error!r}, got {found}"
    value = expected.value
    if isinstance(actual, str):
        return f"expected {value.dtype} {value.shape}, got {actual}"
    if (value.dtype, value.shape) != (actual.dtype, actual.shape):
        return (
            f"expected {value.dtype} {value.shape}, got {actual.dtype} {actual.shape}"
        )
    wrong = np.flatnonzero(~agreement(expected, actual))
    if not wrong.size:
        return None
    return (
        f"{wrong.size} of {value.size} differ; at {wrong[0]}"
        f" expected {value.flat[wrong[0]]!r}, got {actual.flat[wrong[0]]!r}"
    )


def compare(
    numbers: range, questions: IO[bytes], answers: IO[bytes], draw: Draw
) -> Counter[str]:
    counts = Counter(exact=0, rounded=0, refused=0, elements=0, differences=0)
    for number in numbers:
        draw.seed(number)
        expected = expression(draw)
        questions.write(expected.text.encode() + b"\n")
        questions.flush()
        try:
            complaint = difference(expected, receive(answers))
        except EOFError:
            sys.exit(f"Guile died of expression {number}: {expected.text}")
        if isinstance(expected, Refusal):
            counts["refused"] += 1
        else:
            counts["exact" if expected.slack is None else "rounded"] += 1
            counts["elements"] += expected.value.size
        if complaint:
            counts["differences"] += 1
            print(f"{number}: {complaint}\n  {expected.text}", flush=True)
    return counts


def main() -> None:
    first, count = map(int, sys.argv[1:])
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    draw = Draw()
    draw.pools = make_pools()
    with tempfile.TemporaryDirectory() as folder:
        for name, pool in draw.pools.items():
            pool.tofile(Path(folder, name))
        serve = "((@ (support evaluator) serve) (cadr (command-line)))"
        command = [os.environ.get("GUILE", "guile"), "-c", serve, folder]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as guile:
            assert guile.stdin and guile.stdout
            counts = compare(
                range(first, first + count), guile.stdin, guile.stdout, draw
            )
    print(", ".join(f"{n} {name}" for name, n in counts.items()))


if __name__ == "__main__":
    main()
