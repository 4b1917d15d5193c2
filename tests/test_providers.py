"""Remote embedders, rerankers and the summarizer, each against a server that holds it to the provider's rules."""

# ruff: noqa: F811

import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from email.utils import formatdate

import pytest
from providers import KEY, Provider, Reply, over_the_limit, overlap, vector
from remote_models import TEXTS, assert_right, each, embed, embedder, failure, provider, short_pauses  # noqa: F401
from support import until

from freshdex.core.settings import RerankSettings, SummarySettings
from freshdex.models import endpoint, open_reranker, remote
from freshdex.models.summaries import Summarizer

EMBEDDERS = ["openai", "voyage", "ollama"]
RERANKERS = ["voyage", "cohere", "tei"]


@each(EMBEDDERS)
def test_a_batch_is_one_request_and_keeps_its_order(provider):
    with closing(embedder(provider)) as model:
        model.load(download=True)
        assert provider.requests == []
        assert_right(embed(model, TEXTS), TEXTS)
    assert len(provider.requests) == 1
    assert model.tokens_sent == provider.tokens
    assert (model.batch_size, model.concurrency) == (100, {"openai": 8, "voyage": 40, "ollama": 4}[provider.kind])


@each(EMBEDDERS)
def test_empty_huge_and_unencodable_inputs_cause_no_rejection(provider):
    found = embed(embedder(provider), ["", " \n", "caf\udce9", "語" * 200_000, *["word " * 4000] * 80])
    assert [at for at, each in found.items() if each is None] == [0, 1]
    assert len(found) == 84
    assert sum(len(request.body["input"]) for request in provider.requests) == len(provider.inputs) == 82


@each(EMBEDDERS)
def test_dimensions_are_asked_for(provider):
    assert embedder(provider, dimensions=16).embed_query("x").shape == (16,)


def test_an_imitator_may_ignore_dimensions_and_base64(provider):
    provider.plain = True
    model = embedder(provider, dimensions=16)
    assert_right(embed(model, TEXTS), TEXTS)
    assert model.tokens_sent >= provider.tokens


def test_queries_are_marked_as_queries():
    with Provider("voyage") as voyage, Provider("ollama") as ollama, Provider("openai") as openai:
        custom = embedder(openai, query_prefix="q: ", document_prefix="d: ")
        for model in (embedder(voyage), embedder(ollama, model=""), custom):
            model.embed_query("a")
            embed(model, ["b"])
    assert [request.body["input_type"] for request in voyage.requests] == ["query", "document"]
    assert ollama.inputs == ["search_query: a", "search_document: b"]
    assert openai.inputs == ["q: a", "d: b"]


def test_the_name_changes_exactly_when_the_vectors_would(provider):
    changes = [{}, {"model": "n"}, {"dimensions": 8}, {"document_prefix": "d"}, {"base_url": provider.url + "2"}]
    names = [embedder(provider, **change).name for change in [*changes, {"provider": "voyage"}]]
    assert len(set(names)) == len(names)
    with_secrets = provider.url.replace("//", "//user:secret@") + "/?key=secret"
    for change in ({"api_key": "k"}, {"batch_size": 3}, {"query_prefix": "q"}, {"base_url": with_secrets}):
        assert embedder(provider, **change).name == names[0]


@pytest.mark.parametrize("cap", [1, 32])
def test_a_servers_own_cap_is_found_once(provider, cap):
    provider.max_inputs = cap
    model = embedder(provider)
    assert_right(embed(model, TEXTS), TEXTS)
    provider.requests.clear()
    embed(model, TEXTS)
    assert [len(request.body["input"]) for request in provider.requests] == ([1] * 100 if cap == 1 else [25] * 4)


@each(EMBEDDERS)
@pytest.mark.parametrize("fault", [Reply(400), Reply(500), "nan", "short"], ids=str)
def test_one_bad_input_is_set_aside_and_batches_stay_large(provider, fault):
    provider.fault = lambda body: fault if TEXTS[41] in body["input"] else None
    model = embedder(provider)
    assert_right(embed(model, TEXTS), TEXTS, refused=[41])
    provider.requests.clear()
    embed(model, ["other"] * 100)
    assert len(provider.requests) == 1


def test_an_input_too_long_for_the_model_is_shortened(provider):
    provider.max_tokens = 100
    found = embed(embedder(provider), ["short", "long " * 300])
    assert found[1] @ vector("long", "m") > 0.9


@each(EMBEDDERS)
@pytest.mark.parametrize(
    "fault",
    [
        Reply(400),
        Reply(404),
        Reply(500),
        Reply(503),
        Reply(200, b"<html>"),
        Reply(200, {}),
        "drop",
        "nan",
        "zeros",
        "short",
    ],
    ids=str,
)
def test_a_fault_that_hits_every_input_sets_none_aside(provider, fault):
    provider.fault = lambda body: fault
    model, found = embedder(provider), {}
    assert "127.0.0.1" in failure(embed, model, TEXTS, found)
    assert found == {}
    assert len(provider.requests) < 12
    failure(model.embed_query, "x")


