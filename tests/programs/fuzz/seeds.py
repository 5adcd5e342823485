"""seeds.py FOLDER: write the fuzzers' first inputs into FOLDER/TARGET/corpus.

SPDX-License-Identifier: LGPL-3.0-or-later
"""

import gzip
import io
import json
import struct
import sys
import zipfile
import zlib
from pathlib import Path


def npy(descr: str, shape: str, size: int, version: int = 1) -> bytes:
    header = f"{{'descr': {descr}, 'fortran_order': {version == 2}, 'shape': {shape}}}"
    length = struct.pack("<H" if version == 1 else "<I", len(header) + 1)
    prefix = b"\x93NUMPY" + bytes([version, 0]) + length
    return prefix + header.encode() + b"\n" + bytes(range(size))


NPY = [
    npy("'<f4'", "(2, 3)", 24),
    npy("'>c16'", "(1,)", 16, version=2),
    npy("'>i2'", "(2L, 2L)", 8),
    npy("'|b1'", "()", 1, version=3),
    npy("'<u8'", "(0, 72057594037927936)", 0),
    npy("'<U2'", "(1,)", 8),
    npy("[('a', '<f8', (2,)), (\"b\", '|O')]", "(0,)", 0),
]


def npz(method: int, members: list[bytes], zip64: bool = False) -> bytes:
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for number, member in enumerate(members):
            entry = zipfile.ZipInfo(f"é{number}.npy")
            entry.compress_type = method
            with archive.open(entry, "w", force_zip64=zip64) as port:
                port.write(member)
    return output.getvalue()


NPZ = [
    npz(zipfile.ZIP_STORED, NPY[:2]),
    npz(zipfile.ZIP_STORED, NPY[2:5], zip64=True),
    npz(zipfile.ZIP_DEFLATED, [NPY[0], NPY[5], b"text"]),
    npz(zipfile.ZIP_STORED, []),
]


def tensors_header(dtype: str, shape: list[int]) -> bytes:
    """A header for 16 bytes, of which DTYPE and SHAPE must take 12."""
    header = {
        "__metadata__": {"format": "pt", "é": "\n"},
        "a": {"dtype": dtype, "shape": shape, "data_offsets": [0, 12]},
        "b": {"dtype": "F32", "shape": [], "data_offsets": [12, 16]},
        "c": {"dtype": "I64", "shape": [0, 2**55], "data_offsets": [16, 16]},
    }
    return json.dumps(header, separators=(",", ":")).encode()


HEADERS = [
    tensors_header("BF16", [2, 3]),
    tensors_header("BOOL", [12]),
    tensors_header("F4", [4, 6]),
    tensors_header("F6_E2M3", [16]),
]
SAFETENSORS = [struct.pack("<Q", len(h)) + h + bytes(range(16)) for h in HEADERS]
INDEX = b'{"metadata":{"n":[1.5,null,true]},"weight_map":{"a":"x/y.safetensors"}}'


def text(string: str) -> bytes:
    return struct.pack("<Q", len(string.encode())) + string.encode()


def array(kind: int, items: list[bytes]) -> bytes:
    return struct.pack("<IQ", kind, len(items)) + b"".join(items)


def gguf(values: dict[str, tuple[int, bytes]], kind: int, shape: list[int]) -> bytes:
    """A file with the metadata VALUES, a tensor of KIND, and an f32."""
    head = b"GGUF" + struct.pack("<IQQ", 3, 2, len(values))
    for key, (code, value) in values.items():
        head += text(key) + struct.pack("<I", code) + value
    head += text("w") + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, 0)
    head += text("b") + struct.pack("<IQIQ", 1, 1, 0, 224)
    return head + bytes(-len(head) % 32) + bytes(range(228))


GGUF = [
    gguf({"general.alignment": (4, struct.pack("<I", 32))}, 0, [2, 3]),
    gguf({"name": (8, text("é")), "flag": (7, b"\1")}, 2, [32, 2]),
    gguf({"tokens": (9, array(8, [text("a"), text("")]))}, 14, [256]),
    gguf({"deep": (9, array(9, [array(2, [b"ab"]), array(7, [b"\0"])]))}, 39, [32]),
    gguf({"real": (12, struct.pack("<d", 0.5))}, 30, [0, 2**40, 1, 3]),
]

