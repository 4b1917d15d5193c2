"""One HTTP exchange with a service, over its Unix socket or a URL."""

import _socket
import json
from contextlib import closing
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
    # Importing http.client takes longer than most searches do, and even `socket` half as long.
    headers = {"Host": "localhost", "Connection": "close", "Content-Length": len(request.body), **request.headers}
    lines = [f"{request.method} {request.target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    with closing(_socket.socket(_socket.AF_UNIX)) as connection:
        connection.settimeout(request.timeout)
        connection.connect(path)
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + request.body)
        received = bytearray()

        def receive() -> None:
            if not (block := connection.recv(1 << 18)):
                raise ConnectionResetError("it closed the connection")
            received.extend(block)

        while (body := received.find(b"\r\n\r\n") + 4) < 4:
            receive()
        length = received[:body].lower().partition(b"\ncontent-length:")[2].partition(b"\r")[0]
        while len(received) < body + int(length or 0):
            receive()
    return Reply(int(received[:body].split()[1]), bytes(received[body:]))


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
