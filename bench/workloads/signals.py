# SPDX-License-Identifier: LGPL-3.0-or-later
"""Convolutions of vectors and recursive filters, against NumPy and SciPy."""

import numpy as np
from scipy import signal  # type: ignore[import-untyped, unused-ignore]

from workload import Call, Peer, workload

ALONE = ("numpy",)


@workload("convolve:3", 10**6, 3, target=1.0, peers=ALONE)
@workload("convolve:101", 10**6, 101, target=1.0, peers=ALONE)
@workload("convolve:small", 2000, 31, target=1.0, peers=ALONE)
@workload("convolve:equal", 10**4, 10**4, target=1.0, peers=ALONE)
def convolve(peer: Peer, n: int, m: int) -> list[Call]:
    inputs = [peer.rng.standard_normal(n), peer.rng.standard_normal(m)]
    return peer.call(inputs, numpy=np.convolve)


@workload("convolve-fft", target=1.0, peers=ALONE)
def convolve_by_fft(peer: Peer) -> list[Call]:
    inputs = [peer.rng.standard_normal(10**5), peer.rng.standard_normal(10**4)]
    return peer.call(inputs, numpy=signal.fftconvolve, label="scipy")


@workload("lfilter:2", 2, (10**6,), target=1.0, peers=ALONE)
@workload("lfilter:6", 6, (10**6,), target=1.0, peers=ALONE)
@workload("lfilter:12", 12, (10**6,), target=1.0, peers=ALONE)
@workload("lfilter:rows", 4, (100, 10**4), target=1.0, peers=ALONE)
@workload("lfilter:small", 4, (10**4,), target=1.0, peers=ALONE)
def lfilter(peer: Peer, order: int, shape: tuple[int, ...]) -> list[Call]:
    inputs = [*signal.butter(order, 0.3), peer.rng.standard_normal(shape)]
    return peer.call(inputs, numpy=signal.lfilter, label="scipy")
