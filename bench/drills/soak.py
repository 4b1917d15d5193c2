"""Edits and branch switches under 16 querying clients. Size: seconds.

Beside them run processes with other settings, roots and environments, writes through hard links, and a growing log.
The service embeds with a remote provider's stand-in, and with the default model for a repository that refuses it.
"""

import json
import math
import os
import re
import subprocess
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from random import Random
from statistics import median

import psutil
from drills.ground import logged_tracebacks, modules, repository, resident, total, unlike_clean_build
from indexes import function
from providers import Provider
from services import COMMAND, Service, gone
from support import commit, git, write

from freshdex import Client, FreshdexError, Results
from freshdex.core import system

SIZE = 600
CLIENTS = 16
EDITED, SWITCHED = range(40), range(40, 70)  # slots: each is one file, and one function in it
LINKED = range(8)  # these have a second name: outside the repository, or for the odd ones, an ignored one inside it
EXCLUDED, REFUSED = "excluded_by_the_service", "refused_by_its_folder"  # words that no provider may get
KEPT_HERE = {
    "generated/table.py": f"{EXCLUDED} = 1\n",
    "libs/private/.freshdex.toml": "allow_remote = false\n",
    "libs/private/src/keys.py": f"{REFUSED} = 1\n",
}
LEVEL = {"memory": (1.1, 10 << 20), "disk": (1.25, 2 << 20), "descriptors": (1, CLIENTS)}  # a factor, and a margin
LEVEL_SECONDS = 120  # a shorter run is all warm-up


def path_of(slot):
    return f"part{slot % 4}/file{slot}.py"


def name_of(slot):
    return "zq" + "".join("bcdfghjkmn"[int(digit)] for digit in f"{slot:02}") + "x"


def text_of(slot, version):
    return f"def {name_of(slot)}():\n    return probe({slot}, {version})\n\n\n" + function(f"rest_{slot}", 25, version)


class History:
    """When each slot held which version; None is no file, or an empty one."""

    def __init__(self):
        self._changes = defaultdict(list)

    @contextmanager
    def changing(self, versions, atomic=False):
        span = [time.monotonic(), math.inf]
        for slot, version in versions.items():
            self._changes[slot].append((span, version, atomic))
        yield
        span[1] = time.monotonic()

    def allowed(self, slot, asked, answered):
        """The last version saved before the query began, and whatever the disk held while it ran."""
        versions = set()
        for (began, ended), version, atomic in reversed(self._changes[slot]):
            if ended <= asked:
                return versions | {version}
            if began <= answered:
                versions |= {version} if atomic else {version, None}
        return versions | {None}


def run(folder, size, random):
    with Provider() as provider:
        os.environ |= provider.environment() | {"FRESHDEX_INDEX__EXCLUDE": "generated/"}
        yield from _soak(folder, size, random)
        sent = json.dumps([request.body["input"] for request in provider.requests])
    print(f"{len(provider.inputs):,} inputs reached the provider")
    if "probe(" not in sent:
        yield "nothing was embedded, so the check of what was sent means nothing"
    yield from (f"the provider was sent {word}" for word in (EXCLUDED, REFUSED) if f"{word} =" in sent)


