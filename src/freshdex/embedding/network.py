"""An ONNX transformer and its tokenizer, run on the calling thread."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from freshdex.embedding.files import GRAPHS
from freshdex.model import FreshdexError


@contextmanager
def blaming(folder: Path) -> Iterator[None]:
    """Reports a failure as the model's. onnxruntime's errors share no base class below Exception."""
    try:
        yield
    except FreshdexError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        cure = "Replace its files, or choose another model."
        raise FreshdexError("provider", f"The model in {folder} cannot be used: {cause}. {cure}") from error


def open_tokenizer(folder: Path) -> tokenizers.CompiledTokenizer:
    return tokenizers.Tokenizer.from_file(folder / "tokenizer.json").compile()


class Network:
    def __init__(self, folder: Path) -> None:
        graph = next((folder / name for name in GRAPHS if (folder / name).is_file()), None)
        if graph is None:
            raise FreshdexError("provider", f"{folder} holds no model.onnx. Export the model to ONNX.")
        self.folder = folder
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when it is imported
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # With no pool of its own nothing spins, and a call has the priority of the thread that makes it.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for each length of text, and gains nothing
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
        self._tokenizer = open_tokenizer(folder)
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = ["sentence_embedding" if "sentence_embedding" in outputs else outputs[0]]

    def run(self, text: str | tuple[str, str], limit: int) -> NDArray[np.float32]:
        """The output for one text or pair, cut to `limit` tokens.

        Never a batch: a quantized model scales its activations over the whole batch, so that a vector would depend on
        its neighbours.
        """
        encoded = self._tokenizer.encode(text, padding=None, truncation=tokenizers.Truncation(limit))
        rows: dict[str, Any] = {
            "input_ids": encoded.ids,
            "attention_mask": encoded.attention_mask,
            "token_type_ids": encoded.type_ids,
            "position_ids": range(len(encoded)),
        }
        feed = {name: np.array([rows[name]], np.int64) for name in self._inputs if name in rows}
        return np.asarray(self._session.run(self._output, feed)[0][0], np.float32)
