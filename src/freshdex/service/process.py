"""The service as a process: its lock, its first socket and its log. Nothing heavy loads before that socket listens."""

from __future__ import annotations

import gc
import json
import logging
import os
import shutil
import socket
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from freshdex import __version__
from freshdex.client import launch
from freshdex.client.wire import Address
from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.settings import Settings
from freshdex.workspace import config

DEFAULT_PORT = 9328
LOOPBACK = "127.0.0.1"
MAX_LOG_BYTES = 1 << 20
MAX_SOCKET_BYTES = 100  # sockaddr_un holds 104 on macOS and 108 on Linux
BACKLOG = 1024
USUAL_FOLDERS = ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin", "/run/current-system/sw/bin"]
# A stand-in only answers this user's clients, and leaves soon after they are back with the service.
STAND_IN_SETTINGS = {
    "service.socket": "",
    "service.host": "",
    "service.port": 0,
    "service.role": "search",
    "service.idle_seconds": 120,
}

log = logging.getLogger("freshdex.service")


def run(
    *,
    name: str = launch.SERVICE,
    foreground: bool = False,
    host: str | None = None,
    port: int | None = None,
    warm: Where | None = None,
) -> NoReturn:
    """Serves until told to stop, then ends the process."""
    flags = STAND_IN_SETTINGS if name == launch.STAND_IN else {}
    settings = config.load(flags)
    lock = _take_lock(name)
    asked = host is not None or port is not None or settings.service.host or settings.service.port
    wanted = tcp_address(settings, host, port) if asked else None
    own, address = _bind_own(name, settings.service.socket)
    _publish(name, address, loading_until=time.time() + launch.START_SECONDS)
    _start_log(foreground)

    def withdraw() -> None:
        # If the state folder was deleted and made again, these names belong to another service.
        with suppress(OSError, FreshdexError):
            if os.path.samestat(os.fstat(lock), (system.state_dir() / f"{name}.lock").stat()):
                _publish(name, None)
                if address.socket:
                    Path(address.socket).unlink(missing_ok=True)
                if os.path.basename(folder := os.path.dirname(address.socket)).startswith("freshdex-socket-"):
                    os.rmdir(folder)

    _extend_path()
    system.limit_blas_threads()
    gc.disable()  # loading makes many objects and no garbage
    from freshdex.service.core import Service

    service = Service(name, settings, flags, address)
    try:
        if warm:
            service.warm(warm)  # parsing gets under way while the web framework loads

        from freshdex.service.server import serve

        gc.freeze()
        gc.enable()
        _publish(name, address)
        serve(service, own, wanted, foreground=foreground, withdraw=withdraw)
    finally:
        withdraw()
        service.close()
    log.info("Stopped.")
    # Threads that still wait on an abandoned query must not keep the lock from the next service.
    os._exit(0)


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


def generated_token() -> str:
    """The token for TCP when the settings give none. It is kept, so that clients' settings outlast a restart."""
    import secrets

    path = system.state_dir() / launch.TOKEN
    if not (token := path.read_text(errors="replace").strip() if path.exists() else ""):
        _write(path, token := secrets.token_urlsafe(32))
    return token


def trim_log() -> None:
    # Copied and emptied in place, because our stderr and our workers' stay open on it.
    with suppress(OSError, FreshdexError):
        path = system.state_dir() / launch.LOG
        if path.stat().st_size > MAX_LOG_BYTES:
            with path.open("r+b") as file:
                file.seek(-MAX_LOG_BYTES, os.SEEK_END)
                tail = file.read()
                file.truncate(0)
            _write(path.with_name(f"{path.name}.1"), tail.decode(errors="ignore"))


def _extend_path() -> None:
    """A program that is started from a desktop, or by an agent, may have been given a PATH without git."""
    if not shutil.which("git"):
        usual = [os.path.expandvars(r"%ProgramFiles%\Git\cmd")] if sys.platform == "win32" else USUAL_FOLDERS
        os.environ["PATH"] = os.pathsep.join(filter(None, [os.environ.get("PATH"), *usual]))


def _take_lock(name: str) -> int:
    deadline = time.monotonic() + launch.STOP_SECONDS + 1
    while (lock := launch.lock(f"{name}.lock")) is None:
        if launch.locate(name) or time.monotonic() > deadline:
            raise FreshdexError("service", "The service is already running. `freshdex service stop` ends it.")
        time.sleep(0.01)
    _publish(name, None)
    return lock


def _bind_own(name: str, setting: str) -> tuple[socket.socket, Address]:
    """The socket that this user's own clients find through the record."""
    if sys.platform == "win32" or not hasattr(socket, "AF_UNIX"):
        own = bind_tcp(LOOPBACK, 0)
        return own, Address(url=f"http://{LOOPBACK}:{own.getsockname()[1]}", token=generated_token())
    path = system.state_dir() / os.path.expanduser(setting or f"{name}.sock")
    if not setting and len(bytes(path)) > MAX_SOCKET_BYTES:
        short = None if len(tempfile.gettempdir()) < 50 else "/tmp"
        path = Path(tempfile.mkdtemp(prefix="freshdex-socket-", dir=short), path.name)
    own = socket.socket(socket.AF_UNIX)
    try:
        if path.is_socket():
            with socket.socket(socket.AF_UNIX) as probe, suppress(ConnectionRefusedError):
                probe.connect(str(path))
                raise OSError("another program listens there")
            path.unlink()
        own.bind(str(path))
        path.chmod(0o600)  # nobody can connect before listen()
        own.listen(BACKLOG)
    except OSError as error:
        message = f"Cannot listen on {path}: {error.strerror or error}. Set service.socket to another path."
        raise FreshdexError("bad_settings", message) from error
    return own, Address(socket=str(path))


def _publish(name: str, address: Address | None, **more: float) -> None:
    found = {"format": launch.FORMAT, "version": __version__, "pid": os.getpid(), "address": address}
    _write(system.state_dir() / f"{name}.json", json.dumps(found | more))


def _write(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.new")
    try:
        with open(draft, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(text)
        draft.replace(path)
    except OSError as error:
        raise FreshdexError("storage", f"Cannot write {path}: {error.strerror}.") from error


class _Log(logging.FileHandler):
    def emit(self, record: logging.LogRecord) -> None:
        trim_log()
        super().emit(record)


def _start_log(foreground: bool) -> None:
    path = system.state_dir() / launch.LOG
    path.touch(0o600)
    file = _Log(path, encoding="utf-8", errors="backslashreplace")
    handlers: list[logging.Handler] = [file, logging.StreamHandler()] if foreground else [file]
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=handlers, force=True)
    logging.getLogger("freshdex").setLevel(logging.INFO)
