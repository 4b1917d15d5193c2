"""What several drills need: a repository, and the checks that follow every fault."""

import os
import time
from contextlib import suppress
from unittest import mock

import psutil
from indexes import clean_build, contents, function
from services import Service
from support import git, write

from freshdex import FreshdexError


def repository(root, files):
    root.mkdir()
    git(root, "init", "-q", "-b", "main")
    return write(root, files)


def modules(numbers, value):
    """Files of several chunks each. No two values have a chunk in common."""
    return {
        f"pkg{at % 5}/m{at}.py": "\n\n".join(function(f"work_{at}_{each}", 12, value) for each in range(10))
        for at in numbers
    }


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return value


def unlike_clean_build(root):
    try:
        with mock.patch.dict(os.environ, FRESHDEX_INDEX__WORKERS="1"):  # a second would cost more than it saves
            held, clean = contents(root), clean_build(root)
    except (FreshdexError, AssertionError) as error:
        yield f"another process cannot read the index, or its keywords and records differ: {error!r}"
        return
    if differ := sorted(path for path in held.keys() | clean.keys() if held.get(path) != clean.get(path)):
        yield f"unlike a clean build in {len(differ)} files, such as {differ[0]}"


def logged_tracebacks():
    if "Traceback" in (log := Service().log):
        yield f"the service's log has a traceback: {log[log.index('Traceback') :][:6000]}"


def total(process, measure):
    """The sum of a measure over a process and all that it has started."""
    found = 0
    with suppress(psutil.NoSuchProcess):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                found += measure(each)
    return found


def resident(process):
    return process.memory_info().rss
