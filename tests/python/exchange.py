# SPDX-License-Identifier: LGPL-3.0-or-later
"""NumPy and PyTorch, exchanging arrays with a Guile in this very process.

tests/io/dlpack-peers.scm runs this.  Each check prints its name and its verdict.
"""

import ctypes
import importlib
import os
import threading
import traceback
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

np: Any = importlib.import_module("numpy")
torch: Any = importlib.import_module("torch")

# An array, a module or a ctypes object: none has types that mypy can see.
Foreign: TypeAlias = Any

POINTER = ctypes.c_void_p
EXCHANGES = 100_000
CAPSULES = {True: b"dltensor_versioned", False: b"dltensor"}
USED = {True: b"used_dltensor_versioned", False: b"used_dltensor"}


def declare(
    library: Foreign, name: str, result: Foreign, *arguments: Foreign
) -> Foreign:
    function = getattr(library, name)
    function.restype, function.argtypes = result, arguments
    return function


# Guile is found through the extension, which is linked with it.
guile = ctypes.CDLL(str(Path(os.environ["MORPH_EXTENSION_DIR"], "libguile-morph.so")))
evaluate = declare(guile, "scm_c_eval_string", POINTER, ctypes.c_char_p)
to_text = declare(guile, "scm_to_utf8_string", ctypes.c_char_p, POINTER)
api = ctypes.pythonapi
open_capsule = declare(
    api, "PyCapsule_GetPointer", POINTER, ctypes.py_object, ctypes.c_char_p
)
rename_capsule = declare(
    api, "PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p
)
new_capsule = declare(
    api, "PyCapsule_New", ctypes.py_object, POINTER, ctypes.c_char_p, POINTER
)


def scheme(text: str) -> str:
    """Evaluate TEXT, and return its value as `write' shows it."""
    program = f"(object->string (catch #t (lambda () {text}) list))"
    return bytes(to_text(evaluate(program.encode()))).decode()


def callback(text: str, result: str, arguments: str, *types: Foreign) -> Foreign:
    """Return the Scheme procedure TEXT as a function with C's TYPES."""
    address = scheme(
        f"(set! kept (cons (procedure->pointer {result} {text} `({arguments})) kept))"
        "(pointer-address (car kept))"
    )
    return ctypes.CFUNCTYPE(*types)(int(address))


guile.scm_init_guile()
guile.morph_init()
evaluate(b"""
  (use-modules (morph) (morph dlpack) (system foreign))
  (define kept '())
  (define x #f)
  (define (take! pointer kind)
    (set! x (dlpack->morph pointer #:versioned? (= kind 1))))
  (define (give kind) (morph->dlpack x #:versioned? (= kind 1)))
  (define (address)
    (call-with-dlpack-view x
      (lambda (tensor sidecar)
        (let ((words (parse-c-struct tensor (make-list 6 uint64))))
          (+ (car words) (list-ref words 5))))))
""")
take = callback("take!", "void", "* ,int", None, POINTER, ctypes.c_int)
give = callback("give", "'*", ",int", POINTER, ctypes.c_int)
address = callback("address", "uint64", "", ctypes.c_uint64)
refresh = callback("(lambda () (set! x (morph-negate x)))", "void", "", None)


def send(array: Foreign, *, versioned: bool = True) -> None:
    """Make ARRAY Scheme's x."""
    capsule = array.__dlpack__(max_version=(1, 1) if versioned else None)
    pointer = open_capsule(capsule, CAPSULES[versioned])
    rename_capsule(capsule, USED[versioned])
    take(pointer, versioned)


