"""Runs the real `freshdex` executable, into a pipe or on a terminal."""

import os
import subprocess
import sysconfig
from contextlib import suppress
from pathlib import Path

import pytest
from systems import WINDOWS

FRESHDEX = str(Path(sysconfig.get_path("scripts"), "freshdex.exe" if WINDOWS else "freshdex"))


def run(*args, cwd=None, code=0, **environ):
    done = subprocess.run(
        [FRESHDEX, *map(str, args)], cwd=cwd, env=os.environ | environ, capture_output=True, stdin=subprocess.DEVNULL
    )
    done.stdout, done.stderr = (each.decode(errors="surrogateescape") for each in (done.stdout, done.stderr))
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stdout + done.stderr
    return done


class Terminal:
    """A command whose stdout and stderr are a terminal. `screen` is all that it has written so far."""

    def __init__(self, *args, cwd, **environ):
        pty = pytest.importorskip("pty", reason="needs a pseudo-terminal", exc_type=ImportError)
        self._reader, writer = pty.openpty()
        environ = os.environ | {"TERM": "xterm", "NO_COLOR": "", "COLUMNS": "100"} | environ
        self.process = subprocess.Popen(
            [FRESHDEX, *args], cwd=cwd, env=environ, stdin=subprocess.DEVNULL, stdout=writer, stderr=writer
        )
        os.close(writer)
        self.screen = b""

    def read(self, until=None):
        with suppress(OSError):  # how Linux says that the other end has closed
            while (until is None or until.encode() not in self.screen) and (data := os.read(self._reader, 65536)):
                self.screen += data
        if until is None:
            os.close(self._reader)
            self.process.wait()
        return self.screen.decode(errors="replace").replace("\r\n", "\n")
