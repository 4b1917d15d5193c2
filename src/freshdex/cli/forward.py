"""Has the running service do all of a query's command, if its output goes to a program.

Loading the parser, the result types and the layouts takes longer than most queries do, so this loads next to nothing.
Whatever is out of the ordinary, the service declines, and the command runs the long way.
"""

import os
import sys

from freshdex import __version__
from freshdex.core import local_http, user

# A test keeps these the same as the table of operations.
QUERIES = (
    "search",
    "grep",
    "symbol",
    "refs",
    "callers",
    "callees",
    "impls",
    "outline",
    "related",
    "changes",
    "history",
)
_POLL_SECONDS = 1.0


class ServiceHangs(Exception):
    pass


def run(argv: list[str]) -> int | None:
    """Prints the output and gives the exit code; or None, with nothing done."""
    is_query = argv[:1] and argv[0] in QUERIES and "--no-service" not in argv
    if not is_query or sys.platform == "win32" or os.isatty(1) or os.isatty(2):
        return None

    path = os.path.join(user.state_folder(), "service.sock")
    headers = {"Freshdex-Version": __version__, user.HEADER: user.checksum()}
    try:
        body = os.fsencode("\0".join([os.getcwd(), *argv]))
        status, reply = local_http.exchange(
            path, "POST", "/_/command", body, headers, _POLL_SECONDS, lambda: _check_that_it_responds(path)
        )
    except OSError:
        return None
    if status != 200:
        return None

    code, notes, text = reply.split(b"\0", 2)
    for descriptor, unwritten in ((1, memoryview(text)), (2, memoryview(notes))):
        while unwritten:
            unwritten = unwritten[os.write(descriptor, unwritten) :]
    return int(code)


def _check_that_it_responds(path: str) -> None:
    from freshdex.client import launch, wire

    if not launch.loading(launch.SERVICE) and not wire.responds(wire.Address(path), wire.PING_SECONDS):
        raise ServiceHangs
