# SPDX-License-Identifier: LGPL-3.0-or-later
"""The times of a benchmark's rows, and the table that shows them."""

import math
import os
import platform
import re
import statistics
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from ceilings import Ceilings
from workload import HEADLINE, PEERS


@dataclass
class Row:
    target: float
    group: str
    best: dict[str, float] = field(default_factory=dict)  # Seconds, by label.
    wrong: bool = False

    def record(self, label: str, seconds: float) -> None:
        self.best[label] = min(seconds, self.best.get(label, math.inf))

    def fastest_peer(self) -> str | None:
        peers = [label for label in self.best if label != "ours"]
        return min(peers, key=self.best.__getitem__, default=None)

    def ratio(self) -> float | None:
        peer = self.fastest_peer()
        if peer is None or "ours" not in self.best:
            return None
        return self.best["ours"] / self.best[peer]


def microseconds(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds * 1e6:,.{2 if seconds < 1e-4 else 0}f}"


def print_table(rows: dict[str, Row], ceilings: Ceilings | None) -> None:
    width = max(map(len, rows)) + 1
    line = f"{{:<{width}}}{{:>11}}{{:>11}}  {{:<8}}{{:>6}}{{:>7}}  {{}}".format
    print(line("row", "ours, us", "peer, us", "fastest", "ratio", "target", ""))
    for name, row in rows.items():
        peer, ratio = row.fastest_peer() or "-", row.ratio()
        missed = ratio is not None and ratio > row.target
        cells = (
            microseconds(row.best.get("ours")),
            microseconds(row.best.get(peer)),
            peer,
            "-" if ratio is None else f"{ratio:.2f}",
            f"{row.target:.2f}",
        )
        share = ceilings.share(name, row.best["ours"]) if ceilings else ""
        verdict = "WRONG RESULT" if row.wrong else "missed" if missed else ""
        print(line(name, *cells, f"{verdict:<6} {share}").rstrip())


def print_chart(rows: dict[str, Row]) -> None:
    """Draw each ratio as a bar from 1, six characters to a doubling."""
    print(f"{'faster':>47} | slower")
    for name, row in sorted(rows.items(), key=lambda item: item[1].ratio() or 0):
        if ratio := row.ratio():
            length = min(round(6 * abs(math.log2(ratio))), 24)
            left, right = ("#" * length, "") if ratio < 1 else ("", "#" * length)
            print(f"{name:<17}{ratio:5.2f}{left:>26}|{right}")


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return found[1] if found else platform.machine()


def report(rows: dict[str, Row], sides: list[str], ceilings: Ceilings | None) -> None:
    print(f"CPU: {cpu_name()}, {len(os.sched_getaffinity(0))} cores")
    if ceilings:
        print("Peaks:", ceilings)
    versions = [f"{peer} {version(peer)}" for peer in PEERS if peer in sides]
    print("Peers:", ", ".join(versions) or "none")
    for group in dict.fromkeys(row.group for row in rows.values()):
        members = {name: row for name, row in rows.items() if row.group == group}
        print()
        print_table(members, ceilings)
        ratios = [ratio for row in members.values() if (ratio := row.ratio())]
        if ratios:
            mean = statistics.geometric_mean(ratios)
            print(f"Geometric mean of {len(ratios)} rows of {group}: {mean:.2f}")
        if group == "headline" and len(ratios) == len(HEADLINE):
            print()
            print_chart(members)
