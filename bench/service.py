"""Times the service on a copy of a checkout: cold and warm CLI, added latency, saves, MCP start, memory and idle CPU.

    python bench/service.py CHECKOUT [--semble PATH/TO/semble]

It uses the settings in the environment, so by default the local model, and a state folder of its own. Needs Linux.
"""

import argparse
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from measuring import SEMBLE_CAVEAT

from freshdex import Client
from freshdex.client import launch
from freshdex.core import system

QUERIES = [
    "where is a task woken after a timer fires",
    "how are errors reported to the caller",
    "parse the configuration",
    "graceful shutdown",
    "read bytes into a buffer",
]
SCRIPT = Path(sys.executable).with_name("freshdex")
COMMAND = [str(SCRIPT)] if SCRIPT.exists() else [sys.executable, "-m", "freshdex"]


def timed(work):
    began = time.perf_counter()
    result = work()
    return (time.perf_counter() - began) * 1000, result


def spread(times):
    ordered = sorted(times)
    return f"p50 {statistics.median(ordered):.1f} ms, p95 {ordered[int(len(ordered) * 0.95)]:.1f} ms (n={len(ordered)})"


def show(label, value):
    print(f"{label:42}{value}", flush=True)


def search(command, root, number):
    line = [*command, "search", QUERIES[number % len(QUERIES)]]
    return timed(lambda: subprocess.run(line, cwd=root, check=True, capture_output=True))[0]


def start_python():
    subprocess.run([sys.executable, "-c", "import re"], check=True)  # which the command's script does first


def command_line(root, semble, rounds):
    """Ours and semble's take turns, so that a machine whose speed drifts is the same to both."""
    show("cold CLI search", f"{search(COMMAND, root, 0):.0f} ms")
    Client(root).index()  # warm means with nothing left to embed
    if semble:
        show("semble, cold CLI search", f"{search([semble], root, 0):.0f} ms")
    ours, theirs = [], []
    for number in range(rounds):
        ours += [search(COMMAND, root, 3 * number + at) for at in range(3)]
        theirs += [search([semble], root, number)] if semble else []
    show("warm CLI search", spread(ours))
    show("floor: starting Python", spread([timed(start_python)[0] for _ in range(rounds)]))
    if semble:
        ratio = statistics.median(ours) / statistics.median(theirs)
        show("semble, warm CLI search", f"{spread(theirs)}; ours is {ratio:.3f}x")


def added_latency(client, count):
    """A query's time at the client, less the engine's own."""
    answers = [timed(lambda n=n: client.search(QUERIES[n % len(QUERIES)])) for n in range(count)]
    return [total - answer.took_ms for total, answer in answers]


def word(number):
    return "zq" + "".join("bcdfghjkmn"[int(digit)] for digit in f"{number:06}") + "x"


def save(root, name, number):
    with (root / name).open("a") as file:
        file.write(f"\n// {word(number)}\n")


def find(client, name, number):
    answer = client.search(word(number))
    if not (answer.fresh and any(hit.path == name and word(number) in hit.text for hit in answer.results)):
        sys.exit(
            f"The save of {name} is not in the answer. It is in the index: {bool(client.grep(word(number)).total)}"
        )


def saves(client, root, names, count, first):
    """From before a save to the end of a search that shows it."""

    def once(number):
        save(root, name := names[number * 37 % len(names)], number)
        find(client, name, number)

    return [timed(lambda n=n: once(n))[0] for n in range(first, first + count)]


def storm(client, root, names, seconds, first, rate=500):
    """The rate of saves that was reached, and how long after the last one a search showed it."""
    began, total = time.perf_counter(), int(seconds * rate)
    for number in range(total):
        time.sleep(max(0, began + number / rate - time.perf_counter()))
        save(root, name := names[number % len(names)], first + number)
    reached = total / (time.perf_counter() - began)
    return reached, timed(lambda: find(client, name, first + total - 1))[0]


def mcp(relay, method, **params):
    relay.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n")
    relay.stdin.flush()
    if json.loads(line := relay.stdout.readline())["result"].get("isError"):
        sys.exit(line.decode())


