"""The six queries as methods, written once for `Index`, `Client` and `AsyncClient`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, Generic, TypedDict, TypeVar, Unpack

from freshdex.model import Operation, Query, Where

PathLike = str | os.PathLike[str]
R = TypeVar("R")


class Common(TypedDict, total=False):
    """The keyword arguments that every query takes."""

    k: int | None
    offset: int
    paths: PathLike | Iterable[PathLike]
    repos: str | Iterable[str]
    languages: str | Iterable[str]
    globs: str | Iterable[str]
    kinds: str | Iterable[str]
    wait: float | None


def _strings(value: Any) -> tuple[str, ...]:
    return tuple(os.fspath(each) for each in ([value] if isinstance(value, str | os.PathLike) else value or ()))


class Operations(Generic[R]):
    """A subclass says where a query is aimed and how it is answered."""

    def _where(self, paths: tuple[str, ...], repos: tuple[str, ...]) -> Where:
        raise NotImplementedError

    def _ask(self, query: Query) -> R:
        raise NotImplementedError

    def _run(self, operation: Operation, text: str, common: Common, *first: PathLike, **own: Any) -> R:
        if unknown := common.keys() - Common.__annotations__.keys():
            raise TypeError(f"{operation}() got an unexpected keyword argument {min(unknown)!r}")
        query = Query(
            operation,
            text,
            self._where(_strings(first) + _strings(common.get("paths")), _strings(common.get("repos"))),
            k=common.get("k"),
            offset=common.get("offset", 0),
            languages=_strings(common.get("languages")),
            globs=_strings(common.get("globs")),
            kinds=_strings(common.get("kinds")),
            wait=common.get("wait"),
            **own,
        )
        return self._ask(query)

    def search(
        self, query: str, *, mode: str = "auto", similarity_threshold: float | None = None, **common: Unpack[Common]
    ) -> R:
        """The `k` (10) pieces of code that best answer a question, a name or a pasted error."""
        return self._run("search", query, common, mode=mode, similarity_threshold=similarity_threshold)

    def grep(
        self,
        pattern: str,
        *,
        fixed: bool = False,
        ignore_case: bool = False,
        word: bool = False,
        multiline: bool = False,
        context: int = 0,
        per_file: bool = False,
        **common: Unpack[Common],
    ) -> R:
        """Every line that matches an RE2 pattern; with `per_file`, every such file and its count."""
        own = {"fixed": fixed, "ignore_case": ignore_case, "word": word, "multiline": multiline}
        return self._run("grep", pattern, common, context=context, per_file=per_file, **own)

    def symbol(self, name: str, *, body: bool = False, **common: Unpack[Common]) -> R:
        """The definitions of an exact or qualified name."""
        return self._run("symbol", name, common, body=body)

    def refs(self, name: str, **common: Unpack[Common]) -> R:
        """The calls, imports and other uses of a name; given a file's path, the files that import it."""
        return self._run("refs", name, common)

    def outline(self, path: PathLike = ".", **common: Unpack[Common]) -> R:
        """A file's imports and nested symbols, or a folder's files and their main symbols."""
        return self._run("outline", "", common, path)

    def related(self, path: PathLike, line: int = 1, **common: Unpack[Common]) -> R:
        """Code elsewhere that is like the code at this line."""
        return self._run("related", "", common, path, line=line)
