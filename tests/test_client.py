"""Client and AsyncClient, against a real service."""

import asyncio
import http.server
import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from dataclasses import replace

import pytest
from services import FILES, Stdio, paths
from support import write

from freshdex import AsyncClient, Client, FreshdexError, Index

CALLS = [
    ("search", ("sign the cookie",), {"k": 1, "mode": "keyword", "languages": "python"}),
    ("grep", ("SIGN_cookie",), {"ignore_case": True, "context": 1, "paths": "src", "offset": 1}),
    ("symbol", ("sign_cookie",), {"body": True}),
    ("refs", ("sign_cookie",), {"globs": "app.py"}),
    ("outline", ("src/app.py",), {}),
    ("outline", (), {}),
    ("related", ("src/app.py", 5), {}),
]


pytestmark = pytest.mark.usefixtures("running")


@pytest.mark.parametrize("in_git", [True, False])
def test_every_client_answers_as_index_does(running, repo, tmp_path, in_git):
    root = write(repo if in_git else tmp_path / "plain", FILES)

    def untimed(answers):
        return [replace(each, took_ms=0) for each in answers]

    async def awaited():
        async with AsyncClient(root) as client:
            assert (await client.wait_for_ready(60)).status == "watching"
            assert (await client.index(force=True)).total_files == (await client.status()).total_files == 2
            assert await client.files() == files
            return await asyncio.gather(*(getattr(client, name)(*args, **more) for name, args, more in CALLS))

    with Index(root) as index:
        expected = untimed(getattr(index, name)(*args, **more) for name, args, more in CALLS)
        files = index.files()
    assert all(each.results for each in expected)
    for client in (Client(root), Client(root, url=running.url, token=running.token)):
        with client:
            assert untimed(getattr(client, name)(*args, **more) for name, args, more in CALLS) == expected
            assert client.files() == files and client.files(skipped=True) == []
    assert untimed(asyncio.run(awaited())) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8_survive(tmp_path):
    name = os.fsdecode(b"caf\xe9 &+%\n.py")
    root = write(tmp_path / os.fsdecode(b"r\xffot #?"), {name: "def latin(): pass\n"})
    client = Client(root)
    (hit,) = client.symbol("latin").results
    assert os.path.isfile(os.path.join(hit.root, hit.path))
    assert paths(client.outline(name)) == [each.path for each in client.files()] == [name]
    assert client.status().root == hit.root
    with Stdio(root) as relay:
        assert "caf\\xe9" in relay.call("find_symbol", name="latin")


def test_errors_arrive_as_they_were_raised(running, repo):
    write(repo, FILES)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for code, attempt in (
            ("bad_pattern", lambda: Client(repo).grep("(")),
            ("not_found", lambda: Client(repo).search("x", repos="unknown")),
            ("too_large", lambda: Client(repo).search("x", globs="x" * (1 << 20))),
            ("unauthorized", lambda: Client(repo, url=running.url).status()),
            ("bad_settings", lambda: Client(repo, url="localhost").status()),
            ("bad_settings", lambda: Client(repo, url=running.url, token="a\nb").status()),
            ("service", lambda: Client(repo, url=f"http://127.0.0.1:{closed.getsockname()[1]}").status()),
        ):
            with pytest.raises(FreshdexError) as raised:
                attempt()
            assert raised.value.code == code


def test_wait_for_ready_times_out(repo):
    client = Client(write(repo, {f"m{n}.py": f"x = {n}\n" for n in range(500)}))
    with pytest.raises(TimeoutError):
        client.wait_for_ready(0)
    assert client.wait_for_ready().total_files == 500


def test_a_token_stays_with_its_url(running, repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_SERVICE__URL", running.url)
    monkeypatch.setenv("FRESHDEX_SERVICE__TOKEN", running.token)
    assert Client(write(repo, FILES)).symbol("respond").total == 1
    with pytest.raises(FreshdexError, match="Bearer"):
        Client(repo, url=running.url.replace("127.0.0.1", "localhost")).status()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_https_and_a_path_prefix_through_a_proxy(running, repo, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.path.startswith("/team/search/")
            upstream = http.client.HTTPConnection(running.url.removeprefix("http://"))
            body = self.rfile.read(int(self.headers["Content-Length"]))
            upstream.request("POST", self.path.removeprefix("/team/search"), body, dict(self.headers))
            reply = upstream.getresponse()
            self.send_response_only(reply.status)
            self.end_headers()
            self.wfile.write(reply.read())
            upstream.close()

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        url = f"https://127.0.0.1:{proxy.server_port}/team/search/"
        client = Client(write(repo, FILES), url=url, token=running.token)
        with pytest.raises(FreshdexError, match="CERTIFICATE_VERIFY_FAILED"):
            client.symbol("respond")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert client.symbol("respond").total == 1
        elsewhere = tmp_path / "no-service-here"
        remote = {"FRESHDEX_SERVICE__URL": url, "FRESHDEX_SERVICE__TOKEN": running.token}
        with Stdio(repo, remote | {"FRESHDEX_HOME": str(elsewhere)}) as relay:
            assert "src/app.py" in relay.call("find_symbol", name="respond")
        assert not (elsewhere / "service.log").exists()
        proxy.shutdown()


def test_a_query_imports_nothing_heavy(repo):
    program = "import sys, freshdex; freshdex.Client().search('cookie'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], cwd=write(repo, FILES), capture_output=True, text=True)
    heavy = {"asyncio", "email", "http", "ssl", "subprocess", "logging", "numpy", "pydantic", "freshdex.engine"}
    assert "freshdex.client" in done.stdout.split() and not heavy & set(done.stdout.split())
