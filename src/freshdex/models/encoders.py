"""The two kinds of local model, each turning a text and a token limit into a vector of any length."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from freshdex.core.errors import FreshdexError
from freshdex.models import Vector
from freshdex.models.files import TABLE, describe, is_static
from freshdex.models.network import Network, count_tokens, open_tokenizer

TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
STATIC_TOKENS = 512  # a table lookup is so cheap that it reads all that Model2Vec itself would
POOLINGS: dict[str, Callable[[Any], Vector]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}
_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I8": "i1"}


@dataclass(frozen=True)
class Encoder:
    encode: Callable[[str, int], Vector]
    count_tokens: Callable[[str], int]
    guessed_pooling: bool = False
    own_limit: int = 0  # in place of the caller's

    def __call__(self, text: str, limit: int, prefix: str = "") -> Vector:
        """The prefix does not count against the limit."""
        return self.encode(prefix + text, (self.own_limit or limit) + self.count_tokens(prefix))


def open_encoder(folder: Path, pooling: str = "auto") -> Encoder:
    if not is_static(folder):
        return _transformer(folder, pooling)
    if pooling not in ("auto", "mean"):
        raise _own_pooling(folder)
    return _static(folder)


def _transformer(folder: Path, pooling: str) -> Encoder:
    network = Network(folder) if pooling == "auto" else Network(folder, TOKEN_OUTPUTS)
    count = partial(count_tokens, network.tokenizer)
    if network.run("text", 8).ndim == 1:  # the graph does its own pooling
        if pooling != "auto":
            raise _own_pooling(folder)
        return Encoder(network.run, count)

    mode = _stated_pooling(folder) if pooling == "auto" else pooling
    if "Dense" in str(describe(folder, "modules.json")) or (pool := POOLINGS.get(mode or "mean")) is None:
        cure = "Export it with its pooling in the graph, and leave embedding.pooling at auto."
        raise FreshdexError("provider", f"The model in {folder} pools in a way that freshdex lacks. {cure}")
    return Encoder(lambda text, limit: pool(network.run(text, limit)), count, guessed_pooling=not mode)


def _stated_pooling(folder: Path) -> str:
    config = describe(folder, "1_Pooling/config.json")
    flags = [key.removeprefix("pooling_mode_") for key, on in config.items() if "pooling_mode_" in key and on]
    return config.get("pooling_mode") or "+".join(flag.removesuffix("_tokens").removesuffix("_token") for flag in flags)


def _own_pooling(folder: Path) -> FreshdexError:
    return FreshdexError("provider", f"The model in {folder} does its own pooling. Set embedding.pooling to auto.")


def _static(folder: Path) -> Encoder:
    tokenizer, tensors = open_tokenizer(folder), _map_tensors(folder / TABLE)
    table = tensors["embeddings" if "embeddings" in tensors else "embedding.weight"]
    weights, rows = tensors.get("weights"), tensors.get("mapping")  # a model with a clustered vocabulary has these
    unknown = {tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>")}

    def encode(text: str, limit: int) -> Vector:
        truncation = tokenizers.Truncation(limit)
        found = tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=truncation)
        ids = np.array([token for token in found.ids if token not in unknown], np.intp)
        vectors = table[ids if rows is None else rows[ids]].astype(np.float32)
        return np.asarray(vectors.sum(axis=0) if weights is None else weights[ids] @ vectors, np.float32)

    return Encoder(encode, partial(count_tokens, tokenizer), own_limit=STATIC_TOKENS)


def _map_tensors(path: Path) -> dict[str, NDArray[Any]]:
    """A safetensors file's arrays. Mapped, so that only the rows in use take memory."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    return {
        name: data[start:][slice(*spec["data_offsets"])].view(_TYPES[spec["dtype"]]).reshape(spec["shape"])
        for name, spec in json.loads(data[8:start].tobytes()).items()
        if name != "__metadata__"
    }
