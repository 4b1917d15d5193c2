"""The command line: results on stdout, all else on stderr, and grep's exit codes."""

import gc
import io
import os
import sys

from freshdex.cli import forward

ERROR, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main() -> int:
    _use_utf8()
    try:
        code = _run(sys.argv[1:])
        sys.stdout.flush()
        gc.freeze()  # spares the exit a search for cycles
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        from freshdex.cli import output

        # Python flushes stdout again at exit, and would complain if that is what failed.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if output.is_closed_pipe(error):
            return PIPE_CLOSED
        output.say(f"freshdex: {error}")
        return ERROR
    except Exception:  # noqa: BLE001
        # Python's own exit code for a crash is 1, which a script would take for "nothing found".
        sys.excepthook(*sys.exc_info())
        return ERROR
    return code


def _run(argv: list[str]) -> int:
    try:
        code, service_hangs = forward.run(argv), False
    except forward.ServiceHangs:
        code, service_hangs = None, True
    if code is not None:
        return code

    from freshdex.cli import dispatch

    return dispatch.run(argv, service_hangs=service_hangs)


def _use_utf8() -> None:
    """Makes arguments, file names and output mean the same in every locale, here and in a service that we start."""
    if sys.getfilesystemencoding() != "utf-8":
        os.environ["PYTHONUTF8"] = "1"
        os.execv(sys.executable, [sys.executable, "-X", "utf8", "-P", "-m", "freshdex", *sys.argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")
