"""Parses a command line, and runs its command in this process."""

from importlib import import_module

from freshdex.api.operations import COMMANDS
from freshdex.cli import ERROR, output
from freshdex.commands import arguments
from freshdex.core.errors import FreshdexError

# The module whose `run` does each command, so that a query loads no other command's code.
_MODULES = {
    **dict.fromkeys(COMMANDS, "queries"),
    **dict.fromkeys(("index", "status", "files", "repos", "clean", "ui"), "indexes"),
    **dict.fromkeys(("install", "uninstall"), "agents"),
    "service": "service",
    "mcp": "relay",
    "doctor": "doctor",
    "completions": "completions",
}


def run(argv: list[str], *, service_hangs: bool) -> int:
    try:
        args = arguments.parse(argv)
        args.service_hangs = service_hangs
        module = _MODULES[args.command.partition(" ")[0]]
        return int(import_module(f"freshdex.cli.{module}").run(args))
    except arguments.HelpWanted as wanted:
        output.lines([str(wanted).rstrip()])
        return 0
    except FreshdexError as error:
        if "--json" in argv[: argv.index("--") if "--" in argv else None]:
            output.json(error.to_dict())
        output.say(f"freshdex: {error.message}")
        return ERROR
