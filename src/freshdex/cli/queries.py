"""Runs a query's command in this process, which asks the service or an engine of its own."""

import sys
from argparse import Namespace

from freshdex.cli import backend, output
from freshdex.commands import places
from freshdex.commands.queries import ShellView, exit_code, output_of, query_of


def run(args: Namespace) -> int:
    settings, folder = backend.load_settings(args), places.current_folder()
    query = query_of(args, settings, folder)

    def work(engine: backend.Backend) -> int:
        with backend.progress(engine, query.where, vectors=False):
            results = engine.ask(query)

        remote = bool(settings.service.url) or results.commits is not None
        view = ShellView(folder, is_terminal=sys.stdout.isatty(), remote=remote)
        if results.results and not args.json and output.coloured():
            from freshdex.cli.colours import ColourView

            view = ColourView(query, folder, remote=remote)

        lines, notes = output_of(args, query, results, view)
        output.lines(lines)
        for note in notes:
            output.say(note)
        return exit_code(results)

    return backend.use(args, settings, work)
