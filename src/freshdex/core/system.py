"""This machine: the user's folders for settings and state, saving and deleting files, and the number of cores."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from freshdex.core import user
from freshdex.core.errors import FreshdexError

T = TypeVar("T")

# Windows refuses to replace a file that is open, and to open one that is being replaced. Neither lasts long.
IN_USE_SECONDS = 2.0 if sys.platform == "win32" else 0.0


def state_dir() -> Path:
    """Indexes, vectors, the repository list and the log. Made on demand, for its owner alone."""
    folder = Path(user.state_folder()).absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077 and os.name == "posix":
            folder.chmod(0o700)
    except OSError as error:
        message = f"Cannot use {folder}: {error.strerror}. Set FRESHDEX_HOME to a folder of your own."
        raise FreshdexError("storage", message) from error
    return folder


def config_path() -> Path:
    return Path(user.config_folder(), "config.toml").absolute()


def user_config_dir() -> Path:
    """Where other programs keep their settings."""
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or Path.home() / "AppData/Roaming")
    return Path(user.platform_folder("XDG_CONFIG_HOME", ".config")).parent


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replaces a file in one step, so that neither a reader nor a crash can meet half of it."""
    import tempfile  # slow to import, and a warm command writes nothing

    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".freshdex-") as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(mode)
        when_free(lambda: draft.replace(path))


def when_free(use_file: Callable[[], T]) -> T:
    """Reads or replaces a file that other processes do the same with."""
    deadline = time.monotonic() + IN_USE_SECONDS
    while True:
        try:
            return use_file()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(0.005)


def remove_tree(folder: Path) -> None:
    """Deletes all of it that can be deleted. That includes read-only files, such as git's, which Windows protects."""
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_symlink():
        return
    for parent, _, names in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            with suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, 0o600)
    shutil.rmtree(folder, ignore_errors=True)


def cores() -> int:
    """Those that this process may run on."""
    if sys.platform == "win32":
        import ctypes

        ours, every = ctypes.c_size_t(), ctypes.c_size_t()
        ctypes.WinDLL("kernel32").GetProcessAffinityMask(ctypes.c_void_p(-1), ctypes.byref(ours), ctypes.byref(every))
        return ours.value.bit_count() or os.cpu_count() or 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_blas_threads() -> None:
    """For our own processes, before NumPy loads. Its threads spin as they start, and we give them no work."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
