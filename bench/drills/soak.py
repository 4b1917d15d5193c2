"""Edits and branch switches under 16 querying clients, with the default model. Size: seconds."""

import math
import os
import re
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from random import Random
from statistics import median

import psutil
from drills.ground import logged_tracebacks, modules, repository, resident, total, unlike_clean_build
from indexes import function
from services import Service, gone
from support import commit, git, write

from freshdex import Client, FreshdexError, config

SIZE = 600
CLIENTS = 16
EDITED, SWITCHED = range(40), range(40, 70)  # slots: each is one file, and one function in it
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
    del os.environ["FRESHDEX_EMBEDDING__PROVIDER"]
    root, history = repository(folder / "repo", modules(range(10), 0)), History()
    commit(root)
    branches = {}
    for version, branch in enumerate(("one", "two", "three")):
        git(root, "checkout", "-q", "-b", branch, "main")
        branches[branch] = {slot: version if random.random() < 0.8 else None for slot in SWITCHED}
        write(root, {path_of(at): text_of(at, held) for at, held in branches[branch].items() if held is not None})
        commit(root)
    git(root, "checkout", "-q", "main")
    if error := Client(root).index().error:
        yield error
    service, end, samples = Service().process, time.monotonic() + size, []
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        editing = pool.submit(_edit, root, history, branches, end, Random(random.random()))
        asking = [pool.submit(_ask, root, history, end, Random(random.random())) for _ in range(CLIENTS)]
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
    Client(root).grep("probe")
    yield from unlike_clean_build(root)
    yield from logged_tracebacks()


def _edit(root, history, branches, end, random):
    counts, draft = Counter(), root.parent / "draft"
    while time.monotonic() < end:
        kind = random.choices(("write", "replace", "delete", "switch"), (8, 8, 2, 1))[0]
        counts[kind] += 1
        slot, version = random.choice(EDITED), counts.total()
        if kind == "switch":
            with history.changing(branches[branch := random.choice(sorted(branches))]):
                git(root, "checkout", "-q", branch)
        elif kind == "delete":
            with history.changing({slot: None}):
                (root / path_of(slot)).unlink(missing_ok=True)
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
        answered, seen = time.monotonic(), defaultdict(list)
        for hit in answer.results:
            for at, version in re.findall(r"probe\((\d+), (\d+)\)", hit.text):
                seen[int(at)].append(int(version) if hit.path == path_of(int(at)) else hit.path)
        if not answer.fresh or not (slots or answer.results):
            faults.append(f"{kind}: fresh={answer.fresh}, {answer.total} results: {answer.notes}")
        for at in {*slots, *seen}:
            first, *doubles = seen[at] or [None]
            if doubles or first not in history.allowed(at, asked, answered):
                faults.append(f"{kind}: {path_of(at)} gave {seen[at]}, not {history.allowed(at, asked, answered)}")
        time.sleep(random.uniform(0, 0.4))
    return counts, faults


def _disk():
    """All state but the vector cache, which keeps the vector of every new chunk on purpose."""
    size = 0
    for folder, _, names in os.walk(config.state_dir()):
        for name in names:
            with suppress(FileNotFoundError):
                size += 0 if name.startswith("vectors.") else os.path.getsize(os.path.join(folder, name))
    return size
