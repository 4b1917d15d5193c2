"""Identifies a local clone, so that a team's server can match it with a registered repository."""

import json
import os
import posixpath
import re
from typing import NamedTuple, Self

HEADER = "Freshdex-Clone"
_MAX_ORIGINS = 8
_HOST_AND_PATH = re.compile(r"(?:\w+://(?:[^/]*@)?([^/]*?)(?::\d+)?/|(?:[^@/]*@)?([^/:]+):)(.*)", re.DOTALL)


def address(url: str) -> str:
    """What all the URLs of one repository have in common: host/path, with no scheme, login, port or .git."""
    match = _HOST_AND_PATH.fullmatch(url)
    host, path = (match[1] or match[2] or "", match[3]) if match else ("", url)
    return f"{host}/{path.partition('?')[0].strip('/').removesuffix('.git')}".lower()


class Clone(NamedTuple):
    """Where a caller is, on its own machine. Paths use forward slashes."""

    folder: str
    top: str  # of the work tree around it, or the folder itself
    origins: tuple[str, ...] = ()  # the addresses of its remotes
    branch: str = ""
    windows: bool = False

    def inside(self, path: str) -> str | None:
        """A path, absolute or from `folder`, as a path below `top`. None if it is outside."""
        absolute = path if self.windows and path[1:3] == ":/" else posixpath.join(self.folder, path)
        normalized, top = posixpath.normpath(absolute) + "/", self.top.rstrip("/") + "/"
        return normalized.removeprefix(top).rstrip("/") if normalized.startswith(top) else None

    def to_header(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_header(cls, text: str) -> Self | None:
        try:
            folder, top, origins, branch, windows, *_ = json.loads(text)
            return cls(str(folder), str(top), tuple(map(str, origins[:_MAX_ORIGINS])), str(branch), bool(windows))
        except (ValueError, TypeError, KeyError, RecursionError):
            return None


def clone_at(folder: str, path: str | None = None) -> Clone:
    """The work tree around `path`, by default the folder's own. No URL's login leaves this machine."""
    import subprocess

    def git(*args: str) -> list[str]:
        try:
            process = subprocess.run(["git", "-C", top, *args], stdin=subprocess.DEVNULL, capture_output=True)
        except (OSError, ValueError):
            return []
        return process.stdout.decode(errors="replace").splitlines()

    posix_folder, top = folder.replace(os.sep, "/"), os.path.normpath(path or folder)
    while not os.path.exists(os.path.join(top, ".git")):
        if top == os.path.dirname(top):
            return Clone(posix_folder, posix_folder, windows=os.name == "nt")
        top = os.path.dirname(top)

    remotes = sorted(git("config", "--get-regexp", r"^remote\..*\.url$"), key=lambda line: "remote.origin." not in line)
    origins = tuple(address(line.partition(" ")[2]) for line in remotes[:_MAX_ORIGINS])
    branch = "".join(git("symbolic-ref", "--quiet", "--short", "HEAD"))
    return Clone(posix_folder, top.replace(os.sep, "/"), origins, branch, os.name == "nt")
