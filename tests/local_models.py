"""Tiny local models whose vectors can be worked out by hand, and ways to open them."""

import json
import os
import subprocess
import sys

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from freshdex.core.settings import EmbeddingSettings
from freshdex.models import open_embedder

WORDS = ["[UNK]", "[CLS]", "[SEP]", "query", "passage", "cookie", "sign", "matrix"]
ONE_HOT = np.eye(len(WORDS), dtype=np.float32)


def tokenizer():
    processor = {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]}
    model = {"type": "WordLevel", "vocab": {word: at for at, word in enumerate(WORDS)}, "unk_token": "[UNK]"}
    parts = {"pre_tokenizer": {"type": "Whitespace"}, "post_processor": processor, "model": model}
    return json.dumps({"version": "1.0", "added_tokens": []} | parts)


def graph(table=ONE_HOT, summed_as=None):
    """Looks each token up in `table`; with `summed_as`, also gives their sum under that name."""
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])]
    if summed_as:
        nodes.append(helper.make_node("ReduceSum", ["last_hidden_state"], [summed_as], axes=[1], keepdims=0))
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["b", "s"]) for name in ("input_ids", "attention_mask")
    ]
    output = helper.make_tensor_value_info(summed_as or "last_hidden_state", TensorProto.FLOAT, None)
    body = helper.make_graph(nodes, "tiny", inputs, [output], [numpy_helper.from_array(table, "table")])
    return helper.make_model(body, ir_version=8, opset_imports=[helper.make_opsetid("", 11)]).SerializeToString()


def prompts_file(**prompts):
    return {"config_sentence_transformers.json": json.dumps({"prompts": prompts})}


def encoder_files(**options):
    return {"tokenizer.json": tokenizer(), "onnx/model.onnx": graph(**options)}


def static_files(**tensors):
    header, data = {"__metadata__": {}}, b""
    for name, each in tensors.items():
        kind = f"{each.dtype.kind.upper()}{each.itemsize * 8}"
        header[name] = {"dtype": kind, "shape": each.shape, "data_offsets": [len(data), len(data) + each.nbytes]}
        data += each.tobytes()
    text = json.dumps(header).encode()
    weights = len(text).to_bytes(8, "little") + text + data
    return {"tokenizer.json": tokenizer(), "config.json": '{"model_type": "model2vec"}', "model.safetensors": weights}


def embedder(model="", **more):
    return open_embedder(EmbeddingSettings(model=str(model), **more))


def python(code, **environment):
    prelude = "from freshdex.core.settings import *\nfrom freshdex.models import *\n"
    command = [sys.executable, "-c", prelude + code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=100)
