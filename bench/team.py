"""A team index's size, build time and search latency, through real nodes.

    python bench/team.py CHECKOUTS QUERIES --url postgresql://... [--model FOLDER]

CHECKOUTS holds git checkouts, and QUERIES a NAME.json for each, a list of {"query": ...}. The database should hold
nothing else. It is left filled, so that a second run measures without building.
"""

import argparse
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psycopg

from freshdex import Client, FreshdexError
from freshdex.client import Remote
from freshdex.core.places import Where
from freshdex.workspace import config

COMMAND = [sys.executable, "-m", "freshdex"]
TOKEN = os.urandom(16).hex()
CLIENTS = 32
SIZES = """
SELECT relname, CASE relkind WHEN 'r' THEN pg_table_size(oid) ELSE pg_relation_size(oid) END FROM pg_class
WHERE relnamespace = 'freshdex'::regnamespace AND relkind IN ('r', 'i') ORDER BY 2 DESC
"""


@contextmanager
def node(home, role, args):
    """Yields its URL and its environment."""
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
    own = {"HOME": str(home), "STORE__URL": args.url, "SERVICE__ROLE": role, "SERVICE__TOKEN": TOKEN}
    own |= {"SERVICE__FETCH_SECONDS": "86400", "EMBEDDING__MODEL": args.model}
    environment = os.environ | {f"FRESHDEX_{name}": value for name, value in own.items()}
    start = [*COMMAND, "service", "start", "--port", str(port)]
    with subprocess.Popen(start, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            while subprocess.run([*COMMAND, "service", "status"], env=environment, capture_output=True).returncode:
                assert process.poll() is None, f"the {role} node stopped"
            yield f"http://127.0.0.1:{port}", environment
        finally:
            process.terminate()


def build(checkouts, url, environment):
    began, text_seconds = time.monotonic(), None
    remote = Remote(config.load({"service.url": url, "service.token": TOKEN}))
    known = {repo["name"] for repo in remote.repos()}
    for folder in checkouts:
        if folder.name not in known:
            add = [*COMMAND, "repos", "add", folder.resolve().as_uri(), "--name", folder.name]
            subprocess.run(add, env=environment, check=True, capture_output=True)
    while True:
        statuses = remote.status(Where())
        assert not any(each.error for each in statuses), [each.error for each in statuses]
        if all(each.status == "ready" for each in statuses):
            text_seconds = text_seconds or time.monotonic() - began
            if not any(each.embedding for each in statuses):
                break
        time.sleep(2)
    chunks, files = sum(each.indexed_chunks for each in statuses), sum(each.total_files for each in statuses)
    print(f"{len(statuses)} repositories, {files:,} files, {chunks:,} chunks, model {statuses[0].model}")
    print(f"one worker: text in {text_seconds:.0f} s, vectors by {time.monotonic() - began:.0f} s")
    return chunks


def sizes(url, chunks, search_home):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE")
        rows = connection.execute(SIZES).fetchall()
        (vectors,) = connection.execute("SELECT count(*) FROM freshdex.vectors").fetchone()
    keywords = sum(file.stat().st_size for file in search_home.glob("team/*/keywords/*"))
    print(f"\nbytes per chunk ({vectors / chunks:.2f} vectors per chunk)")
    for name, size in [*rows, ("all of the database", sum(size for _, size in rows)), ("a node's keywords", keywords)]:
        if size >= chunks:
            print(f"  {name:24}{size / chunks:8,.0f}", flush=True)


def measure(label, client, questions, clients=1):
    def ask(question):
        began = time.perf_counter()
        try:
            found = client.search(question[1], repos=question[0])
        except FreshdexError as error:
            print(error, file=sys.stderr)
            return None
        return (time.perf_counter() - began) * 1000 if found.fresh else None

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        times = list(pool.map(ask, questions))
    rate = len(times) / (time.perf_counter() - began)
    p50, p95 = np.percentile([each for each in times if each] or [np.nan], [50, 95])
    print(f"  {label:28}p50 {p50:6.1f} ms   p95 {p95:6.1f} ms   {rate:5.1f}/s   {times.count(None)} errors", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--url", required=True, help="a PostgreSQL database with pgvector available")
    parser.add_argument("--model", default="", help="embedding.model; a static one builds much sooner")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these checkouts alone")
    parser.add_argument("--count", type=int, default=300, help="queries for each measurement")
    args = parser.parse_args()
    checkouts = [each.parent for each in sorted(args.checkouts.glob("*/.git"))]
    checkouts = [each for each in checkouts if not args.only or each.name in args.only]
    files = [file for each in checkouts if (file := args.queries / f"{each.name}.json").exists()]
    questions = [(file.stem, each["query"]) for file in files for each in json.loads(file.read_text())]
    questions = random.Random(0).choices(questions, k=args.count)
    everywhere = [("*", text) for _, text in questions]

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        os.environ["FRESHDEX_HOME"] = folder
        with node(Path(folder, "worker"), "worker", args) as worker:
            chunks = build(checkouts, *worker)
        url, _ = stack.enter_context(node(Path(folder, "search"), "search", args))
        client, began = Client(url=url, token=TOKEN), time.monotonic()
        client.search("first question", repos="*")
        print(f"a new search node answers for all of them in {time.monotonic() - began:.0f} s")
        sizes(args.url, chunks, Path(folder, "search"))
        print(f"\nsearch over HTTP, {args.count} queries each")
        measure("one repository", client, questions)
        measure("all repositories", client, everywhere)
        measure(f"{CLIENTS} clients, 1 in 5 of all", client, questions + everywhere[: args.count // 4], CLIENTS)


if __name__ == "__main__":
    main()