def _soak(folder, size, random):
    files = modules(range(10), 0) | KEPT_HERE | {".gitignore": "*.link\n"}
    root, history = repository(folder / "repo", files), History()
    commit(root)
    branches = {}
    for version, branch in enumerate(("one", "two", "three")):
        git(root, "checkout", "-q", "-b", branch, "main")
        branches[branch] = {slot: version if random.random() < 0.8 else None for slot in SWITCHED}
        write(root, {path_of(at): text_of(at, held) for at, held in branches[branch].items() if held is not None})
        commit(root)
    git(root, "checkout", "-q", "main")
    write(root, {"server.log": "".join(f"GET /health 200 in {number} ms\n" for number in range(20_000))})
    if error := Client(root).index().error:
        yield error
    service, end, samples = Service().process, time.monotonic() + size, []
    with ThreadPoolExecutor(CLIENTS + 3) as pool:
        editing = pool.submit(_edit, root, history, branches, end, Random(random.random()))
        asking = [pool.submit(_ask, root, history, end, Random(random.random())) for _ in range(CLIENTS)]
        asking += [pool.submit(work, root, history, end, Random(random.random())) for work in (_others, _log)]
        while time.monotonic() < end:
            sample = total(service, resident), _disk(), total(service, psutil.Process.num_fds)
            samples.append(dict(zip(LEVEL, sample, strict=True)))
            time.sleep(0.5)
    counts = sum((each.result()[0] for each in asking), Counter())
    faults = [fault for each in asking for fault in each.result()[1]]
    yield from faults[:20]
    print(f"{dict(editing.result())}\n{counts.total():,} queries, {len(faults)} wrong: {dict(counts)}")
    if gone(service):
        yield "the service died"
    quarter = len(samples) // 4 + 1
    for name, (factor, margin) in LEVEL.items():
        levels = [median(each[name] for each in samples[at : at + quarter]) for at in range(0, len(samples), quarter)]
        print(f"{name}, by quarter: {', '.join(f'{level:,.0f}' for level in levels)}")
        if size >= LEVEL_SECONDS and levels[-1] > levels[1] * factor + margin:
            yield f"{name} keeps growing"
    Client(root).files()
    yield from unlike_clean_build(root)
    yield from logged_tracebacks()


def _edit(root, history, branches, end, random):
    counts, draft = Counter(), root.parent / "draft"
    while time.monotonic() < end:
        kind = random.choices(("write", "replace", "delete", "switch", "link"), (8, 8, 2, 1, 3))[0]
        counts[kind] += 1
        slot, version = random.choice(EDITED), counts.total()
        if kind == "switch":
            with history.changing(branches[branch := random.choice(sorted(branches))]):
                git(root, "checkout", "-q", branch)
        elif kind == "delete":
            with history.changing({slot: None}):
                (root / path_of(slot)).unlink(missing_ok=True)
        elif kind == "link":
            slot = random.choice(LINKED)
            _write_through_link(root, slot, version, history)
        elif kind == "write":
            with history.changing({slot: version}):
                write(root, {path_of(slot): text_of(slot, version)})
        else:
            draft.write_text(text_of(slot, version))
            (root / path_of(slot)).parent.mkdir(exist_ok=True)
            with history.changing({slot: version}, atomic=True):
                draft.replace(root / path_of(slot))
        time.sleep(random.uniform(0, 0.2))
    return counts


def _write_through_link(root, slot, version, history):
    file, link = root / path_of(slot), (root if slot % 2 else root.parent) / f"{slot}.link"
    if not (file.exists() and link.exists() and link.samefile(file)):
        link.unlink(missing_ok=True)
        with history.changing({slot: version}):
            write(root, {path_of(slot): text_of(slot, version)})
            link.hardlink_to(file)
            os.utime(file)  # a link that is made outside is noticed only when the file is next touched
    else:
        with history.changing({slot: version}):
            link.write_text(text_of(slot, version))


