"""What users see of providers: through the library and the command line, against servers on loopback."""

import json
import os
import subprocess
import sys
from collections import Counter

import pytest
from providers import KEY, Provider, Reply
from support import until, write

from freshdex import Index
from freshdex.core.settings import EmbeddingSettings
from freshdex.models import endpoint, open_embedder

FILES = {
    "cookies.py": "def sign_cookie(value, secret):\n    return hmac(secret, value)\n",
    "jar.py": "def store(jar, item):\n    jar.append(item)  # keeps a cookie on the shelf\n",
    "algebra.py": "def multiply_matrices(left, right):\n    return left @ right\n",
}
MANY = {f"m{n}.py": f"def handler_{n}(request):\n    return {n}\n" for n in range(60)}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(endpoint, "FIRST_PAUSE", 0.001)


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


@pytest.fixture(scope="module")
def cached_model():
    open_embedder(EmbeddingSettings()).load(download=True)


def build(repo):
    with Index(repo) as index:
        return index.index()


def search(repo, query, **options):
    with Index(repo) as index:
        return index.search(query, **options)


def paths(results):
    return [hit.path for hit in results.results]


def command(*args):
    return [sys.executable, "-m", "freshdex", *map(str, args), "--no-service"]


@pytest.mark.parametrize("kind", ["openai", "voyage", "ollama"])
def test_a_provider_gets_whole_chunks_and_serves_search(repo, monkeypatch, kind):
    with Provider(kind) as provider:
        provider.use(monkeypatch)
        status = build(write(repo, FILES))
        assert (status.vector_coverage, status.error, status.tokens_sent) == (1, None, provider.tokens)
        assert all(any(text.strip() in sent for sent in provider.inputs) for text in FILES.values())
        assert paths(search(repo, "multiply matrices", mode="semantic"))[0] == "algebra.py"
        assert provider.inputs[-1].endswith("multiply matrices")


def test_a_dry_run_estimates_and_sends_nothing(repo, provider, monkeypatch):
    provider.use(monkeypatch)
    run = subprocess.run(command("index", write(repo, MANY), "--dry-run"), capture_output=True, text=True, check=True)
    assert "60" in run.stdout
    assert "tokens" in run.stdout
    assert provider.requests == []


def test_a_killed_run_resends_only_what_was_in_flight(repo, provider, monkeypatch):
    provider.use(monkeypatch, batch_size=5, concurrency=2)
    provider.fault = lambda body: "hang" if len(provider.requests) > 6 else None
    with subprocess.Popen(command("index", write(repo, MANY)), stderr=subprocess.DEVNULL) as run:
        try:
            until(lambda: len(provider.requests) == 8)  # each thread has saved its last reply, and asked again
        finally:
            run.kill()
    in_flight = {text for request in provider.requests[6:] for text in request.body["input"]}
    provider.fault = lambda body: None
    assert build(repo).vector_coverage == 1
    sent = Counter(text for request in provider.requests for text in request.body["input"])
    assert len(sent) == 60
    assert {text for text, times in sent.items() if times > 1} == in_flight


def test_one_failure_in_three_loses_and_repeats_nothing(repo, provider, monkeypatch):
    provider.use(monkeypatch, batch_size=5)
    provider.fault = lambda body: Reply(503) if len(provider.requests) % 3 == 0 else None
    assert build(write(repo, MANY)).vector_coverage == 1
    assert len(provider.inputs) == len(set(provider.inputs)) == 60


def test_a_refused_chunk_is_reported_and_not_sent_again(repo, provider, monkeypatch):
    provider.use(monkeypatch)
    provider.fault = lambda body: Reply(400) if "hmac" in str(body) else None
    status = build(write(repo, FILES))
    assert status.error is None
    assert any("refused 1" in note for note in status.notes)
    provider.requests.clear()
    build(repo)
    assert provider.requests == []
    assert paths(search(repo, "sign cookie"))[0] == "cookies.py"


