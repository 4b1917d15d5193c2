"""The way to a provider: redirects, proxies, certificates and addresses."""

# ruff: noqa: F811

import shutil
import subprocess

import pytest
from providers import Provider, Reply
from proxies import HOST, LOGIN, HttpProxy, SocksProxy, clear_proxies, make_certificate
from remote_models import TEXTS, assert_right, embed, embedder, failure, provider, short_pauses  # noqa: F401

from freshdex.models import endpoint


def test_neither_a_redirect_nor_a_proxy_gets_text_meant_for_loopback(provider, monkeypatch):
    with Provider() as other:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
        provider.faults.append(Reply(307, headers={"Location": other.url + "/embeddings"}))
        assert "307" in failure(embed, embedder(provider), TEXTS)
    assert other.requests == []


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    """Trusted, and with no proxy in the way."""
    made = make_certificate(tmp_path / "trusted")
    clear_proxies(monkeypatch)
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(made.file))
    return made


@pytest.fixture(params=["http", "https"])
def distant(request, certificate):
    """A provider that only a proxy can reach."""
    with Provider(certificate=certificate if request.param == "https" else None) as running:
        running.url = running.url_at(HOST)
        yield running


@pytest.mark.parametrize("kind", [HttpProxy, SocksProxy])
def test_loopback_trusts_the_certificate_file_and_uses_no_proxy(certificate, kind, monkeypatch):
    with Provider(certificate=certificate) as provider, kind() as proxy:
        proxy.use(monkeypatch)
        assert_right(embed(embedder(provider), TEXTS), TEXTS)
    assert proxy.asked == []


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to name a certificate by its hash")
@pytest.mark.parametrize("with_file", [False, True])
def test_the_certificate_folder_is_trusted_too(certificate, tmp_path, with_file, monkeypatch):
    other = make_certificate(tmp_path / "other")
    digest = subprocess.check_output(["openssl", "x509", "-hash", "-noout", "-in", other.file], text=True).strip()
    shutil.copy(other.file, other.file.with_name(f"{digest}.0"))
    monkeypatch.setenv("SSL_CERT_DIR", str(other.file.parent))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.file) if with_file else "")
    with Provider(certificate=other) as provider:
        assert_right(embed(embedder(provider), TEXTS), TEXTS)


@pytest.mark.parametrize(
    ("options", "trusted", "cure"),
    [({}, False, "Set SSL_CERT_FILE"), ({"expired": True}, True, "Renew it"), ({"hosts": [HOST]}, True, "host name")],
)
def test_a_bad_certificate_is_explained_and_not_retried(certificate, tmp_path, options, trusted, cure, monkeypatch):
    served = make_certificate(tmp_path / "served", **options)
    monkeypatch.setenv("SSL_CERT_FILE", str(served.file if trusted else certificate.file))
    with Provider(certificate=served) as provider:
        message = failure(embed, embedder(provider), TEXTS)
    assert "certificate was not accepted" in message and cure in message
    assert (provider.connections, provider.requests) == (1, [])


@pytest.mark.parametrize("name", ["missing.pem", "key.pem"])
def test_a_bad_certificate_file_is_named_where_it_is_needed(provider, certificate, name, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.file.with_name(name)))
    assert_right(embed(embedder(provider), TEXTS), TEXTS)
    with Provider(certificate=certificate) as secure:
        assert "Cannot use SSL_CERT_FILE" in failure(embed, embedder(secure), TEXTS)


@pytest.mark.parametrize("host", ["localhost.", "models.localhost", "127.0.0.2", "0.0.0.0", "[::1]", "[::ffff:7f00:1]"])
def test_no_spelling_of_loopback_reads_the_proxy_variables(provider, host, monkeypatch):
    clear_proxies(monkeypatch)
    monkeypatch.setenv("ALL_PROXY", "unusable://proxy")
    embedder(provider, base_url=provider.url_at(host)).load(download=False)  # which opens no connection


@pytest.mark.parametrize("kind", [HttpProxy, SocksProxy])
@pytest.mark.parametrize("login", ["", LOGIN], ids=["open", "login"])
def test_a_proxy_carries_requests(distant, kind, login, monkeypatch):
    with kind(login) as proxy:
        proxy.use(monkeypatch, login=login)
        assert_right(embed(embedder(distant), TEXTS), TEXTS)
    assert proxy.asked == [f"{HOST}:{distant.port}"]


@pytest.mark.parametrize("kind", [HttpProxy, SocksProxy])
@pytest.mark.parametrize("login", ["", f"{LOGIN}-old"], ids=["none", "wrong"])
def test_a_proxy_that_wants_a_login_is_explained_and_not_retried(distant, kind, login, monkeypatch):
    variable = f"{distant.url.partition(':')[0].upper()}_PROXY"
    with kind(LOGIN) as proxy:
        proxy.use(monkeypatch, variable, login)
        message = failure(embed, embedder(distant), TEXTS)
    assert f"proxy wants a user name and password. Put the right ones in {variable}" in message
    assert len(proxy.asked) == 1


def test_a_proxy_that_forbids_the_host_is_named_and_not_retried(distant, monkeypatch):
    with HttpProxy() as proxy:
        proxy.refusal = 403
        proxy.use(monkeypatch)
        assert "the proxy in ALL_PROXY" in failure(embed, embedder(distant), TEXTS)
    assert len(proxy.asked) == 1


@pytest.mark.parametrize("kind", [HttpProxy, SocksProxy])
def test_a_proxy_that_cannot_connect_is_told_from_one_that_is_down(provider, kind, monkeypatch):
    with kind() as proxy:
        proxy.use(monkeypatch)
        model = embedder(provider, base_url="https://unknown.test")  # the proxy looks up no name
        assert "the proxy in ALL_PROXY could not connect" in failure(embed, model, TEXTS)
        assert len(proxy.asked) == endpoint.TRIES["down"]
    assert "through the proxy in ALL_PROXY" in failure(embed, model, TEXTS)


def test_a_socks_proxy_that_hangs_up_is_named(distant, monkeypatch):
    with SocksProxy() as proxy:
        proxy.serve = lambda client, reader: reader.read(3)
        proxy.use(monkeypatch)
        assert "the proxy in ALL_PROXY gave no SOCKS5 reply" in failure(embed, embedder(distant), TEXTS)


@pytest.mark.parametrize("url", [f"socks4://{LOGIN}@127.0.0.1:1", f"http://{LOGIN}@127.0.0.1:port"], ids=range(2))
def test_an_unusable_proxy_variable_is_named(distant, url, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", url)
    assert "Cannot use the proxy in ALL_PROXY" in failure(embedder(distant).load, False)


def test_https_to_a_plain_server_is_explained(provider, certificate):
    with HttpProxy() as plain:
        plain.serve = lambda client, reader: (reader.read(65536), client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n"))
        assert "Write http://" in failure(embed, embedder(provider, base_url=f"https://{plain.address}"), TEXTS)


@pytest.mark.parametrize("url", ["127.0.0.1/v1", "ftp://127.0.0.1", "http://[", "http://127.0.0.1:port", "http://"])
def test_a_bad_url_fails_on_use_and_names_the_setting(provider, url):
    assert "embedding.base_url" in failure(embedder(provider, base_url=url).load, False)
