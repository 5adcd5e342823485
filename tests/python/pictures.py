"""pictures.py: write pictures here, each NAME with the pixels to expect in NAME.npy.

The PNGs are encoded here, from the specification, so that every kind is made.
Pillow writes and decodes the JPEGs.
SPDX-License-Identifier: LGPL-3.0-or-later
"""

import io
import struct
import zlib
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageOps

Pixels: TypeAlias = npt.NDArray[Any]

RNG = np.random.default_rng(0)
CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # By colour type.
DEPTHS = {0: [1, 2, 4, 8, 16], 2: [8, 16], 3: [1, 2, 4, 8], 4: [8, 16], 6: [8, 16]}
# Each pass's first row and column, and their steps.
ADAM7 = [
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
]


def keep(name: str, contents: bytes, pixels: Pixels) -> None:
    Path(name).write_bytes(contents)
    np.save(f"{name}.npy", np.atleast_3d(pixels))


def chunk(kind: bytes, body: bytes) -> bytes:
    checksum = zlib.crc32(kind + body)
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", checksum)


def row_bytes(row: Pixels, depth: int) -> bytes:
    bits = row.reshape(-1, 1) >> np.arange(depth)[::-1] & 1
    return b"\0" + np.packbits(bits).tobytes()


def png(samples: Pixels, kind: int, depth: int, laced: bool, extra: bytes) -> bytes:
    height, width, _ = samples.shape
    parts = [samples[y::dy, x::dx] for y, x, dy, dx in ADAM7] if laced else [samples]
    stream = zlib.compress(
        b"".join(row_bytes(row, depth) for part in parts for row in part)
    )
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(
            b"IHDR", struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, laced)
        )
        + chunk(b"gAMA", struct.pack(">I", 100_000))
        + chunk(b"iCCP", b"odd\0\0" + zlib.compress(b"not a profile"))
        + extra
        + chunk(b"IDAT", stream[:9])
        + chunk(b"IDAT", stream[9:])
        + chunk(b"IEND", b"")
    )


def keep_png(kind: int, depth: int, *, laced: bool, transparent: bool) -> None:
    samples = RNG.integers(2**depth, size=(9, 11, CHANNELS[kind]))
    white = 65535 if depth == 16 else 255
    if kind == 3:
        palette = RNG.integers(256, size=(2**depth, 4), dtype=np.uint8)
        palette[-1, 3] = 255  # The chunk may leave out the last entries.
        extra = chunk(b"PLTE", palette[:, :3].tobytes())
        transparency = palette[:-1, 3].tobytes()
        pixels = palette[samples[..., 0], : 3 + transparent]
    else:
        extra, transparency = b"", samples[0, 0].astype(">u2").tobytes()
        pixels = samples * (white // (2**depth - 1))
        if transparent:
            pixels = np.dstack([pixels, white * (samples != samples[0, 0]).any(-1)])
    extra += chunk(b"tRNS", transparency) if transparent else b""
    keep(
        f"type{kind}-{depth}-{laced}-{transparent}.png",
        png(samples, kind, depth, laced, extra),
        pixels.astype(np.uint16 if depth == 16 else np.uint8),
    )


def encoded(image: Image.Image, form: str, **options: object) -> bytes:
    output = io.BytesIO()
    image.save(output, form, **options)
    return output.getvalue()


def keep_as_shown(name: str, contents: bytes) -> None:
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(contents)))
    keep(
        name, contents, np.asarray(image if image.mode == "L" else image.convert("RGB"))
    )


def noise(mode: str, width: int = 37, height: int = 21) -> Image.Image:
    return Image.frombytes(mode, (width, height), RNG.bytes(width * height * len(mode)))


def exif(orientation: int, order: str) -> bytes:
    entries = struct.pack(
        f"{order}HHI4sHHIHH", 271, 2, 4, b"Any", 274, 3, 1, orientation, 0
    )
    start = b"II*\0" if order == "<" else b"MM\0*"
    return b"Exif\0\0" + start + struct.pack(f"{order}IH", 8, 2) + entries + bytes(4)


for color_type, depths in DEPTHS.items():
    for bit_depth in depths:
        for adam7 in (False, True):
            keep_png(color_type, bit_depth, laced=adam7, transparent=False)
        if color_type < 4:
            keep_png(color_type, bit_depth, laced=False, transparent=True)

for way in range(10):
    for suffix in ("png", "jpeg"):
        data = exif(way, "<>"[way % 2])
        keep_as_shown(
            f"turned-{way}.{suffix}", encoded(noise("RGB"), suffix, exif=data)
        )

for space in ("L", "RGB", "CMYK"):
    keep_as_shown(f"{space}.jpg", encoded(noise(space), "jpeg"))
    keep_as_shown(
        f"{space}-progressive.jpg", encoded(noise(space), "jpeg", progressive=True)
    )

PLAIN = encoded(noise("RGB"), "jpeg", subsampling="4:2:2", restart_marker_blocks=2)
keep_as_shown("restarts.jpg", PLAIN)
keep_as_shown("padded.jpg", PLAIN[:-2] + bytes(100) + PLAIN[-2:])
keep_as_shown("trailer.jpg", PLAIN + b"a phone's video")
keep_as_shown("misnamed.png", PLAIN)
# Its profile and its pixels each take several of the reader's buffers.
keep_as_shown(
    "large.jpg",
    encoded(noise("RGB", 400, 300), "jpeg", quality=98, icc_profile=bytes(200_000)),
)
