"""The commits that changed a definition, or one line.

Git follows lines through edits and renamed files. Where it loses a definition, because that was moved or renamed, the
commit's versions are compared as `changes` compares them, and git goes on from the old place.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from freshdex import languages
from freshdex.core.records import Commit, Definition, Symbol
from freshdex.languages.imports import family_of
from freshdex.queries.changes import matching, versions
from freshdex.queries.workers import Workers
from freshdex.workspace import decoding, logs
from freshdex.workspace.commits import ChangedFile, Repository
from freshdex.workspace.logs import LineChange

BEFORE_IT = "before it was defined, this changed the lines that it replaced"
_MAX_MOVES = 20
_MAX_OTHER_FILES = 300  # of one commit, that are looked at for a definition's old place


class Entry(NamedTuple):
    commit: Commit
    remark: str = ""


class Trace(NamedTuple):
    entries: list[Entry]
    is_edited: bool = False  # since the last commit


def of_definition(
    repository: Repository, workers: Workers, head: str, path: str, symbol: Symbol, lines: range
) -> Trace:
    """`lines` are the symbol's in the file on the disk."""
    path = repository.tracked_as(path)
    uncommitted, name, is_edited = repository.uncommitted(), symbol.name, False
    if any(file.path == path for file in uncommitted):
        files = [file._replace(has_conflict=False) for file in uncommitted]
        pair = _pair(repository, workers, files, path, name, [lines], b"")
        if pair and not pair.old:
            return Trace([], is_edited=True)
        if pair and pair.old:
            is_edited = pair.is_edited or pair.is_renamed or pair.is_moved
            path, name, lines = pair.old.path, pair.old.symbol.name, _lines(pair.old)
    if not repository.find(f"{head}:./{path}"):
        return Trace([], is_edited=True)
    return Trace(list(_follow(repository, workers, head, path, name, lines)), is_edited)


def of_line(repository: Repository, workers: Workers, head: str, path: str, text: bytes, line: int) -> Trace:
    """For a line that is in no definition. `text` is the file's as it is now."""
    path = repository.tracked_as(path)
    blob = repository.find(f"{head}:./{path}")
    committed = decoding.decode(
        repository.blobs([blob] if blob else [], workers.settings.max_file_bytes).get(blob, b"")
    )
    old, new = (committed or "").split("\n"), text.decode().split("\n")
    blocks = [(0, 0, len(new))] if old == new else SequenceMatcher(None, old, new).get_matching_blocks()
    for old_start, new_start, size in blocks:
        if new_start < line <= new_start + size:
            first = line - new_start + old_start
            return Trace([Entry(change.commit) for change in _log(repository, head, path, range(first, first + 1))])
    return Trace([], is_edited=True)


def _follow(
    repository: Repository, workers: Workers, start: str, path: str, name: str, lines: range
) -> Iterator[Entry]:
    cut, seen = repository.cut_commits(), set[str]()
    for _ in range(_MAX_MOVES):
        changes, remark = _log(repository, start, path, lines), ""
        for change in (change for change in changes if change.commit.id not in seen):
            commit = change.commit
            seen.add(commit.id)
            if remark or commit.id in cut or not _introduces(change, name):
                yield Entry(commit, remark)
                continue

            start = "".join(repository.parents(commit.id)[:1])
            files = repository.changed_between(start, commit.id) if start else []
            pair = _pair(repository, workers, files, change.path, name, change.lines, change.patch)
            if not (pair and pair.old):
                is_added = bool(pair) or change is changes[-1]
                yield Entry(commit, "added it" if is_added else "")
                remark = BEFORE_IT if is_added else ""
                continue

            old = pair.old
            was = [f"renamed it from {old.symbol.qualified}"] if pair.is_renamed else []
            was += [f"moved it from {old.path}"] if pair.is_moved else []
            is_followed = old.path == change.old_path and any(old.symbol.start_line in one for one in change.old_lines)
            yield Entry(commit, " and ".join(was) or ("" if is_followed else "moved it within its file"))
            name = old.symbol.name
            if not is_followed:
                path, lines = old.path, _lines(old)
                break
        else:
            return


def _lines(definition: Definition) -> range:
    return range(definition.first_line, definition.symbol.end_line + 1)


def _log(repository: Repository, start: str, path: str, lines: range) -> list[LineChange]:
    return _cached_log(repository.root, repository.cut_commits(), start, path, lines)


@lru_cache(maxsize=16)
def _cached_log(root: Path, cut: frozenset[str], start: str, path: str, lines: range) -> list[LineChange]:
    """What lies behind a commit changes only if the clone is deepened, which `cut` shows."""
    return logs.of_lines(Repository(root), start, path, lines.start, lines.stop - 1)


def _introduces(change: LineChange, name: str) -> bool:
    """Whether only added lines hold the name."""
    holding = re.findall(rb"(?m)^([ +-]).*?(?<![\w$])%b(?![\w$])" % re.escape(name.encode()), change.patch)
    return set(holding) == {b"+"}


def _pair(
    repository: Repository,
    workers: Workers,
    files: list[ChangedFile],
    path: str,
    name: str,
    lines: list[range],
    patch: bytes,
) -> matching.Pair | None:
    """What became the definition with this name on these lines. None if the file could not be compared."""
    family, word = family_of(languages.language_of(path)), name.encode()
    added = {line for line in map(bytes.strip, re.findall(rb"(?m)^\+(.*)", patch)) if len(line) > 10}

    def may_have_held_it(other: str, old_text: bytes) -> bool:
        if other == path or word in old_text or not patch:
            return True
        return 2 * sum(line in old_text for line in added) > len(added)

    others = [
        file
        for file in files
        if file.old and file.path != path and family_of(languages.language_of(file.path)) == family
    ]
    wanted = [file for file in files if file.path == path] + others[:_MAX_OTHER_FILES]
    for pair in matching.match(versions.read(repository, wanted, workers, may_have_held_it)):
        new = pair.new
        if new and (new.path, new.symbol.name) == (path, name) and any(new.symbol.start_line in one for one in lines):
            return pair
    return None
