# SPDX-License-Identifier: LGPL-3.0-or-later
"""The times of a benchmark's rows, and the table that shows them."""

import csv
import math
import os
import platform
import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from ceilings import Ceilings
from workload import GROUPS, PEERS, Group, base_of


@dataclass
class Row:
    target: float
    group: str
    against: str | None = None  # The label of the ratio's peer, if not the fastest.
    megabytes: float = math.inf  # The limit of PEAK.
    best: dict[str, float] = field(default_factory=dict)  # Seconds, by label.
    first: dict[str, float] = field(default_factory=dict)  # Those of a first call.
    peak: float = 0  # The most megabytes that our process held.
    wrong: list[str] = field(default_factory=list)  # The sides with wrong results.

    def record(
        self, label: str, steady: float, first: float | None = None, peak: float = 0
    ) -> None:
        self.best[label] = min(steady, self.best.get(label, math.inf))
        if first is not None:
            self.first[label] = min(first, self.first.get(label, math.inf))
        self.peak = max(self.peak, peak / 1e6)

    def fastest_peer(self) -> str:
        peers = [label for label in self.best if label != "ours"]
        return min(peers, key=self.best.__getitem__, default="-")

    def peer(self) -> str:
        return self.against or self.fastest_peer()

    def ratio(self) -> float | None:
        return ours_over(self.best, self.peer())

    def first_ratio(self) -> float | None:
        return ours_over(self.first, self.peer())

    def fastest_ratio(self) -> float | None:
        return ours_over(self.best, self.fastest_peer())


def ours_over(times: dict[str, float], peer: str) -> float | None:
    return times["ours"] / times[peer] if {"ours", peer} <= set(times) else None


def microseconds(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds * 1e6:,.{2 if seconds < 1e-4 else 0}f}"


def decimal(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}"


def verdict(figure: float | None, limit: float) -> str:
    return "missed" if figure is not None and figure > limit else ""


def print_columns(lines: list[list[str]]) -> None:
    """Align the first and the last column to the left, and others to the right."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print()
    for name, *cells, note in lines:
        middle = map(str.rjust, cells, widths[1:])
        print("  ".join([name.ljust(widths[0]), *middle, note]).rstrip())


def print_ratios(rows: dict[str, Row], ceilings: Ceilings | None) -> None:
    steady = ["ours, us", "peer, us", "peer", "ratio", "target"]
    lines = [["row", *steady, "first: ours", "peer", "ratio", ""]]
    for name, row in rows.items():
        labels = "ours", row.peer()
        share = ceilings.share(name, row.best["ours"]) if ceilings else ""
        note = verdict(row.ratio(), row.target)
        if row.wrong:
            note = f"WRONG RESULT: {', '.join(row.wrong)}"
        lines.append(
            [
                name,
                *(microseconds(row.best.get(label)) for label in labels),
                row.peer(),
                decimal(row.ratio()),
                decimal(row.target),
                *(microseconds(row.first.get(label)) for label in labels),
                decimal(row.first_ratio()),
                f"{note:<6} {share}",
            ]
        )
    print_columns(lines)


def print_sides(rows: dict[str, Row]) -> None:
    """Print every side's steady and first call, and our peak memory."""
    sides = [s for s in ["ours", *PEERS] if any(s in row.best for row in rows.values())]
    heads = [head for side in sides for head in (f"{side}, us", "first")]
    lines = [["row", *heads, "ours/fastest", "our MB", ""]]
    for name, row in rows.items():
        times = [calls.get(side) for side in sides for calls in (row.best, row.first)]
        lines.append(
            [
                name,
                *map(microseconds, times),
                decimal(row.fastest_ratio()),
                f"{row.peak:.0f}" if row.peak else "-",
                f"missed {row.megabytes:.0f} MB" if row.peak > row.megabytes else "",
            ]
        )
    print_columns(lines)


def print_mean(title: str, ratios: Iterable[float | None], target: float) -> None:
    if known := [ratio for ratio in ratios if ratio]:
        mean = statistics.geometric_mean(known)
        aim = f" (target {target}) {verdict(mean, target)}" if target < math.inf else ""
        print(f"Geometric mean of {len(known)} {title}: {mean:.2f}{aim}".rstrip())


def save_times(rows: dict[str, Row], path: Path) -> None:
    """Write each side's steady seconds as CSV, which chart.scm draws."""
    sides = ["ours", *PEERS]
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["row", *sides])
        for name, row in rows.items():
            times = [row.best.get(side, math.nan) for side in sides]
            table.writerow([base_of(name), *times])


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
    for title in dict.fromkeys(row.group for row in rows.values()):
        group = GROUPS.get(title, Group())
        members = {name: row for name, row in rows.items() if row.group == title}
        print_ratios(members, ceilings)
        print_mean(f"rows of {title}", map(Row.ratio, members.values()), group.target)
        if group.alone:
            firsts = map(Row.first_ratio, members.values())
            print_mean("first calls", firsts, group.first_target)
            print_sides(members)
        if group.against:
            ratios = map(Row.fastest_ratio, members.values())
            print_mean("rows against the fastest", ratios, math.inf)
