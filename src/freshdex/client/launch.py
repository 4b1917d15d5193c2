"""Finding, starting and stopping this user's service.

The service is alive while it holds a kernel lock on `service.lock`. Only then does `service.json`, which says where
it listens, mean anything, so a stale socket or a reused pid misleads nobody.
"""

import json
import os
import sys
import time
from contextlib import suppress
from typing import Any

from freshdex.client.wire import Address, LocalAddress, Request, Unresponsive, exchange
from freshdex.core import file_locks, system
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.workspace import config

# A service's name begins the names of its lock, record and socket. The stand-in runs only while the other hangs.
SERVICE, STAND_IN = "service", "stand-in"
LOG, TOKEN = "service.log", "service.token"
FORMAT = 1
COPY_OFFSET = 1  # on Windows, of the record's copy in the lock file: after the byte that is locked
STOP_SECONDS = 6.0  # after which a stopping service ends itself, flushed or not
START_SECONDS = 30.0


def lock(name: str, *, shared: bool = False) -> int | None:
    """A descriptor that holds the lock until it is closed, or None if another process has it."""
    path = system.state_dir() / name
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise FreshdexError("storage", f"Cannot open {path}: {error.strerror}.") from error

    try:
        if not file_locks.try_lock(descriptor, shared=shared):
            os.close(descriptor)
            return None
    except OSError as error:
        os.close(descriptor)
        message = f"Cannot lock {path}: {error.strerror}. Set FRESHDEX_HOME to a folder on a local disk."
        raise FreshdexError("storage", message) from error
    return descriptor


def alive(name: str = SERVICE) -> bool:
    if (descriptor := lock(f"{name}.lock", shared=True)) is not None:
        os.close(descriptor)
    return descriptor is None


def record(name: str = SERVICE) -> dict[str, Any] | None:
    """What the live service has written about itself."""
    try:
        path = system.state_dir() / f"{name}.json"
        published: dict[str, Any] | None = json.loads(system.when_free(path.read_bytes)) if alive(name) else None
    except (FileNotFoundError, ValueError):
        return _ask_for_record() if name == SERVICE else None
    if published and published["format"] > FORMAT:
        raise FreshdexError("newer_format", "The running service is from a newer freshdex. Upgrade this one.")
    return published


def locate(name: str = SERVICE) -> Address | None:
    """Where the live service listens. None while it is starting or stopping, too."""
    published = record(name)
    return LocalAddress(*published["address"]) if published and published["address"] else None


def loading(name: str) -> bool:
    """Whether the service listens but cannot answer yet, as it is still loading its libraries."""
    published = record(name)
    return bool(published and time.time() < published.get("loading_until", 0))


def start(warm: Where | None = None, name: str = SERVICE) -> Address:
    """Starts the service, unless another client does so first. It begins to index `warm` while it loads."""
    deadline, start_lock, process = time.monotonic() + START_SECONDS, None, None
    try:
        while not (address := locate(name)):
            if time.monotonic() > deadline:
                raise failure("did not start")
            if start_lock is None:
                start_lock = lock("start.lock")
            if start_lock is not None and not alive(name):
                if process is None:
                    process = _spawn(warm, name)
                elif process.returncode is not None:
                    raise failure("could not start")
            time.sleep(0.005)
        return address
    finally:
        if start_lock is not None:
            os.close(start_lock)


def stop() -> bool:
    """Ends the service and waits until it is gone. False if there was none."""
    _stop(STAND_IN)
    return _stop(SERVICE)


def _stop(name: str) -> bool:
    import signal

    began = time.monotonic()
    while not (published := record(name)):
        if not alive(name):
            return False
        if time.monotonic() > began + STOP_SECONDS:
            raise failure("does not say which process it is")
        time.sleep(0.01)

    def ends_within(seconds: float) -> bool:
        # Another client may start a new one at once; that one has another pid.
        while (current := record(name)) and current["pid"] == published["pid"]:
            if time.monotonic() > began + seconds:
                return False
            time.sleep(0.01)
        return True

    def send(signal_number: int) -> None:
        with suppress(ProcessLookupError):
            if not ends_within(0):
                os.kill(published["pid"], signal_number)

    try:
        if published["address"]:
            exchange(LocalAddress(*published["address"]), Request("POST", "/shutdown", b"", {}, 2.0))
    except (OSError, Unresponsive):
        send(signal.SIGTERM)
    if not ends_within(STOP_SECONDS + 0.3):
        send(getattr(signal, "SIGKILL", signal.SIGTERM))
        if not ends_within(START_SECONDS):
            raise failure("cannot be stopped")
    return True


def failure(what: str) -> FreshdexError:
    log = system.state_dir() / LOG
    last = log.read_bytes()[-2000:].decode(errors="replace").strip().splitlines()[-1:] if log.is_file() else []
    log_tail = f" {log} ends: {last[0]}\n" if last else " "
    return FreshdexError("service", f"The service {what}.{log_tail}Try `freshdex service stop`, or use --no-service.")


def _ask_for_record() -> dict[str, Any] | None:
    """For a service whose record was deleted or damaged. It would otherwise be out of reach, and unstoppable."""
    if sys.platform == "win32":  # its port cannot be guessed, so it keeps a copy
        with suppress(OSError, ValueError), open(system.state_dir() / f"{SERVICE}.lock", "rb", buffering=0) as file:
            file.seek(COPY_OFFSET)
            return dict(json.loads(file.read()))
        return None
    try:
        socket = config.load().service.socket or f"{SERVICE}.sock"
        address = Address(str(system.state_dir() / os.path.expanduser(socket)))
        about = exchange(address, Request("GET", "/health", b"", {}, 2.0)).json()
    except (OSError, FreshdexError):
        return None  # most likely it is starting, and has not written one yet
    return {"format": FORMAT, "version": about["version"], "pid": about["pid"], "address": address}


def _spawn(warm: Where | None, name: str) -> Any:
    import subprocess
    import threading

    state = system.state_dir()
    # It outlives us, so it keeps none of our streams, our folder or our terminal. -P: nor does it import from a folder.
    command = [sys.executable, "-P", "-m", "freshdex.service", *([json.dumps(vars(warm))] if warm else [])]
    if name == STAND_IN:
        command.append(STAND_IN)
    try:
        with open(state / LOG, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
            process = _start_detached(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=state,
                env={**os.environ, "FRESHDEX_HOME": str(state)} if os.environ.get("FRESHDEX_HOME") else None,
            )
    except OSError as error:
        raise FreshdexError("service", f"Cannot start the service: {error}. Use --no-service.") from error
    threading.Thread(target=process.wait, daemon=True).start()  # or it would stay as a zombie
    return process


def _start_detached(command: list[str], **options: Any) -> Any:
    """Neither Ctrl-C nor the end of our process group or job reaches it."""
    import subprocess

    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        try:
            return subprocess.Popen(command, creationflags=flags | subprocess.CREATE_BREAKAWAY_FROM_JOB, **options)
        except PermissionError:  # our job lets nothing leave: when it ends, the next client starts another service
            return subprocess.Popen(command, creationflags=flags, **options)
    return subprocess.Popen(command, start_new_session=True, **options)