TABLES = [
    b'a,b,"c ""d"""\r\n1,2.5e-3,-inf\r\n"1,234",NA,\r\n',
    b"x;y\n1,5;2\n-999;1e308\n",
    b"1\t18446744073709551615\n-9223372036854775808\t0.1234567890123456789012\n",
    b"  1   2+3j\n\n nan (1-2e5j)\n",
    b'\xef\xbb\xbfname|ok\n"two\nlines"|true\nb|False\n',
    "\ufeffsep=;\n# note\né;b\n1;2\n".encode("utf-16-le"),
    b"# t d\n2024-01-15T08:30:00.5+01:00 1/2/24 # one\n20240116T0830Z 31.1.2024\n",
    'k,p,at\n#1,($1.5),"Jan 5, 2024 1:30 PM"\nTotal,12 kg,9:30\n\nNote: é\n'.encode(),
    gzip.compress(b"land,1990,1991,1992\na,1.0D+00,2,3\nb,4,5,6\n,5,7,9\n", mtime=0),
]
# Three bytes of options come first.
CSV = [
    bytes([number, dtype, options]) + table
    for number, table in enumerate(TABLES)
    for dtype, options in enumerate([0, 2, 13, 28, 60, 63, 30, 28] * 2)
]

# In the order of dlpack.c.
DLPACK = [
    b"4096 1 0 2 32 1 2 3 4 1 -4 1 64",
    b"1^63 1 0 5 128 1 3 1^28 1^27 2 0 1^62",
    b"4096 1 0 1 8 1 1 3 0 0 1 0 1 0 4 1 0 2 2 3 1 3 1 0",
    b"4096 1 0 1 8 1 2 2 18 0 0 1 0 10 q4_0 32 18 1 2 2 32 -1 1 n 0 2 0 -1",
    b"4096 1 0 1 8 1 1 32 0 0 1 0 18 nf4 64 32 0 1 64 0 1 s 8192 1 0 2 32 1 1 1 0 0",
    b"4096 1 0 1 8 1 1 24 0 0 1 0 12 2 a 0 2 32 1 1 2 0 b 1 0 64 1 1 2 8 "
    b"2 n 1 2 0 0 n 1 2 0 1",
]

# A byte of options comes first.
EINSUM = [
    bytes([options]) + spec
    for options, spec in enumerate(
        [
            b"ab,bc->ac",
            b"aa",
            b"...ab,...bc->...ca",
            b"ab,bc,cd,da->",
            b"a...a, Xb ,->b...",
            b"abc,cde,e,fa",
            b"az,zb",
        ]
    )
]

EXIF = b"MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 274, 3, 1, 6, 0, 0)


def png(depth: int, color_type: int, laced: int, *extra: bytes) -> bytes:
    """Return 3 by 3 pixels of zeros.  A chunk of EXTRA begins with its type."""
    header = b"IHDR" + struct.pack(">IIBBBBB", 3, 3, depth, color_type, 0, 0, laced)
    chunks = [header, *extra, b"IDAT" + zlib.compress(bytes(99)), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def jpeg(components: int, frame: int) -> bytes:
    """Return one flat block, in a FRAME that is sequential or progressive."""
    numbers = range(1, components + 1)
    one_code = b"\x01" + bytes(16)
    segments = [
        (0xE1, b"Exif\0\0" + EXIF),
        (0xEE, b"Adobe" + bytes(7)),
        (0xDB, b"\0" + b"\x01" * 64),
        (
            frame,
            struct.pack(">BHHB", 8, 8, 8, components)
            + b"".join(bytes([number, 0x11, 0]) for number in numbers),
        ),
        (0xC4, b"\x00" + one_code + b"\x10" + one_code),
        (
            0xDA,
            bytes([components])
            + b"".join(bytes([number, 0]) for number in numbers)
            + bytes([0, 63 if frame == 0xC0 else 0, 0]),
        ),
    ]
    body = b"".join(
        struct.pack(">BBH", 0xFF, marker, len(segment) + 2) + segment
        for marker, segment in segments
    )
    return b"\xff\xd8" + body + b"\0\xff\xd9"


PICTURES = [
    png(8, 2, 0, b"eXIf" + EXIF),
    png(2, 3, 1, b"PLTE" + bytes(12), b"tRNS\0"),
    png(16, 4, 1),
    png(1, 0, 0, b"tRNS\0\0"),
    *(jpeg(count, frame) for count in (1, 3, 4) for frame in (0xC0, 0xC2)),
]

SEEDS = {
    "npy": NPY,
    "npz": NPZ,
    "safetensors": [*SAFETENSORS, *HEADERS, INDEX],
    "gguf": GGUF,
    "csv": CSV,
    "picture": PICTURES,
    "dlpack": DLPACK,
    "einsum": EINSUM,
    "read-csv": [bytes([bits]) + table for table in TABLES for bits in (0, 2, 3, 37)],
    "load": [*NPY, *NPZ, *SAFETENSORS, INDEX, *GGUF, *PICTURES],
}

for target, seeds in SEEDS.items():
    corpus = Path(sys.argv[1], target, "corpus")
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
