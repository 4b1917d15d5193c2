"""The queries as methods, written once for `Index`, `Client` and `AsyncClient`."""

import os
from collections.abc import Iterable
from typing import Any, Generic, TypedDict, TypeVar, Unpack

from freshdex.api.operations import COMMANDS
from freshdex.api.options import MAX_NUMBER, Parameter
from freshdex.api.query import SHARED, Query, make_query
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
    return tuple(os.fspath(item) for item in ([value] if isinstance(value, str | os.PathLike) else value or ()))


def _convert(parameter: Parameter, value: Any) -> Any:
    """Callers pass NumPy's numbers, 2.0 for 2 and "no" for False. Each must mean the same in process and in JSON."""
    if parameter.repeated:
        return _strings(value)
    if parameter.value_type is str:
        return str(value) if parameter.choices else os.fspath(value)  # `refs` takes a path
    if parameter.value_type is bool:
        return value.lower() not in ("", "0", "f", "false", "n", "no", "off") if isinstance(value, str) else bool(value)

    try:
        number = float(value)
    except OverflowError:
        number = float("inf") if value > 0 else -1.0
    except (TypeError, ValueError):
        raise FreshdexError("bad_request", f"{parameter.name} must be a number.") from None
    if parameter.value_type is float:
        return number

    number = min(number, float(MAX_NUMBER))
    if not number.is_integer():
        raise FreshdexError("bad_request", f"{parameter.name} must be a whole number.")
    return int(number)


def locate(folder: str, paths: tuple[str, ...]) -> Where:
    """Where a library call looks, given paths from the caller's `folder`.

    They are read in the repository around that folder, if it indexes them all. Otherwise each is read in its own.
    """
    full_paths = tuple(os.path.join(folder, path) for path in paths) or (folder,)
    if not paths or not os.path.isdir(folder):
        return Where(full_paths)
    from freshdex.workspace import roots

    root = roots.root_of(folder)
    return (
        Where(full_paths, root=str(root))
        if all(roots.contains(root, path) for path in full_paths)
        else Where(full_paths)
    )


class Operations(Generic[R]):
    """A subclass says where a query looks and how it is answered."""

    def _where(self, paths: tuple[str, ...] = (), repos: tuple[str, ...] = ()) -> Where:
        raise NotImplementedError

    def _ask(self, query: Query) -> R:
        raise NotImplementedError

    def _run(self, method: str, common: Common, *first_path: PathLike, **options: Any) -> R:
        if unknown := common.keys() - Common.__annotations__.keys():
            raise TypeError(f"{method}() got an unexpected keyword argument {min(unknown)!r}")

        operation, command = COMMANDS[method]
        given = {name: value for name, value in {**common, **options}.items() if value is not None}
        paths, repos = _strings(given.pop("paths", ())), _strings(given.pop("repos", ()))
        parameters = SHARED | operation.parameters
        values = {name: _convert(parameters[name], value) for name, value in given.items()}

        where = self._where(_strings(first_path) + paths, repos)
        return self._ask(make_query(operation, where, {**values, **command.preset}))

    def search(
        self,
        query: str,
        *,
        mode: str = "auto",
        similarity_threshold: float | None = None,
        hints: str | Iterable[str] = (),
        deps: bool = False,
        **common: Unpack[Common],
    ) -> R:
        """The `k` (10) pieces of code that best answer a question, a name or a pasted error.

        `hints` are words or identifiers that the code may hold. `deps` adds the installed dependencies.
        """
        return self._run(
            "search", common, query=query, mode=mode, similarity_threshold=similarity_threshold, hints=hints, deps=deps
        )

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
        before_context: int | None = None,
        after_context: int | None = None,
        invert: bool = False,
        only_matching: bool = False,
        max_count: int | None = None,
        whole_line: bool = False,
        smart_case: bool = False,
        structural: bool = False,
        deps: bool = False,
        **common: Unpack[Common],
    ) -> R:
        """Every line that matches an RE2 pattern; with `per_file`, every such file and its count."""
        return self._run(
            "grep",
            common,
            pattern=pattern,
            fixed=fixed,
            ignore_case=ignore_case,
            word=word,
            multiline=multiline,
            context=context,
            per_file=per_file,
            before_context=before_context,
            after_context=after_context,
            invert=invert,
            only_matching=only_matching,
            max_count=max_count,
            whole_line=whole_line,
            smart_case=smart_case,
            structural=structural,
            deps=deps,
        )

    def symbol(self, name: str, *, body: bool = False, deps: bool = False, **common: Unpack[Common]) -> R:
        """The definitions of an exact or qualified name."""
        return self._run("symbol", common, name=name, body=body, deps=deps)

    def refs(self, name: str, **common: Unpack[Common]) -> R:
        """The calls, imports and other uses of a name; given a file's path, the files that import it."""
        return self._run("refs", common, name=name)

    def callers(self, name: str, *, depth: int | None = None, to: str | None = None, **common: Unpack[Common]) -> R:
        """The calls of a function, the certain ones first. With `to`, the shortest paths by which that one calls it."""
        return self._run("callers", common, name=name, depth=depth, to=to)

    def callees(self, name: str, *, depth: int | None = None, to: str | None = None, **common: Unpack[Common]) -> R:
        """The calls that a function makes. With `to`, the shortest paths by which it calls that one."""
        return self._run("callees", common, name=name, depth=depth, to=to)

    def impls(self, name: str, *, depth: int | None = None, to: str | None = None, **common: Unpack[Common]) -> R:
        """A type's subclasses or implementers, or a method's overrides. With `to`, those on the way to that one."""
        return self._run("impls", common, name=name, depth=depth, to=to)

    def outline(self, path: PathLike = ".", **common: Unpack[Common]) -> R:
        """A file's imports and nested symbols, or a folder's files and their main symbols."""
        return self._run("outline", common, path)

    def related(self, path: PathLike, line: int = 1, **common: Unpack[Common]) -> R:
        """Code elsewhere that is like the code at this line."""
        return self._run("related", common, path, line=line)

    def changes(self, rev: str = "", **common: Unpack[Common]) -> R:
        """The definitions that a commit, a range or else the work tree changes, with their callers and tests."""
        return self._run("changes", common, rev=rev)

    def history(self, query: str, **common: Unpack[Common]) -> R:
        """The commits that changed a definition, given its name or FILE:LINE; or those that answer some words."""
        return self._run("history", common, query=query)
