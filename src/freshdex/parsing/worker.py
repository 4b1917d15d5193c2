"""A parsing process. It reads jobs from stdin until that closes, so it never outlives its parent."""

import faulthandler
import gc
import os
import pickle
import signal
import sys
from importlib import import_module

START_SECONDS = 1.0  # allowed once for each kind of file, to load its grammar
MEMORY_BYTES = 768 << 20  # a grammar can take a gigabyte before its time is up; past this it fails, as in a crash


def _cap_memory(wanted: int | None) -> None:
    """None lifts the cap, for cutting by lines, which has nothing to fall back on."""
    if sys.platform == "linux":  # elsewhere this limit leaves out most of the heap
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        soft = wanted if wanted and (hard == resource.RLIM_INFINITY or wanted < hard) else hard
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _die_after(seconds: float) -> None:
    """0 cancels. A grammar can hang where no Python code runs; these timers end the process regardless."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)  # CPU time, so that a busy machine makes no parse fail
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    gc.disable()  # parsing makes millions of objects; one collection after each job is enough
    seen_extensions = set()
    for module in ("freshdex.parsing.parse", "chardet"):  # now, so that a worker that was started early is ready
        import_module(module)

    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # a stray print must not get among the replies
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            task, seconds, jobs = pickle.load(sys.stdin.buffer)  # 0 seconds: no limit on time or memory
            module, _, name = task.partition(".")
            function = getattr(import_module(f"freshdex.parsing.{module}"), name)
            _cap_memory(MEMORY_BYTES if seconds else None)
            for path, *arguments in jobs:
                extension = os.path.splitext(path)[1]
                allowed_seconds = seconds if extension in seen_extensions else seconds + START_SECONDS
                seen_extensions.add(extension)

                _die_after(allowed_seconds if seconds else 0)
                pickle.dump(function(path, *arguments), replies, pickle.HIGHEST_PROTOCOL)
                _die_after(0)
                replies.flush()
            gc.collect(0)
    os._exit(0)


if __name__ == "__main__":
    main()
