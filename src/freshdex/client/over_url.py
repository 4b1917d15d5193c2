"""One HTTP exchange with a service at a URL, straight or through the proxy that the environment names."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import SplitResult, urlsplit

from freshdex.core import cancellation
from freshdex.core.errors import FreshdexError

CONNECT_SECONDS = 10.0

Connected = Callable[[socket.socket], None]


def send(
    address: str,
    token: str,
    method: str,
    target: str,
    body: bytes,
    headers: dict[str, str],
    still_waiting: Callable[[], None],
) -> tuple[int, bytes]:
    """The reply's status and body. `still_waiting` is called now and then; if it raises, the connection is cut."""
    url, token = _parse(address), token.strip()
    if not (token.isascii() and token.isprintable()):
        raise FreshdexError("bad_settings", "The service's token must be printable ASCII.")

    headers = headers | ({"Authorization": f"Bearer {token}"} if token else {})
    transport = _through_proxy if _uses_proxy(url) else _direct
    outcome: list[tuple[int, bytes] | Exception] = []
    handles: list[socket.socket] = []

    def connected(connection: socket.socket) -> None:
        # A copy, as TLS takes the original over.
        handles.append(socket.fromfd(connection.fileno(), connection.family, connection.type))

    def run() -> None:
        try:
            outcome.append(transport(url, method, url.path.rstrip("/") + target, body, headers, connected))
        except Exception as error:  # noqa: BLE001 - raised again below
            outcome.append(error)

    thread = threading.Thread(target=run, name="freshdex-request", daemon=True)
    thread.start()
    try:
        thread.join(cancellation.POLL_SECONDS)
        while not outcome:
            still_waiting()
            thread.join(cancellation.POLL_SECONDS)
    finally:
        for handle in handles:
            with handle, suppress(OSError):
                handle.shutdown(socket.SHUT_RDWR)

    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def _parse(address: str) -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(address.strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not url.username:
            return url
    raise FreshdexError("bad_settings", "The service's URL must look like https://HOST[:PORT][/PREFIX].")


def _uses_proxy(url: SplitResult) -> bool:
    names = ("http_proxy", "https_proxy", "all_proxy")
    if not any(value and name.lower() in names for name, value in os.environ.items()):
        return False
    from freshdex.core import connection  # which takes longer to load than a search does

    return not connection.is_loopback(url.hostname or "") and bool(connection.proxy_variable(url))


def _direct(
    url: SplitResult, method: str, target: str, body: bytes, headers: dict[str, str], connected: Connected
) -> tuple[int, bytes]:
    connection_type, default_port = (HTTPSConnection, 443) if url.scheme == "https" else (HTTPConnection, 80)
    try:
        with closing(
            connection_type(url.hostname or "", url.port or default_port, timeout=CONNECT_SECONDS)
        ) as connection:
            connection.connect()
            connection.sock.settimeout(None)
            connected(connection.sock)
            connection.request(method, target, body or None, headers)
            response = connection.getresponse()
            return response.status, response.read()
    except (HTTPException, UnicodeError) as error:
        raise ConnectionError(repr(error)) from error


def _through_proxy(
    url: SplitResult, method: str, target: str, body: bytes, headers: dict[str, str], connected: Connected
) -> tuple[int, bytes]:
    import httpx2

    from freshdex.core import connection

    def trace(event: str, info: dict[str, Any]) -> None:
        if event.endswith(".connect_tcp.complete"):
            connected(info["return_value"].get_extra_info("socket"))

    proxy, timeout = connection.proxy_variable(url), httpx2.Timeout(None, connect=CONNECT_SECONDS)
    with connection.explain_bad_variables():
        client = httpx2.Client(timeout=timeout, verify=connection.tls_context(url))
    try:
        with client:
            full_url = f"{url.scheme}://{url.netloc}{target}"
            response = client.request(method, full_url, content=body, headers=headers, extensions={"trace": trace})
    except connection.ERRORS as error:
        obstacle = connection.diagnose(error, proxy)
        advice = obstacle.advice if obstacle else f"{error}. Check service.url."
        raise FreshdexError("service", f"Cannot reach {url.geturl()}: {advice}") from None
    if response.status_code == 407:
        raise FreshdexError("service", f"Cannot reach {url.geturl()}: {connection.login_needed(proxy).advice}")
    return response.status_code, response.content
