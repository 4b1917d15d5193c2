"""A parsing process. It reads jobs from stdin until that closes, so it never outlives its parent."""

import faulthandler
import gc
import os
import pickle
import signal
import sys

from freshdex.parsing.parse import parse

START_SECONDS = 2.0  # allowed once for each kind of file, to load its grammar
MEMORY_BYTES = 768 << 20  # a grammar can take a gigabyte before its time is up; past this it fails, as in a crash


def _cap_memory(wanted: int | None) -> None:
    """None lifts the cap, for work that has no plainer way to be done."""
    if sys.platform == "linux":  # elsewhere this limit leaves out most of the heap
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        soft = wanted if wanted and (hard == resource.RLIM_INFINITY or wanted < hard) else hard
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    gc.disable()  # parsing makes millions of objects and no cycles
    seen = set()
    with os.fdopen(os.dup(1), "wb") as replies, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            seconds, plain, files = pickle.load(sys.stdin.buffer)
            _cap_memory(None if plain else MEMORY_BYTES)
            for path, data in files:
                ending = path.rpartition(".")[2]
                if not plain:
                    # A grammar can hang where no Python code runs; this timer ends the process regardless.
                    limit = seconds + START_SECONDS * (ending not in seen)
                    faulthandler.dump_traceback_later(limit, file=nowhere, exit=True)
                seen.add(ending)
                reply = pickle.dumps(parse(path, data, plain=plain), pickle.HIGHEST_PROTOCOL)
                faulthandler.cancel_dump_traceback_later()
                replies.write(reply)
                replies.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
