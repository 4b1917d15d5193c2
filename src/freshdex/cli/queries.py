"""The commands that come from the table of operations."""

import os
import re
from argparse import Namespace
from typing import Any

from freshdex import render
from freshdex.api.operations import COMMANDS
from freshdex.api.query import SHARED, Query, make_query
from freshdex.cli import arguments, backend, grep_flags, output
from freshdex.core.errors import FreshdexError
from freshdex.core.places import file_and_line
from freshdex.core.results import Results
from freshdex.core.settings import Settings
from freshdex.render.forms import layout_of

FOUND, NOTHING, NOTHING_YET = 0, 1, 3
_BYTES_A_HIT = 500
_COLOUR_BYTES = 3  # for each byte of text, with the codes that colour it


def run(args: Namespace) -> int:
    settings = backend.load_settings(args)
    query = _query(args, settings)

    def work(engine: backend.Backend) -> int:
        with backend.progress(engine, query.where, vectors=False):
            results = engine.ask(query)
        if args.json:
            output.json(results.to_dict())
        else:
            _print(args, query, results, remote=bool(settings.service.url))
        if results.results:
            return FOUND
        return NOTHING if results.fresh else NOTHING_YET

    return backend.use(args, settings, work)


def _query(args: Namespace, settings: Settings) -> Query:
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
            argument = _from_here(argument, may_be_file=command.argument.syntax == "name_or_file")
            if "to" in values:
                values["to"] = _from_here(values["to"], may_be_file=False)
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

    where, is_compact = backend.where(args, settings, paths), operation.ranked and not (args.full or args.json)
    return make_query(operation, where, {**values, **command.preset}, detail="whole" if is_compact else "")


def _from_here(name: str, *, may_be_file: bool) -> str:
    """With the path in FILE:LINE made absolute, as the engine does not know this folder."""
    if (place := file_and_line(name)) and os.path.isfile(place[0]):
        return f"{backend.absolute(place[0])}:{place[1]}"
    # A script named like a function, such as ./build, is a file only if it is written as a path.
    return backend.absolute(name) if may_be_file and re.search(r"[./]", name) and os.path.isfile(name) else name


def _budget(query: Query, results: Results) -> int | None:
    """The best hit must not scroll away, and a map of a folder is of use only if it is short. The rest is whole."""
    if query.detail:
        return (render.BUDGET + _BYTES_A_HIT * len(results.results)) * (_COLOUR_BYTES if output.coloured() else 1)
    is_map = results.results and layout_of(query).is_map(query, results.results)
    return render.BUDGET if is_map and query.k is None else None


def _print(args: Namespace, query: Query, results: Results, *, remote: bool) -> None:
    remote = remote or results.commits is not None
    view = output.ShellView(remote=remote)
    if results.results and output.coloured():
        from freshdex.cli.colours import ColourView

        view = ColourView(query, remote=remote)

    lines, notes = render.parts(query, results, view, _budget(query, results))
    if getattr(args, "files_with_matches", False):
        lines = (view.paint("path", view.path(hit)) for hit in results.results)

    output.lines(lines)
    for note in notes:
        output.say(note)
