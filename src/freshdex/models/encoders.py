"""Local models in memory: ONNX transformers and tables of token vectors. They run on the calling thread."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from freshdex.core.errors import FreshdexError
from freshdex.models.base import Vector
from freshdex.models.files import ONNX_FILES, STATIC_WEIGHTS_FILE, is_static, read_json

TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
STATIC_TOKENS = 512  # a table lookup is so cheap that it reads all that Model2Vec itself would
POOLINGS: dict[str, Callable[[Any], Vector]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}
_CACHE_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_NUMPY_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I8": "i1"}


class OnnxModel:
    def __init__(self, folder: Path, outputs: Sequence[str] = ("sentence_embedding",)) -> None:
        """`run` returns the first of `outputs` that the graph has, or else the graph's first."""
        graph = next((folder / name for name in ONNX_FILES if (folder / name).is_file()), None)
        if graph is None:
            raise FreshdexError("provider", f"{folder} holds no model.onnx. Export the model to ONNX.")
        self.folder = folder

        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when it is imported
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # With no thread pool, no thread spins, and a call has the priority of the thread that makes it.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for each length of text, and gains nothing
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])

        self.tokenizer = _open_tokenizer(folder)
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._empty_cache = _empty_cache(folder, self._session.get_inputs())
        available = [node.name for node in self._session.get_outputs()]
        self._output = [next((name for name in outputs if name in available), available[0])]

    def run(self, text: str | tuple[str, str], limit: int) -> NDArray[np.float32]:
        """The output for one text or pair, cut to `limit` tokens.

        Never a batch: a quantized model scales its activations over the whole batch, so that a vector would depend on
        its neighbours.
        """
        encoded = self.tokenizer.encode(text, padding=None, truncation=tokenizers.Truncation(limit))
        features: dict[str, Any] = {
            "input_ids": encoded.ids,
            "attention_mask": encoded.attention_mask,
            "token_type_ids": encoded.type_ids,
            "position_ids": range(len(encoded)),
        }
        inputs_by_name = {name: np.array([features[name]], np.int64) for name in self._inputs if name in features}
        return np.asarray(self._session.run(self._output, inputs_by_name | self._empty_cache)[0][0], np.float32)


def _empty_cache(folder: Path, inputs: Sequence[Any]) -> dict[str, NDArray[Any]]:
    """A decoder also takes the keys and values of earlier tokens. These inputs say that there were none."""
    inputs_by_name: dict[str, NDArray[Any]] = {}
    for node in inputs:
        if node.name == "use_cache_branch":
            inputs_by_name[node.name] = np.array([False])
        elif node.name.startswith("past_key_values"):
            _, heads, _, width = node.shape  # the others are the batch and the earlier tokens
            if not isinstance(width, int):  # some exporters leave it open
                config = read_json(folder, "config.json")
                width = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
            inputs_by_name[node.name] = np.zeros((1, heads, 0, width), _CACHE_TYPES[node.type])
    return inputs_by_name


@dataclass(frozen=True)
class Encoder:
    """Turns a text and a token limit into a vector of any length."""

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
    count = partial(_count_tokens, model.tokenizer)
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
    tokenizer, tensors = _open_tokenizer(folder), _map_tensors(folder / STATIC_WEIGHTS_FILE)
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

    return Encoder(encode, partial(_count_tokens, tokenizer), token_limit=STATIC_TOKENS)


def _open_tokenizer(folder: Path) -> tokenizers.CompiledTokenizer:
    return tokenizers.Tokenizer.from_file(folder / "tokenizer.json").compile()


def _count_tokens(tokenizer: tokenizers.CompiledTokenizer, text: str) -> int:
    return len(tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None)) if text else 0


def _map_tensors(path: Path) -> dict[str, NDArray[Any]]:
    """A safetensors file's arrays. Mapped, so that only the rows in use take memory."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    return {
        name: data[start:][slice(*spec["data_offsets"])].view(_NUMPY_TYPES[spec["dtype"]]).reshape(spec["shape"])
        for name, spec in json.loads(data[8:start].tobytes()).items()
        if name != "__metadata__"
    }