@pytest.mark.parametrize("row", [[], None, 3, "!", ["a"], [[1.0]], [None], [1e300], [10**400], {"a": 1}], ids=range(10))
def test_a_malformed_vector_is_a_fault(provider, row):
    provider.fault = lambda body: Reply(200, {"data": [{"index": 0, "embedding": row}]})
    failure(embedder(provider).embed_query, "x")


@pytest.mark.parametrize("fault", [Reply(400), Reply(429), Reply(500), Reply(503), "drop", "nan", "short"], ids=str)
@pytest.mark.parametrize("size", [1, 100])
def test_a_passing_fault_loses_nothing(provider, fault, size):
    provider.faults.append(fault)
    assert_right(embed(embedder(provider), TEXTS[:size]), TEXTS[:size])


def test_a_changed_dimension_stops_the_run_and_keeps_finished_work(provider):
    provider.faults.extend([None, "wider", "wider"])
    model, found = embedder(provider, batch_size=50), {}
    assert "65 dimensions, not 64" in failure(embed, model, TEXTS, found)
    assert_right(found, TEXTS[:50])
    assert "dimensions" in failure(model.embed_query, "x")


@pytest.mark.parametrize("form", ["milliseconds", "seconds", "date"])
def test_retry_after_is_honoured(provider, form):
    due = int(time.time()) + 2 if form == "date" else time.time() + 0.3
    header = {"retry-after-ms": 300} if form == "milliseconds" else {"retry-after": 0.3}
    provider.faults.append(
        Reply(429, headers={"retry-after": formatdate(due, usegmt=True)} if form == "date" else header)
    )
    assert_right(embed(embedder(provider), TEXTS), TEXTS)
    assert time.time() >= due
    assert len(provider.requests) == 2


@pytest.mark.parametrize(
    "reply", [Reply(429, headers={"retry-after": 86400}), Reply(429, {"error": {"code": "insufficient_quota"}})]
)
def test_a_spent_quota_is_not_retried(provider, reply):
    provider.fault = lambda body: reply
    assert "429" in failure(embed, embedder(provider), TEXTS)
    assert len(provider.requests) == 1


def test_a_request_that_alone_is_over_the_rate_limit_is_split(provider):
    provider.minute_tokens = 300
    model = embedder(provider)
    assert_right(embed(model, TEXTS), TEXTS)
    assert [len(request.body["input"]) for request in provider.requests] == [100, 50, 25, 25, 25, 25]
    assert embed(model, ["long " * 1000])[0] @ vector("long", "m") > 0.9


def test_a_rate_limit_that_nothing_fits_sets_no_input_aside(provider):
    provider.minute_tokens, found = 1, {}
    assert "Raise the account's rate limit" in failure(embed, embedder(provider), TEXTS, found)
    assert found == {}


def test_an_ordinary_rate_limit_is_waited_out_with_the_batch_whole(provider):
    provider.faults.extend([over_the_limit("Rate limit reached for m", 3000, 1000)] * 5)
    assert_right(embed(embedder(provider), TEXTS), TEXTS)
    assert [len(request.body["input"]) for request in provider.requests] == [100] * 6


@pytest.mark.parametrize("fault", ["hang", "trickle", Reply(429, headers={"retry-after": 100})], ids=str)
def test_stop_ends_a_wait(provider, fault):
    provider.faults.append(fault)
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(embed, embedder(provider), TEXTS, None, stop)
        until(lambda: provider.requests)
        stop.set()
        assert run.result(timeout=15) == {}


def test_stop_keeps_a_reply_that_is_on_its_way(provider, monkeypatch):
    monkeypatch.setattr(endpoint, "GRACE_SECONDS", 30)
    stop = threading.Event()
    provider.latency, provider.fault = 0.2, lambda body: stop.set()
    assert_right(embed(embedder(provider, batch_size=50), TEXTS, stop=stop), TEXTS[:50])


@pytest.mark.parametrize("fault", ["hang", "trickle"])
def test_a_server_that_never_finishes_is_given_up_on(provider, fault, monkeypatch):
    monkeypatch.setattr(remote, "QUERY_SECONDS", 0.1)
    monkeypatch.setattr(remote, "BATCH_SECONDS", 0.1)
    provider.fault = lambda body: fault
    model, found = embedder(provider), {}
    assert "did not answer" in failure(model.embed_query, "x")
    assert "did not answer" in failure(embed, model, TEXTS, found)
    assert found == {}


def test_a_server_that_is_not_running_is_named(provider):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        model = embedder(provider, base_url=f"http://127.0.0.1:{unused.getsockname()[1]}")
        assert "Cannot reach 127.0.0.1" in failure(embed, model, TEXTS)


