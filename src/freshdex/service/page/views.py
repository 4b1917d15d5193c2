"""What each of the page's requests is answered with."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, TypeVar

from pydantic import Field

from freshdex.api.operations import COMMANDS, Mode, Outline, Relation
from freshdex.api.options import MAX_NUMBER
from freshdex.api.query import MAX_K, Query, make_query
from freshdex.core.errors import FreshdexError
from freshdex.core.places import KINDS, Where
from freshdex.core.results import DetailedResults, Results
from freshdex.languages import LANGUAGES
from freshdex.queries import regex_syntax
from freshdex.queries.source import Source
from freshdex.service.core import Caller, Service
from freshdex.service.fields import Fields, Filters, Name, Names, Words
from freshdex.service.page import excerpts, reader
from freshdex.service.page.repositories import RepositoryList, resolve

T = TypeVar("T")

WAIT_SECONDS = 1.0  # somebody is typing; the page asks again while an answer is not fresh
VERSION_WAIT_SECONDS = 0.2
FILE_WAIT_SECONDS = 20.0  # for a file that the first build has not reached
MAX_HITS, MAX_LINES, MAX_SKIPPED = 20, 100, 200  # how many hits, lines and skipped files go in one reply


class Selection(Fields):
    repos: Names = Field([])
    path: Name = ""
    offset: int = Field(0, ge=0, le=MAX_NUMBER)


class Question(Selection):
    operation: Literal["search", "grep", "symbol", "refs", "files"]
    text: Words
    filters: Filters = Field(default_factory=Filters)  # type: ignore[valid-type]
    mode: Mode = "auto"
    relation: Relation = "refs"
    fixed: bool = False
    ignore_case: bool = False
    word: bool = False
    at_least: int = Field(0, ge=0)  # hits, to fill a list again as far as it was read


class FileRequest(Selection):
    digest: Name = ""  # of the version that the page has


class Position(Selection):
    line: int = Field(ge=1, le=MAX_NUMBER)
    column: int = Field(ge=0, le=MAX_NUMBER)


class Tree(Selection):
    opened: Names = Field([])


class Views:
    def __init__(self, service: Service, repositories: RepositoryList) -> None:
        self._service, self._repositories = service, repositories

    def hits(self, body: Question) -> dict[str, Any]:
        """`version` is empty if the index changed meanwhile, so that the page takes it for one of its own."""
        entries = self._repositories.entries()
        where = resolve(entries, body.repos, body.path)
        k = min(max(MAX_HITS if body.operation == "search" else MAX_LINES, body.at_least), MAX_K)
        version = self._version(where, VERSION_WAIT_SECONDS)
        results, shown = self._paths(body, where, k) if body.operation == "files" else self._ask(body, where, k)

        names = {entry.root: name for name, entry in entries.items()}
        hits = [
            replace(hit, repo=names.get(hit.root, hit.repo), text="").to_dict() | excerpt
            for hit, excerpt in zip(results.results, shown, strict=True)
        ]
        version = version if version == self._version(where, 0) else ""
        return results.to_dict() | {"results": hits, "more": results.truncated, "version": version}

    def file(self, body: FileRequest) -> dict[str, Any]:
        wait = FILE_WAIT_SECONDS if self._service.catalog.has_folders else 0  # a team may have no worker to wait for
        workers = self._service.engine.workers
        file, stale = self._read(body, wait, lambda sources: reader.file(sources[0], body.digest, workers))
        return file | {"notes": stale}

    def colours(self, body: Selection) -> dict[str, Any]:
        return self._read(body, 0, lambda sources: reader.colours(sources[0], self._service.engine.workers))[0]

    def name(self, body: Position) -> dict[str, Any]:
        return self._read(body, self._wait(body), lambda sources: reader.name(sources[0], body.line, body.column))[0]

    def tree(self, body: Tree) -> dict[str, Any]:
        return {
            "folders": self._read(body, self._wait(body), lambda sources: reader.folders(sources[0], body.opened))[0]
        }

    def repositories(self, body: Selection) -> dict[str, Any]:
        """Only the chosen ones are opened: looking at the list must not load every repository.

        `version` changes whenever the text of one that is open does.
        """
        service, listed, versions = self._service, [], []
        loaded = {state.root: state for state in service.catalog.loaded()}
        for name, entry in self._repositories.entries().items():
            about: dict[str, Any] = {"root": entry.root, "status": "closed"}
            is_gone = service.catalog.has_folders and not os.path.isdir(entry.root)
            try:
                status = (
                    service.status(entry.where, Caller())[0]
                    if name in body.repos or is_gone
                    else loaded.get(entry.root)
                )
                about = status.to_dict() if status else about
                if status and not service.catalog.has_folders:
                    versions.append(f"{name} {status.commit} {status.status}")
                elif status and (name in body.repos or not body.repos):
                    versions.append(self._version(entry.where, VERSION_WAIT_SECONDS))
            except FreshdexError as error:
                about |= {"status": "error", "error": error.message}
            listed.append(about | {"repo": name})
        return {"repos": listed, "languages": sorted(LANGUAGES), "kinds": KINDS, "version": " ".join(versions)}

    def skipped(self, body: Selection) -> dict[str, Any]:
        files = self._service.engine.files(self._service.admit(self._where(body), Caller()), skipped=True)
        page = files[body.offset : body.offset + MAX_SKIPPED]
        return {"files": [file.to_dict() for file in page], "total": len(files)}

    def _ask(self, body: Question, where: Where, k: int) -> tuple[Results, list[dict[str, Any]]]:
        operation, command = COMMANDS[body.relation if body.operation == "refs" else body.operation]
        assert operation.text_parameter
        values = {**vars(body), **vars(body.filters), **command.preset, operation.text_parameter.name: body.text}
        values |= {"k": k, "wait": self._wait(body)}
        values["multiline"] = "\n" in body.text or (not body.fixed and regex_syntax.escapes_newline(body.text))
        query = make_query(operation, where, values, detail="lines")
        try:
            mark = excerpts.marker(query)
        except FreshdexError as error:  # the page has a switch in place of the flag
            raise FreshdexError(error.code, error.message.replace("-F matches", "“literal” matches")) from None

        results = self._service.ask(query, Caller())
        lines = [detail.line for detail in results.details] if isinstance(results, DetailedResults) else []
        results = replace(results, details=()) if isinstance(results, DetailedResults) else results
        return results, excerpts.of_hits(results.results, lines, mark, self._service.engine.workers)

    def _paths(self, body: Question, where: Where, k: int) -> tuple[Results, list[dict[str, Any]]]:
        def find(sources: list[Source]) -> Results:
            found = reader.paths(sources, body.text)
            hits = (source.hit(record, 1, 1, None, "") for source, record in found[body.offset : body.offset + k])
            return Results(tuple(hits), len(found), truncated=len(found) > body.offset + k)

        query = make_query(
            COMMANDS["outline"][0],
            self._service.admit(where, Caller()),
            {**vars(body.filters), "wait": self._wait(body)},
        )
        results, stale = self._service.engine.read(query, find)
        return replace(results, fresh=not stale, notes=tuple(stale)), [{"lines": []} for _ in results.results]

    def _wait(self, body: Selection) -> float:
        """Among all of a team's repositories, one or another is always being indexed."""
        return WAIT_SECONDS if body.repos or self._service.catalog.has_folders else 0

    def _where(self, body: Selection) -> Where:
        return resolve(self._repositories.entries(), body.repos, body.path)

    def _read(self, body: Selection, wait: float, work: Callable[[list[Source]], T]) -> tuple[T, list[str]]:
        return self._service.engine.read(
            Query(Outline(), self._service.admit(self._where(body), Caller()), wait=wait), work
        )

    def _version(self, where: Where, wait: float) -> str:
        wait = wait if self._service.catalog.has_folders else 0
        query = Query(Outline(), self._service.admit(where, Caller()), wait=wait)
        versions, _ = self._service.engine.read(query, lambda sources: [one.snapshot.version for one in sources])
        return " ".join(str(version.generation) for version in versions)
