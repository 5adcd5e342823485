# SPDX-License-Identifier: LGPL-3.0-or-later
"""The sweep's matrix products."""

from sweep.cases import LONG, SQUARE, each, operation

matmul = operation("matmul", lambda xp, a, b: a @ b)
matmul.on(*each("f64", "3x3", "31x31", "101x101", "509x509"), "f32-257x257")
matmul.on(*each("s32 s64 c32 c64", "127x127"))
matmul.on(*each("f64", 10, 10_007, LONG), f"f32-{LONG}")
matmul.on(*each("f64", "10007x3x3", "1009x13x13"), "f32-61x67x67")
for dtype in ["f32", "f64"]:
    for left, right in [
        (SQUARE, "1531"),
        ("1021", SQUARE),
        ("100003x3", "3"),
        ("100003x3", "3x3"),
        ("100003x13", "13x2"),
        ("10007x101", "101x13"),
        ("3x100003", "100003x3"),
        ("4x1021", SQUARE),
        (SQUARE, "1531x4"),
        ("1021x2", "2x1531"),
    ]:
        matmul.on(f"{dtype}-{left},{dtype}-{right}")

operation("gram", lambda xp, a: a.T @ a).on(*each("f64", "100003x13", "10007x101"))
operation("matmul-transposed", lambda xp, a, b: a @ b.T).on(
    "f32-1021x101,f32-509x101", f"f32-1x1531,f32-{SQUARE}"
)
operation("outer", lambda xp, a, b: xp.outer(a, b)).on("f64-1021,f64-1531")
