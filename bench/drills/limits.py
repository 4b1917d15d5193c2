"""Each limit exceeded, and the worst files within them, under caps on memory and time. Size: those files' KiB."""

import json
import resource
import threading
import time
from functools import partial

from drills.ground import logged_tracebacks, repository, resident, total
from services import FILES, Service, Stdio, cli, gone
from support import write

from freshdex.client import launch

SIZE = 10 << 10
MEMORY_BYTES = 2 << 30  # for each process
REFUSAL_SECONDS, WORK_SECONDS = 5, 60  # of CPU time, so that a busy machine gives the same verdict
HANG_SECONDS = 300
ANSWER_BYTES = 8192


def worst(size):
    """File names, their text, and a pattern that matches each of their lines."""
    definitions = size * 500_000 // (10 << 20)
    return {
        "definitions.py": ("".join(f"def x{at}(): pass\n" for at in range(definitions)), "x"),
        "headings.md": ("".join(f"# x{at}\n\ntext x\n" for at in range(definitions)), "."),
        "one_name.py": ("def x(): return x()\n" * definitions, "x"),
        "app.min.js": ("function x(){};" + "y=x(y);" * 10_000 + "\n", "x"),
        "one_line.js": ("function x(){};" * (size // 100) + "\n", "x"),
        "lines.py": ("x\n" * (size // 2), "x"),
    }


def run(folder, size, random):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    root, service = repository(folder / "repo", FILES), Service()
    cli("index", root)
    with Stdio(root) as agent, service.http() as http:
        for name, attempt in _refusals(root, agent, http).items():
            yield from _capped(name, attempt, REFUSAL_SECONDS)
        yield from _capped("a slow parse", partial(_slow_parse, root), WORK_SECONDS)
    files = list(worst(size << 10).items())
    for name, (text, pattern) in files if size >= 1024 else random.sample(files, 2):
        if size >= 1024:
            launch.stop()  # so that each file's figures are its own
            service.start()
        root = repository(folder / name.replace(".", "-"), {name: text})
        with Stdio(root) as agent:
            for what, attempt in _work(root / name, text, pattern, agent).items():
                yield from _capped(f"{name}, {what}", attempt, WORK_SECONDS)
    yield from logged_tracebacks()


def _refusals(root, agent, http):
    def command(advice, *args):
        done = cli(*args, cwd=root)
        return (done.returncode == 2 and advice in done.stderr and len(done.stderr) < 500) or done.stderr

    def post(status, advice, route, **request):
        reply = http.post(route, **request)
        return (reply.status_code == status and advice in reply.json()["error"]["message"]) or reply.text

    def tool(advice, name, **arguments):
        return advice in (said := agent.call(name, fails=True, **arguments)) or said

    def large_file(size):
        with (root / "large.py").open("wb") as file:
            file.truncate(size)
        return "too large" in (said := cli("files", "--skipped", cwd=root).stdout) or said

    long, place = "a" * (32 * 1024 + 1), {"paths": [str(root)]}
    return {
        "a file of 10 MiB and a byte": partial(large_file, (10 << 20) + 1),
        "a file of 100 GiB": partial(large_file, 100 << 30),
        **{f"a long {name}": partial(command, "32,768", name, long) for name in ("search", "grep", "symbol", "refs")},
        "a long query by HTTP": partial(post, 413, "32,768", "/search", json=place | {"query": long}),
        "a long query by MCP": partial(tool, "32,768", "find_code", query=long),
        "a pattern that expands": partial(command, "Bad pattern", "grep", "((a{999}){999}){999}"),
        "-k 1001": partial(command, "1,000", "search", "cookie", "-k", 1001),
        "k by HTTP": partial(post, 400, "1000", "/search", json=place | {"query": "cookie", "k": 10**30}),
        "k by MCP": partial(tool, "1000", "find_code", query="cookie", k=1001),
        "a body of 1 MiB and a byte": partial(post, 413, "1 MiB", "/search", content=b" " * ((1 << 20) + 1)),
        "a body of no stated length": partial(post, 413, "1 MiB", "/search", content=iter([b" " * 1024] * 1100)),
        "a body of nested brackets": partial(
            post, 400, "", "/search", content=b"[" * 500_000, headers={"Content-Type": "application/json"}
        ),
    }


def _slow_parse(root):
    write(root, {"slow.py": "def slowmarker(): pass\nx = " + "(a, " * 600_000})
    found = json.loads(cli("search", "slowmarker", "--json", cwd=root).stdout)
    return (found["fresh"] and [hit["path"] for hit in found["results"]] == ["slow.py"]) or found["notes"]


def _work(path, text, pattern, agent):
    lines = sum(map(bool, text.split("\n")))

    def command(*args, wanted=None):
        done = cli(*args, "--json", cwd=path.parent)
        if done.returncode > 1:
            return done.stderr
        found = json.loads(done.stdout)
        return wanted in (None, found.get("total")) or f"{found['total']:,} results, not {wanted:,}"

    def whole(*args):
        done = cli(*args, cwd=path.parent)
        return done.returncode < 2 or done.stderr

    def tool(name, /, **arguments):
        size = len(agent.call(name, **arguments).encode())
        return size <= ANSWER_BYTES or f"an answer of {size:,} bytes"

    return {
        "index": partial(command, "search", "x"),
        "grep": partial(command, "grep", pattern, wanted=lines),
        "grep -C 100": partial(whole, "grep", pattern, "-C", 100),
        "symbol --body": partial(whole, "symbol", "x", "--body"),
        "MCP grep": partial(tool, "grep_code", pattern=pattern),
        "MCP references": partial(tool, "find_references", name="x"),
        "MCP outline": partial(tool, "outline", path=path.name),
    }


def _capped(name, attempt, seconds):
    """`attempt` gives True, or what went wrong. A service that is still at work when the time is up is killed."""
    service, done, peak = Service().process, threading.Event(), 0
    began, before = time.monotonic(), total(service, _cpu_seconds)

    def watch():
        nonlocal peak
        while not gone(service):
            peak = max(peak, total(service, resident))
            if done.wait(0.2):
                return
            if total(service, _cpu_seconds) > before + seconds or time.monotonic() > began + HANG_SECONDS:
                service.kill()

    (watcher := threading.Thread(target=watch)).start()
    try:
        outcome = attempt()
    except Exception as error:  # noqa: BLE001  (any failure is a finding, and the other cases still run)
        outcome = repr(error)
    done.set()
    watcher.join()
    took = total(service, _cpu_seconds) - before
    print(f"{name}: {took:.1f} CPU s, {peak >> 20:,} MiB")
    if outcome is not True or took > seconds or gone(service):
        yield f"{name}: {str(outcome)[-500:] if outcome is not True else 'too slow, or the service died'}"
        Service().start()


def _cpu_seconds(process):
    return sum(process.cpu_times()[:4])  # its own, and that of the children that it has waited for
