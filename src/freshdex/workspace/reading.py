"""A file's stamp and bytes, or the reason why it is skipped."""

import hashlib
import os
import signal
import stat
import sys
import time
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from freshdex.core import spelling, stats
from freshdex.workspace import mounts, paths, secrets

SYMLINK = "symbolic link"
SPECIAL = "not a regular file"
SECRET = "holds secrets"
TOO_LARGE = "too large"
UNREADABLE = "unreadable"
BINARY = "binary"
RULES_VERSION = 1  # raise it when a file that was skipped may no longer be: all skipped files are then looked at again

# Only extensions that no text format shares. Other binaries are known by their content.
_BINARY_EXTENSIONS = tuple(
    f".{extension}"
    for group in (
        "png jpg jpeg gif webp avif heic ico icns bmp tif tiff psd pdf docx xlsx pptx odt",
        "mp3 mp4 m4a mov avi mkv webm ogg flac wav ttf otf woff woff2 eot",
        "zip gz tgz bz2 xz zst 7z rar tar jar war whl apk dmg deb rpm",
        "exe dll dylib pyc pyd wasm rlib sqlite sqlite3 parquet npy npz onnx safetensors gguf",
    )
    for extension in group.split()
)
OPEN_FLAGS = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_NOCTTY", "O_BINARY"))
_SECOND_NS = 1_000_000_000


class Content(NamedTuple):
    stamp: str  # empty if the file could change without changing it, or if the read failed and may work later
    data: bytes
    digest: bytes
    size: int
    skipped: str


class Reader:
    """Reads below one root. It caches which folders are not links, so make one for each pass."""

    def __init__(self, root: Path, max_bytes: int) -> None:
        self._root = f"{root}/"
        self._posix_root = f"{root.as_posix()}/"
        self._max_bytes = max_bytes
        self._spell = spelling.speller(root)
        self._is_real_folder_cached = lru_cache(maxsize=1024)(self._is_real_folder)

    def read(self, path: str) -> Content | None:
        """None if there is no such file."""
        now = time.time_ns()
        try:
            if (file_stat := self.lstat(path)) is None:
                return None
            if reason := self._skip_reason(path, file_stat):
                return Content(trusted_stamp(file_stat, now), b"", b"", file_stat.st_size, reason)

            with open(os.open(self._root + path, OPEN_FLAGS), "rb") as file:
                # The file, or a folder above it, may have been swapped for something else since it was looked at.
                if not self._is_real_folder(paths.parent(path)):
                    return None

                file_stat = stats.fstat(file.fileno())
                reason = self._skip_reason(path, file_stat)
                file_stamp = trusted_stamp(file_stat, now)
                if file_stamp and not reason and self._may_be_mapped(path, file.fileno()):
                    file_stamp = ""
                data = b"" if reason else file.read(file_stat.st_size)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            return Content("", b"", b"", 0, f"{UNREADABLE}: {error.strerror}")

        if reason or secrets.holds_private_key(data):
            return Content(file_stamp, b"", b"", file_stat.st_size, reason or SECRET)
        return Content(file_stamp, data, hashlib.sha256(data).digest(), len(data), "")

    def lstat(self, path: str) -> os.stat_result | None:
        """None if there is no such file; OSError if that cannot be told."""
        try:
            if not self._is_real_folder_cached(path.rpartition("/")[0]):
                return None
            file_stat = stats.lstat(self._root + path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return None if stat.S_ISDIR(file_stat.st_mode) else file_stat

    def is_file(self, path: str) -> bool:
        """Whether it opens as a regular file, under this very spelling."""
        try:
            file_stat = self.lstat(path)
        except OSError:
            return False
        return bool(file_stat and stat.S_ISREG(file_stat.st_mode)) and self._spell(path) == path

    def is_secret(self, path: str) -> bool:
        """Judged by the absolute path, as the root itself may be a folder such as .aws."""
        return secrets.has_secret_name(self._posix_root + path)

    def _may_be_mapped(self, path: str, descriptor: int) -> bool:
        """A second write to a mapped page changes no time. A network mount says that every file is being written."""
        return _open_for_writing(descriptor) and not paths.covers(self._network_mounts, path)

    @cached_property
    def _network_mounts(self) -> dict[str, str]:
        return mounts.without_events(Path(self._root))

    def _is_real_folder(self, folder: str) -> bool:
        """Whether it and each folder above it is a folder, not a link to one."""
        outermost_first = reversed(list(paths.self_and_parents(folder)))
        return all(stat.S_ISDIR(stats.lstat(self._root + ancestor).st_mode) for ancestor in outermost_first)

    def _skip_reason(self, path: str, file_stat: os.stat_result) -> str:
        if not stat.S_ISREG(file_stat.st_mode):
            return SYMLINK if stat.S_ISLNK(file_stat.st_mode) else SPECIAL
        if self.is_secret(path):
            return SECRET
        if has_binary_name(path):
            return BINARY
        if file_stat.st_size > self._max_bytes:
            return f"{TOO_LARGE}: {file_stat.st_size:,} bytes, and index.max_file_bytes is {self._max_bytes:,}"
        return ""


def has_binary_name(path: str) -> bool:
    return path.lower().endswith(_BINARY_EXTENSIONS)


def too_recent(file_stat: os.stat_result, now: int) -> bool:
    """Whether another write after `now` could leave the same times, as file systems keep them in ticks.

    A time with no fraction of a second suggests a file system with coarse ticks.
    """
    return any(
        abs(now - moment) < (_SECOND_NS // 10 if moment % _SECOND_NS else 3 * _SECOND_NS)
        for moment in (file_stat.st_mtime_ns, file_stat.st_ctime_ns)
    )


def stamp(file_stat: os.stat_result) -> str:
    """A fingerprint of the file's metadata, which changes whenever the file does."""
    return f"{file_stat.st_size}:{file_stat.st_mtime_ns}:{file_stat.st_ctime_ns}:{file_stat.st_ino}"


def trusted_stamp(file_stat: os.stat_result, now: int) -> str:
    """The stamp, or "" if the file could still change without changing it."""
    return "" if too_recent(file_stat, now) else stamp(file_stat)


def _open_for_writing(descriptor: int) -> bool:
    """Linux refuses a read lease on a file that any process has open or mapped for writing. Others cannot tell."""
    if sys.platform == "linux":
        import fcntl

        try:
            # A writer that comes in the instant that we hold it sends us a signal. The usual one would be fatal.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except OSError as error:
            return isinstance(error, BlockingIOError)  # else it is another user's file, or there are no leases here
    return False
