# SPDX-License-Identifier: LGPL-3.0-or-later
"""nist.py FOLDER: print our correct digits and NumPy's on NIST's .dat files.

Run it under pre-inst-env, with tests/support built: our side is nist.scm there.
"""

import math
import re
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np

from jobs import GUILE

HEADER_LINES = 60

OUR_PROGRAM = """
(use-modules (support nist))
(for-each (lambda (digits) (display digits) (newline))
          (nist-digits (cadr (command-line))))
"""


def correct_digits(value: float, certified: str) -> float:
    error = abs(Fraction(value) / Fraction(certified) - 1)
    return max(0.0, -math.log10(max(float(error), 1e-15)))


def numpy_digits(file: Path) -> dict[str, float]:
    text = file.read_text()
    data = np.loadtxt(file, skiprows=HEADER_LINES, ndmin=2)
    if sample := re.search(r"ybar: +(\S+).*\n.* s: +(\S+)", text):
        return {
            "mean": correct_digits(float(data.mean()), sample[1]),
            "std": correct_digits(float(data.std(ddof=1)), sample[2]),
        }
    coefficients = re.findall(r"^ +B(\d+) +(\S+) +\S+ *$", text, re.MULTILINE)
    x = data[:, 1:]
    if x.shape[1] == 1:
        design = x ** np.array([int(number) for number, _ in coefficients])
    else:
        design = np.pad(x, ((0, 0), (1, 0)), constant_values=1)
    fitted = np.linalg.lstsq(design, data[:, 0])[0]
    return {"lstsq": min(map(correct_digits, fitted, [c for _, c in coefficients]))}


def main(folder: str) -> None:
    print(f"{'set':10}{'':6}{'ours':>6}  NumPy {np.__version__}")
    for file in sorted(Path(folder).glob("*.dat")):
        ours = subprocess.check_output([GUILE, "-c", OUR_PROGRAM, file], text=True)
        theirs = numpy_digits(file)
        for what, digits in zip(theirs, ours.split(), strict=True):
            print(f"{file.stem:10}{what:6}{float(digits):6.2f}{theirs[what]:7.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