def test_a_bad_key_is_reported_and_kept_out_of_all_output(repo, home, provider, monkeypatch):
    provider.use(monkeypatch)
    provider.key = "another"
    run = subprocess.run(command("index", write(repo, FILES)), capture_output=True, text=True)
    assert run.returncode == 2
    assert "embedding.api_key" in run.stdout + run.stderr
    assert len(provider.requests) == 1
    assert KEY not in run.stdout + run.stderr
    assert not any(KEY.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert paths(search(repo, "sign cookie"))[0] == "cookies.py"


@pytest.mark.parametrize("fault", ["hang", Reply(503), "nan", "wider"], ids=str)
def test_a_query_whose_provider_fails_answers_from_keywords(repo, provider, monkeypatch, fault):
    provider.use(monkeypatch)
    build(write(repo, FILES))
    provider.fault = lambda body: fault
    results = search(repo, "where is the cookie signed")
    assert paths(results)[0] == "cookies.py"
    assert any("keyword" in note.lower() for note in results.notes)


def test_a_dimension_that_changes_between_runs_is_never_stored(repo, provider, monkeypatch):
    provider.use(monkeypatch)
    build(write(repo, FILES))
    provider.dimensions = 32
    status = build(write(repo, {"new.py": "def parse_header(line):\n    return line.split()\n"}))
    assert "dimensions" in status.error
    assert status.vector_coverage < 1
    provider.dimensions = 64
    assert build(repo).vector_coverage == 1
    assert paths(search(repo, "parse header", mode="semantic"))[0] == "new.py"


def test_changing_model_never_mixes_and_changing_back_is_free(repo, provider, monkeypatch):
    def ask():
        return search(repo, "multiply matrices", mode="semantic").results

    provider.use(monkeypatch, model="first")
    build(write(repo, FILES))
    before = ask()
    assert "multiply matrices" in provider.inputs

    provider.use(monkeypatch, model="second")
    meanwhile = search(repo, "multiply matrices")
    assert (paths(meanwhile)[0], meanwhile.vector_coverage) == ("algebra.py", 0)
    provider.inputs.clear()
    assert build(repo).vector_coverage == 1
    assert len(provider.inputs) == 3
    assert ask()[0].path == "algebra.py"

    provider.use(monkeypatch, model="first")
    provider.requests.clear()
    assert build(repo).vector_coverage == 1
    assert provider.requests == []
    assert ask() == before


@pytest.mark.parametrize("kind", ["voyage", "cohere", "tei"])
def test_a_reranker_sets_the_order_unless_it_fails(repo, monkeypatch, kind):
    first = paths(search(write(repo, FILES), "sign cookie"))
    assert first == ["cookies.py", "jar.py"]
    with Provider(kind) as provider:
        provider.use(monkeypatch, "rerank")
        provider.score = lambda query, text: 0.99 if "shelf" in text else 0.01
        assert paths(search(repo, "sign cookie", k=1)) == ["jar.py"]
        provider.use(monkeypatch, "rerank", timeout_seconds=0.2)
        for fault in (Reply(500), "hang"):
            provider.faults.append(fault)
            results = search(repo, "sign cookie")
            assert paths(results) == first
            assert any("rerank" in note.lower() for note in results.notes)


def test_summaries_are_searched_shown_cached_and_dropped(repo, provider, monkeypatch):
    provider.use(monkeypatch, "summaries")
    provider.summary = lambda text: "Prevents tampering." if "hmac" in text else "Something else."
    with Index(write(repo, FILES)) as index:
        assert paths(index.search("tampering")) == []
        assert provider.requests == []
        index.index()
        assert paths(index.search("tampering")) == ["cookies.py"]
        assert index.outline("cookies.py").results[0].summary == "Prevents tampering."
        shown = subprocess.run(command("outline", repo / "cookies.py"), capture_output=True, text=True).stdout
        assert "Prevents tampering." in shown
        assert "model" in shown

        (repo / "cookies.py").rename(repo / "moved.py")
        index.index()
        assert paths(index.search("tampering")) == ["moved.py"]
        assert len(provider.summarized) == 3

        write(repo, {"moved.py": "x = 1\n"})
        assert paths(index.search("tampering")) == []
        write(repo, {"moved.py": FILES["cookies.py"]})
        assert paths(index.search("tampering")) == ["moved.py"]
        (repo / "moved.py").unlink()
        assert paths(index.search("tampering")) == []


def test_a_hanging_summarizer_holds_up_neither_text_nor_vectors(repo, provider, monkeypatch):
    provider.use(monkeypatch)
    provider.use(monkeypatch, "summaries")
    provider.fault = lambda body: "hang" if "messages" in body else None
    with subprocess.Popen(command("index", write(repo, FILES)), stderr=subprocess.DEVNULL) as run:
        try:
            until(lambda: provider.active and "messages" in provider.requests[-1].body)
            results = search(repo, "sign cookie")
        finally:
            run.kill()
    assert (paths(results)[0], results.fresh, results.vector_coverage) == ("cookies.py", True, 1)


def test_secrets_reach_no_provider(repo, provider, monkeypatch):
    provider.use(monkeypatch)
    provider.use(monkeypatch, "summaries")
    build(write(repo, FILES | {".env": "TOKEN=hunter2\n", ".npmrc": "_authToken=hunter2\n"}))
    assert "hmac" in str(provider.requests)
    assert "hunter2" not in str(provider.requests)


@pytest.mark.usefixtures("cached_model")
def test_a_repository_that_refuses_remote_providers_sends_nothing(repo, monkeypatch):
    with Provider() as openai, Provider("cohere") as cohere:
        openai.use(monkeypatch)
        openai.use(monkeypatch, "summaries")
        cohere.use(monkeypatch, "rerank")
        status = build(write(repo, FILES | {".freshdex.toml": "[index]\nallow_remote = false\n"}))
        assert (status.vector_coverage, status.model.partition(":")[0]) == (1, "local")
        assert paths(search(repo, "sign cookie"))[0] == "cookies.py"
        assert openai.requests == cohere.requests == []


def test_a_repository_cannot_name_an_endpoint(repo, provider, monkeypatch):
    provider.use(monkeypatch)
    with Provider(key="") as other:
        own = f'[embedding]\nbase_url = "{other.url}"\n[summaries]\nmodel = "m"\nbase_url = "{other.url}"\n'
        status = build(write(repo, FILES | {".freshdex.toml": own}))
        search(repo, "sign cookie")
    assert other.requests == []
    assert status.vector_coverage == 1
    assert any("embedding.base_url" in note for note in status.notes)


# The kernel kills the process, or any child, that makes an IPv4 or IPv6 socket, whether from Python or a C library.
NO_NETWORK = """
import ctypes, os, platform, struct, sys
call = {"x86_64": 41, "aarch64": 198}[platform.machine()]
load, equal, answer, allow, kill = 0x20, 0x15, 0x06, 0x7FFF0000, 0x80000000
steps = [(load, 0, 0, 0), (equal, 0, 3, call), (load, 0, 0, 16), (equal, 2, 0, 2), (equal, 1, 0, 10)]
steps += [(answer, 0, 0, allow), (answer, 0, 0, kill)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp")
@pytest.mark.usefixtures("cached_model")
def test_default_settings_open_no_network_connection(repo, monkeypatch):
    monkeypatch.delenv("FRESHDEX_EMBEDDING__PROVIDER")
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")

    def confined(args):
        return subprocess.run([sys.executable, "-c", NO_NETWORK, *args], capture_output=True, text=True, cwd=repo)

    assert confined([sys.executable, "-c", "import socket; socket.socket()"]).returncode < 0
    assert confined(command("index", write(repo, FILES))).returncode == 0
    found = json.loads(confined(command("search", "linear algebra product", "--json")).stdout)
    assert (found["results"][0]["path"], found["vector_coverage"], found["notes"]) == ("algebra.py", 1, [])


def test_without_the_model_everything_but_vectors_works(repo, provider, tmp_path, monkeypatch):
    monkeypatch.delenv("FRESHDEX_EMBEDDING__PROVIDER")
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1", "HF_ENDPOINT": provider.url}
    built = subprocess.run(command("index", write(repo, FILES)), capture_output=True, text=True, env=offline)
    assert "Cannot download the model" in built.stdout + built.stderr
    assert "Traceback" not in built.stderr
    run = subprocess.run(command("search", "sign cookie", repo, "--json"), capture_output=True, env=offline, check=True)
    found = json.loads(run.stdout)
    assert (found["results"][0]["path"], found["vector_coverage"]) == ("cookies.py", 0)
    assert found["notes"]
