"""The command line: results on stdout, all else on stderr, and grep's exit codes."""

import gc
import io
import os
import sys
from argparse import Namespace
from importlib import import_module

from freshdex.api.operations import COMMANDS
from freshdex.cli import arguments, output
from freshdex.core.errors import FreshdexError

ERROR, INTERRUPTED, PIPE_CLOSED = 2, 130, 141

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


def main() -> int:
    _use_utf8()
    argv = sys.argv[1:]
    try:
        try:
            code = _run(arguments.parse(argv))
        except FreshdexError as error:
            if "--json" in argv[: argv.index("--") if "--" in argv else None]:
                output.json(error.to_dict())
            output.say(f"freshdex: {error.message}")
            code = ERROR
        sys.stdout.flush()
        gc.freeze()  # spares the exit a search for cycles
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        # Python flushes stdout again at exit, and would complain if that is what failed.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return PIPE_CLOSED
        output.say(f"freshdex: {error}")
        return ERROR
    except Exception:  # noqa: BLE001
        # Python's own exit code for a crash is 1, which a script would take for "nothing found".
        sys.excepthook(*sys.exc_info())
        return ERROR
    return code


def _run(args: Namespace) -> int:
    module = _MODULES[args.command.partition(" ")[0]]
    return int(import_module(f"freshdex.cli.{module}").run(args))


def _use_utf8() -> None:
    """Makes arguments, file names and output mean the same in every locale, here and in a service that we start."""
    if sys.getfilesystemencoding() != "utf-8":
        os.environ["PYTHONUTF8"] = "1"
        os.execv(sys.executable, [sys.executable, "-X", "utf8", "-P", "-m", "freshdex", *sys.argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
