"""Proxies on loopback, and certificates. Only a proxy knows the name HOST, so whatever reaches it went through one.

with SocksProxy() as proxy:
    proxy.use(monkeypatch)
    ...  # connect to f"http://{HOST}:{port}", where a server listens on 127.0.0.1
    assert proxy.asked == [f"{HOST}:{port}"]
"""

import base64
import os
import select
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOST = "service.test"
LOGIN = "someone:proxy-secret-7d2e"


def clear_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


class _Proxy:
    """With a `login` (USER:PASSWORD), it serves only those who give it. It connects to nothing but 127.0.0.1."""

    scheme = ""

    def __init__(self, login=""):
        self.login = login
        self.asked = []  # the HOST:PORT that each connection wanted; "" if it was turned away before it could say
        self._closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self.address = f"127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def url(self, login=""):
        return f"{self.scheme}://{login}@{self.address}" if login else f"{self.scheme}://{self.address}"

    def use(self, monkeypatch, variable="ALL_PROXY", login=""):
        """Makes this the only proxy in the environment."""
        clear_proxies(monkeypatch)
        monkeypatch.setenv(variable, self.url(login))

    def _connect(self, host, port):
        if host in (HOST, "localhost", "127.0.0.1"):
            with suppress(OSError):
                return socket.create_connection(("127.0.0.1", port))
        return None

    def _relay(self, client, server):
        other = {client: server, server: client}
        with server:
            while not self._closed.is_set():
                for source in select.select([client, server], [], [], 0.05)[0]:
                    if not (data := source.recv(65536)):
                        return
                    other[source].sendall(data)


class HttpProxy(_Proxy):
    """Forwards plain requests, one a connection, and tunnels on CONNECT. Answers 407 to a missing or wrong login."""

    scheme = "http"

    def __init__(self, login=""):
        super().__init__(login)
        self.methods = []  # beside `asked`
        self.refusal = None  # a status with which to answer everyone

    def serve(self, client, reader):
        if not (first := reader.readline().decode()):
            return
        method, target, version = first.split()
        lines = [line.decode().partition(":") for line in iter(lambda: reader.readline().strip(), b"")]
        headers = {name.lower(): value.strip() for name, _, value in lines}
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        self.methods.append(method)
        self.asked.append(url.netloc)

        given = base64.b64decode(headers.pop("proxy-authorization", "").removeprefix("Basic ")).decode()
        status = 407 if self.login and given != self.login else self.refusal
        if status or not (server := self._connect(url.hostname, url.port or 80)):
            _read(reader, int(headers.get("content-length", 0)))  # closing on unread bytes would lose the reply
            self._refuse(client, HTTPStatus(status or 502))
            return

        if method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            path = f"{url.path}?{url.query}" if url.query else url.path
            fields = "".join(f"{name}: {value}\r\n" for name, value in (headers | {"connection": "close"}).items())
            server.sendall(f"{method} {path or '/'} {version}\r\n{fields}\r\n".encode())
            server.sendall(_read(reader, int(headers.get("content-length", 0))))
            # Not every server says that it will close, and a client would then send its next request into the void.
            with server.makefile("rb", buffering=0) as reply:
                client.sendall(reply.readline() + b"Connection: close\r\n")
        self._relay(client, server)

    def _refuse(self, client, status):
        challenge = 'Proxy-Authenticate: Basic realm="test"\r\n' if status == 407 else ""
        head = f"HTTP/1.1 {status.value} {status.phrase}\r\n{challenge}Content-Length: 0\r\nConnection: close\r\n\r\n"
        client.sendall(head.encode())


class SocksProxy(_Proxy):
    """SOCKS5's CONNECT command (RFC 1928), with a user name and password if it has a login (RFC 1929)."""

    scheme = "socks5"

    def serve(self, client, reader):
        if not self._admit(client, reader):
            return
        address_type = _read(reader, 4)[3]
        if address_type == 3:
            host = _read_counted(reader).decode()
        else:
            host = str(ip_address(_read(reader, 4 if address_type == 1 else 16)))
        port = int.from_bytes(_read(reader, 2))
        self.asked.append(f"{host}:{port}")

        server = self._connect(host, port)
        client.sendall(bytes([5, 0 if server else 5, 0, 1]) + bytes(6))  # succeeded, or connection refused
        if server:
            self._relay(client, server)

    def _admit(self, client, reader):
        _read(reader, 1)
        method = 2 if self.login else 0
        if method not in _read_counted(reader):
            self.asked.append("")
            client.sendall(b"\x05\xff")
            return False
        client.sendall(bytes([5, method]))
        if self.login:
            _read(reader, 1)
            user, password = _read_counted(reader), _read_counted(reader)
            if b":".join([user, password]).decode() != self.login:
                self.asked.append("")
                client.sendall(b"\x01\x01")
                return False
            client.sendall(b"\x01\x00")
        return True


def _read(reader, count):
    data = b""
    while len(data) < count:
        if not (part := reader.read(count - len(data))):
            raise ConnectionError("the client left")
        data += part
    return data


def _read_counted(reader):
    return _read(reader, _read(reader, 1)[0])


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


class _Handler(socketserver.StreamRequestHandler):
    rbufsize = 0  # what follows the handshake must stay in the socket, for the relay

    def handle(self):
        with suppress(ConnectionError):
            self.server.proxy.serve(self.connection, self.rfile)


class Certificate(NamedTuple):
    file: Path  # it signs itself, so this also serves as SSL_CERT_FILE
    key: Path

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.file, self.key)
        return context


def make_certificate(folder, hosts=("localhost", HOST), expired=False):
    key = ec.generate_private_key(ec.SECP256R1())
    serial = x509.random_serial_number()
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"tests {serial:x}")])  # issuers are found by name
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(serial)
        .not_valid_before(now - timedelta(days=2))
        .not_valid_after(now + timedelta(days=-1 if expired else 1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host) for host in hosts]), critical=False)
        .sign(key, hashes.SHA256())
    )

    folder.mkdir(parents=True, exist_ok=True)
    made = Certificate(folder / "certificate.pem", folder / "key.pem")
    pem = serialization.Encoding.PEM
    made.file.write_bytes(certificate.public_bytes(pem))
    made.key.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return made
