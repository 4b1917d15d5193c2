"""SIGKILL for the service or a worker, at a random moment in building, editing or embedding. Size: kills."""

import os
import shutil
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
from drills.ground import eventually, logged_tracebacks, modules, repository, unlike_clean_build
from providers import Provider
from services import Service, gone
from support import write

from freshdex import Client, FreshdexError
from freshdex.core import system
from freshdex.parsing import cards

SIZE = 200
FILES = 24
BATCH, CONCURRENCY = 8, 2  # so a kill may lose the 16 vectors that are on their way
PLANS = [
    ("building", "service"),
    ("editing", "worker"),
    ("embedding", "service"),
    ("editing", "service"),
    ("building", "worker"),
]


def run(folder, size, random):
    kills, took = Counter(), {"building": 0.1, "editing": 0.05}
    root = repository(folder / "first", modules(range(FILES), 0))
    with Provider(latency=0.02) as provider, ThreadPoolExecutor(1) as background:
        os.environ |= provider.environment(batch_size=BATCH, concurrency=CONCURRENCY)
        os.environ["FRESHDEX_INDEX__BATCH_CHUNKS"] = "30"  # many commits, so that kills land inside them
        Client(root).index()
        # A round whose work ends before its kill is due does not count, and shortens the later delays.
        for number in range(1, 10 * size + 20):
            phase, victim = PLANS[kills.total() % len(PLANS)]
            edited = range(FILES) if phase == "building" else random.sample(range(FILES), FILES // 2)
            if phase == "building":
                shutil.rmtree(root)
                root = repository(folder / f"repo{number}", {})
            service, finished, sent = Service().process, _finished(), len(provider.inputs)
            write(root, modules(edited, number))
            client = Client(root)
            asking = background.submit(client.grep, f"x * {number} + ", fixed=True, per_file=True)
            if phase == "embedding":
                goal = sent + random.randrange(1, 3 * len(edited))
                eventually(lambda goal=goal: len(provider.inputs) >= goal)
                time.sleep(random.uniform(0, 0.02))
            else:
                time.sleep(random.uniform(0, took[phase]))
            late, mark = _finished(), len(provider.inputs)
            family = service.children(recursive=True)
            targets = [service] if victim == "service" else list(filter(_is_worker, family))
            if killed := bool(targets) and (phase == "embedding" or not asking.done()):
                with suppress(psutil.NoSuchProcess):
                    random.choice(targets).kill()
                kills[f"{victim} in {phase}"] += 1
            if phase in took:
                took[phase] *= 1.1 if killed else 0.7

            faults = list(_recovery(client, root, asking, len(edited)))
            if killed and victim == "service":
                if not eventually(lambda pid=service.pid, family=family: not _orphans(pid, family), 15):
                    faults.append(f"orphans: {_orphans(service.pid, family)}")
            elif gone(service):
                faults.append("the service died")
            keys = [cards.key(text.encode()) for text in provider.inputs[sent:]]
            if again := finished.intersection(keys) | late.intersection(keys[mark - sent :]):
                faults.append(f"{len(again)} stored vectors were made again")
            if (twice := len(keys) - len(set(keys))) > BATCH * CONCURRENCY * (killed and victim == "service"):
                faults.append(f"{twice} inputs were sent twice")
            provider.requests.clear()
            yield from (f"round {number}, {victim} in {phase}: {fault}" for fault in faults)
            if kills.total() == size:
                break
        else:
            yield f"only {kills.total()} kills met work under way"
    yield from logged_tracebacks()
    print(f"{kills.total()} kills in {number} rounds: {dict(kills)}; {len(provider.inputs):,} inputs embedded")


def _recovery(client, root, asking, edited):
    """Nothing here asks for a reindex: a query must be enough."""
    try:
        answer = asking.result(120)
        if not answer.fresh or answer.total != edited:
            yield f"the query under way found {answer.total} of {edited} files: {answer.notes}"
        client.symbol("work_0_0")  # the service may be a new one, and a look at the status starts no model
        if not eventually(lambda: (now := client.status()).vector_coverage == 1 and not now.embedding):
            yield f"the vectors were not finished: {client.status()}"
    except FreshdexError as error:
        yield f"{error.code}: {error}"
    yield from unlike_clean_build(root)


def _finished():
    with closing(sqlite3.connect(system.state_dir() / "vectors.sqlite")) as db:
        return {key for (key,) in db.execute("SELECT key FROM vectors")}


def _is_worker(process):
    with suppress(psutil.NoSuchProcess):
        return "freshdex.parsing.worker" in process.cmdline()


def _orphans(leader, family):
    """The service leads a session, which also holds any child that it started after `family` was listed."""
    found = set(family)
    for pid in psutil.pids():
        with suppress(OSError, psutil.NoSuchProcess):
            if os.getsid(pid) == leader:
                found.add(psutil.Process(pid))
    return [each for each in found if not gone(each)]
