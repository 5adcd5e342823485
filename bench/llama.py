# SPDX-License-Identifier: LGPL-3.0-or-later
"""Compare the tokens a second of examples/llama.scm with those of llama.cpp.

Usage: build/pre-inst-env python3 bench/llama.py FILE.gguf TOKENS [THREADS...]

llama-bench must be on the PATH; conda-forge's llama.cpp has it.  It leaves out
choosing and printing the tokens, and gets the faster of its two attentions.
"""

import json
import os
import subprocess
import sys

from jobs import BENCH, GUILE

EXAMPLE = BENCH.parent / "examples/llama.scm"
RUNS = 5


def our_rate(file: str, tokens: str, threads: str) -> float:
    report = subprocess.run(
        [GUILE, str(EXAMPLE), file, tokens],
        env=os.environ | {"MORPH_NUM_THREADS": threads},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        check=True,
    ).stderr
    return float(report.splitlines()[-1].split()[0])


def their_rate(file: str, tokens: str, threads: str) -> float:
    command = ["llama-bench", "-m", file, "-p", "0", "-n", tokens, "-t", threads]
    command += ["-fa", "0,1", "-r", str(RUNS), "-o", "json"]
    results = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return float(max(max(result["samples_ts"]) for result in results))


def main(file: str, tokens: str, *thread_counts: str) -> None:
    print(f"Tokens a second, the best of {RUNS} runs")
    print(f"{'threads':>7} {'ours':>9} {'llama.cpp':>9} {'ratio':>6}")
    for threads in thread_counts or ("1", str(len(os.sched_getaffinity(0)))):
        ours = max(our_rate(file, tokens, threads) for _ in range(RUNS))
        theirs = their_rate(file, tokens, threads)
        print(f"{threads:>7} {ours:9.1f} {theirs:9.1f} {ours / theirs:6.2f}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