class Ours:
    """Scheme's x, for from_dlpack."""

    def __init__(self, *, versioned: bool = True) -> None:
        self.versioned = versioned

    def __dlpack__(self, **_: object) -> object:
        return new_capsule(give(self.versioned), CAPSULES[self.versioned], None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


def as_scheme(array: Foreign) -> str:
    return str(array.tolist()).translate(str.maketrans("[]", "()", ","))


def collect() -> None:
    for _ in range(3):
        scheme("(gc) (morph-memory-stats)")


class Mallinfo(ctypes.Structure):
    _fields_ = [("sizes", ctypes.c_size_t * 10)]


def heap_bytes() -> tuple[int, int]:
    """Return the bytes in use of malloc's heap, and of the collector's."""
    sizes = declare(guile, "mallinfo2", Mallinfo)().sizes
    collected = declare(guile, "GC_get_memory_use", ctypes.c_size_t)()
    return sizes[4] + sizes[7], collected


def live_bytes() -> int:
    return int(scheme("(assq-ref (morph-memory-stats) 'live-bytes)"))


DTYPES = {
    "bool": "bool",
    **{f"s{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "c32": "complex64",
    "c64": "complex128",
}
TORCH_DTYPES = DTYPES | {
    "bf16": "bfloat16",
    "f8e4m3fn": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
}


def check_numpy_dtypes() -> None:
    for versioned in True, False:
        for ours, theirs in DTYPES.items():
            array = np.array([[1, 0, 1], [0, 0, 1]], dtype=theirs)
            send(array, versioned=versioned)
            assert address() == array.ctypes.data
            assert scheme("(morph-dtype x)") == ours
            assert scheme("(morph-equal? x '((1 0 1) (0 0 1)))") == "#t"
            scheme(f"(set! x (morph '(0 1 1) #:dtype '{ours}))")
            back = np.from_dlpack(Ours(versioned=versioned))
            assert back.ctypes.data == address()
            assert back.dtype == theirs and back.tolist() == [0, 1, 1]


def check_torch_dtypes() -> None:
    for versioned in True, False:
        for ours, theirs in TORCH_DTYPES.items():
            dtype = getattr(torch, theirs)
            tensor = torch.tensor([[1, 0, 1], [0, 0, 1]]).to(dtype)
            send(tensor, versioned=versioned)
            assert address() == tensor.data_ptr()
            assert scheme("(morph-dtype x)") == ours
            assert scheme("(morph-equal? x '((1 0 1) (0 0 1)))") == "#t"
            scheme(f"(set! x (morph '(0 1 1) #:dtype '{ours}))")
            back = torch.from_dlpack(Ours(versioned=versioned))
            assert back.data_ptr() == address()
            assert back.dtype == dtype and back.tolist() == [0, 1, 1]


def check_their_views() -> None:
    whole = np.arange(24).reshape(2, 3, 4)
    forward = [whole.T, whole[1:, ::2, 1:], whole[1, 2, 3, ...], whole[:, :0]]
    for view in [*forward, whole[::-1, :, ::-2], np.broadcast_to(whole[0, 1], (2, 4))]:
        send(view)
        assert scheme("(morph->list (morph+ x 0))") == as_scheme(view)
        assert view.size == 0 or address() == view.ctypes.data
    for view in map(torch.from_numpy, forward):
        send(view)
        assert scheme("(morph->list (morph+ x 0))") == as_scheme(view)
        assert view.numel() == 0 or address() == view.data_ptr()


def check_our_views() -> None:
    whole = np.arange(24).reshape(2, 3, 4)
    for text, expected in {
        "(morph-transpose whole)": whole.T,
        "(morph-index whole (slice 1 #f) (slice #f #f 2) 3)": whole[1:, ::2, 3],
        "(morph-index whole 1 2 3)": whole[1, 2, 3],
        "(morph-index whole #t (slice 0 0))": whole[:, :0],
        "(morph-broadcast-to (morph-index whole 0 1) '(2 4))": whole[0, [1, 1]],
        "(morph-reverse whole '(0 2))": whole[::-1, :, ::-1],
    }.items():
        scheme(
            "(define whole (realize (morph-reshape (morph-iota 24) '(2 3 4))))"
            f"(set! x {text})"
        )
        array = np.from_dlpack(Ours())
        assert np.array_equal(array, expected), text
        assert array.size == 0 or array.ctypes.data == address()
        # PyTorch has no negative strides, and aborts on them.
        if "reverse" not in text:
            tensor = torch.from_dlpack(Ours())
            assert np.array_equal(tensor.numpy(), expected), text
            assert array.size == 0 or tensor.data_ptr() == address()


def check_torch_fp4() -> None:
    pairs = torch.tensor([[0, 0x21, 0x43], [0, 0x65, 0xF7]], dtype=torch.uint8)
    view = pairs.view(torch.float4_e2m1fn_x2)[:, 1:]
    send(view)
    assert address() == view.data_ptr()
    assert scheme("(morph->list x)") == "((0.5 1.0 1.5 2.0) (3.0 4.0 6.0 -6.0))"


def check_read_only() -> None:
    array = np.zeros(3)
    send(array)
    scheme("(f64vector-set! (morph->srfi-4 x) 0 1.)")
    assert array.tolist() == [1, 0, 0]
    assert not np.from_dlpack(Ours()).flags.writeable
    array.flags.writeable = False
    send(array)
    scheme("(f64vector-set! (morph->srfi-4 x) 1 2.)")
    assert array.tolist() == [1, 0, 0]


def check_other_threads() -> None:
    scheme("(set! x #f)")
    collect()
    before = live_bytes()
    held = []
    for number in range(40):
        scheme(f"(set! x (morph-full '(32768) {number}))")
        held += [np.from_dlpack(Ours()), torch.from_dlpack(Ours())]
    scheme("(set! x #f)")
    collect()
    assert live_bytes() - before >= 40 * 2**18
    assert [int(array[-1]) for array in held] == sorted([*range(40)] * 2)
    thread = threading.Thread(target=held.clear)
    thread.start()
    collect()
    thread.join()
    collect()
    assert live_bytes() - before <= 4 * 2**18


def exchange(count: int, make: Callable[[], Foreign], library: Foreign) -> None:
    """Send COUNT new arrays and fetch as many new ones, and see that they die."""
    alive: weakref.WeakValueDictionary[int, Foreign] = weakref.WeakValueDictionary()
    for number in range(count):
        alive[number] = array = make()
        start = array.ctypes.data if library is np else array.data_ptr()
        send(array, versioned=number % 2 == 0)
        assert address() == start
        refresh()
        back = library.from_dlpack(Ours(versioned=number % 4 < 2))
        assert (back.ctypes.data if library is np else back.data_ptr()) == address()
    assert back[0] == -1
    collect()
    # The collector is conservative.
    assert len(alive) <= 10, len(alive)


def check_leaks() -> None:
    sizes = []
    # The first round fills caches.
    for count in 1000, EXCHANGES // 2:
        exchange(count, lambda: np.ones(256), np)
        exchange(count, lambda: torch.ones(512), torch)
        sizes.append((*heap_bytes(), live_bytes()))
    growth = [after - before for before, after in zip(*sizes, strict=True)]
    print("growth of malloc's heap, the collector's and the pool:", growth)
    # The least that can leak is 16 bytes each time.
    assert max(growth) < 8 * EXCHANGES, growth


for name, check in list(globals().items()):
    if name.startswith("check_"):
        try:
            check()
            print(name, "ok", flush=True)
        except Exception:
            print(name, "failed:", *traceback.format_exc().split(), flush=True)
