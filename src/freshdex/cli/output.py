"""Where text goes, and how it looks there."""

import os
import sys
from collections.abc import Iterable
from json import dumps
from typing import Any

from freshdex.render.view import View, safe


class ShellView(View):
    """Text for a pipe, or for a terminal without colour."""

    width = 1000
    offset = "--offset {}"
    whole = "`freshdex symbol --body {}`"

    def __init__(self, *, remote: bool = False) -> None:
        try:
            base = os.getcwd()
        except FileNotFoundError:
            base = None
        super().__init__(base, remote=remote)
        self.flat = not sys.stdout.isatty()

    def name(self, path: str) -> str:
        # The next program in a pipe needs the exact bytes, to open the file.
        return path if self.flat else safe(path)


def coloured() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def lines(texts: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in texts)
    sys.stdout.flush()


def json(value: Any) -> None:
    lines([dumps(value)])


def say(message: str) -> None:
    """A remark for the person, on stderr."""
    print("\n".join(map(safe, message.split("\n"))), file=sys.stderr, flush=True)
