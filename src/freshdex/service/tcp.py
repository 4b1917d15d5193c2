"""TCP addresses and sockets."""

import os
import socket

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import Settings

DEFAULT_PORT = 9328
LOOPBACK = "127.0.0.1"
BACKLOG = 1024


def tcp_address(settings: Settings, host: str | None, port: int | None) -> tuple[str, int]:
    """Flags, then settings, then the defaults. As a flag, port 0 takes any free one."""
    return host or settings.service.host or LOOPBACK, (settings.service.port or DEFAULT_PORT) if port is None else port


def bind_tcp(host: str, port: int) -> socket.socket:
    try:
        name = host.strip("[]")
        family = socket.AF_INET6 if ":" in name else socket.AF_INET
        listening = socket.create_server((name, port), family=family, backlog=BACKLOG)
    except (OSError, OverflowError, TypeError, ValueError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else error
        message = f"Cannot listen on {host}, port {port}: {reason}. Choose another with --host or --port."
        raise FreshdexError("bad_settings", message) from error
    # asyncio sets this only on sockets that it made; without it, a reply waits 40 ms between its head and its body.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening
