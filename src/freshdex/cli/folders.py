"""The folders that an MCP client has open, from the many ways in which clients write them."""

import ntpath
import os
import posixpath
import re
from collections.abc import Iterable
from urllib.parse import unquote

_FILE_URI = re.compile(r"file:(?://(?![a-z](?::|%3a))([^/\\]*)|//)?(.*)", re.IGNORECASE | re.DOTALL)
_SLASH_BEFORE_DRIVE = re.compile(r"^[/\\]+(?=[A-Za-z]:)")
_COMMA_BEFORE_PATH = re.compile(r",(?=/|\\\\|[A-Za-z]:[/\\])")


def from_roots(roots: Iterable[object]) -> list[str]:
    """Those that are paths on this system."""
    folders = [local_path(root) for root in roots if isinstance(root, str)]
    return [folder for folder in folders if folder]


def from_cursor() -> list[str]:
    """Cursor joins a window's folders with commas, which a folder's name may also hold."""
    return from_roots(_COMMA_BEFORE_PATH.split(os.environ.get("WORKSPACE_FOLDER_PATHS", "")))


def local_path(root: str, *, windows: bool = os.name == "nt") -> str | None:
    """The absolute path that a file URI or a bare path names. A bare path is not percent-encoded."""
    if not (uri := _FILE_URI.fullmatch(root)):
        return _absolute(root, windows)

    host, path = uri.groups()
    if host and host.lower() != "localhost":
        if not windows:
            return None
        path = f"//{host}{path}"
    decoded, literal = _absolute(unquote(path, errors="surrogateescape"), windows), _absolute(path, windows)
    # Some clients put "file://" before a path, and encode nothing.
    if decoded and literal and not os.path.exists(decoded) and os.path.exists(literal):
        return literal
    return decoded


def _absolute(path: str, windows: bool) -> str | None:
    path_from_drive = _SLASH_BEFORE_DRIVE.sub("", path)
    if windows:
        has_drive = ntpath.splitdrive(path_from_drive)[0]
        return ntpath.normpath(path_from_drive) if has_drive and ntpath.isabs(path_from_drive) else None
    return posixpath.normpath(path) if path.startswith("/") and path == path_from_drive else None
