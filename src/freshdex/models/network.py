"""An ONNX transformer and its tokenizer, run on the calling thread."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from freshdex.core.errors import FreshdexError
from freshdex.models.files import ONNX_FILES, read_json

_CACHE_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def open_tokenizer(folder: Path) -> tokenizers.CompiledTokenizer:
    return tokenizers.Tokenizer.from_file(folder / "tokenizer.json").compile()


def count_tokens(tokenizer: tokenizers.CompiledTokenizer, text: str) -> int:
    return len(tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None)) if text else 0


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

        self.tokenizer = open_tokenizer(folder)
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