def connect(root):
    relay = subprocess.Popen([*COMMAND, "mcp"], cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    mcp(relay, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "b", "version": "1"})
    mcp(relay, "tools/list")
    return relay


def agents(client, root, idle_seconds):
    launch.stop()
    took, first = timed(lambda: connect(root))
    show("cold MCP handshake and tools/list", f"{took:.0f} ms")
    relays = [first, *(connect(root) for _ in range(3))]
    try:
        client.index()
        for relay in relays:
            for query in QUERIES:
                mcp(relay, "tools/call", name="find_code", arguments={"query": query})
        time.sleep(2)
        service = psutil.Process(launch.record()["pid"])
        family = [service, *service.children(recursive=True)]
        clients = [psutil.Process(relay.pid) for relay in relays]
        own, theirs = (sum(each.memory_full_info().pss for each in group) / 1e6 for group in (family, clients))
        show("service and four relays, PSS", f"{own + theirs:.0f} MB ({own:.0f} + {theirs:.0f})")

        def used():
            everyone = family + clients
            return sum(sum(p.cpu_times()[:2]) for p in everyone), sum(p.io_counters().write_chars for p in everyone)

        before = used()
        time.sleep(idle_seconds)
        cpu, written = (now - then for now, then in zip(used(), before, strict=True))
        show(f"idle for {idle_seconds} s", f"{cpu * 1000:.0f} ms of CPU, {written} bytes written")
    finally:
        for relay in relays:
            relay.communicate()


def measure(root, semble, quick):
    client, count = Client(root), 5 if quick else 200
    command_line(root, semble, 1 if quick else 15)
    show("added to a query by client and service", spread(added_latency(client, count)))
    agents(client, root, 1 if quick else 60)

    names = [each.path for each in client.files() if each.state == "indexed" and each.kind in ("code", "test")]
    for number, watcher in enumerate(("auto", "portable")):
        took, _ = timed(launch.stop)
        show("stop", f"{took:.0f} ms")
        os.environ["FRESHDEX_SERVICE__WATCHER"] = watcher
        (client := Client(root)).index()
        show(f"save to right answer, {watcher}", spread(saves(client, root, names, count, number * 100_000)))
        for seconds in (0.2,) if quick else (10, 30):  # if it keeps up, the longer storm leaves no longer a backlog
            rate, lag = storm(client, root, names, seconds, number * 100_000 + int(seconds * 1000))
            show(f"{seconds} s of {rate:.0f} saves a second, {watcher}", f"right answer {lag:.0f} ms after the last")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--semble", type=os.path.abspath, help="semble's executable, to time beside ours")
    parser.add_argument("--quick", action="store_true", help="a few rounds, only to see that it runs")
    args = parser.parse_args()
    if args.semble:
        print(SEMBLE_CAVEAT)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    package = Path(system.__file__).parents[1]
    subprocess.run([sys.executable, "-m", "compileall", "-q", package], check=True)
    show("machine", f"{system.cores()} cores, {platform.machine()}, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as folder:
        root = shutil.copytree(args.checkout, Path(folder).resolve() / args.checkout.resolve().name, symlinks=True)
        # Not FRESHDEX_HOME, which would spare each command the search for the usual folders.
        os.environ.pop("FRESHDEX_HOME", None)
        os.environ["XDG_DATA_HOME"] = os.environ["XDG_CONFIG_HOME"] = os.path.join(folder, "home")
        os.environ["SEMBLE_CACHE_LOCATION"] = os.path.join(folder, "semble")
        try:
            # The model is fetched, if it must be, before anything is timed.
            (tiny := Path(folder, "tiny")).mkdir()
            (tiny / "a.py").write_text("def first(): pass\n")
            if (status := Client(tiny).index()).model and status.vector_coverage < 1:
                sys.exit(f"The model does not work: {status.error or status.notes}")
            launch.stop()
            measure(root, args.semble, args.quick)
        finally:
            launch.stop()


if __name__ == "__main__":
    main()
