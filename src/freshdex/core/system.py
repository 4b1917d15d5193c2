"""This machine: the user's folders for settings and state, saving a file, and the number of cores."""

import os
import sys
from pathlib import Path

from freshdex.core.errors import FreshdexError


def state_dir() -> Path:
    """Indexes, vectors, the repository list and the log. Made on demand, for its owner alone."""
    folder = _freshdex_home() or _platform_dir("XDG_DATA_HOME", ".local/share")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077 and os.name == "posix":
            folder.chmod(0o700)
    except OSError as error:
        message = f"Cannot use {folder}: {error.strerror}. Set FRESHDEX_HOME to a folder of your own."
        raise FreshdexError("storage", message) from error
    return folder


def config_path() -> Path:
    return (_freshdex_home() or _platform_dir("XDG_CONFIG_HOME", ".config")) / "config.toml"


def user_config_dir() -> Path:
    """Where other programs keep their settings."""
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or Path.home() / "AppData/Roaming")
    return _platform_dir("XDG_CONFIG_HOME", ".config").parent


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
        draft.replace(path)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_blas_threads() -> None:
    """For our own processes, before NumPy loads. Its threads spin as they start, and we give them no work."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _freshdex_home() -> Path | None:
    home = os.environ.get("FRESHDEX_HOME")
    return Path(home).expanduser().absolute() if home else None


def _platform_dir(variable: str, below_home: str) -> Path:
    # Importing platformdirs would be a tenth of a warm command.
    if sys.platform == "win32":
        variable, below_home = "LOCALAPPDATA", "AppData/Local"
    elif sys.platform == "darwin":
        below_home = "Library/Application Support"

    configured = os.environ.get(variable, "")
    return Path(configured if os.path.isabs(configured) else Path.home() / below_home, "freshdex")
