"""Fetching a model and keeping to its revision, from a local server that stands in for the hub."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zlib import crc32

import pytest
from local_models import ONE_HOT, embedder, encoder_files, prompts_file, python, static_files, tokenizer
from providers import Provider
from proxies import HOST, LOGIN, HttpProxy, SocksProxy, clear_proxies, make_certificate
from support import write

from freshdex.core.errors import FreshdexError
from freshdex.models import files

LOAD = """
import os
from freshdex.core.errors import FreshdexError
model = open_embedder(EmbeddingSettings(model=os.environ["MODEL"]))
try:
    model.load(download=True)
    print(model.embed_query("sign").argmax(), model.download_progress)
except FreshdexError as error:
    print(error)
"""


def test_a_first_run_with_no_network_says_so_without_retrying(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        run = python(
            LOAD, MODEL="", HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=f"http://127.0.0.1:{unused.getsockname()[1]}"
        )
    assert run.stdout.startswith(f"Cannot download the model {files.DEFAULT_MODEL}")
    assert run.stderr == ""  # each retry would log a line


class Hub(BaseHTTPRequestHandler):
    """The hub's two routes that a download uses, for one model: `server.revisions`, the last of which is main."""

    def do_GET(self):
        self.server.seen.append(self.path)
        parts = self.path.partition("?")[0].split("/")
        revisions, listing = self.server.revisions, parts[1] == "api"
        revision = next((part for part in parts if part in revisions), list(revisions)[-1])
        content = {
            "id": "owner/tiny",
            "sha": revision,
            "siblings": [{"rfilename": name} for name in revisions[revision]],
        }
        data = json.dumps(content) if listing else revisions[revision].get("/".join(parts[5:]), "")
        data = data.encode() if isinstance(data, str) else data
        self.send_response(200 if "owner/tiny" in self.path else 404)
        for name, value in {"Content-Length": len(data), "ETag": crc32(data), "X-Repo-Commit": revision}.items():
            self.send_header(name, str(value))
        if self.server.xet:
            self.send_header("X-Xet-Hash", "c" * 64)
            self.send_header("X-Xet-Refresh-Route", f"{self.server.url}/xet-token")
        self.end_headers()
        self.wfile.write(data if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    clear_proxies(monkeypatch)
    monkeypatch.delenv("HF_HUB_ETAG_TIMEOUT", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.seen, server.revisions, server.xet = [], {}, False
        server.url = f"http://127.0.0.1:{server.server_port}"

        def load(model="owner/tiny", cache="one", code=LOAD):
            environment = {"HF_ENDPOINT": server.url, "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1", "HF_HUB_DISABLE_XET": "0"}
            done = python(code, MODEL=model, HF_HUB_CACHE=str(tmp_path / cache), **environment)
            assert done.returncode == 0, done.stderr
            return done.stdout

        server.load = load
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_hub_model_is_fetched_once_and_stays_at_its_revision(hub):
    hub.revisions["a" * 40] = encoder_files() | {
        "1_Pooling/config.json": '{"pooling_mode": "lasttoken"}',
        "big.bin": "x",
    }
    assert hub.load() == "2 None\n"
    assert not any("big.bin" in path for path in hub.seen)
    hub.seen.clear()
    hub.revisions["b" * 40] = encoder_files() | {"1_Pooling/config.json": '{"pooling_mode": "cls"}'}
    assert hub.load() == "2 None\n"
    assert hub.seen == []
    assert hub.load(cache="emptied") == "2 None\n"


NAMES = """
model = open_embedder(EmbeddingSettings(model="owner/tiny"))
print(model.name)
model.load(download=True)
print(model.name)
"""


@pytest.mark.parametrize("prefix", ["", "passage "])
def test_a_hub_model_claims_no_stored_key_until_its_prefix_is_known(hub, prefix):
    hub.revisions["a" * 40] = encoder_files() | (prompts_file(passage=prefix) if prefix else {})
    unknown = "local:owner/tiny (not loaded)"
    name = "local:owner/tiny:128+:0:'passage '" if prefix else "local:owner/tiny:128"
    assert hub.load(code=NAMES).splitlines() == [unknown, name]
    assert hub.load(code=NAMES).splitlines() == [name, name]
    assert hub.load(code=NAMES, cache="emptied").splitlines() == [unknown if prefix else name, name]


def test_a_static_hub_model_is_read_from_its_table(hub):
    hub.revisions["a" * 40] = static_files(embeddings=ONE_HOT) | {"onnx/model.onnx": "unused"}
    assert hub.load() == "6 None\n"


def test_an_unusable_hub_model_is_named(hub):
    hub.revisions["a" * 40] = {"tokenizer.json": tokenizer(), "model.safetensors": "for PyTorch"}
    assert "no ONNX or Model2Vec weights" in hub.load()
    assert "has no model owner/absent" in hub.load("owner/absent")


@pytest.mark.parametrize("kind", [HttpProxy, SocksProxy])
def test_a_hub_model_is_fetched_through_a_proxy(hub, kind, monkeypatch):
    hub.revisions["a" * 40] = static_files(embeddings=ONE_HOT)
    hub.url, hub.xet = f"http://{HOST}:{hub.server_port}", True
    with kind(LOGIN) as proxy:
        proxy.use(monkeypatch)
        assert "proxy wants a user name and password. Put the right ones in ALL_PROXY" in hub.load()
        assert len(proxy.asked) == 1
        proxy.use(monkeypatch, login=LOGIN)
        assert hub.load() == "6 None\n"
    assert proxy.asked[-1] == f"{HOST}:{hub.server_port}"


def test_a_download_names_the_certificate_or_variable_that_stops_it(hub, tmp_path, monkeypatch):
    with Provider(certificate=make_certificate(tmp_path)) as untrusted:
        hub.url = untrusted.url
        assert "Set SSL_CERT_FILE" in hub.load()
        monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1:1")
        assert "Cannot use the proxy in ALL_PROXY" in hub.load()
        monkeypatch.delenv("ALL_PROXY")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
        assert "Cannot use SSL_CERT_FILE" in hub.load()
    assert untrusted.connections == 1


def test_a_newer_record_of_a_model_is_refused(home):
    write(home, {"models/owner--tiny.json": '{"format": 2}'})
    with pytest.raises(FreshdexError) as caught:
        embedder("owner/tiny").load(download=False)
    assert caught.value.code == "newer_format"
