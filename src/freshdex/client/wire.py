"""One HTTP exchange with a service, over its Unix socket or a URL."""

from __future__ import annotations

import json
import socket
from typing import Any, NamedTuple

from freshdex.model import FreshdexError

MAX_BODY_BYTES = 1 << 20
TOO_LARGE = "The request is over 1 MiB. Send a smaller one."
CONNECT_SECONDS = 10.0


class Address(NamedTuple):
    socket: str = ""
    url: str = ""
    token: str = ""


class Request(NamedTuple):
    method: str
    target: str
    body: bytes
    headers: dict[str, str]
    timeout: float | None


class Reply(NamedTuple):
    status: int
    body: bytes

    def json(self) -> Any:
        """The body of a success. An error's envelope is raised."""
        try:
            data = json.loads(self.body)
            if self.status < 300:
                return data
            raise FreshdexError(data["error"]["code"], data["error"]["message"])
        except (ValueError, TypeError, KeyError):
            message = f"The reply (HTTP {self.status}) is not from a freshdex service. Check service.url."
            raise FreshdexError("service", message) from None


def exchange(address: Address, request: Request) -> Reply:
    """Raises OSError if the service is not there, or leaves before it has answered."""
    if len(request.body) > MAX_BODY_BYTES:
        raise FreshdexError("too_large", TOO_LARGE)
    request = request._replace(headers={"Content-Type": "application/json", **request.headers})
    return _over_socket(address.socket, request) if address.socket else _over_url(address, request)


def _over_socket(path: str, request: Request) -> Reply:
    # Importing http.client takes longer than most searches do, and our own service needs none of its generality.
    headers = {"Host": "localhost", "Connection": "close", "Content-Length": len(request.body), **request.headers}
    lines = [f"{request.method} {request.target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(request.timeout)
        connection.connect(path)
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + request.body)
        with connection.makefile("rb") as stream:
            first, length = stream.readline(), 0
            while (line := stream.readline()).strip():
                if line.lower().startswith(b"content-length:"):
                    length = int(line.partition(b":")[2])
            body = stream.read(length)
    if not line or len(body) < length:
        raise ConnectionResetError("it closed the connection")
    return Reply(int(first.split()[1]), body)


def _over_url(address: Address, request: Request) -> Reply:
    from http.client import HTTPConnection, HTTPException, HTTPSConnection
    from urllib.parse import urlsplit

    try:
        url = urlsplit(address.url.strip())
        kind, port = {"http": (HTTPConnection, 80), "https": (HTTPSConnection, 443)}[url.scheme]
        if not url.hostname or url.username:
            raise ValueError(url)
        connection = kind(url.hostname, url.port or port, timeout=CONNECT_SECONDS)
    except (KeyError, ValueError, HTTPException):
        raise FreshdexError("bad_settings", "The service's URL must look like https://HOST[:PORT][/PREFIX].") from None
    token = address.token.strip()
    if not (token.isascii() and token.isprintable()):
        raise FreshdexError("bad_settings", "The service's token must be printable ASCII.")
    headers = request.headers | ({"Authorization": f"Bearer {token}"} if token else {})
    try:
        connection.connect()
        connection.sock.settimeout(request.timeout)
        connection.request(request.method, url.path.rstrip("/") + request.target, request.body or None, headers)
        response = connection.getresponse()
        return Reply(response.status, response.read())
    except (HTTPException, UnicodeError) as error:
        raise ConnectionError(repr(error)) from error
    finally:
        connection.close()
