"""The two kinds of local model, each as a function from a text and a token limit to a vector of any length."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from freshdex.embedding import Vector
from freshdex.embedding.files import TABLE, describe, is_static
from freshdex.embedding.network import Network, open_tokenizer
from freshdex.model import FreshdexError

Encoder = Callable[[str, int], Vector]

STATIC_TOKENS = 512  # a table lookup is so cheap that it reads all that Model2Vec itself would
POOLINGS: dict[str, Callable[[Any], Vector]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}
_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I8": "i1"}


def open_encoder(folder: Path) -> Encoder:
    return _static(folder) if is_static(folder) else _transformer(folder)


def _transformer(folder: Path) -> Encoder:
    network = Network(folder)
    if network.run("text", 8).ndim == 1:  # the graph does its own pooling
        return network.run
    config = describe(folder, "1_Pooling/config.json")
    flags = [key.removeprefix("pooling_mode_") for key, on in config.items() if "pooling_mode_" in key and on]
    mode = config.get("pooling_mode") or "+".join(flag.removesuffix("_tokens").removesuffix("_token") for flag in flags)
    if "Dense" in str(describe(folder, "modules.json")) or (pool := POOLINGS.get(mode or "mean")) is None:
        message = f"The model in {folder} pools in a way that freshdex lacks. Export it with its pooling in the graph."
        raise FreshdexError("provider", message)
    return lambda text, limit: pool(network.run(text, limit))


def _static(folder: Path) -> Encoder:
    tokenizer, tensors = open_tokenizer(folder), _map_tensors(folder / TABLE)
    table = tensors["embeddings" if "embeddings" in tensors else "embedding.weight"]
    weights, rows = tensors.get("weights"), tensors.get("mapping")  # a model with a clustered vocabulary has these
    unknown = {tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>")}
    truncation = tokenizers.Truncation(STATIC_TOKENS)

    def encode(text: str, limit: int) -> Vector:
        found = tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=truncation)
        ids = np.array([each for each in found.ids if each not in unknown], np.intp)
        vectors = table[ids if rows is None else rows[ids]].astype(np.float32)
        return np.asarray(vectors.sum(axis=0) if weights is None else weights[ids] @ vectors, np.float32)

    return encode


def _map_tensors(path: Path) -> dict[str, NDArray[Any]]:
    """A safetensors file's arrays. Mapped, so that only the rows in use take memory."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    return {
        name: data[start:][slice(*spec["data_offsets"])].view(_TYPES[spec["dtype"]]).reshape(spec["shape"])
        for name, spec in json.loads(data[8:start].tobytes()).items()
        if name != "__metadata__"
    }
