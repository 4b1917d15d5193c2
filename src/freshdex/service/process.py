"""The service as a process: its lock, its first socket and its log. Nothing heavy loads before that socket listens."""

import gc
import os
import shutil
import socket
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from freshdex.client import launch
from freshdex.client.wire import Address
from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.parsing import processes
from freshdex.service.files import forget_record, generated_token, log, publish, start_log
from freshdex.service.tcp import BACKLOG, LOOPBACK, bind_tcp, tcp_address
from freshdex.workspace import config

MAX_SOCKET_BYTES = 100  # sockaddr_un holds 104 on macOS and 108 on Linux
USUAL_FOLDERS = ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin", "/run/current-system/sw/bin"]
# A stand-in only answers this user's clients, and leaves soon after they are back with the service.
STAND_IN_SETTINGS = {
    "service.socket": "",
    "service.host": "",
    "service.port": 0,
    "service.role": "search",
    "service.idle_seconds": 120,
}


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
    wants_tcp = host is not None or port is not None or settings.service.host or settings.service.port
    tcp = tcp_address(settings, host, port) if wants_tcp else None
    listening, address = _bind_private(name, settings.service.socket)
    publish(name, address, loading_until=time.time() + launch.START_SECONDS)
    start_log(foreground)

    def withdraw() -> None:
        # If the state folder was deleted and made again, these names belong to another service.
        with suppress(OSError, FreshdexError):
            if os.path.samestat(os.fstat(lock), (system.state_dir() / f"{name}.lock").stat()):
                publish(name, None)
                if address.socket:
                    Path(address.socket).unlink(missing_ok=True)
                if os.path.basename(folder := os.path.dirname(address.socket)).startswith("freshdex-socket-"):
                    os.rmdir(folder)

    _extend_path()
    system.limit_blas_threads()
    if warm and not settings.store.url:  # they load on the other cores while we do
        processes.start_early(min(settings.index.workers or system.cores(), 2))
    gc.disable()  # loading makes many objects and no garbage
    from freshdex.service.core import Service

    service = Service(name, settings, flags, address)
    try:
        service.catalog.start(warm)  # parsing gets under way while the web server loads

        from freshdex.service.server import serve

        gc.freeze()
        gc.enable()
        publish(name, address)
        serve(service, listening, tcp, foreground=foreground, withdraw=withdraw)
    finally:
        withdraw()
        service.engine.close()
    log.info("Stopped.")
    # Threads that still wait on an abandoned query must not keep the lock from the next service.
    os._exit(0)


def _extend_path() -> None:
    """A program that is started from a desktop, or by an agent, may have been given a PATH without git."""
    if not shutil.which("git"):
        usual = [os.path.expandvars(r"%ProgramFiles%\Git\cmd")] if sys.platform == "win32" else USUAL_FOLDERS
        os.environ["PATH"] = os.pathsep.join(filter(None, [os.environ.get("PATH"), *usual]))


def _take_lock(name: str) -> int:
    deadline = time.monotonic() + launch.STOP_SECONDS + 1
    while True:
        # Once we hold the lock, clients believe the record. A killed service's would give them a pid that is not ours.
        if (probe := launch.lock(f"{name}.lock", shared=True)) is not None:
            forget_record(name)
            os.close(probe)
            if (lock := launch.lock(f"{name}.lock")) is not None:
                break
        if launch.locate(name) or time.monotonic() > deadline:
            raise FreshdexError("service", "The service is already running. `freshdex service stop` ends it.")
        time.sleep(0.01)
    publish(name, None)
    return lock


def _bind_private(name: str, setting: str) -> tuple[socket.socket, Address]:
    """The socket that this user's own clients find through the record."""
    if sys.platform == "win32" or not hasattr(socket, "AF_UNIX"):
        listening = bind_tcp(LOOPBACK, 0)
        return listening, Address(url=f"http://{LOOPBACK}:{listening.getsockname()[1]}", token=generated_token())

    path = system.state_dir() / os.path.expanduser(setting or f"{name}.sock")
    if not setting and len(bytes(path)) > MAX_SOCKET_BYTES:
        short = None if len(tempfile.gettempdir()) < 50 else "/tmp"
        path = Path(tempfile.mkdtemp(prefix="freshdex-socket-", dir=short), path.name)

    listening = socket.socket(socket.AF_UNIX)
    try:
        if path.is_socket():
            with socket.socket(socket.AF_UNIX) as probe, suppress(ConnectionRefusedError):
                probe.connect(str(path))
                raise OSError("another program listens there")
            path.unlink()
        listening.bind(str(path))
        path.chmod(0o600)  # nobody can connect before listen()
        listening.listen(BACKLOG)
    except OSError as error:
        message = f"Cannot listen on {path}: {error.strerror or error}. Set service.socket to another path."
        raise FreshdexError("bad_settings", message) from error
    return listening, Address(socket=str(path))
