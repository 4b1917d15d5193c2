"""Local models: the real default, and tiny ones whose vectors can be worked out by hand."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from local_models import ONE_HOT, WORDS, embedder, encoder_files, graph, prompts_file, python, static_files, tokenizer
from onnx import TensorProto, helper, numpy_helper
from support import write

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import RerankSettings
from freshdex.models import files, local, open_reranker


def with_outputs(*names):
    """A graph that gives the tokens' sum first, and then these."""
    model = onnx.load_from_string(graph(summed_as="sentence_embedding"))
    model.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names)
    return model.SerializeToString()


def decoder_graph(kind, width):
    """As an exported decoder does, it puts the tokens after the earlier ones in its cache, and gives them all."""
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["new"]),
        helper.make_node("Cast", ["past_key_values.0.key"], ["cache"], to=TensorProto.FLOAT),
        helper.make_node("Squeeze", ["cache"], ["earlier"], axes=[1]),
        helper.make_node("Concat", ["earlier", "new"], ["last_hidden_state"], axis=1),
    ]
    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["b", "s"]),
        helper.make_tensor_value_info("past_key_values.0.key", kind, ["b", 1, "past", width]),
        helper.make_tensor_value_info("past_key_values.0.value", kind, ["b", 1, "past", width]),
        helper.make_tensor_value_info("use_cache_branch", TensorProto.BOOL, [1]),
    ]
    output = helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, None)
    body = helper.make_graph(nodes, "tiny", inputs, [output], [numpy_helper.from_array(ONE_HOT, "table")])
    return helper.make_model(body, ir_version=8, opset_imports=[helper.make_opsetid("", 11)]).SerializeToString()


def embed(model, texts):
    found = {}
    model.embed(texts, lambda at, vectors: found.update(zip(at, vectors, strict=True)), threading.Event())
    return [found[at] for at in range(len(texts))]


def assert_bag(vector, text):
    expected = sum(ONE_HOT[WORDS.index(word)] for word in text.split())[: len(vector)]
    np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), atol=1e-6)


@pytest.fixture(scope="module")
def default():
    model = embedder()
    model.load(download=True)
    return model


def test_the_default_model_matches_by_meaning(default):
    texts = ["multiply two matrices", "verify the password of a user", "close the socket after a timeout"]
    vectors = np.array(embed(default, texts))
    assert (vectors.shape, vectors.dtype) == ((3, 384), np.float32)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    queries = ["linear algebra", "login authentication", "drop idle connections"]
    assert [(vectors @ default.embed_query(query)).argmax() for query in queries] == [0, 1, 2]


def test_a_vector_depends_on_neither_its_batch_nor_its_thread(default):
    texts = [f"parse the header {'and its value ' * n}" for n in range(6)]
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(lambda text: embed(default, [text])[0], texts))
    np.testing.assert_array_equal(embed(default, texts), alone)


def test_any_text_has_a_vector(default):
    assert all(each.shape == (384,) for each in embed(default, ["", "\0", "caf\udce9", "語" * 10**6, "[SEP]"]))


def test_opening_a_model_imports_nothing_heavy():
    run = python("""
import sys
for provider in ("local", "openai", "voyage", "ollama"):
    assert open_embedder(EmbeddingSettings(provider=provider, base_url="http://127.0.0.1:0")).name
open_reranker(RerankSettings(provider="local"))
print(sys.modules.keys() & {"numpy", "onnxruntime", "tokenizers", "huggingface_hub", "httpx2"})
""")
    assert run.stdout == "set()\n", run.stderr


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        (None, "[CLS] sign sign cookie [SEP]"),
        ({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": False}, "[CLS] sign sign cookie [SEP]"),
        ({"pooling_mode_mean_tokens": False, "pooling_mode_cls_token": True}, "[CLS]"),
        ({"pooling_mode_max_tokens": True}, "[CLS] sign cookie [SEP]"),
        ({"pooling_mode": "lasttoken"}, "[SEP]"),
    ],
)
def test_a_model_is_pooled_as_it_says(tmp_path, pooling, expected):
    write(tmp_path, encoder_files() | ({"1_Pooling/config.json": json.dumps(pooling)} if pooling else {}))
    assert_bag(embedder(tmp_path).embed_query("sign sign cookie"), expected)


