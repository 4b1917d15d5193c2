"""`--deps`: which files of the installed packages a query needs. Only those are indexed, once for all projects."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NamedTuple

from freshdex import languages
from freshdex.api.operations import Grep, Search, Symbols
from freshdex.api.query import Query
from freshdex.core import cancellation
from freshdex.core.records import FileRecord
from freshdex.indexing.packages import PackageStore
from freshdex.languages.imports import family_of
from freshdex.languages.names import bare_name, split_name
from freshdex.models.gate import Gate
from freshdex.queries import blind_spots, definitions, structural
from freshdex.queries.graph import imported
from freshdex.queries.graph.project import Project
from freshdex.queries.package_source import PackageFile, PackageSource
from freshdex.queries.pattern import pattern_of
from freshdex.queries.source import Source
from freshdex.queries.workers import Workers
from freshdex.workspace import decoding, packages, reading
from freshdex.workspace.packages.package import Package

MAX_FILES, MAX_BYTES = 5000, 48 << 20  # that one query takes from packages
NONE_FOUND = (
    "No installed dependency was found: no virtual environment or node_modules in the project, and nothing of its "
    "go.mod or Cargo.lock in their caches."
)
_BEFORE_A_DEFINITION = re.compile(
    rb"(?:\b(?:def|class|function|func|fn|struct|enum|trait|interface|type|const|let|var|static|mut|mod|namespace|union"
    rb"|macro_rules!|async|get|set|public|private|protected|readonly|abstract|override)|\n)[ \t*]*\Z"
)
_AFTER_A_DEFINITION = re.compile(rb"[\"']?[ \t]*(?:=(?!=)|:(?!:)|,[\w, ]*=)")
_BEFORE_A_METHOD, _AFTER_A_METHOD = re.compile(rb"[{},;)*][ \t]*\Z"), re.compile(rb"[ \t]*[(<\[]")
_IMPORT = re.compile(rb" = (?:\w+\()?require\(")


class Dependencies(NamedTuple):
    source: PackageSource | None
    notes: list[str]
    is_complete: bool = True


class _Owned(NamedTuple):
    repo: str
    package: Package


class _Filter(NamedTuple):
    """Which files a query can match."""

    by_path: Callable[[Package, str], bool]
    by_text: Callable[[bytes], bool]


@contextmanager
def opened(query: Query, sources: Sequence[Source], workers: Workers, deadline: float) -> Iterator[Dependencies]:
    installed, notes = _installed(query, sources)
    if not installed:
        yield Dependencies(None, notes or [NONE_FOUND])
        return

    workers.pool.warm(1)
    unfiltered = Source("", "", sources[0].snapshot, query, sources[0].gate)
    selection = _Selection(_filter(query), unfiltered.wanted, workers.settings.max_file_bytes)
    with closing(PackageStore(workers.pool, workers.settings)) as store, ExitStack() as stack:
        read = 0
        for group in _groups(query, sources, installed):
            read += len(group)
            is_complete = store.add(selection.files_of(group), deadline)
            stack.close()
            snapshot = stack.enter_context(store.snapshot())
            source = PackageSource("", "", snapshot, query, Gate.of_commit(False), chosen=selection.chosen)
            if not is_complete or (isinstance(query.request, Symbols) and definitions.named(query.text, [source])):
                break

        if not is_complete:
            notes.append("The dependencies are still being indexed, so this answer may be incomplete. Ask again.")
        elif read < len(installed):
            notes.append(_unread_note(query, read, len(installed)))
        yield Dependencies(source, notes + selection.notes(store.failed), is_complete)


def _installed(query: Query, sources: Sequence[Source]) -> tuple[list[_Owned], list[str]]:
    found: dict[tuple[str, str, str], _Owned] = {}
    notes, outside = list[str](), 0
    for source in sources:
        root = source.checkout("Looking in dependencies")
        installed = packages.installed(root, (record.path for record in source.snapshot.files()))
        for package in installed.packages.values():
            if query.confined and not package.folder.is_relative_to(root):
                outside += 1
            else:
                found.setdefault((package.family, package.name, package.version), _Owned(source.name, package))
        if installed.missing and not query.confined:
            notes.append(f"Not installed, so not searched: {blind_spots.first_few(installed.missing)}.")
    if outside:
        notes.append("This token reads only inside the repository, so packages installed elsewhere were left out.")
    return list(found.values()), notes


def _unread_note(query: Query, read: int, installed: int) -> str:
    if isinstance(query.request, Search):
        return f"Searched the {read:,} packages that the project or the query names. `grep` reads all {installed:,}."
    return f"Found in the likeliest {read:,} of {installed:,} packages. Qualify the name with another's to look there."


# Which packages.


def _groups(query: Query, sources: Sequence[Source], installed: list[_Owned]) -> Iterator[list[_Owned]]:
    """In the order in which they are read. `symbol` stops at the first group that has the name."""
    left = dict.fromkeys(installed)
    for group in _candidates(query, list(map(Project, sources)), installed):
        if new := [owned for owned in dict.fromkeys(group) if owned in left]:
            for owned in new:
                del left[owned]
            yield new
    if len(left) == len(installed):
        yield installed


def _candidates(query: Query, projects: list[Project], installed: list[_Owned]) -> Iterator[list[_Owned]]:
    if isinstance(query.request, Symbols):
        providers = _providers(query.text, projects, installed)
        yield providers
        yield _with_requirements(providers, installed)  # a package may only pass the name on
        yield [owned for owned in installed if owned.package.name == query.text] + _direct(projects, installed)
        yield installed
    elif isinstance(query.request, Search):
        words = set(re.findall(r"[\w@/-]+", " ".join([query.text, *query.request.hints]).lower()))
        yield [owned for owned in installed if owned.package.name.lower() in words] + _direct(projects, installed)
    else:
        yield _direct(projects, installed) + installed


def _providers(text: str, projects: list[Project], installed: list[_Owned]) -> list[_Owned]:
    """The packages that a name is qualified with, or else those that the project takes it from."""
    name = bare_name(text)
    if named := [owned for owned in installed if len(split_name(name)) > 1 and owned.package.provides(name)]:
        return named
    origins = [origin for project in projects for origin in imported.origins(project, text)]
    found = [
        owned
        for owned in installed
        if any(family == owned.package.family and owned.package.provides(module) for family, module, _ in origins)
    ]
    declared = {owned.package.name for owned in found if owned.package.is_declared}
    return [owned for owned in found if owned.package.is_declared or owned.package.name not in declared]


def _with_requirements(start: list[_Owned], installed: list[_Owned]) -> list[_Owned]:
    by_name: dict[tuple[str, str], list[_Owned]] = {}
    for owned in installed:
        by_name.setdefault((owned.package.family, owned.package.name), []).append(owned)
    found = list(start)
    for _, package in found:  # it grows
        found += [owned for name in package.requires for owned in by_name.pop((package.family, name), ())]
    return found


def _direct(projects: list[Project], installed: list[_Owned]) -> list[_Owned]:
    """Those that the project declares or imports, the most imported first."""
    importers: dict[tuple[str, str], int] = {}
    for family in {owned.package.family for owned in installed}:
        for project in projects:
            for module, files in imported.modules(project, family).items():
                for end in re.finditer(r"[/.:]|$", module):
                    key = family, module[: end.start()]
                    importers[key] = importers.get(key, 0) + files

    counts = {
        one: sum(importers.get((one.package.family, name), 0) for name in one.package.modules) for one in installed
    }
    return sorted((one for one in installed if counts[one] or one.package.is_declared), key=lambda one: -counts[one])


# Which of their files.


def _filter(query: Query) -> _Filter:
    request = query.request
    if isinstance(request, Symbols):
        name = split_name(bare_name(request.name))[-1].rstrip("!").encode(errors="replace")
        return _Filter(_is_source, lambda text: _may_define(text, name))
    if not isinstance(request, Grep):
        return _Filter(_is_program, lambda text: True)
    if request.structural:
        structural.check(request)
        return _Filter(_is_source, lambda text: structural.may_match(request.pattern, text))
    pattern = pattern_of(query)
    return _Filter(
        lambda package, path: not path.endswith(".map"), lambda text: request.invert or pattern.search(text, 0)
    )


def _is_source(package: Package, path: str) -> bool:
    return family_of(languages.language_of(path)) == package.family and not path.endswith((".min.js", ".html"))


def _is_program(package: Package, path: str) -> bool:
    return _is_source(package, path) and languages.kind_of(path, languages.language_of(path)) == "code"


def _may_define(text: bytes, name: bytes) -> bool:
    """Most files that hold a name only use it, and need not be parsed."""
    for found in re.finditer(re.escape(name) + rb"(?![\w$])", text) if name in text else ():
        start, end = found.span()
        before, after = (b"\n" + text[max(start - 16, 0) : start])[-16:], text[end : end + 200]
        if before[-1:].isalnum() or before[-1] in b"_$" or _IMPORT.match(after):
            continue
        is_method = _BEFORE_A_METHOD.search(before) and _AFTER_A_METHOD.match(after)
        if is_method or before.isspace() or _BEFORE_A_DEFINITION.search(before) or _AFTER_A_DEFINITION.match(after):
            return True
    return False


class _Selection:
    """The files that one query has chosen so far."""

    def __init__(self, rule: _Filter, wanted: Callable[[FileRecord], bool], max_file_bytes: int) -> None:
        self._rule, self._wanted, self._max_file_bytes = rule, wanted, max_file_bytes
        self.chosen: dict[str, PackageFile] = {}
        self._size, self._too_large, self._stopped_in = 0, list[str](), ""

    def files_of(self, group: list[_Owned]) -> Iterator[tuple[str, str, reading.Content]]:
        """The stored path, the own path and the content of each."""
        for repo, package in group:
            cancellation.check()
            reader = reading.Reader(package.folder, self._max_file_bytes)
            for path in package.files():
                if len(self.chosen) >= MAX_FILES or self._size >= MAX_BYTES:
                    self._stopped_in = self._stopped_in or package.name
                    return
                if not (self._rule.by_path(package, path) and self._wanted(FileRecord(path, ""))):
                    continue
                if (content := self._matching(reader, package, path)) and not content.skipped:
                    file = PackageFile(repo, package, path, content.digest)
                    self.chosen[file.stored_path] = file
                    self._size += content.size
                    yield file.stored_path, path, content

    def _matching(self, reader: reading.Reader, package: Package, path: str) -> reading.Content | None:
        """A quick read comes first, as the reader's checks take several times as long, and few files match."""
        with suppress(OSError):
            if reading.has_binary_name(path):
                return None
            with open(os.open(f"{package.folder}/{path}", reading.OPEN_FLAGS), "rb", buffering=0) as file:
                if os.fstat(file.fileno()).st_size > self._max_file_bytes:
                    self._too_large += [f"{package.name}/{path}"] if _is_source(package, path) else []
                    return None
                data = file.read(os.fstat(file.fileno()).st_size) or b""
            if b"\0" in data[:8000] or b"\r" in data:
                data = (decoding.decode(data) or "").encode(errors="replace")
            return reader.read(path) if data and self._rule.by_text(data) else None
        return None

    def notes(self, failed: Sequence[str]) -> list[str]:
        unread = [f"{path} (too large)" for path in self._too_large] + [
            f"{path} (too hard to parse)" for path in failed
        ]
        notes = [f"Skipped, so not searched: {blind_spots.first_few(unread)}."] if unread else []
        if self._stopped_in:
            limit = f"{MAX_FILES:,} files or {MAX_BYTES >> 20} MiB of dependencies"
            notes.append(f"One query reads {limit}, and stopped in {self._stopped_in}. Narrow it, or add a glob.")
        return notes
