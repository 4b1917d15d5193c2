"""What the benchmarks share: their arguments, the peer, and timing a process with its memory."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import psutil

FRESHDEX = str(Path(sys.executable).with_name("freshdex"))

SEMBLE_CAVEAT = (
    "This comparison favours freshdex. semble builds its vectors before it answers, and freshdex does not. With a "
    "stand-in model, only its keyword side can be scored; it publishes 0.854 with its own. freshdex's signals were "
    "chosen on these same questions."
)


def arguments(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with repos.json, annotations/ and commits/")
    parser.add_argument("checkouts", type=Path, help="a folder with one checkout for each repository")
    parser.add_argument("--semble", default=shutil.which("semble"), help="semble's executable, to measure it too")
    return parser


@contextmanager
def semble(executable, root):
    """Gives a function from queries to their hits and times, which semble answers in its own process."""
    command = [Path(executable).with_name("python"), Path(__file__).with_name("semble_peer.py"), root]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as cache,
        subprocess.Popen(command, env=os.environ | {"SEMBLE_CACHE_LOCATION": cache}, **pipes) as peer,
    ):

        def ask(queries, alpha=None):
            print(json.dumps({"queries": queries, "alpha": alpha}), file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())

        ask([])  # returns once it has built its index
        yield ask


@contextmanager
def cold():
    """Neither product has an index."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
        os.environ.update(FRESHDEX_HOME=f"{folder}/ours", SEMBLE_CACHE_LOCATION=f"{folder}/theirs")
        yield Path(folder)


def seconds(command, **options):
    began = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True, **options)
    return time.perf_counter() - began


@contextmanager
def peak_memory():
    """The highest summed PSS of this process's descendants, in MB, as the list's one item."""
    peak, done = [0.0], threading.Event()

    def sample():
        while not done.wait(0.5):
            with suppress(psutil.Error):
                children = psutil.Process().children(recursive=True)
                peak[0] = max(peak[0], sum(each.memory_full_info().pss for each in children) / 1e6)

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield peak
    finally:
        done.set()
        thread.join()


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


def timings(work, items):
    """The milliseconds that `work` takes for each item."""
    found = []
    for item in items:
        began = time.perf_counter()
        work(item)
        found.append((time.perf_counter() - began) * 1000)
    return found
