# SPDX-License-Identifier: LGPL-3.0-or-later
# mypy: disable-error-code="import-not-found"
"""Write here a tiny Llama, BERT and ResNet, with random weights, in the files
that published ones have; and in expected.npz, what PyTorch computes from them.
"""

import json
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor

from llama_gguf import convert

WIDTH = 32
weights: dict[str, Tensor] = {}


def weight(name: str, *shape: int, mean: float = 0) -> Tensor:
    """Return the weight NAME, which is drawn at its first use."""
    if name not in weights:
        inputs = int(np.prod(shape[1:])) if shape[1:] else 64
        weights[name] = (mean + torch.randn(shape) / inputs**0.5).bfloat16().float()
    return weights[name]


def publish(folder: str, dtype: torch.dtype, files: dict[str, object]) -> None:
    """Write the weights that have been drawn, and the JSON FILES, into FOLDER."""
    for name, value in files.items():
        file = Path(folder, f"{name}.json")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(value, ensure_ascii=False), "utf-8")
    tensors = {name: x.to(dtype) for name, x in weights.items()}
    save_file(tensors, f"{folder}/model.safetensors")
    weights.clear()


def linear(x: Tensor, name: str, outputs: int, bias: bool = True) -> Tensor:
    w = weight(f"{name}.weight", outputs, x.shape[-1])
    return F.linear(x, w, weight(f"{name}.bias", outputs) if bias else None)


def by_head(x: Tensor) -> Tensor:
    return x.view(len(x), -1, 8).transpose(0, 1)


def llama_logits(ids: list[int]) -> Tensor:
    def norm(x: Tensor, name: str) -> Tensor:
        return F.rms_norm(x, [WIDTH], weight(f"{name}.weight", WIDTH, mean=1), 1e-5)

    def turn(x: Tensor) -> Tensor:
        angles = torch.arange(len(ids))[:, None] / 500 ** (torch.arange(4) / 4)
        turned = torch.complex(*x.chunk(2, -1)) * torch.exp(1j * angles)
        return torch.cat([turned.real, turned.imag], -1)

    embedding = weight("model.embed_tokens.weight", 100, WIDTH)
    x = embedding[ids]
    for layer in "model.layers.0", "model.layers.1":
        y = norm(x, f"{layer}.input_layernorm")
        q, k, v = (
            by_head(linear(y, f"{layer}.self_attn.{part}_proj", size, False))
            for part, size in [("q", WIDTH), ("k", 16), ("v", 16)]
        )
        y = F.scaled_dot_product_attention(
            turn(q), turn(k), v, is_causal=True, enable_gqa=True
        )
        y = y.transpose(0, 1).flatten(1)
        x = x + linear(y, f"{layer}.self_attn.o_proj", WIDTH, False)
        y = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = (
            linear(y, f"{layer}.mlp.{part}_proj", 48, False) for part in ("gate", "up")
        )
        x = x + linear(F.silu(gate) * up, f"{layer}.mlp.down_proj", WIDTH, False)
    return norm(x, "model.norm")[-1] @ embedding.T


