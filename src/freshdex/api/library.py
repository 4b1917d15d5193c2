"""The six queries as methods, written once for `Index`, `Client` and `AsyncClient`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypedDict, TypeVar, Unpack

from freshdex.api.query import MAX_NUMBER, Operation, Query
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where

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


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return float("inf") if value > 0 else -1
    except (TypeError, ValueError):
        raise FreshdexError("bad_request", f"{name} must be a number.") from None


def _whole_number(name: str, value: Any) -> int:
    number = min(_number(name, value), MAX_NUMBER)
    if not float(number).is_integer():
        raise FreshdexError("bad_request", f"{name} must be a whole number.")
    return int(number)


def _flag(name: str, value: Any) -> bool:
    return value.lower() not in ("", "0", "f", "false", "n", "no", "off") if isinstance(value, str) else bool(value)


# Callers pass NumPy's numbers, 2.0 for 2, and None for "the default". In process or in JSON, each must mean the same.
_CONVERTERS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(("k", "offset", "context", "line"), _whole_number),
    **dict.fromkeys(("wait", "similarity_threshold"), _number),
    **dict.fromkeys(("fixed", "ignore_case", "word", "multiline", "per_file", "body"), _flag),
    **dict.fromkeys(("languages", "globs", "kinds"), lambda name, value: _strings(value)),
    "mode": lambda name, value: str(value),
}


def locate(folder: str, paths: tuple[str, ...]) -> Where:
    """Where a library call looks, given paths from the caller's `folder`.

    They are read in the repository around that folder, if it indexes them all. Otherwise each is read in its own.
    """
    named = tuple(os.path.join(folder, path) for path in paths) or (folder,)
    if not paths or not os.path.isdir(folder):
        return Where(named)
    from freshdex.workspace import roots

    root = roots.around(folder)
    return Where(named, root=str(root)) if all(roots.holds(root, path) for path in named) else Where(named)


class Operations(Generic[R]):
    """A subclass says where a query is aimed and how it is answered."""

    def _where(self, paths: tuple[str, ...], repos: tuple[str, ...]) -> Where:
        raise NotImplementedError

    def _ask(self, query: Query) -> R:
        raise NotImplementedError

    def _run(self, operation: Operation, text: str, common: Common, *first: PathLike, **own: Any) -> R:
        if unknown := common.keys() - Common.__annotations__.keys():
            raise TypeError(f"{operation}() got an unexpected keyword argument {min(unknown)!r}")
        given = {name: value for name, value in {**common, **own}.items() if value is not None}
        paths, repos = _strings(given.pop("paths", ())), _strings(given.pop("repos", ()))
        options = {name: _CONVERTERS[name](name, value) for name, value in given.items()}
        text = os.fspath(text)  # `refs` takes a path
        return self._ask(Query(operation, text, self._where(_strings(first) + paths, repos), **options))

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
