"""One HTTP exchange with the local service. Importing http.client takes longer than most searches, `socket` half."""

from __future__ import annotations

import _socket

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def exchange(
    place: str | tuple[str, int],  # a Unix socket or, on Windows, a loopback port
    method: str,
    target: str,
    body: bytes,
    headers: dict[str, str],
    poll_seconds: float,
    still_waiting: Callable[[], None],
) -> tuple[int, bytes]:
    """The reply's status and body. `still_waiting` is called after each quiet spell, and may raise."""
    headers = {"Host": "localhost", "Connection": "close", "Content-Length": str(len(body)), **headers}
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    unsent = memoryview("\r\n".join([*lines, "", ""]).encode() + body)
    received = bytearray()

    def retry_on_timeout(step: Callable[[], Any]) -> Any:
        while True:
            try:
                return step()
            except TimeoutError:
                still_waiting()

    def receive() -> None:
        if not (block := retry_on_timeout(lambda: connection.recv(1 << 18))):
            raise ConnectionResetError("it closed the connection")
        received.extend(block)

    connection = _socket.socket(_socket.AF_INET if isinstance(place, tuple) else getattr(_socket, "AF_UNIX"))  # noqa: B009
    try:
        connection.settimeout(poll_seconds)
        connection.connect(place)
        while unsent:
            unsent = unsent[retry_on_timeout(lambda: connection.send(unsent)) :]  # noqa: B023 - called at once

        while (body_start := received.find(b"\r\n\r\n") + 4) < 4:
            receive()
        length = received[:body_start].lower().partition(b"\ncontent-length:")[2].partition(b"\r")[0]
        while len(received) < body_start + int(length or 0):
            receive()
    finally:
        connection.close()
    return int(received[:body_start].split()[1]), bytes(received[body_start:])
