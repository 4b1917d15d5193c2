"""What git's log says: the commits that changed some lines, and each commit's message, files and names."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from freshdex.core import cancellation
from freshdex.core.errors import FreshdexError
from freshdex.core.records import Commit
from freshdex.core.system import state_dir, write_atomically
from freshdex.workspace.commits import PLAIN_DIFF, Repository

MAX_FILES = 200  # of one commit, and below of one file in it: past these it is a sweep, and its names say little
_MAX_NAMES = 40

_FORMAT = ("--format=%x00%H%x00%aI%x00%an%x00%B%x00", "--encoding=UTF-8", "--no-show-signature", "--no-notes")
_ENTRY = re.compile(rb"\0([0-9a-f]{40,64})\0([^\0]*)\0([^\0]*)\0([^\0]*)\0")
_HUNK = re.compile(rb"(?m)^@@ -(\d+),(\d+) \+(\d+),(\d+) @@")
_PATHS = re.compile(rb"(?m)^--- (?:a/(.*)|/dev/null)\n\+\+\+ b/(.*)")

# With these of its own drivers, git heads a hunk with the method that it is in, and not just with the class.
_DRIVERS = {"py": "python", "rb": "ruby", "go": "golang", "rs": "rust", "java": "java", "kt": "kotlin", "php": "php"}
_DRIVERS |= {"cs": "csharp", "ex": "elixir", "pl": "perl", "pm": "perl", "m": "objc", "sh": "bash"}
_KEYWORD = rb"\b(?:defp?|class|func?|fn|function|sub|struct|enum|trait|interface|type|module)\s+"
_DEFINED = re.compile(_KEYWORD + rb"(?:\([^()]*\)\s*|self\.)?(\w+)")
_CALLED = re.compile(rb"(\w+)\s*(?:\(|=|:)")
_TOP_LEVEL = re.compile(rb"[+-](?:(?:export|const|static|pub|var|let) )*(\w+)(?:\(| =|: )")
_CHANGED_DEFINITION = re.compile(rb"[+-]\s*(?:(?:export|default|async|pub|public|private|static) )*" + _KEYWORD)


class LineChange(NamedTuple):
    """One commit's change to some lines. A merge has no paths."""

    commit: Commit
    old_path: str
    path: str
    old_lines: list[range]
    lines: list[range]
    patch: bytes


def of_lines(repository: Repository, start: str, path: str, first: int, last: int) -> list[LineChange]:
    """The commits from `start` back that changed these lines of its version of the file."""
    output = repository.output("log", f"-L{first},{last}:./{path}", "-M", *_FORMAT, *PLAIN_DIFF, start, "--")
    changes = []
    for commit, patch in _entries(output):
        named = _PATHS.search(patch)
        old_path, new_path = (
            os.fsdecode(name or b"").removeprefix(repository.prefix)
            for name in (named.groups() if named else (b"", b""))
        )
        hunks = [[*map(int, hunk)] for hunk in _HUNK.findall(patch)]
        old_lines = [range(line, line + count) for line, count, _, _ in hunks]
        lines = [range(line, line + count) for _, _, line, count in hunks]
        changes.append(LineChange(commit, old_path, new_path, old_lines, lines, patch.partition(b"\n@@")[2]))
    return changes


def reachable(repository: Repository, head: str, limit: int) -> list[str]:
    """The newest commits, but for merges, which change nothing of their own."""
    return repository.output("rev-list", "--no-merges", f"--max-count={limit}", head, "--").decode().split()


def described(repository: Repository, ids: Sequence[str], extensions: Iterable[str]) -> list[Commit]:
    """These commits with their files, and the names that changed in the files with these extensions."""
    options = ("--stdin", "--root", "-r", "--relative")
    listing = repository.output("diff-tree", *options, "--always", "--name-only", "-z", *_FORMAT, lines=ids)
    cut = repository.cut_commits()  # to git, such a commit seems to add every file
    try:
        names = _changed_names(repository, [commit for commit in ids if commit not in cut], options, extensions)
    except FreshdexError as error:
        if error.code != "git":
            raise
        names = {}  # a partial clone lacks the old versions of files

    commits = []
    for commit, listed in _entries(listing):
        paths = [path for path in os.fsdecode(listed.lstrip(b"\0\n")).split("\0") if path][:MAX_FILES]
        files = {path: " ".join([*names.get((commit.id, path), ())][:_MAX_NAMES]) for path in paths}
        commits.append(commit._replace(files=files))
    return commits


def _entries(output: bytes) -> Iterable[tuple[Commit, bytes]]:
    """Each commit, and what git printed after it."""
    _, *fields = _ENTRY.split(output)
    for start in range(0, len(fields), 5):
        commit, date, author, message = (field.decode(errors="replace") for field in fields[start : start + 4])
        yield Commit(commit, date, author, message.replace("\r\n", "\n").strip()), fields[start + 4]


def _changed_names(
    repository: Repository, ids: Sequence[str], options: Sequence[str], extensions: Iterable[str]
) -> dict[tuple[str, str], dict[str, None]]:
    """By commit and path. They are read off the diffs, as parsing every old version would take far longer."""
    settings = (
        "-c",
        f"core.attributesFile={_attributes()}",
        "-c",
        "core.quotePath=off",
        "-c",
        "core.bigFileThreshold=1m",
    )
    globs = [f"*{extension}" for extension in extensions]
    command = (*settings, "diff-tree", *options, "-p", "-U0", "-M", "-l200", *PLAIN_DIFF, "--", *globs)

    names: dict[tuple[str, str], dict[str, None]] = {}
    commit, path, wanted = "", b"", {commit.encode() + b"\n" for commit in ids}
    with repository.stream(*command, lines=ids) as stream:
        for line in stream:
            found = None
            if line in wanted:
                commit = line.decode().strip()
                cancellation.check()
            elif line.startswith((b"--- a/", b"+++ b/")):
                path = line[6:].rstrip(b"\t\n")
            elif line.startswith(b"@@"):
                heading = line.partition(b" @@")[2]
                found = _DEFINED.search(heading) or _CALLED.search(heading)
            else:
                found = _DEFINED.search(line) if _CHANGED_DEFINITION.match(line) else _TOP_LEVEL.match(line)
            if found:
                names.setdefault((commit, os.fsdecode(path)), {})[found[1][:80].decode()] = None
    return names


def _attributes() -> Path:
    file = state_dir() / "attributes"
    wanted = "".join(f"*.{extension} diff={driver}\n" for extension, driver in _DRIVERS.items()).encode()
    if not file.exists() or file.read_bytes() != wanted:
        write_atomically(file, wanted)
    return file