def test_a_bad_key_stops_at_once(provider):
    provider.key = "another"
    assert "embedding.api_key" in failure(embed, embedder(provider, api_key=KEY), TEXTS)
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (
            {"message": f"Project of {KEY} does not have access to model `big-one`", "code": "model_not_found"},
            "use the model big-one (HTTP 403). Allow it in the key's project or account, or set embedding.model",
        ),
        ({"message": "Not supported", "code": "unsupported_country_region_territory"}, "country or region"),
        ({"message": f"Forbidden: {KEY[:5]}***{KEY[-4:]}"}, "embedding.api_key is valid and may use big-one"),
    ],
    ids=["model", "region", "other"],
)
def test_a_403_says_what_is_forbidden(provider, error, expected):
    provider.fault = lambda body: Reply(403, {"error": error})
    message = failure(embed, embedder(provider, model="big-one"), TEXTS)
    assert expected in message and KEY[-4:] not in message
    assert len(provider.requests) == 1


@pytest.mark.parametrize("status", [400, 401, 403, 404, 429, 500])
def test_an_echoed_key_reaches_no_message_or_log(provider, status, caplog):
    caplog.set_level(logging.DEBUG)
    provider.fault = lambda body: Reply(status, f"\x1b[2J bad 'Bearer {KEY}' or {KEY[:21]}...")
    assert "\x1b" not in failure(embed, embedder(provider), ["x"])
    assert KEY[8:20] not in caplog.text


def test_a_pasted_key_is_trimmed_or_refused(provider):
    assert embedder(provider, api_key=f" {KEY}\r\n").embed_query("x").shape == (64,)
    for key in (f"{KEY}\nX-Other: 1", f"“{KEY}”"):
        assert "Copy it again" in failure(embedder(provider, api_key=key).embed_query, "x")
    assert len(provider.requests) == 1


@each(["openai", "voyage"])
def test_the_usual_variable_goes_only_to_the_providers_own_site(provider, monkeypatch):
    variable = f"{provider.kind.upper()}_API_KEY"
    monkeypatch.setitem(endpoint.SITES, provider.kind, endpoint.SITES[provider.kind]._replace(url=provider.url))
    monkeypatch.delenv(variable, raising=False)
    assert variable in failure(embedder(provider, base_url="", api_key="").embed_query, "x")
    assert provider.requests == []
    monkeypatch.setenv(variable, KEY)
    embedder(provider, base_url="", api_key="").embed_query("x")
    with Provider(provider.kind, key="") as other:
        embedder(other).embed_query("x")
    assert "authorization" not in other.requests[0].headers


def reranker(provider, **more):
    return open_reranker(RerankSettings(**provider.settings("rerank", **more)))


@each(RERANKERS)
def test_reranking_scores_every_text_in_order(provider):
    texts = [*TEXTS, "", "handler " * 100_000]
    with closing(reranker(provider)) as model:
        assert model.rerank("handler 41 287", texts) == [overlap("handler 41 287", text) for text in texts]
        assert model.rerank("handler", []) == []


def test_raw_logits_are_brought_between_0_and_1():
    with Provider("cohere") as provider:
        provider.score = lambda query, text: float(text)
        assert reranker(provider).rerank("q", ["-9000", "0", "9000"]) == pytest.approx([0, 0.5, 1])


@each(RERANKERS)
@pytest.mark.parametrize("fault", [Reply(429), Reply(200, b"[]"), "hang", "short", "nan"], ids=str)
def test_a_failed_rerank_is_an_error_and_is_not_retried(provider, fault):
    provider.fault = lambda body: fault
    failure(reranker(provider, timeout_seconds=0.2 if fault == "hang" else 30).rerank, "q", TEXTS[:10])
    assert until(lambda: len(provider.requests)) == 1


def summarize(provider, text, stop=None):
    with closing(Summarizer(SummarySettings(**provider.settings("summaries")))) as summarizer:
        return summarizer.summarize(text, "python", stop or threading.Event())


def test_a_summary_is_one_short_clean_paragraph(provider):
    provider.summary = lambda text: "<think>hm</think>\n Signs\x1b cookies.\n\nChecks them."
    assert summarize(provider, "def sign(): ...") == "Signs cookies. Checks them."
    assert "def sign" in provider.summarized[0]
    provider.summary = lambda text: "word " * 5000
    assert 500 < len(summarize(provider, "x")) <= 600


@pytest.mark.parametrize("limit", ["max_tokens", "minute_tokens"])
def test_a_long_file_is_cut_until_it_fits(provider, limit):
    setattr(provider, limit, 1000)
    assert summarize(provider, "x = 1\n" * 100_000).startswith("About")


def test_only_a_files_own_fault_gives_an_empty_summary(provider):
    provider.fault = lambda body: Reply(400) if "forbidden" in str(body) else None
    assert summarize(provider, "forbidden") == summarize(provider, "\n") == ""
    provider.fault = lambda body: Reply(400, "unknown model")
    assert "unknown model" in failure(summarize, provider, "x = 1")
    stop = threading.Event()
    stop.set()
    assert summarize(provider, "x = 1", stop) == ""
