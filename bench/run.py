# SPDX-License-Identifier: LGPL-3.0-or-later
"""Time guile-morph against the fastest of NumPy, numexpr, PyTorch and JAX.

Run it as `make bench ROWS="gelu softmax" BENCH_FLAGS="--sides ours --rounds 1"`.
A row is a workload in peers/SUBJECT.py, with our side in rows/SUBJECT.scm.
The exit status is 1 if a result is wrong; a missed target is only marked.
"""

import argparse
import math
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import exchange
from jobs import BENCH, GUILE, JOBS
from workload import PEERS, all_workloads

OUR_WORKER = [GUILE, "-c", "((@ (timing worker) main))"]


@dataclass
class Row:
    target: float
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


def time_workloads(names: list[str], options: argparse.Namespace) -> dict[str, Row]:
    workloads = all_workloads()
    rows = {name: Row(workloads[name].target) for name in names}
    with tempfile.TemporaryDirectory(prefix="morph-bench-") as temporary:
        folder = Path(temporary)
        expected = {
            name: exchange.write_inputs(folder, name, workloads[name])
            for name in names
            if "ours" in options.sides
        }
        for number in range(1, options.rounds + 1):
            print(f"Round {number} of {options.rounds}", file=sys.stderr)
            for side in options.sides:
                worker = (
                    [*OUR_WORKER, temporary]
                    if side == "ours"
                    else [sys.executable, "-B", str(BENCH / "time_peer.py"), side]
                )
                command = [*worker, str(options.budget), *names]
                for line in subprocess.check_output(command, text=True).splitlines():
                    name, label, seconds = line.split("\t")
                    rows[name].record(label, float(seconds))
            for name, results in expected.items():
                rows[name].wrong |= not exchange.results_agree(folder, name, results)
    return rows


def time_job(name: str, options: argparse.Namespace) -> Row:
    job = JOBS[name]
    row = Row(job.target)
    for _ in range(options.rounds * job.runs_a_round):
        outputs = []
        for side in job.commands:
            if side in options.sides:
                seconds, output = job.run(side)
                row.record(side, seconds)
                outputs.append(output)
        row.wrong |= len(outputs) == 2 and not job.outputs_agree(*outputs)
    return row


def microseconds(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds * 1e6:,.{2 if seconds < 1e-4 else 0}f}"


def print_table(rows: dict[str, Row]) -> None:
    line = "{:<18}{:>12}{:>12}  {:<11}{:>6}{:>8}  {}".format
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
            "WRONG RESULT" if row.wrong else "over target" if missed else "",
        )
        print(line(name, *cells).rstrip())


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return found[1] if found else platform.machine()


def report(workloads: dict[str, Row], jobs: dict[str, Row], sides: list[str]) -> None:
    print(f"CPU: {cpu_name()}, {len(os.sched_getaffinity(0))} cores")
    versions = [f"{peer} {version(peer)}" for peer in PEERS if peer in sides]
    print("Peers:", ", ".join(versions) or "none")
    print_table(workloads | jobs)
    counted = [row for row in workloads.values() if math.isfinite(row.target)]
    ratios = [ratio for row in counted if (ratio := row.ratio())]
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"Geometric mean of {len(ratios)} rows with targets: {mean:.2f}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("rows", nargs="*", help="by default, all our workloads, and start-up")
    add("--sides", default="ours,peers", help=f"of: ours,peers,{','.join(PEERS)}")
    add("--rounds", type=int, default=3, help="how often the sides take turns")
    add("--budget", type=float, default=0.4, help="seconds for a side of a row")
    options = parser.parse_args()

    options.sides = options.sides.replace("peers", ",".join(PEERS)).split(",")
    for side in set(options.sides) - {"ours", *PEERS}:
        parser.error(f"there is no side {side}")
    available = list(all_workloads())
    if "ours" in options.sides:
        ours = subprocess.check_output([*OUR_WORKER, "--list"], text=True).split()
        available = [name for name in available if name in ours]
    for row in set(options.rows) - {*available, *JOBS}:
        parser.error(f"there is no row {row}; try: {' '.join([*available, *JOBS])}")
    options.rows = options.rows or [*available, "start-up"]
    return options


def main() -> int:
    # Either would keep OpenBLAS from choosing its best kernels for this CPU.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ["JAX_PLATFORMS"] = "cpu"
    options = parse_options()
    names = [name for name in options.rows if name not in JOBS]
    workloads = time_workloads(names, options) if names else {}
    jobs = {name: time_job(name, options) for name in options.rows if name in JOBS}
    report(workloads, jobs, options.sides)
    return int(any(row.wrong for row in (workloads | jobs).values()))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"run.py: {error}")
