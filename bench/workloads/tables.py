# SPDX-License-Identifier: LGPL-3.0-or-later
"""Tables of ten million rows, against pandas."""

import tempfile
from functools import partial

import numpy as np

from workload import Array, Call, Peer, workload

ROWS = 10_000_000

row = partial(workload, target=0.5, peers=["pandas"])


@row("read-columns:plain", False)
@row("read-columns:times", True)
def read_columns(peer: Peer, times: bool) -> list[Call]:
    """A count, one of 1,000 names, a price with gaps, a flag, and perhaps a time.

    Our side gets the file's bytes.  Its rows repeat after 200,000.
    """
    pd, rng, block = peer.library, peer.rng, 200_000
    price = rng.normal(100, 30, block).round(2)
    table = {
        "count": rng.integers(0, 10**6, block),
        "shop": np.char.add("shop ", rng.integers(0, 1000, block).astype(str)),
        "price": np.where(rng.random(block) < 0.05, np.nan, price),
        "paid": rng.random(block) < 0.5,
    }
    if times:
        table["time"] = rng.integers(10**9, 2 * 10**9, block).astype("datetime64[s]")
    header, rows = pd.DataFrame(table).to_csv(index=False).encode().split(b"\n", 1)
    text = header + b"\n" + rows * (ROWS // block)
    file = tempfile.NamedTemporaryFile()  # noqa: SIM115 - the call keeps it.
    file.write(text)
    file.flush()

    def read() -> list[Array]:
        frame = pd.read_csv(file.name, parse_dates=["time"] if times else False)
        return [frame[name].to_numpy() for name in ["count", "price", "paid"]]

    return [Call("pandas", [np.frombuffer(text, np.uint8)], read)]


def group_by(peer: Peer, op: str, groups: int, step: int, gaps: bool) -> list[Call]:
    """OP of f64 values by s64 keys, which are multiples of STEP."""
    keys = peer.rng.integers(0, groups, ROWS) * step
    values = peer.rng.standard_normal(ROWS)
    if gaps:
        values[values > 2] = np.nan
    frame = peer.library.DataFrame({"key": keys, "value": values})
    return [
        Call(
            "pandas",
            [keys, values],
            lambda: frame.groupby("key")["value"].agg(op).to_numpy(),
        )
    ]


for op in ["count", "sum", "mean", "max", "var", "median"]:
    for groups in [100, 100_000]:
        row(f"group-{op}:{groups}", op, groups, 1, False)(group_by)
row("group-mean:days", "mean", 1000, 86400, False)(group_by)
row("group-mean:gaps", "mean", 100, 1, True)(group_by)
