# SPDX-License-Identifier: LGPL-3.0-or-later
"""Time guile-morph against the fastest of NumPy, numexpr, PyTorch and JAX.

Run it as `make bench ROWS="gelu softmax" BENCH_FLAGS="--sides ours --rounds 1"`.
A row is a workload in workloads/SUBJECT.py, with our side in SUBJECT.scm.
The exit status is 1 if a result is wrong; a missed target is only marked.
"""

import argparse
import fnmatch
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import exchange
from ceilings import measure_ceilings
from jobs import BENCH, GUILE, JOBS
from report import Row, report
from workload import GROUPS, HEADLINE, PEERS, all_workloads

OUR_WORKER = [GUILE, "-c", "((@ (timing worker) main))"]

# Seconds for a side of a row.  The sweep has hundreds of rows.
BUDGET = 0.4
SWEEP_BUDGET = 0.05


def time_side(side: str, folder: str, budgets: dict[str, float]) -> list[list[str]]:
    """Return a name, a label and seconds for each way that SIDE runs a row."""
    if side == "ours":
        worker = [*OUR_WORKER, folder]
    else:
        worker = [sys.executable, "-B", str(BENCH / "time_peer.py"), side]
    arguments = [str(word) for pair in budgets.items() for word in pair]
    output = subprocess.check_output([*worker, *arguments], text=True)
    return [line.split("\t") for line in output.splitlines()]


def time_workloads(names: list[str], options: argparse.Namespace) -> dict[str, Row]:
    workloads = all_workloads()
    rows = {name: Row(workloads[name].target, workloads[name].group) for name in names}
    budgets = {
        name: options.budget or (SWEEP_BUDGET if row.group == "sweep" else BUDGET)
        for name, row in rows.items()
    }
    shared = {name: budgets[name] for name in names if not workloads[name].against}
    ours = names if "ours" in options.sides else []
    with tempfile.TemporaryDirectory(prefix="morph-bench-") as folder:
        for name in ours:
            exchange.write_inputs(Path(folder), name, workloads[name])
        for number in range(1, options.rounds + 1):
            print(f"Round {number} of {options.rounds}", file=sys.stderr)
            for side in options.sides:
                taken = budgets if side == "ours" else shared
                for name, label, seconds in time_side(side, folder, taken):
                    rows[name].record(label, float(seconds))
        for name in ours:
            rows[name].wrong = not exchange.results_agree(
                Path(folder), name, workloads[name]
            )
            if other := workloads[name].against:
                rows[name].record(other, rows[other].best["ours"])
    return rows


def time_job(name: str, options: argparse.Namespace) -> Row:
    job = JOBS[name]
    row = Row(job.target, "processes")
    for _ in range(options.rounds * job.runs_a_round):
        outputs = []
        for side in job.commands:
            if (side if side in PEERS else "ours") in options.sides:
                seconds, output = job.run(side)
                row.record(side, seconds)
                outputs.append(output)
        row.wrong |= len(outputs) == 2 and not job.outputs_agree(*outputs)
    return row


def select_rows(pattern: str) -> list[str]:
    """Return the rows that PATTERN means, with those they are measured against."""
    workloads = all_workloads()
    if pattern in GROUPS:
        names = [name for name, row in workloads.items() if row.group == pattern]
    else:
        names = fnmatch.filter([*workloads, *JOBS], pattern)
    others = [workloads[name].against for name in names if name in workloads]
    return [*filter(None, others), *names]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "rows",
        nargs="*",
        default=["headline", "start-up"],
        help=f"names, shell patterns, or the groups {', '.join(GROUPS)}",
    )
    add("--sides", default="ours,peers", help=f"of: ours,peers,{','.join(PEERS)}")
    add("--rounds", type=int, default=3, help="how often the sides take turns")
    add("--budget", type=float, help="seconds for a side of a row")
    add("--list", action="store_true", help="only print the rows' names")
    options = parser.parse_args()

    options.sides = options.sides.replace("peers", ",".join(PEERS)).split(",")
    for side in set(options.sides) - {"ours", *PEERS}:
        parser.error(f"there is no side {side}")
    names: list[str] = []
    for pattern in options.rows:
        names += select_rows(pattern) or parser.error(
            f"there is no row {pattern}; see --list '*'"
        )
    options.rows = list(dict.fromkeys(names))
    return options


def main() -> int:
    # Either would keep OpenBLAS from choosing its best kernels for this CPU.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ["JAX_PLATFORMS"] = "cpu"
    options = parse_options()
    if options.list:
        print(*options.rows, sep="\n")
        return 0
    names = [name for name in options.rows if name not in JOBS]
    workloads = time_workloads(names, options) if names else {}
    jobs = {name: time_job(name, options) for name in options.rows if name in JOBS}
    whole = "ours" in options.sides and set(HEADLINE) <= set(names)
    report(workloads | jobs, options.sides, measure_ceilings() if whole else None)
    return int(any(row.wrong for row in (workloads | jobs).values()))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"run.py: {error}")
