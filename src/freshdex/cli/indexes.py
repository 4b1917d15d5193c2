"""index, status, files, repos, clean and ui."""

import json
import os
import sys
from argparse import Namespace
from functools import partial
from typing import Any

from freshdex import render
from freshdex.cli import backend, output
from freshdex.client import Remote
from freshdex.commands import places
from freshdex.commands.queries import ShellView
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.results import Status
from freshdex.core.settings import Settings
from freshdex.render.view import count, safe


def run(args: Namespace) -> int:
    settings = backend.load_settings(args)
    if args.command.startswith("repos"):
        return backend.use(args, settings, partial(_repos, args))
    if args.command == "clean":
        return backend.use(args, settings, partial(_clean, args))
    where = places.where(args, settings, [] if args.path is None else [args.path], places.current_folder())
    if args.command == "ui":
        return _ui(settings, where)
    work = {"index": _index, "status": _status, "files": _files}[args.command]
    return backend.use(args, settings, partial(work, args, where))


def _index(args: Namespace, where: Where, engine: backend.Backend) -> int:
    if args.dry_run:
        with backend.progress(engine, where, vectors=False):
            inputs, tokens = engine.estimate(where)
        if args.json:
            output.json({"inputs": inputs, "tokens": tokens})
        else:
            output.lines([f"Still to embed: {count(inputs, 'input')}, about {count(tokens, 'token')}."])
        return 0

    try:
        with backend.progress(engine, where, vectors=True):
            if isinstance(engine, Remote):
                *_, statuses = engine.follow_index(where, force=args.force)
            else:
                statuses = engine.index(where, force=args.force)
    except KeyboardInterrupt:
        if isinstance(engine, Remote):
            output.say("Stopped waiting. The service goes on indexing; `freshdex service stop` stops it.")
        else:
            output.say("Stopped. Finished work is kept, and `freshdex index` goes on from here.")
        raise

    _print_statuses(args, statuses)
    errors = [status.error for status in statuses if status.error]
    for error in errors:
        output.say(f"freshdex: {error}")
    return 2 if errors else 0


def _status(args: Namespace, where: Where, engine: backend.Backend) -> int:
    _print_statuses(args, engine.status(where))
    return 0


def _print_statuses(args: Namespace, statuses: list[Status]) -> None:
    output.lines([json.dumps(status.to_dict()) for status in statuses] if args.json else [render.status(statuses)])


def _files(args: Namespace, where: Where, engine: backend.Backend) -> int:
    with backend.progress(engine, where, vectors=False):
        files = engine.files(where, skipped=args.skipped)
    if args.json:
        output.json({"files": [file.to_dict() for file in files]})
        return 0 if files else 1

    view = ShellView(places.current_folder(), is_terminal=sys.stdout.isatty(), remote=bool(engine.settings.service.url))
    status = engine.status(where)[0]
    locate = partial(view.locate, status.repo, status.root)
    if args.skipped:
        output.lines(f"{locate(file.path)}\t{safe(file.reason or '')}" for file in files)
        return 0 if files else 1

    listed = [file.path for file in files if file.state != "skipped"]
    output.lines(map(locate, listed))
    if pending := sum(file.state == "pending" for file in files):
        output.say(f"{pending:,} of these are still to be indexed.")
    if unparsed := [file for file in files if file.state == "indexed" and file.reason]:
        more = f", and so do {len(unparsed) - 1:,} more; `--json` says which" if unparsed[1:] else ""
        output.say(f"{locate(unparsed[0].path)} has {unparsed[0].reason}{more}.")
    if skipped := len(files) - len(listed):
        output.say(f"{count(skipped, 'file')} skipped; `freshdex files --skipped` says why.")
    return 0 if listed else 1


def _repos(args: Namespace, engine: backend.Backend) -> int:
    if args.command == "repos list":
        repos = engine.repos()
        if not (repos or args.json):
            output.say("No repository is registered. Add one with `freshdex repos add FOLDER`.")
    else:
        repos = [_add(args, engine) if args.command == "repos add" else engine.remove_repo(args.name)]
    if args.json:
        output.json({"repos": repos} if args.command == "repos list" else repos[0])
        return 0

    verb = {"repos add": "Added ", "repos remove": "Removed "}.get(args.command, "")
    for repo in repos:
        about = (repo.get("root"), repo.get("url"), repo.get("branch"), repo.get("discover") and "(folder of projects)")
        output.lines([safe("\t".join([verb + repo["name"], *filter(None, about)]))])
    return 0


def _add(args: Namespace, engine: backend.Backend) -> dict[str, Any]:
    from freshdex.workspace import remote

    if not args.source:
        raise FreshdexError("bad_request", "SOURCE is empty. Give a folder or a git URL.")
    if engine.settings.service.url and not remote.is_url(args.source):
        raise FreshdexError("bad_request", "service.url is set, and that service takes only git URLs.")
    source = args.source
    if not remote.is_url(source):
        source = places.absolute(os.path.expanduser(source), places.current_folder())
    return engine.add_repo(source, args.name, branch=args.branch, discover=args.discover)


def _clean(args: Namespace, engine: backend.Backend) -> int:
    roots, vectors = engine.clean()
    if args.json:
        output.json({"indexes": roots, "vectors": vectors})
        return 0

    report = [f"Dropped the index of {safe(root)}" for root in roots]
    report += [f"Dropped {count(vectors, 'unused vector')}"] if vectors else []
    output.lines(report or ["Nothing to drop."])
    return 0


def _ui(settings: Settings, where: Where) -> int:
    import webbrowser

    url = Remote(settings).ui_url(where)
    output.lines([url])
    if not webbrowser.open(url):
        output.say("Open this link in a browser. It works once.")
    return 0
