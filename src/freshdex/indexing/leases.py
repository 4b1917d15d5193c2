"""Which copy of a root's index a process uses. Processes share a copy only while they would index the same text.

So one with other settings never changes what another answers. There is usually one copy: when nobody holds it, the
next process takes it over, and its first reconcile makes the copy follow that process's settings.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.core.settings import IndexSettings
from freshdex.workspace import rules

_WAIT_SECONDS = 10.0


def fingerprint(settings: IndexSettings, summary_model: str) -> str:
    """Differs between two processes if they could store different records for the same files."""
    inputs = settings.include, settings.exclude, settings.max_file_bytes, settings.parse_seconds, summary_model
    return _digest(ascii((inputs, settings.languages, rules.git_environment())).encode())


class Lease:
    """A file whose name says which copy is used and how, and whose lock says that its process is alive."""

    def __init__(self, root: Path, fingerprint: str) -> None:
        with _in_use(root) as copies:
            self.copy = next(copy for copy in count() if copies.get(copy, fingerprint) == fingerprint)
            self._path = _folder() / f"{_digest(os.fsencode(root))}.{self.copy}.{fingerprint}.{secrets.token_hex(8)}"
            self._lock = FileLock(self._path, mode=0o600, thread_local=False)
            self._lock.acquire()

    def release(self) -> None:
        with suppress(OSError):
            self._lock.release()
            self._path.unlink(missing_ok=True)


@contextmanager
def unused(root: Path, copy: int) -> Iterator[bool]:
    """Whether no process holds this copy. None can take it during the block."""
    with _in_use(root) as copies:
        yield copy not in copies


@contextmanager
def _in_use(root: Path) -> Iterator[dict[int, str]]:
    """The fingerprint of each copy that a live process holds."""
    folder = _folder()
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(folder / "choosing.lock", timeout=_WAIT_SECONDS, mode=0o600):
            live_leases = [
                lease.name.split(".") for lease in folder.glob(f"{_digest(os.fsencode(root))}.*") if _alive(lease)
            ]
            yield {int(parts[1]): parts[2] for parts in live_leases}
    except Timeout:
        raise FreshdexError("storage", f"Another freshdex process hangs with a lock in {folder}. End it.") from None
    except OSError as error:
        raise FreshdexError("storage", f"Cannot write in {folder}: {error.strerror}. Check the disk.") from error


def _alive(lease: Path) -> bool:
    try:
        with FileLock(lease, timeout=0, mode=0o600):
            pass
    except Timeout:
        return True
    lease.unlink(missing_ok=True)
    return False


def _folder() -> Path:
    return system.state_dir() / "leases"


def _digest(data: bytes) -> str:
    return blake2b(data, digest_size=10).hexdigest()
