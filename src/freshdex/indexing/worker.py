"""A parsing process. It reads jobs from stdin until that closes, so it never outlives its parent."""

import faulthandler
import gc
import os
import pickle
import signal
import sys

from freshdex.parsing.parse import parse

START_SECONDS = 2.0  # allowed once for each kind of file, to load its grammar


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    gc.disable()  # parsing makes millions of objects and no cycles
    seen = set()
    with os.fdopen(os.dup(1), "wb") as replies, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            seconds, plain, files = pickle.load(sys.stdin.buffer)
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
