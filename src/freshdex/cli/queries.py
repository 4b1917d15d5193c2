"""search, grep, symbol, refs, outline and related."""

from __future__ import annotations

import os
import re
from argparse import Namespace
from typing import Any

from freshdex import render
from freshdex.api.query import Query
from freshdex.cli import backend, output
from freshdex.core.errors import FreshdexError
from freshdex.core.results import Results
from freshdex.core.settings import Settings
from freshdex.render.forms import is_folder

FOUND, NOTHING, NOTHING_YET = 0, 1, 3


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
        return FOUND if results.results else NOTHING if results.fresh else NOTHING_YET

    return backend.use(args, settings, work)


def _query(args: Namespace, settings: Settings) -> Query:
    text, paths = getattr(args, "text", ""), getattr(args, "paths", [])
    own: dict[str, Any] = {}
    match args.command:
        case "search":
            own = {"mode": args.mode, "similarity_threshold": args.min_similarity}
        case "grep":
            own = {"fixed": args.fixed_strings, "ignore_case": args.ignore_case, "word": args.word_regexp}
            own |= {"multiline": args.multiline, "context": args.context}
            own |= {"per_file": args.files_with_matches or args.count}
        case "symbol":
            own = {"body": args.body}
        case "refs":
            # A script named like a function, such as ./build, is a file only if it is spelt as a path.
            if re.search(r"[./]", text) and os.path.isfile(text) and not (args.repo or settings.service.url):
                text = backend.absolute(text)
        case "outline":
            paths = [] if args.path is None else [args.path]
        case "related":
            # Also as search prints a place (FILE:10-20) and as compilers do (FILE:10:5).
            if not (place := re.fullmatch(r"(?s)(.+?):([0-9]{1,12})(?:[-:][0-9]+)?:?", args.place)):
                raise FreshdexError("bad_request", f"Give a file and a line, such as {args.place or 'app.py'}:10.")
            paths, own = [place[1]], {"line": int(place[2])}
    return Query(
        args.command,
        text,
        backend.where(args, settings, paths),
        k=args.k,
        offset=args.offset,
        languages=tuple(args.lang),
        globs=tuple(args.glob),
        kinds=tuple(args.kind),
        wait=args.wait,
        **own,
    )


def _print(args: Namespace, query: Query, results: Results, *, remote: bool) -> None:
    remote = remote or results.commits is not None
    view = output.ShellView(remote=remote)
    if results.results and output.coloured():
        from freshdex.cli.colours import ColourView

        view = ColourView(query, remote=remote)
    # A map of a large folder is of use only if it is short. Every other answer is printed whole.
    is_map = query.operation == "outline" and results.results and is_folder(query, results.results)
    lines, notes = render.parts(query, results, view, render.BUDGET if is_map and query.k is None else None)
    if getattr(args, "files_with_matches", False):
        lines = (view.paint("path", view.path(hit)) for hit in results.results)
    output.lines(lines)
    for note in notes:
        output.say(note)
