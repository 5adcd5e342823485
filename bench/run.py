# SPDX-License-Identifier: LGPL-3.0-or-later
"""Time guile-morph against NumPy, numexpr, Numba, PyTorch, JAX and pandas.

Run it as `make bench ROWS="gelu softmax" BENCH_FLAGS="--sides ours --rounds 1"`.
A row is a workload in workloads/SUBJECT.py, with our side in SUBJECT.scm.
With --device, all sides compute on a GPU, and wait for it after each call.
The exit status is 1 if a result is wrong; a missed target is only marked.
"""

import argparse
import fnmatch
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import exchange
from ceilings import measure_ceilings
from jobs import BENCH, GUILE, JOBS
from report import Row, report, save_times
from workload import GPU_PEERS, GROUPS, HEADLINE, PEERS, all_workloads, base_of

OUR_WORKER = [GUILE, "-c", "((@ (timing worker) main))"]
CPU_ONLY = {"rfft", *JOBS}


def time_side(
    side: str, folder: str, names: list[str], options: argparse.Namespace
) -> Iterator[tuple[str, str, list[float]]]:
    """Yield a name, a label and figures for each way that SIDE runs a row."""
    workloads = all_workloads()
    peer_worker = [sys.executable, "-B", str(BENCH / "time_peer.py"), side]
    worker = OUR_WORKER if side == "ours" else peer_worker
    environment = dict(os.environ)
    if options.device != "cpu":
        del environment["JAX_PLATFORMS"]
    environment["BENCH_DEVICE"] = options.device
    for title, group in GROUPS.items():
        members = [name for name in names if workloads[name].group == title]
        batches = [str(group.batches), str(options.batch or group.seconds)]
        processes = [[name] for name in members] if group.alone else [members]
        for rows in filter(None, processes):
            command = [*worker, folder, *batches, *rows]
            environment["MORPH_NATIVE"] = options.native or group.native
            environment["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=folder)
            output = subprocess.check_output(command, text=True, env=environment)
            for line in output.splitlines():
                name, label, *figures = line.split("\t")
                yield name, label, list(map(float, figures))


def time_workloads(names: list[str], options: argparse.Namespace) -> dict[str, Row]:
    workloads = all_workloads()
    rows = {
        name: Row(row.target, row.group, GROUPS[row.group].against, row.megabytes)
        for name, row in workloads.items()
        if name in names
    }

    def peers_of(name: str) -> list[str]:
        peers = [] if workloads[name].against else workloads[name].peers
        return [peer for peer in peers if peer in options.sides]

    def bases(some: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(map(base_of, some)))

    ours = names if "ours" in options.sides else []
    # A compiler may still be writing to a cache in there.
    with tempfile.TemporaryDirectory(
        prefix="morph-bench-", ignore_cleanup_errors=True
    ) as folder:
        for name in bases(ours):
            exchange.write_inputs(Path(folder), name, workloads[name])
        for number in range(1, options.rounds + 1):
            print(f"Round {number} of {options.rounds}", file=sys.stderr)
            for name, label, figures in time_side("ours", folder, ours, options):
                rows[name].record(label, *figures)
            for peer in PEERS:
                taken = [name for name in names if peer in peers_of(name)]
                for base, label, figures in time_side(
                    peer, folder, bases(taken), options
                ):
                    for name in taken:
                        if base_of(name) == base:
                            rows[name].record(label, *figures)
        for name in ours:
            row, workload = rows[name], workloads[name]
            sides = ["ours", *(peers_of(name) if GROUPS[row.group].alone else [])]
            row.wrong = exchange.wrong_sides(Path(folder), name, workload, sides)
            if other := workload.against:
                row.record(other, rows[other].best["ours"], rows[other].first["ours"])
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
        if len(outputs) == 2 and not job.outputs_agree(*outputs):
            row.wrong = ["ours"]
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
    add("--device", default="cpu", help="our kind of device, such as cuda")
    add("--rounds", type=int, default=3, help="how often the sides take turns")
    add("--batch", type=float, help="the least seconds of a batch, on every side")
    add("--native", choices=["auto", "wait", "off"], help="our MORPH_NATIVE")
    add("--save", type=Path, help="a CSV file for the times")
    add("--list", action="store_true", help="only print the rows' names")
    options = parser.parse_args()

    peers = PEERS if options.device == "cpu" else GPU_PEERS
    options.sides = options.sides.replace("peers", ",".join(peers)).split(",")
    for side in set(options.sides) - {"ours", *peers}:
        parser.error(f"there is no side {side}")
    names: list[str] = []
    for pattern in options.rows:
        names += select_rows(pattern) or parser.error(
            f"there is no row {pattern}; see --list '*'"
        )
    if options.device != "cpu":
        names = [name for name in names if name not in CPU_ONLY]
    options.rows = list(dict.fromkeys(names))
    return options


def aim_at_parity(rows: dict[str, Row]) -> None:
    """The targets of the workloads are for the CPU.  On a GPU, all are 1."""
    for row in rows.values():
        row.target = GROUPS[row.group].target = 1.0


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
    if options.device != "cpu":
        aim_at_parity(workloads)
    whole = "ours" in options.sides and set(HEADLINE) <= set(names)
    report(workloads | jobs, options.sides, measure_ceilings() if whole else None)
    if options.save:
        save_times(workloads, options.save)
    return int(any(row.wrong for row in (workloads | jobs).values()))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"run.py: {error}")