def _others(root, history, end, random):
    """One command after another, each in its own process and each with its own idea of which files there are."""
    counts, faults = Counter(), []
    write(root.parent, {"ignore": "part2/\n", "gitconfig": f"[core]\nexcludesFile = {root.parent / 'ignore'}\n"})
    # Its name, its variables, and the parts that it can see.
    variants = [
        ("no excludes", {"FRESHDEX_INDEX__EXCLUDE": "[]"}, range(4)),
        ("other excludes", {"FRESHDEX_INDEX__EXCLUDE": "part0/, part1/"}, (2, 3)),
        ("other git rules", {"GIT_CONFIG_GLOBAL": str(root.parent / "gitconfig")}, (0, 1, 3)),
        ("same settings", {}, range(4)),
    ]
    while time.monotonic() < end:
        name, variables, parts = random.choice(variants)
        command = [*COMMAND, "grep", r"probe\(", "--json", "--no-service", "--root", root]
        asked = time.monotonic()
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        answer = Results.from_dict(json.loads(done.stdout)) if done.returncode in (0, 1) else None
        counts[name] += 1
        if not answer:
            faults.append(f"{name}: exit code {done.returncode}: {done.stderr}")
            continue
        # Git ignores no file that it tracks, and the switched ones are tracked.
        visible = [slot for slot in (*EDITED, *SWITCHED) if slot % 4 in parts]
        visible += SWITCHED if name == "other git rules" else ()
        faults += _faults(name, answer, visible, history, asked, only=True)

        private = root / random.choice(("libs/private/src", "libs/private", "libs"))
        write(root, {"libs/private/src/keys.py": f"{REFUSED} = {counts.total()}\n"})
        done = subprocess.run([*COMMAND, "search", "refused folder", "--root", private], capture_output=True, text=True)
        if f"{REFUSED} = {counts.total()}" not in done.stdout:
            faults.append(f"with the root {private.name}, the refusing folder is stale")
    return counts, faults


def _log(root, history, end, random):
    """Twenty lines a second, and now and then a query for the last of them."""
    client, counts, faults, written = Client(root), Counter(), [], 0
    while time.monotonic() < end:
        written += 1
        with (root / "server.log").open("a") as log:
            log.write(f"POST /orders/{written} 201\n")
        if written % 200 == 10:
            counts["log"] += 1
            found = client.grep(f"POST /orders/{written} ")
            if (found.total, found.fresh) != (1, True):
                faults.append(f"the log's last line was found {found.total} times: {found.notes}")
        time.sleep(0.05)
    return counts, faults


def _faults(kind, answer, slots, history, asked, only=False):
    """`slots` are those that the answer must account for; with `only`, it may show no other."""
    answered, seen = time.monotonic(), defaultdict(list)
    for hit in answer.results:
        for at, version in re.findall(r"probe\((\d+), (\d+)\)", hit.text):
            seen[int(at)].append(int(version) if hit.path == path_of(int(at)) else hit.path)
    if not answer.fresh or not (slots or answer.results):
        yield f"{kind}: fresh={answer.fresh}, {answer.total} results: {answer.notes}"
    if only and (extra := seen.keys() - set(slots)):
        yield f"{kind}: {path_of(min(extra))} is left out by its settings, but was found"
    for at in {*slots, *seen}:
        first, *doubles = seen[at] or [None]
        if doubles or first not in history.allowed(at, asked, answered):
            yield f"{kind}: {path_of(at)} gave {seen[at]}, not {history.allowed(at, asked, answered)}"


def _ask(root, history, end, random):
    client, counts, faults, every = Client(root), Counter(), [], [*EDITED, *SWITCHED]
    while time.monotonic() < end:
        slot = random.choice(every)
        # The question, and the slots that its answer must account for.
        kind, ask, slots = random.choice(
            [
                ("grep", lambda _: client.grep(r"probe\("), every),
                ("refs", lambda _: client.refs("probe"), every),
                ("symbol", lambda name: client.symbol(name, body=True), [slot]),
                ("keyword", lambda name: client.search(name, mode="keyword"), [slot]),
                ("search", client.search, [slot]),
                ("outline", lambda _: client.outline("pkg0/m0.py"), []),
                ("related", lambda _: client.related("pkg1/m1.py", 2), []),
            ]
        )
        counts[kind] += 1
        asked = time.monotonic()
        try:
            answer = ask(name_of(slot))
        except FreshdexError as error:
            faults.append(f"{kind}: {error.code}: {error}")
            continue
        faults += _faults(kind, answer, slots, history, asked)
        time.sleep(random.uniform(0, 0.4))
    return counts, faults


def _disk():
    """All state but the vector cache, which keeps the vector of every new chunk on purpose."""
    size = 0
    for folder, _, names in os.walk(system.state_dir()):
        for name in names:
            with suppress(FileNotFoundError):
                size += 0 if name.startswith("vectors.") else os.path.getsize(os.path.join(folder, name))
    return size