def test_a_graph_may_pool_for_itself(tmp_path):
    write(
        tmp_path, encoder_files(summed_as="sentence_embedding") | {"1_Pooling/config.json": '{"pooling_mode": "cls"}'}
    )
    assert_bag(embedder(tmp_path).embed_query("sign"), "[CLS] sign [SEP]")


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"1_Pooling/config.json": '{"pooling_mode": "weightedmean"}'},
        {"onnx/model.onnx": with_outputs("last_hidden_state")},
    ],
    ids=["unstated", "stated", "in the graph"],
)
def test_the_pooling_setting_overrules_the_model_under_a_key_of_its_own(tmp_path, more):
    write(tmp_path, encoder_files() | more)
    bags = {"mean": "[CLS] sign sign [SEP]", "cls": "[CLS]", "max": "[CLS] sign [SEP]", "lasttoken": "[SEP]"}
    for pooling, bag in bags.items():
        model = embedder(tmp_path, pooling=pooling)
        assert_bag(model.embed_query("sign sign"), bag)
        assert_bag(embed(model, ["sign sign"])[0], bag)
        assert model.notes == ()
    assert len({embedder(tmp_path, pooling=pooling).name for pooling in ("auto", *bags)}) == 5


@pytest.mark.parametrize(
    "content",
    [encoder_files(summed_as="sentence_embedding"), static_files(embeddings=ONE_HOT)],
    ids=["graph", "static"],
)
def test_a_pooling_that_the_model_cannot_give_is_refused(tmp_path, content):
    with pytest.raises(FreshdexError, match=r"Set embedding\.pooling to auto"):
        embedder(write(tmp_path, content), pooling="cls").load(download=False)


@pytest.mark.parametrize(
    ("content", "guessed"),
    [
        (encoder_files(), True),
        (encoder_files() | {"1_Pooling/config.json": "{}"}, True),
        (encoder_files() | {"1_Pooling/config.json": '{"pooling_mode_mean_tokens": true}'}, False),
        (encoder_files(summed_as="sentence_embedding"), False),
        (static_files(embeddings=ONE_HOT), False),
    ],
    ids=range(5),
)
def test_a_guessed_pooling_gets_a_note(tmp_path, content, guessed):
    model = embedder(write(tmp_path, content))
    model.load(download=False)
    assert ["embedding.pooling" in note for note in model.notes] == ([True] if guessed else [])


def test_the_default_and_remote_models_have_no_note(default):
    assert default.notes == embedder(provider="ollama").notes == ()


@pytest.mark.parametrize(
    ("kind", "width"), [(TensorProto.FLOAT, 8), (TensorProto.FLOAT16, 8), (TensorProto.FLOAT, "open")]
)
def test_a_decoder_is_given_an_empty_cache(tmp_path, kind, width):
    config = '{"hidden_size": 16, "num_attention_heads": 2}'
    write(tmp_path, {"tokenizer.json": tokenizer(), "model.onnx": decoder_graph(kind, width), "config.json": config})
    assert_bag(embedder(tmp_path).embed_query("sign cookie"), "[CLS] sign cookie [SEP]")
    assert_bag(embedder(tmp_path, pooling="cls").embed_query("sign"), "[CLS]")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_prefixes_come_from_the_settings_or_else_the_model(tmp_path, encoding):
    prompts = json.dumps({"prompts": {"query": "query ", "passage": "passage "}}).encode(encoding)
    write(tmp_path, encoder_files() | {"config_sentence_transformers.json": prompts})
    assert_bag(embedder(tmp_path).embed_query("sign"), "[CLS] query sign [SEP]")
    assert_bag(embed(embedder(tmp_path), ["sign"])[0], "[CLS] passage sign [SEP]")
    assert_bag(embed(embedder(tmp_path, document_prefix="cookie "), ["sign"])[0], "[CLS] cookie sign [SEP]")


