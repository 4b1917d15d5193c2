"""Where text goes, and how it looks there."""

import errno
import os
import sys
from collections.abc import Iterable
from json import dumps
from typing import Any

from freshdex.render.view import safe_lines


def coloured() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def is_closed_pipe(error: OSError, *, windows: bool = os.name == "nt") -> bool:
    """Windows calls a write to a pipe that has no reader an invalid argument. One about a file has the file's name."""
    return isinstance(error, BrokenPipeError) or (windows and error.errno == errno.EINVAL and not error.filename)


def lines(texts: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in texts)
    sys.stdout.flush()


def json(value: Any) -> None:
    lines([dumps(value)])


def say(message: str) -> None:
    """A remark for the person, on stderr."""
    print(safe_lines(message), file=sys.stderr, flush=True)
