# SPDX-License-Identifier: LGPL-3.0-or-later
"""Models of published shapes with random weights, in PyTorch and jitted JAX.

Each has a variant of ours without morph-jit, measured against our jitted time.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from frameworks import Framework, Jax, Params, Thunk, Torch
from workload import Array, Call, Function, HostArray, Peer, variant, workload

Shapes: TypeAlias = dict[str, tuple[int, ...]]


def random_params(peer: Peer, shapes: Shapes) -> dict[str, HostArray]:
    """Vectors are scales near 1, or biases near 0."""
    return {
        name: peer.normal(*shape) * 0.02 + (not name.endswith("bias"))
        if len(shape) == 1
        else peer.normal(*shape) / math.sqrt(math.prod(shape[1:]))
        for name, shape in shapes.items()
    }


def model(
    name: str,
    shapes: Shapes,
    data: Callable[[Peer], list[HostArray]],
    prepare: Callable[..., Thunk],
    *,
    steps: int = 1,
    tolerance: float | None = None,
    twin: str | None = None,
    plain_target: float = 1.5,
    plain_megabytes: float = math.inf,
) -> None:
    """PREPARE takes a framework, the parameters and the data.

    TWIN is the jitted row whose program the variant runs, if that is another.
    """

    @workload(
        name,
        target=1.1,
        group="models",
        peers=["torch", "jax"],
        steps=steps,
        tolerance=tolerance,
    )
    def calls(peer: Peer) -> list[Call]:
        o = (Torch if peer.name == "torch" else Jax)(peer.library)
        params, arrays = random_params(peer, shapes), data(peer)
        p = {name: peer.put(x) for name, x in params.items()}
        thunk = prepare(o, p, *map(peer.put, arrays))
        return [Call(peer.name, [params, *arrays], thunk)]

    variant(
        name,
        "no-jit",
        target=plain_target,
        group="models-no-jit",
        against=twin or name,
        megabytes=plain_megabytes,
    )


def forward(function: Function) -> Callable[..., Thunk]:
    return lambda o, *arguments: partial(o.compiled(function), *arguments)


def dense(prefix: str, layers: Shapes) -> Shapes:
    """Return the shapes of a weight and a bias for each of LAYERS."""
    return {
        f"{prefix}{name}.{part}": extents
        for name, shape in layers.items()
        for part, extents in [("weight", shape), ("bias", shape[:1])]
    }


def bn(name: str, channels: int) -> Shapes:
    parts = "weight", "bias", "running_mean", "running_var"
    return {f"{name}.{part}": (channels,) for part in parts}


def split_heads(x: Array, width: int) -> Array:
    return x.reshape(*x.shape[:2], -1, width).swapaxes(1, 2)


def join_heads(x: Array) -> Array:
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


# all-MiniLM-L6-v2: BERT, mean pooling and normalization


def minilm_shapes() -> Shapes:
    shapes = dense("embeddings.", {"LayerNorm": (384,)})
    for name, rows in [("word", 8192), ("position", 512), ("token_type", 2)]:
        shapes[f"embeddings.{name}_embeddings.weight"] = rows, 384
    layer: Shapes = {
        "attention.self.query": (384, 384),
        "attention.self.key": (384, 384),
        "attention.self.value": (384, 384),
        "attention.output.dense": (384, 384),
        "attention.output.LayerNorm": (384,),
        "intermediate.dense": (1536, 384),
        "output.dense": (384, 1536),
        "output.LayerNorm": (384,),
    }
    for i in range(6):
        shapes |= dense(f"encoder.layer.{i}.", layer)
    return shapes


def minilm(o: Framework, p: Params, tokens: Array, mask: Array) -> Array:
    x = (
        p["embeddings.word_embeddings.weight"][tokens]
        + p["embeddings.position_embeddings.weight"][: tokens.shape[1]]
        + p["embeddings.token_type_embeddings.weight"][0]
    )
    x = o.layer_norm(p, x, "embeddings.LayerNorm", 1e-12)
    for i in range(6):
        at = f"encoder.layer.{i}."
        q, k, v = (
            split_heads(o.linear(p, x, f"{at}attention.self.{part}"), 32)
            for part in ("query", "key", "value")
        )
        seen = join_heads(o.attend(q, k, v, mask[:, None, None]))
        x = x + o.linear(p, seen, at + "attention.output.dense")
        x = o.layer_norm(p, x, at + "attention.output.LayerNorm", 1e-12)
        h = o.gelu(o.linear(p, x, at + "intermediate.dense"))
        x = x + o.linear(p, h, at + "output.dense")
        x = o.layer_norm(p, x, at + "output.LayerNorm", 1e-12)
    mean = (x * mask[..., None]).sum(1) / mask.sum(1)[:, None]
    return mean / ((mean * mean).sum(1) ** 0.5)[:, None]


def sentences(peer: Peer) -> list[HostArray]:
    mask = np.arange(128) < np.arange(128, 64, -8)[:, None]
    return [peer.rng.integers(0, 8192, (8, 128)), mask]


model("minilm-8x128", minilm_shapes(), sentences, forward(minilm))


# ResNet-18, and MobileNetV2's inverted residual block


def resnet_shapes() -> Shapes:
    shapes = bn("bn1", 64) | dense("", {"fc": (1000, 512)})
    shapes["conv1.weight"] = 64, 3, 7, 7
    for stage, before, after in [
        (1, 64, 64),
        (2, 64, 128),
        (3, 128, 256),
        (4, 256, 512),
    ]:
        for i in (0, 1):
            at = f"layer{stage}.{i}."
            shapes[at + "conv1.weight"] = after, after if i else before, 3, 3
            shapes[at + "conv2.weight"] = after, after, 3, 3
            shapes |= bn(at + "bn1", after) | bn(at + "bn2", after)
        if before != after:
            shapes[f"layer{stage}.0.downsample.0.weight"] = after, before, 1, 1
            shapes |= bn(f"layer{stage}.0.downsample.1", after)
    return shapes


def resnet(o: Framework, p: Params, x: Array) -> Array:
    x = o.nn.relu(o.frozen_bn(p, o.conv(x, p["conv1.weight"], 2, 3), "bn1"))
    x = o.pool(x, 3, 2, 1)
    for stage in (1, 2, 3, 4):
        for i in (0, 1):
            at, stride = f"layer{stage}.{i}.", 2 if stage > 1 and i == 0 else 1
            y = o.conv(x, p[at + "conv1.weight"], stride, 1)
            y = o.nn.relu(o.frozen_bn(p, y, at + "bn1"))
            y = o.frozen_bn(p, o.conv(y, p[at + "conv2.weight"], 1, 1), at + "bn2")
            if stride == 2:
                x = o.conv(x, p[at + "downsample.0.weight"], 2)
                x = o.frozen_bn(p, x, at + "downsample.1")
            x = o.nn.relu(x + y)
    return o.linear(p, x.mean((2, 3)), "fc")


model(
    "resnet18-1",
    resnet_shapes(),
    lambda peer: [peer.normal(1, 3, 224, 224)],
    forward(resnet),
)


def depthwise_block(o: Framework, p: Params, x: Array) -> Array:
    y = o.nn.relu6(o.frozen_bn(p, o.conv(x, p["expand"]), "bn1"))
    y = o.nn.relu6(o.frozen_bn(p, o.conv(y, p["depthwise"], 1, 1, 192), "bn2"))
    return x + o.frozen_bn(p, o.conv(y, p["project"]), "bn3")


model(
    "depthwise-block",
    {
        "expand": (192, 32, 1, 1),
        "depthwise": (192, 1, 3, 3),
        "project": (32, 192, 1, 1),
        **bn("bn1", 192),
        **bn("bn2", 192),
        **bn("bn3", 32),
    },
    lambda peer: [peer.normal(8, 32, 28, 28)],
    forward(depthwise_block),
)


# ViT-Ti/16, whose layers are also those of the language model that is trained


def transformer_shapes(width: int, layers: int) -> Shapes:
    layer: Shapes = {
        "ln1": (width,),
        "qkv": (3 * width, width),
        "out": (width, width),
        "ln2": (width,),
        "up": (4 * width, width),
        "down": (width, 4 * width),
    }
    shapes = dense("", {"ln": (width,)})
    for i in range(layers):
        shapes |= dense(f"{i}.", layer)
    return shapes


def transformer(o: Framework, p: Params, x: Array, layers: int, causal: bool) -> Array:
    for at in (f"{i}." for i in range(layers)):
        qkv = o.linear(p, o.layer_norm(p, x, at + "ln1"), at + "qkv")
        q, k, v = (split_heads(part, 64) for part in o.split(qkv, 3, -1))
        x = x + o.linear(p, join_heads(o.attend(q, k, v, causal=causal)), at + "out")
        h = o.gelu(o.linear(p, o.layer_norm(p, x, at + "ln2"), at + "up"))
        x = x + o.linear(p, h, at + "down")
    return o.layer_norm(p, x, "ln")


def vit(o: Framework, p: Params, images: Array) -> Array:
    patches = o.conv(images, p["patch.weight"], 16).reshape(len(images), 192, -1)
    first = o.xp.broadcast_to(p["class"], (len(images), 1, 192))
    x = o.cat([first, patches.swapaxes(1, 2) + p["patch.bias"]], 1) + p["position"]
    return o.linear(p, transformer(o, p, x, 12, causal=False)[:, 0], "head")


model(
    "vit-4",
    {"class": (1, 192), "position": (197, 192)}
    | dense("", {"patch": (192, 3, 16, 16), "head": (1000, 192)})
    | transformer_shapes(192, 12),
    lambda peer: [peer.normal(4, 3, 224, 224)],
    forward(vit),
)


# SmolLM2-135M: a Llama with grouped queries and tied embeddings

LAYERS, POSITION = 8, 128


def llama_shapes() -> Shapes:
    layer: Shapes = {
        "input_layernorm": (576,),
        "post_attention_layernorm": (576,),
        "self_attn.q_proj": (576, 576),
        "self_attn.k_proj": (192, 576),
        "self_attn.v_proj": (192, 576),
        "self_attn.o_proj": (576, 576),
        "mlp.gate_proj": (1536, 576),
        "mlp.up_proj": (1536, 576),
        "mlp.down_proj": (576, 1536),
    }
    shapes: Shapes = {"embed_tokens": (8192, 576), "norm": (576,)}
    for i in range(LAYERS):
        shapes |= {f"layers.{i}.{name}": shape for name, shape in layer.items()}
    return {f"model.{name}.weight": shape for name, shape in shapes.items()}


def llama(
    o: Framework, p: Params, token: Array, caches: Array, cos: Array, sin: Array
) -> Array:
    """Return the logits after TOKEN, which stands at POSITION, and the caches."""

    def rotate(x: Array) -> Array:
        a, b = x[..., :32], x[..., 32:]
        return o.cat([a * cos - b * sin, b * cos + a * sin], -1)

    x, done, end = p["model.embed_tokens.weight"][token[None]], [], POSITION + 1
    for i, (keys, values) in enumerate(caches):
        at = f"model.layers.{i}."
        y = o.rms_norm(p, x, at + "input_layernorm")
        q, k, v = (
            split_heads(o.linear(p, y, f"{at}self_attn.{n}_proj"), 64) for n in "qkv"
        )
        keys, values = o.store(keys, rotate(k), POSITION), o.store(values, v, POSITION)
        done.append((keys, values))
        seen = o.attend(rotate(q), keys[:, :, :end], values[:, :, :end])
        x = x + o.linear(p, join_heads(seen), at + "self_attn.o_proj")
        y = o.rms_norm(p, x, at + "post_attention_layernorm")
        gate = o.nn.silu(o.linear(p, y, at + "mlp.gate_proj"))
        h = gate * o.linear(p, y, at + "mlp.up_proj")
        x = x + o.linear(p, h, at + "mlp.down_proj")
    last = o.rms_norm(p, x[:, -1], "model.norm")
    return o.linear(p, last, "model.embed_tokens"), done


def decoder(o: Framework, p: Params, token: Array, *layers: Array) -> Thunk:
    angles = POSITION * 1e5 ** (np.arange(32) / -32)
    cos, sin = (
        o.xp.asarray(f(angles).astype("f4"), device=token.device)
        for f in (np.cos, np.sin)
    )
    caches = [(layer[:1], layer[1:]) for layer in layers]
    decode = o.compiled(llama, donated=2)

    def step() -> Array:
        nonlocal caches
        logits, caches = decode(p, token, caches, cos, sin)
        return logits

    return step


def token_and_caches(peer: Peer) -> list[HostArray]:
    caches = [peer.normal(2, 3, 256, 64) for _ in range(LAYERS)]
    return [peer.rng.integers(0, 8192, 1), *caches]


model("llama-token", llama_shapes(), token_and_caches, decoder)


# Training


def trainer(loss: Function, o: Framework, p: Params, *batch: Array) -> Thunk:
    """Each call is a step of Adam.  The result is the first three steps' losses."""
    train = o.train(loss, p, *batch)
    losses: list[Array] = []

    def step() -> Array:
        losses.append(train())
        return losses[:3]

    return step