def test_documents_and_queries_are_cut_at_their_own_limits(tmp_path):
    model = embedder(write(tmp_path, encoder_files()))
    assert_bag(embed(model, ["sign " * 500])[0], "[CLS] [SEP]" + " sign" * (local.DOCUMENT_TOKENS - 2))
    assert_bag(model.embed_query("sign " * 500), "[CLS] [SEP]" + " sign" * (local.QUERY_TOKENS - 2))


@pytest.mark.parametrize("own", [False, True], ids=["settings", "prompts file"])
def test_a_prefix_takes_none_of_the_texts_tokens(tmp_path, own):
    query, document = "query " * 200, "passage " * 40
    write(tmp_path, encoder_files() | (prompts_file(query=query, document=document) if own else {}))
    model = embedder(tmp_path) if own else embedder(tmp_path, query_prefix=query, document_prefix=document)
    assert_bag(embed(model, ["sign " * 500])[0], f"[CLS] [SEP] {document}" + "sign " * (local.DOCUMENT_TOKENS - 2))
    assert_bag(model.embed_query("sign " * 500), f"[CLS] [SEP] {query}" + "sign " * (local.QUERY_TOKENS - 2))


def test_a_prefix_takes_none_of_a_static_models_tokens(tmp_path):
    model = embedder(write(tmp_path, static_files(embeddings=ONE_HOT)), document_prefix="passage " * 300)
    assert_bag(embed(model, ["sign " * 600])[0], "passage " * 300 + "sign " * 512)


def test_the_longest_prefix_fits_the_default_model_and_a_longer_is_refused(default):
    longest = "word " * local.PREFIX_TOKENS
    model = embedder(query_prefix=longest, document_prefix=longest)
    assert not np.array_equal(*embed(model, ["multiply two matrices", "verify a password"]))
    assert model.embed_query("word " * 500).shape == (384,)
    with pytest.raises(FreshdexError, match=r"Set embedding\.query_prefix"):
        embedder(query_prefix=longest + "more").load(download=False)


def test_only_a_document_prefix_changes_a_stored_key(tmp_path):
    assert embedder().name == embedder(query_prefix="q").name == "local:Xenova/all-MiniLM-L6-v2:128"
    assert embedder(dimensions=8).name == "local:Xenova/all-MiniLM-L6-v2:128:8:''"
    assert embedder(document_prefix="d").name == "local:Xenova/all-MiniLM-L6-v2:128+:0:'d'"
    remote = embedder(provider="ollama", pooling="cls")
    assert remote.name == "ollama:nomic-embed-text@127.0.0.1:11434:0:'search_document: '"
    for prompts, ending in [({"query": "query "}, ":128"), ({"passage": "passage "}, ":128+:0:'passage '")]:
        write(tmp_path, encoder_files() | prompts_file(**prompts))
        assert embedder(tmp_path).name == f"local:{files.identity(str(tmp_path))}{ending}"


@pytest.mark.parametrize("content", ["{", '{"prompts": [1]}', '{"prompts": {"query": 1}}'])
def test_a_broken_prompts_file_fails_the_load_and_not_the_name(tmp_path, content):
    model = embedder(write(tmp_path, encoder_files() | {"config_sentence_transformers.json": content}))
    assert model.name
    with pytest.raises(FreshdexError, match="Replace the file"):
        model.load(download=False)


