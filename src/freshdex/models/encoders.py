"""The two kinds of local model, each turning a text and a token limit into a vector of any length."""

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
from freshdex.models.base import Vector
from freshdex.models.files import STATIC_WEIGHTS_FILE, is_static, read_json
from freshdex.models.network import OnnxModel, count_tokens, open_tokenizer

TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
STATIC_TOKENS = 512  # a table lookup is so cheap that it reads all that Model2Vec itself would
POOLINGS: dict[str, Callable[[Any], Vector]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}
_NUMPY_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I8": "i1"}


@dataclass(frozen=True)
class Encoder:
    encode: Callable[[str, int], Vector]
    count_tokens: Callable[[str], int]
    guessed_pooling: bool = False
    token_limit: int = 0  # if set, it replaces the caller's limit

    def __call__(self, text: str, limit: int, prefix: str = "") -> Vector:
        """The prefix does not count against the limit."""
        return self.encode(prefix + text, (self.token_limit or limit) + self.count_tokens(prefix))


def open_encoder(folder: Path, pooling: str = "auto") -> Encoder:
    if not is_static(folder):
        return _open_transformer(folder, pooling)
    if pooling not in ("auto", "mean"):
        raise _built_in_pooling_error(folder)
    return _open_static(folder)


def _open_transformer(folder: Path, pooling: str) -> Encoder:
    model = OnnxModel(folder) if pooling == "auto" else OnnxModel(folder, TOKEN_OUTPUTS)
    count = partial(count_tokens, model.tokenizer)
    if model.run("text", 8).ndim == 1:  # the graph does its own pooling
        if pooling != "auto":
            raise _built_in_pooling_error(folder)
        return Encoder(model.run, count)

    mode = _configured_pooling(folder) if pooling == "auto" else pooling
    if "Dense" in str(read_json(folder, "modules.json")) or (pool := POOLINGS.get(mode or "mean")) is None:
        cure = "Export it with its pooling in the graph, and leave embedding.pooling at auto."
        raise FreshdexError("provider", f"The model in {folder} pools in a way that freshdex lacks. {cure}")
    return Encoder(lambda text, limit: pool(model.run(text, limit)), count, guessed_pooling=not mode)


def _configured_pooling(folder: Path) -> str:
    config = read_json(folder, "1_Pooling/config.json")
    flags = [key.removeprefix("pooling_mode_") for key, enabled in config.items() if "pooling_mode_" in key and enabled]
    return config.get("pooling_mode") or "+".join(flag.removesuffix("_tokens").removesuffix("_token") for flag in flags)


def _built_in_pooling_error(folder: Path) -> FreshdexError:
    return FreshdexError("provider", f"The model in {folder} does its own pooling. Set embedding.pooling to auto.")


def _open_static(folder: Path) -> Encoder:
    tokenizer, tensors = open_tokenizer(folder), _map_tensors(folder / STATIC_WEIGHTS_FILE)
    table = tensors["embeddings" if "embeddings" in tensors else "embedding.weight"]
    weights, row_of_token = (
        tensors.get("weights"),
        tensors.get("mapping"),
    )  # a model with a clustered vocabulary has these
    unknown_ids = {tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>")}

    def encode(text: str, limit: int) -> Vector:
        truncation = tokenizers.Truncation(limit)
        encoded = tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=truncation)
        ids = np.array([token for token in encoded.ids if token not in unknown_ids], np.intp)
        vectors = table[ids if row_of_token is None else row_of_token[ids]].astype(np.float32)
        return np.asarray(vectors.sum(axis=0) if weights is None else weights[ids] @ vectors, np.float32)

    return Encoder(encode, partial(count_tokens, tokenizer), token_limit=STATIC_TOKENS)


def _map_tensors(path: Path) -> dict[str, NDArray[Any]]:
    """A safetensors file's arrays. Mapped, so that only the rows in use take memory."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    return {
        name: data[start:][slice(*spec["data_offsets"])].view(_NUMPY_TYPES[spec["dtype"]]).reshape(spec["shape"])
        for name, spec in json.loads(data[8:start].tobytes()).items()
        if name != "__metadata__"
    }
