"""How a clone on one machine is known for a repository that a team has registered on another."""

from __future__ import annotations

import json
import os
import posixpath
import re
from typing import NamedTuple

HEADER = "Freshdex-Clone"
_MOST_ORIGINS = 8
_PARTS = re.compile(r"(?:\w+://(?:[^/]*@)?([^/]*?)(?::\d+)?/|(?:[^@/]*@)?([^/:]+):)(.*)", re.DOTALL)


def address(url: str) -> str:
    """What all the URLs of one repository have in common: host/path, with no scheme, login, port or .git."""
    found = _PARTS.fullmatch(url)
    host, path = (found[1] or found[2] or "", found[3]) if found else ("", url)
    return f"{host}/{path.partition('?')[0].strip('/').removesuffix('.git')}".lower()


class Clone(NamedTuple):
    """Where a caller is, on its own machine. Folders are spelt with forward slashes."""

    folder: str
    top: str  # of the work tree around it, or the folder itself
    origins: tuple[str, ...] = ()  # the addresses of its remotes
    branch: str = ""
    windows: bool = False

    def inside(self, path: str) -> str | None:
        """A path, absolute or from `folder`, as a path below `top`. None if it is outside."""
        whole = path if self.windows and path[1:3] == ":/" else posixpath.join(self.folder, path)
        full, top = posixpath.normpath(whole) + "/", self.top.rstrip("/") + "/"
        return full.removeprefix(top).rstrip("/") if full.startswith(top) else None

    def to_header(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_header(cls, text: str) -> Clone | None:
        try:
            folder, top, origins, branch, windows, *_ = json.loads(text)
            return cls(str(folder), str(top), tuple(map(str, origins[:_MOST_ORIGINS])), str(branch), bool(windows))
        except (ValueError, TypeError, KeyError, RecursionError):
            return None


def clone_at(folder: str, path: str | None = None) -> Clone:
    """The work tree around `path`, by default the folder's own. No URL's login leaves this machine."""
    import subprocess

    def git(*args: str) -> list[str]:
        try:
            done = subprocess.run(["git", "-C", top, *args], stdin=subprocess.DEVNULL, capture_output=True)
        except (OSError, ValueError):
            return []
        return done.stdout.decode(errors="replace").splitlines()

    here, top = folder.replace(os.sep, "/"), os.path.normpath(path or folder)
    while not os.path.exists(os.path.join(top, ".git")):
        if top == (top := os.path.dirname(top)):
            return Clone(here, here, windows=os.name == "nt")
    remotes = sorted(git("config", "--get-regexp", r"^remote\..*\.url$"), key=lambda line: "remote.origin." not in line)
    origins = tuple(address(line.partition(" ")[2]) for line in remotes[:_MOST_ORIGINS])
    branch = "".join(git("symbolic-ref", "--quiet", "--short", "HEAD"))
    return Clone(here, top.replace(os.sep, "/"), origins, branch, os.name == "nt")