def test_dimensions_keep_the_first_few(tmp_path):
    vector = embedder(write(tmp_path, encoder_files()), dimensions=6).embed_query("cookie matrix")
    assert vector.shape == (6,)
    assert_bag(vector, "[CLS] cookie [SEP]")


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
def test_a_static_model_averages_the_words_it_knows(tmp_path, dtype):
    model = embedder(write(tmp_path, static_files(embeddings=ONE_HOT.astype(dtype))))
    known, unknown = embed(model, ["sign the cookie", "nothing known"])
    assert_bag(known, "sign cookie")
    assert unknown is None
    with pytest.raises(FreshdexError, match="knows no word"):
        model.embed_query("nothing")


def test_a_static_model_may_weigh_and_share_its_rows(tmp_path):
    tensors = {"weights": np.array([1, 1, 1, 1, 1, 2, 1, 1.0]), "mapping": np.array([0, 1, 2, 3, 4, 7, 6, 7])}
    model = embedder(write(tmp_path, static_files(embeddings=ONE_HOT, **tensors)))
    assert_bag(model.embed_query("sign cookie"), "sign matrix matrix")


def test_the_name_follows_a_folders_files(tmp_path):
    before = embedder(write(tmp_path, encoder_files()))
    assert embedder(tmp_path, batch_size=2, query_prefix="q").name == before.name
    others = [embedder(), embedder(tmp_path, dimensions=4), embedder(tmp_path, document_prefix="d")]
    others.append(embedder(write(tmp_path, encoder_files(table=ONE_HOT[:, :5]))))
    assert len({each.name for each in [before, *others]}) == 5
    with pytest.raises(FreshdexError, match="has changed"):
        before.load(download=False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({}, "no model.onnx"),
        ({"model.onnx": graph()}, "cannot be used"),
        (encoder_files() | {"onnx/model.onnx": graph()[:50]}, "cannot be used"),
        (encoder_files() | {"tokenizer.json": "{"}, "cannot be used"),
        (encoder_files() | {"config.json": "{"}, "config.json"),
        (encoder_files() | {"1_Pooling/config.json": '{"pooling_mode": "weightedmean"}'}, "pools"),
        (encoder_files() | {"modules.json": '[{"type": "sentence_transformers.models.Dense"}]'}, "pools"),
        (encoder_files(table=ONE_HOT * np.nan), "NaN"),
        (static_files(embeddings=ONE_HOT) | {"model.safetensors": b"\xff" * 20}, "cannot be used"),
        (static_files(embeddings=ONE_HOT[:2]), "cannot be used"),
    ],
    ids=range(10),
)
def test_a_broken_model_is_a_clear_error(tmp_path, content, cause):
    with pytest.raises(FreshdexError, match=cause):
        embed(embedder(write(tmp_path, content)), ["sign"])


@pytest.mark.parametrize("model", ["missing", "./model", "../a/b", "/no/such/folder", "a\0b"])
def test_a_model_is_a_hub_name_or_a_full_path(model):
    with pytest.raises(FreshdexError, match="full path"):
        embedder(model).load(download=True)


def test_a_cross_encoder_scores_each_pair(tmp_path):
    write(tmp_path, encoder_files(table=np.float32([[0], [0], [0], [0], [0], [2], [1], [-3]]), summed_as="logits"))
    reranker = open_reranker(RerankSettings("local", str(tmp_path)))
    scores = reranker.rerank("sign", ["matrix", "cookie", "", "matrix " * 10_000])
    assert scores == pytest.approx([*(1 / (1 + np.exp(-logit)) for logit in (-2, 3, 1)), 0])
    with pytest.raises(FreshdexError, match="timeout_seconds"):
        open_reranker(RerankSettings("local", str(tmp_path), timeout_seconds=1e-9)).rerank("sign", ["cookie"] * 1000)


def test_a_sentence_encoder_is_not_taken_for_a_reranker(tmp_path):
    with pytest.raises(FreshdexError, match="not a cross-encoder"):
        open_reranker(RerankSettings("local", str(write(tmp_path, encoder_files())))).rerank("sign", ["cookie"])
