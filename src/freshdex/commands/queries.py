"""The commands that come from the table of operations: their query, and their output and exit code."""

import os
import re
from argparse import Namespace
from collections.abc import Iterable
from json import dumps
from typing import Any

from freshdex import render
from freshdex.api.operations import COMMANDS
from freshdex.api.query import SHARED, Query, make_query
from freshdex.commands import arguments, grep_flags, places
from freshdex.core.errors import FreshdexError
from freshdex.core.places import file_and_line
from freshdex.core.results import Results
from freshdex.core.settings import Settings
from freshdex.render.forms import layout_of
from freshdex.render.view import View, safe

FOUND, NOTHING, NOTHING_YET = 0, 1, 3
_BYTES_A_HIT = 500


class ShellView(View):
    """Text for a pipe, or for a terminal without colour."""

    width = 1000
    offset = "--offset {}"
    whole = "`freshdex symbol --body {}`"
    budget_factor = 1  # the bytes that it prints for each byte of text

    def __init__(self, folder: str | None, *, is_terminal: bool, remote: bool = False) -> None:
        super().__init__(folder, remote=remote)
        self.flat = not is_terminal

    def name(self, path: str) -> str:
        # The next program in a pipe needs the exact bytes, to open the file.
        return path if self.flat else safe(path)


def query_of(args: Namespace, settings: Settings, folder: str | None) -> Query:
    operation, command = COMMANDS[args.command]
    values: dict[str, Any] = {
        name: value
        for name, parameter in (operation.parameters | SHARED).items()
        for flag in parameter.option.flags
        if (value := getattr(args, arguments.destination(flag), None)) is not None
    }

    argument, paths = args.argument, getattr(args, "paths", [])
    match command.argument.syntax:
        case "name" | "name_or_file" if not (args.repo or settings.service.url):
            argument = _from_here(argument, folder, may_be_file=command.argument.syntax == "name_or_file")
            if "to" in values:
                values["to"] = _from_here(values["to"], folder, may_be_file=False)
        case "pattern":
            argument, paths = grep_flags.pattern_and_paths(args, values)
            values |= grep_flags.filters(args, values)
        case "revision":
            values["rev"], paths = arguments.revision_and_paths(args)
        case "optional_path":
            paths = [] if argument is None else [argument]
        case "file_and_line":
            if not (place := file_and_line(argument)):
                raise FreshdexError("bad_request", f"Give a file and a line, such as {argument or 'app.py'}:10.")
            paths, values["line"] = [place[0]], place[1]
    if operation.text_parameter:
        values[operation.text_parameter.name] = argument

    where, is_compact = places.where(args, settings, paths, folder), operation.ranked and not (args.full or args.json)
    return make_query(operation, where, {**values, **command.preset}, detail="whole" if is_compact else "")


def _from_here(name: str, folder: str | None, *, may_be_file: bool) -> str:
    """With the path in FILE:LINE made absolute, as the engine does not know the folder."""

    def is_file(path: str) -> bool:
        return os.path.isfile(os.path.join(folder or "", path))

    if (place := file_and_line(name)) and is_file(place[0]):
        return f"{places.absolute(place[0], folder)}:{place[1]}"
    # A script named like a function, such as ./build, is a file only if it is written as a path.
    return places.absolute(name, folder) if may_be_file and re.search(r"[./]", name) and is_file(name) else name


def output_of(args: Namespace, query: Query, results: Results, view: ShellView) -> tuple[Iterable[str], list[str]]:
    """The lines for stdout, and the notes for stderr."""
    if args.json:
        return [dumps(results.to_dict())], []

    lines, notes = render.parts(query, results, view, _budget(query, results, view))
    if getattr(args, "files_with_matches", False):
        lines = (view.paint("path", view.path(hit)) for hit in results.results)
    return lines, notes


def exit_code(results: Results) -> int:
    if results.results:
        return FOUND
    return NOTHING if results.fresh else NOTHING_YET


def _budget(query: Query, results: Results, view: ShellView) -> int | None:
    """The best hit must not scroll away, and a map of a folder is of use only if it is short. The rest is whole."""
    if query.detail:
        return (render.BUDGET + _BYTES_A_HIT * len(results.results)) * view.budget_factor
    is_map = results.results and layout_of(query).is_map(query, results.results)
    return render.BUDGET if is_map and query.k is None else None
