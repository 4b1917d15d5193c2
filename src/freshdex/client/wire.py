"""One HTTP exchange with a service, over its Unix socket or a URL."""

import json
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from freshdex.core import cancellation, local_http
from freshdex.core.errors import FreshdexError

MAX_BODY_BYTES = 1 << 20
TOO_LARGE = "The request is over 1 MiB. Send a smaller one."
DETAIL_HEADER = "Freshdex-Detail"  # asks for what the command line shows of ranked hits
PING_HEADER = "Freshdex-Ping"  # asks /health for a reply that waits for nothing
PING_EVERY_SECONDS = 1.0  # while a reply is awaited
PING_SECONDS = 4.0  # a service that is only busy answers a ping well within this


class Address(NamedTuple):
    socket: str = ""
    url: str = ""
    token: str = ""


class LocalAddress(Address):
    """That of this user's own service, which needs no proxy, TLS or other part of an HTTP library."""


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


class Unresponsive(FreshdexError):
    def __init__(self, url: str = "") -> None:
        local = "The service is running but does not answer. `freshdex service stop` ends it."
        super().__init__(
            "service", f"The service at {url} does not answer. Try again, or use --no-service." if url else local
        )


def exchange(address: Address, request: Request, loading: Callable[[], bool] = lambda: False) -> Reply:
    """Raises OSError if the service is not there, or leaves before it has answered; Unresponsive if it hangs.

    A slow answer is told from a hung service by pings, which are not sent while it is `loading`.
    """
    if len(request.body) > MAX_BODY_BYTES:
        raise FreshdexError("too_large", TOO_LARGE)
    request = request._replace(headers={"Content-Type": "application/json", **request.headers})
    began = pinged = time.monotonic()

    def still_waiting() -> None:
        nonlocal pinged
        cancellation.check()
        if request.timeout is not None and time.monotonic() - began > request.timeout:
            raise TimeoutError("timed out")
        if PING_HEADER not in request.headers and time.monotonic() - pinged > PING_EVERY_SECONDS:
            if not loading() and not responds(address, PING_SECONDS):
                raise Unresponsive(address.url)
            pinged = time.monotonic()

    def send_locally(place: str | tuple[str, int], headers: dict[str, str]) -> Reply:
        method, target, body, _, _ = request
        status, data = local_http.exchange(
            place, method, target, body, headers, cancellation.POLL_SECONDS, still_waiting
        )
        return Reply(status, data)

    if address.socket:
        return send_locally(address.socket, request.headers)
    if isinstance(address, LocalAddress):
        host, _, port = address.url.removeprefix("http://").partition(":")
        headers = {"Host": f"{host}:{port}", "Authorization": f"Bearer {address.token}", **request.headers}
        return send_locally((host, int(port)), headers)
    from freshdex.client.over_url import send

    return Reply(*send(address.url, address.token, *request[:4], still_waiting))


def responds(address: Address, seconds: float) -> bool:
    try:
        exchange(address, Request("GET", "/health", b"", {PING_HEADER: "1"}, seconds))
    except (TimeoutError, BlockingIOError):  # the latter: its queue of connections is full
        return False
    except OSError:
        pass  # it is stopping or gone, which the request that waits will find out
    return True
