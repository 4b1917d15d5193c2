"""What the service writes in the state folder: its token, the record that clients find it by, and its log."""

import json
import logging
import os
import sys
from contextlib import suppress
from pathlib import Path

from freshdex import __version__
from freshdex.client import launch
from freshdex.client.wire import Address
from freshdex.core import system
from freshdex.core.errors import FreshdexError

MAX_LOG_BYTES = 1 << 20

log = logging.getLogger("freshdex.service")


def generated_token() -> str:
    """The token for TCP when the settings give none. It is kept, so that clients' settings outlast a restart."""
    import secrets

    path = system.state_dir() / launch.TOKEN
    if not (token := path.read_text(errors="replace").strip() if path.exists() else ""):
        _write(path, token := secrets.token_urlsafe(32))
    return token


def publish(name: str, address: Address | None, **more: float) -> None:
    record = {"format": launch.FORMAT, "version": __version__, "pid": os.getpid(), "address": address}
    text = json.dumps(record | more)
    _write(system.state_dir() / f"{name}.json", text)
    _copy_record(name, text)


def forget_record(name: str) -> None:
    """Removes what a service that is gone has published. The caller holds the lock, so none is running."""
    with suppress(OSError):
        system.when_free((system.state_dir() / f"{name}.json").unlink)
    _copy_record(name, "")


def _copy_record(name: str, text: str) -> None:
    """Windows lets nobody delete the lock file while it is held, so a copy there outlasts any accident."""
    if sys.platform == "win32":
        with suppress(OSError), (system.state_dir() / f"{name}.lock").open("r+b", buffering=0) as file:
            file.seek(launch.COPY_OFFSET)
            file.write(text.encode())
            file.truncate()


def _write(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.new")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(text.encode())
        system.when_free(lambda: draft.replace(path))
    except OSError as error:
        raise FreshdexError("storage", f"Cannot write {path}: {error.strerror}.") from error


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


class _BoundedLog(logging.FileHandler):
    def emit(self, record: logging.LogRecord) -> None:
        trim_log()
        super().emit(record)


def start_log(foreground: bool) -> None:
    path = system.state_dir() / launch.LOG
    path.touch(0o600)
    file = _BoundedLog(path, encoding="utf-8", errors="backslashreplace")
    handlers: list[logging.Handler] = [file, logging.StreamHandler()] if foreground else [file]
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=handlers, force=True)
    logging.getLogger("freshdex").setLevel(logging.INFO)
