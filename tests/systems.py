"""What differs between the systems that the tests run on."""

import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

WINDOWS = sys.platform == "win32"


def _can_link():
    with tempfile.TemporaryDirectory() as folder:
        try:
            Path(folder, "link").symlink_to("target")
        except OSError:
            return False
        return Path(folder, "link").is_symlink()  # Wine reports success, and makes none


CAN_LINK = _can_link()
needs_links = pytest.mark.skipif(not CAN_LINK, reason="cannot make symbolic links here")


def not_on_windows(reason):
    return pytest.mark.skipif(WINDOWS, reason=reason)


def not_under_wine(reason):
    return pytest.mark.skipif(WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version"), reason=reason)


deletes_open_files = not_on_windows("Windows lets nobody delete a file that is in use")
needs_fork = not_on_windows("Windows has no fork")
needs_modes = not_on_windows("Windows has no permission bits")
needs_sh = not_on_windows("needs a POSIX shell")
needs_signals = not_on_windows("Windows cannot send this signal to one process")
needs_unix_sockets = not_on_windows("Python has no Unix sockets on Windows")
WHOLE_GIT = not WINDOWS or b"remote-http" in subprocess.check_output(["git", "--list-cmds=main,others"])
needs_whole_git = pytest.mark.skipif(not WHOLE_GIT, reason="this git has no HTTP, daemon or shell")


def possible(names):
    """The names that a file can have here. Only Linux takes any bytes."""
    refused = '"*:<>?\\|\n\t\r\x1b' if WINDOWS else ""
    allowed = [name for name in names if not set(name) & set(refused)]
    return [name for name in allowed if sys.platform == "linux" or not any("\ud800" <= c <= "\udfff" for c in name)]


def is_private(path):
    """On Windows there are no bits to check: a file has the access list of the user's profile."""
    return WINDOWS or os.stat(path).st_mode & 0o077 == 0


def home_variables(folder):
    """The environment of a user whose home folder this is."""
    if not WINDOWS:
        return {"HOME": str(folder)}
    below = {"HOME": "", "USERPROFILE": "", "APPDATA": "AppData/Roaming", "LOCALAPPDATA": "AppData/Local"}
    return {name: str(folder / path) for name, path in below.items()}


def set_home(monkeypatch, folder):
    for name, value in home_variables(folder).items():
        monkeypatch.setenv(name, value)