def llama() -> dict[str, object]:
    # A token for each printable character but the space, and three longer ones.
    pieces = ["<pad>", "<s>", "</s>", *map(chr, range(33, 127)), "Ġ", "hi", "Ġhi"]
    user, reply, hi = pieces.index("U"), pieces.index("A"), pieces.index("hi")

    def answer(ids: list[int]) -> list[int]:
        new: list[int] = []
        while len(new) < 8 and (best := int(llama_logits(ids + new).argmax())) > 2:
            new.append(best)
        return new

    def text(ids: list[int]) -> list[int]:
        return list("".join(pieces[i] for i in ids).replace("Ġ", " ").encode())

    asked = [1, user, hi, 2, 1, reply]
    first = answer(asked)
    expected: dict[str, object] = {
        "answer": text(first),
        "second-answer": text(answer([*asked, *first, 2, *asked])),
        "continuation": text(answer([hi, hi + 1])),
        "logits": [llama_logits([i % 100 for i in range(n)]) for n in (1, 2, 7, 300)],
    }
    config = {
        "model_type": "llama",
        "vocab_size": 100,
        "hidden_size": WIDTH,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 40,
        "rms_norm_eps": 1e-5,
        "rope_theta": 500,
        "tie_word_embeddings": True,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    tokenizer = {
        "added_tokens": [{"id": i, "content": pieces[i]} for i in range(3)],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "model": {
            "type": "BPE",
            "vocab": {piece: i for i, piece in enumerate(pieces)},
            "merges": ["h i", "Ġ hi"],
        },
    }
    template = (
        "{% for m in messages %}<s>{% if m.role == 'user' %}U{% else %}A{% endif %}"
        "{{ m.content + eos_token }}{% endfor %}<s>A"
    )
    chat = {"chat_template": template}
    files = {"config": config, "tokenizer": tokenizer, "tokenizer_config": chat}
    publish("llama", torch.bfloat16, dict(files))
    convert(Path("llama"), Path("llama.gguf"))
    return expected


def bert_vector(ids: list[int]) -> Tensor:
    def norm(x: Tensor, name: str) -> Tensor:
        w = weight(f"{name}.LayerNorm.weight", WIDTH, mean=1)
        b = weight(f"{name}.LayerNorm.bias", WIDTH)
        return F.layer_norm(x, [WIDTH], w, b, 1e-12)

    def table(name: str, rows: int) -> Tensor:
        return weight(f"embeddings.{name}_embeddings.weight", rows, WIDTH)

    x = table("word", 8)[ids] + table("position", 16)[: len(ids)]
    x = norm(x + table("token_type", 2)[0], "embeddings")
    for layer in "encoder.layer.0", "encoder.layer.1":
        q, k, v = (
            by_head(linear(x, f"{layer}.attention.self.{part}", WIDTH))
            for part in ("query", "key", "value")
        )
        y = F.scaled_dot_product_attention(q, k, v).transpose(0, 1).flatten(1)
        y = linear(y, f"{layer}.attention.output.dense", WIDTH)
        x = norm(x + y, f"{layer}.attention.output")
        y = F.gelu(linear(x, f"{layer}.intermediate.dense", 48))
        x = norm(x + linear(y, f"{layer}.output.dense", WIDTH), f"{layer}.output")
    return F.normalize(x.mean(0), dim=0)


def bert() -> dict[str, object]:
    pieces = ["[UNK]", "[CLS]", "[SEP]", "a", "b", "c", "d", "e"]
    generator = np.random.default_rng(0)
    # Several batches' worth, of which the longest are cut to ten words.
    rows = [list(generator.integers(3, 8, 1 + i % 12)) for i in range(70)]
    Path("lines").write_text("\n".join(" ".join(pieces[i] for i in r) for r in rows))
    sought = bert_vector([1, 3, 4, 2])
    cosines = [bert_vector([1, *row[:10], 2]) @ sought for row in rows]
    config = {
        "model_type": "bert",
        "vocab_size": 8,
        "hidden_size": WIDTH,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": 16,
        "type_vocab_size": 2,
    }
    tokenizer = {
        "normalizer": {"type": "BertNormalizer"}
        | dict.fromkeys(["clean_text", "handle_chinese_chars", "lowercase"], True),
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [
                {"SpecialToken": {"id": "[CLS]"}},
                {"Sequence": {"id": "A"}},
                {"SpecialToken": {"id": "[SEP]"}},
            ],
            "special_tokens": {"[CLS]": {"ids": [1]}, "[SEP]": {"ids": [2]}},
        },
        "model": {
            "type": "WordPiece",
            "vocab": {piece: i for i, piece in enumerate(pieces)},
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }
    files = {
        "config": config,
        "tokenizer": tokenizer,
        "modules": [{"type": "sentence_transformers.models.Pooling"}],
        "1_Pooling/config": {"pooling_mode_mean_tokens": True},
        "sentence_bert_config": {"max_seq_length": 12},
    }
    publish("bert", torch.float32, dict(files))
    return {"cosines": cosines}


def resnet_logits(x: Tensor) -> Tensor:
    def conv(x: Tensor, name: str, norm: str, n: int, size: int, step: int) -> Tensor:
        w = weight(f"{name}.weight", n, x.shape[1], size, size)
        return F.batch_norm(
            F.conv2d(x, w, None, step, size // 2),
            weight(f"{norm}.running_mean", n),
            weight(f"{norm}.running_var", n, mean=1),
            weight(f"{norm}.weight", n, mean=1),
            weight(f"{norm}.bias", n),
        )

    x = F.max_pool2d(conv(x, "conv1", "bn1", 4, 7, 2).relu(), 3, 2, 1)
    for i in range(8):
        block, n = f"layer{1 + i // 2}.{i % 2}", 4 << i // 2
        step = n // x.shape[1]
        y = conv(x, f"{block}.conv1", f"{block}.bn1", n, 3, step).relu()
        y = conv(y, f"{block}.conv2", f"{block}.bn2", n, 3, 1)
        if step == 2:
            x = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", n, 1, 2)
        x = (x + y).relu()
    return linear(x.mean((2, 3)), "fc", 10)


def resnet() -> dict[str, object]:
    pixels = np.random.default_rng(0).integers(0, 256, (50, 75, 3), np.uint8)
    Image.fromarray(pixels).save("photograph.jpg")
    picture = Image.open("photograph.jpg").resize((60, 40), Image.Resampling.BICUBIC)
    middle = torch.tensor(np.array(picture)[4:36, 14:46]) / 255
    mean, std = [0.4, 0.5, 0.6], [0.3, 0.2, 0.1]
    x = (middle - torch.tensor(mean)) / torch.tensor(std)
    probabilities = resnet_logits(x.permute(2, 0, 1)[None])[0].softmax(0)
    config = {
        "architecture": "resnet18",
        "num_classes": 10,
        "num_features": 32,
        "pretrained_cfg": {
            "input_size": [3, 32, 32],
            "interpolation": "bicubic",
            "crop_pct": 0.8,
            "mean": mean,
            "std": std,
        },
    }
    publish("resnet", torch.float32, {"config": config})
    return {"probabilities": probabilities}


torch.manual_seed(0)
results = llama() | bert() | resnet()
arrays = {name: np.asarray(x) for name, x in results.items()}
np.savez("expected", allow_pickle=False, **arrays)