def lm_loss(o: Framework, p: Params, tokens: Array, targets: Array) -> Array:
    x = transformer(o, p, p["wte"][tokens] + p["wpe"], 2, causal=True)
    return o.cross_entropy(x @ p["wte"].T, targets)


model(
    "transformer-step",
    {"wte": (4096, 256), "wpe": (128, 256)} | transformer_shapes(256, 2),
    lambda peer: list(peer.rng.integers(0, 4096, (2, 8, 128))),
    partial(trainer, lm_loss),
    steps=3,
)


def convnet_shapes() -> Shapes:
    shapes = dense("", {"fc": (10, 128)})
    for i, (before, after) in enumerate(pairwise([3, 32, 32, 64, 64, 128, 128])):
        shapes[f"{i}.conv"] = after, before, 3, 3
        shapes |= dense(f"{i}.", {"bn": (after,)})
    return shapes


def convnet_loss(o: Framework, p: Params, x: Array, labels: Array) -> Array:
    """Three stages in the manner of VGG, with batch norm, for CIFAR's images."""
    for i in range(6):
        x = o.nn.relu(o.batch_norm(p, o.conv(x, p[f"{i}.conv"], 1, 1), f"{i}.bn"))
        if i % 2:
            x = o.pool(x, 2, 2, 0)
    return o.cross_entropy(o.linear(p, x.mean((2, 3)), "fc"), labels)


model(
    "convnet-step",
    convnet_shapes(),
    lambda peer: [peer.normal(32, 3, 32, 32), peer.rng.integers(0, 10, 32)],
    partial(trainer, convnet_loss),
    steps=3,
    # Rounding decides a few of its millions of maxima and relus, and with them
    # the signs of small gradients, which Adam's first step follows in full.
    tolerance=1e-3,
)


def lstm_loss(o: Framework, p: Params, xs: Array, targets: Array) -> Array:
    return ((o.linear(p, o.lstm(p, xs), "out") - targets) ** 2).mean()


model(
    "lstm-grad",
    dense("", {"ih": (512, 32), "out": (1, 128)}) | {"hh": (512, 128)},
    lambda peer: [peer.normal(200, 16, 32), peer.normal(200, 16, 1)],
    lambda o, *arguments: o.grad(lstm_loss, *arguments),
    twin="lstm-grad+unrolled",
    plain_target=3.0,
    plain_megabytes=200,
)
variant("lstm-grad", "unrolled", target=1.5, group="models-unrolled")
