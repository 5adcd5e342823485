# SPDX-License-Identifier: LGPL-3.0-or-later
"""Resizing pictures.  Pillow does NumPy's side."""

import importlib

import numpy as np

from workload import Array, Call, Peer, workload


@workload("resize-shrink", (1080, 1920), (224, 224), "bilinear", target=1.5)
@workload("resize-grow", (240, 320), (960, 1280), "bicubic", target=1.5)
def resize(
    peer: Peer, old: tuple[int, int], new: tuple[int, int], method: str
) -> list[Call]:
    """Three planes of f32."""

    def by_pillow(planes: Array) -> Array:
        pillow = importlib.import_module("PIL.Image")
        how = pillow.Resampling[method.upper()]
        return np.stack([pillow.fromarray(x).resize(new[::-1], how) for x in planes])

    return peer.call(
        [peer.normal(3, *old)],
        numpy=by_pillow,
        torch=lambda x: peer.library.nn.functional.interpolate(
            x[None], new, mode=method, antialias=True
        )[0],
        jax=lambda x: peer.library.image.resize(x, (3, *new), method),
    )
