"""Workers and search nodes as real processes, on real PostgreSQL servers."""

# ruff: noqa: F811

import os
import re
import shutil
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import psutil
import pytest
from indexes import function, many_files, paths
from postgres import PASSWORD, Server, cut_locks, database, own_server, server, sql, url  # noqa: F401
from providers import Provider, Reply
from remotes import Silent, fetchers
from services import COMMAND, FILES, Stdio, cli, gone
from support import git, until, write
from teams import ADMIN, GIT_SECRET, READER, Forge, nodes

from freshdex import FreshdexError, Index
from freshdex.api.operations import Grep, Outline, Search
from freshdex.api.query import Query
from freshdex.core.origins import address
from freshdex.core.places import Where
from freshdex.engine.engine import Engine
from freshdex.engine.team.worker import Worker
from freshdex.indexing import backfill
from freshdex.store.postgres.store import PostgresStore
from freshdex.workspace import config
from freshdex.workspace.remote import Fetch

TOOLS = {"lib/jar.py": function("bake_cookie") + "\n\n" + function("sign_cookie"), "logo.png": b"\x89PNG"}
IDENTITY = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


@pytest.fixture
def forge(tmp_path):
    with closing(Forge(tmp_path / "forge")) as started:
        yield started


@pytest.fixture(scope="module")
def team(server, tmp_path_factory):
    """A worker and a search node, with the repositories shop and tools."""
    folder = tmp_path_factory.mktemp("team")
    with database(server) as made, closing(Forge(folder / "forge")) as forge, Provider() as provider:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in (IDENTITY | {"GIT_CONFIG_GLOBAL": os.devnull}).items():
                patch.setenv(name, value)
            commits = {"shop": forge.push("shop", FILES), "tools": forge.push("tools", TOOLS)}
        with nodes(folder, provider.environment(), worker=(made, "worker"), search=(made, "search")) as started:
            worker, search = started
            for name in commits:
                search.add(forge.url(name))
            until(lambda: settled(search, 2))
            yield SimpleNamespace(worker=worker, search=search, forge=forge, commits=commits, folder=folder)


def settled(node, count):
    found = node.statuses().values()
    return sum(each["status"] == "ready" and each["vector_coverage"] == 1 for each in found) == count


def remote(team, token=READER):
    return {"FRESHDEX_SERVICE__URL": team.search.url, "FRESHDEX_SERVICE__TOKEN": token}


def test_a_node_with_no_checkout_answers_as_the_checkout_would(team):
    assert not list(team.search.home.glob("team/*/clone"))
    client = team.search.client()
    with Index(team.forge.folder / "shop") as index:
        for name, text in [("grep", "cookie"), ("symbol", "respond"), ("refs", "sign_cookie"), ("outline", "src")]:
            ours, theirs = getattr(client, name)(text, repos="shop"), getattr(index, name)(text)
            assert ours.results and ours.fresh and ours.commits == {"shop": team.commits["shop"]}
            assert [hit.to_dict() | {"root": ""} for hit in ours.results] == [
                hit.to_dict() | {"root": ""} for hit in theirs.results
            ]
            assert "Local edits are not in it" in " ".join(ours.notes)
    found = client.search("sign the session cookie", repos="*")
    assert (found.results[0].path, found.results[0].root) == ("src/sessions.py", team.forge.url("shop", ""))
    assert found.commits == team.commits and found.vector_coverage == 1
    assert paths(client.search("session", mode="semantic", repos="shop"))[0] == "src/sessions.py"
    assert paths(client.related("src/sessions.py", 4, repos="shop")) == ["src/app.py"]
    skipped = team.search.http("GET", "/files?repo=tools&skipped=1").json()["files"]
    assert [(each["path"], each["reason"]) for each in skipped] == [("logo.png", "binary")]
    assert team.search.statuses()["shop"]["commit"] == team.commits["shop"]


def test_what_needs_a_checkout_is_refused_with_the_reason(team):
    client = team.search.client()
    for ask in (client.changes, partial(client.history, "respond"), partial(client.symbol, "respond", deps=True)):
        with pytest.raises(FreshdexError, match=r"needs a checkout.*--no-service"):
            ask(repos="shop")
    (hit,) = client.grep("sign_cookie($A, $B)", structural=True, repos="shop").results
    assert (hit.path, hit.captures["B"]) == ("src/app.py", "request.body")


def test_in_a_clone_the_same_commands_and_tools_find_its_repository(team, tmp_path):
    clone = tmp_path / "mine"
    git(tmp_path, "clone", "-q", team.forge.url("shop", "another-login"), clone)
    write(clone, {"src/local.py": "sign_cookie = 1\n"})
    inside = cli("grep", "-l", "sign_cookie", cwd=clone / "src", env=remote(team))
    assert inside.stdout.split() == ["shop/src/app.py", "shop/src/sessions.py"]
    assert "Local edits" in inside.stderr and team.commits["shop"][:12] in inside.stderr
    assert "tools/lib/jar.py" in cli("grep", "-l", "sign_cookie", cwd=tmp_path, env=remote(team)).stdout
    assert team.search.client(clone).status().repo == "shop"
    assert paths(team.search.client(clone / "src").outline("app.py")) == ["src/app.py"]
    with Stdio(clone, remote(team)) as relay:
        assert "tools/" not in relay.call("find_symbol", name="sign_cookie")
        for path in ("src/app.py", str(clone / "src/app.py"), "shop/src/app.py"):
            assert "respond" in relay.call("outline", path=path)
        assert "bake_cookie" in relay.call("outline", path="tools/lib/jar.py")
        assert "tools/lib/jar.py" in relay.call("find_code", query="bake cookie", repos="*")
        assert "can only read" in relay.call("reindex", fails=True)


def test_a_remote_caller_reaches_registered_repositories_only(team, tmp_path):
    private = write(tmp_path / "private", {"key.py": "hunter = 2\n"})
    places = [{"paths": [str(private)]}, {"root": str(private)}, {"root": str(private), "repos": ["shop"]}]
    places += [{"repos": ["shop"], "paths": [path]} for path in (str(private), f"../../../../../../..{private}")]
    places += [{"repos": [str(private)]}, {"paths": ["shop/../.."]}, {"paths": ["~"]}, {"paths": ["shop/.git"]}]
    for node in (team.search, team.worker):
        for place in places:
            for route, body in (("/grep", {"pattern": "hunter"}), ("/index", {})):
                assert node.http("POST", route, ADMIN, json=body | place).status_code in (400, 404), place
        sources = [
            str(private),
            private.as_uri(),
            private.as_uri().upper(),
            "--upload-pack=x",
            "ext::true",
            "ssh://-x/y",
        ]
        bodies = [{"source": each} for each in sources] + [{"source": team.forge.url("shop"), "branch": "--all"}]
        for body in [*bodies, {"source": team.forge.url("shop"), "name": "../x"}]:
            assert node.http("POST", "/repos", ADMIN, json=body).status_code in (400, 403), body
    assert list(team.search.statuses()) == ["shop", "tools"]
    call = {"name": "outline", "arguments": {"path": "~/x"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    reply = team.search.http("POST", "/mcp", json=request, headers={"Accept": "application/json, text/event-stream"})
    assert reply.json()["result"]["isError"] and os.path.expanduser("~/x") not in reply.text


def test_a_read_token_only_reads(team):
    changes = [("POST", "/index"), ("POST", "/repos"), ("DELETE", "/repos/shop"), ("POST", "/shutdown")]
    for method, route in changes:
        assert team.search.http(method, route, json={}).status_code == 403
    for route in ("/repos", "/metrics", "/status?repo=shop"):
        assert [team.search.http("GET", route, token).status_code for token in ("wrong", READER)] == [401, 200]


def test_no_credential_or_server_path_is_given_away(team):
    source = team.folder / "on the server"
    shutil.copytree(team.forge.folder / "tools", source)
    for name, place in (("disk", source), ("lost", source / "missing")):
        command = [*COMMAND, "repos", "add", f"file://{place}", "--name", name]
        subprocess.run(command, env=team.worker.environment, check=True, capture_output=True)
    team.search.add(team.forge.url("absent"))
    try:
        until(lambda: Counter(each["status"] for each in team.search.statuses().values()) == {"ready": 3, "error": 2})
        answer = team.search.http("POST", "/symbols", json={"name": "bake_cookie"})
        assert {hit["repo"] for hit in answer.json()["results"]} == {"disk", "tools"} and not answer.json()["fresh"]
        assert "Cannot fetch" in team.search.statuses()["absent"]["error"]
        told = [team.search.http("GET", route, ADMIN).text for route in ("/repos", "/_/status", "/metrics", "/health")]
        assert not re.search(f"{team.folder}|server/missing", answer.text + "".join(told))
        assert not re.search(
            f"{GIT_SECRET}|{PASSWORD}", "".join([answer.text, *told, team.worker.log, team.search.log])
        )
    finally:
        for name in ("disk", "lost", "absent"):
            assert team.search.http("DELETE", f"/repos/{name}", ADMIN).is_success
    until(lambda: [len(list(node.home.glob("team/*"))) for node in (team.worker, team.search)] == [2, 2])


def test_metrics_are_in_prometheus_format(team):
    def scrape():
        reply = team.search.http("GET", "/metrics")
        assert reply.headers["content-type"].startswith("text/plain; version=0.0.4")
        samples = [line for line in reply.text.splitlines() if not line.startswith("# ")]
        assert all(re.fullmatch(r'freshdex_\w+(\{(\w+="[^"]*",?)+\})? [\d.e+-]+', line) for line in samples)
        return Counter({name: float(value) for name, value in (line.rsplit(" ", 1) for line in samples)})

    before = scrape()
    with ThreadPoolExecutor(32) as clients:
        assert all(clients.map(lambda _: team.search.client().search("cookie", repos="*").results, range(32)))
    team.search.http("GET", "/no/such/route")
    after = scrape()
    grown = after - before
    assert grown['freshdex_requests_total{route="/search",status="200"}'] == 32
    assert grown['freshdex_request_seconds_bucket{le="+Inf",route="/search"}'] == 32
    assert grown['freshdex_requests_total{route="other",status="404"}'] == 1
    assert (after['freshdex_repository_files{repo="shop"}'], after["freshdex_database_up"]) == (2, 1)


def test_killing_a_worker_and_restarting_postgres_loses_and_repeats_nothing(forge, tmp_path):
    shared = {"vendor/shared.py": function("shared_by_all", 12)}
    sources = {
        f"r{at}": shared | {path: text.replace("work_", f"r{at}_") for path, text in many_files(12, 6).items()}
        for at in range(10)
    }
    commits = {name: forge.push(name, files) for name, files in sources.items()}
    with own_server() as primary, Server(primary) as replica, Provider(latency=0.05) as provider:
        settings = provider.environment(batch_size=8, concurrency=2) | {"FRESHDEX_INDEX__BATCH_CHUNKS": "10"}
        workers = {"doomed": (primary.url, "worker"), "other": (primary.url, "worker")}
        searchers = {"near": (primary.url, "search"), "far": (replica.url, "search")}
        with nodes(tmp_path, settings, **workers, **searchers) as (doomed, other, near, far):
            for name in sources:
                near.add(forge.url(name))
            until(lambda: provider.inputs and " is at " in doomed.log)
            doomed.process.kill()
            assert not settled(near, 10)
            sent = len(provider.inputs)
            until(lambda: len(provider.inputs) > sent + 16)
            primary.stop("immediate")
            assert near.http("POST", "/search", json={"query": "shared"}).json()["error"]["code"] == "storage"
            assert "freshdex_database_up 0" in near.http("GET", "/metrics").text
            assert far.client().symbol("shared_by_all", repos="*").results
            primary.start()
            until(lambda: settled(near, 10) and settled(far, 10))

            inputs = list(provider.inputs)
            in_flight = 3 * 2 * 8  # three times cut off, with two requests of eight under way
            assert len(inputs) - len(set(inputs)) <= in_flight
            assert sql(primary.url, "SELECT count(*) FROM vectors") == [(len(set(inputs)),)]
            assert sum("def shared_by_all" in each for each in inputs) <= 3
            counted = "SELECT count(*), count(DISTINCT (repo, file, start_byte)) FROM chunks"
            total = sum(each["indexed_chunks"] for each in far.statuses().values())
            assert sql(primary.url, counted) == [(total, total)]
            wanted = {(name, path): text for name, files in sources.items() for path, text in files.items()}
            for node in (near, far):
                found = node.client().grep("(?s).+", multiline=True, repos="*")
                assert {(hit.repo, hit.path): hit.text + "\n" for hit in found.results} == wanted
                assert found.fresh and found.commits == commits
                assert node.client().search("r7_3_2", repos="*").results[0].repo == "r7"
            refused = far.http("POST", "/index", ADMIN, json={"repos": ["r0"]})
            assert refused.status_code == 403 and "replica" in refused.text

            tip = forge.push("r0", {"later.py": function("pushed_later")})
            assert near.http("POST", "/index", ADMIN, json={"repos": ["r0"]}).status_code == 202
            assert near.client().symbol("pushed_later", repos="r0").commits == {"r0": tip}
            until(lambda: far.client().symbol("pushed_later", repos="r0").results)
            assert other.process.poll() is None


@pytest.fixture
def start(url, tmp_path, monkeypatch):
    """Starts nodes in this process, each with a state folder of its own."""
    started = []

    def node(**flags):
        monkeypatch.setenv("FRESHDEX_HOME", str(tmp_path / f"node{len(started)}"))
        started.append(Engine(config.load({"store.url": url, "index.workers": 1} | flags), serve=True))
        return started[-1]

    monkeypatch.setattr("freshdex.engine.team.node.POLL_SECONDS", 0.05)
    yield node
    for each in started:
        each.close()


def add(node, url, name=None, branch=None):
    return node.catalog.add(url, name, branch=branch, discover=False, owner=False)


def grep(node, text, wait=None):
    return node.ask(Query(Grep(text), Where(repos=("shop",)), wait=wait))


def test_a_half_applied_commit_is_not_fresh_and_never_lands_on_a_newer_one(start, forge, url, monkeypatch):
    def push(version):
        return forge.push("shop", {f"f{at}.py": f"version = {version}\n" for at in range(4)})

    first, stalled = push(1), start(**{"index.batch_chunks": 1})
    add(stalled, forge.url("shop"))
    assert grep(stalled, "version").commits == {"shop": first}
    commit, halfway, resume, outcome = PostgresStore.commit, threading.Event(), threading.Event(), []

    def stalling(store, *args):
        if store.totals().progress == 0.5 and not halfway.is_set():
            halfway.set()
            resume.wait(60)
            try:
                commit(store, *args)
            except FreshdexError as error:
                outcome.append(error.code)
                raise
        commit(store, *args)

    monkeypatch.setattr(PostgresStore, "commit", stalling)
    monkeypatch.setattr("freshdex.engine.team.worker.Worker._due", lambda self, state: state.asked > state.served)
    second = push(2)
    stalled.index(Where())
    assert halfway.wait(60)
    mixed = grep(stalled, "version = 2", wait=0)
    assert (mixed.total, mixed.fresh, mixed.commits) == (2, False, {"shop": first}) and second[:12] in mixed.notes[0]
    assert stalled.status(Where())[0].status == "indexing"

    third, other = push(3), start()
    cut_locks(url)
    until(lambda: grep(other, "version").commits == {"shop": third})
    resume.set()
    assert until(lambda: outcome) == ["storage"]
    final = grep(other, "version = 3")
    assert (final.total, final.fresh) == (4, True)


def test_a_revision_is_not_applied_after_one_that_was_fetched_later(start, forge, url, monkeypatch):
    run, fetched, resume, applied = Fetch.run, threading.Event(), threading.Event(), []
    note = PostgresStore.update_state

    def pausing(fetch):
        tip = run(fetch)
        if not fetched.is_set():
            fetched.set()
            resume.wait(60)
        return tip

    def noting(store, **fields):
        applied.append(fields.get("applying"))
        note(store, **fields)

    monkeypatch.setattr(Fetch, "run", pausing)
    monkeypatch.setattr(PostgresStore, "update_state", noting)
    forge.push("shop", {"a.py": "version = 1\n"})
    late = start()
    add(late, forge.url("shop"))
    assert fetched.wait(60)
    (job,) = [thread for thread in threading.enumerate() if thread.name == "freshdex-job"]

    newer, other = forge.push("shop", {"a.py": "version = 2\n"}), start()
    cut_locks(url)
    until(lambda: grep(other, "version").commits == {"shop": newer})
    resume.set()
    job.join(60)
    assert list(filter(None, applied)) == [newer] and grep(late, "version = 2").total == 1


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_stalled_fetches_hold_up_nothing_and_end_with_the_worker(forge, url, tmp_path, ending):
    count = 24
    with Silent() as silent, nodes(tmp_path, {"no_proxy": "127.0.0.1"}, only=(url, "all")) as (node,):
        for number in range(count):
            node.add(silent.url("git" if number % 2 else "http", f"stalled{number}"))
        tip = forge.push("shop", FILES)
        node.add(forge.url("shop"))
        until(lambda: node.statuses()["shop"].get("commit") == tip and len(silent.connections) == count, 45)
        connections = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
        assert sql(url, connections)[0][0] < count / 2

        started = fetchers(psutil.Process(node.process.pid))
        assert len(started) > count
        getattr(node.process, ending)()
        until(lambda: all(map(gone, started)), 20)


def test_one_worker_fetches_a_repository_until_it_is_removed(start, forge):
    first, _ = start(), start()
    with Silent() as silent:
        add(first, silent.url())
        until(lambda: silent.connections)
        for name in ("shop", "tools"):  # time for both workers to have looked
            forge.push(name, FILES)
            add(first, forge.url(name))
            until(lambda name=name: first.status(Where(repos=(name,)))[0].commit)
        (fetch,) = fetchers(psutil.Process())
        first.catalog.remove("stalled")
        until(lambda: gone(fetch), 20)


def test_a_worker_reports_a_stalled_fetch(start, monkeypatch):
    monkeypatch.setattr("freshdex.workspace.remote.STALL_SECONDS", 1)
    node = start()
    with Silent() as silent:
        add(node, silent.url())
        assert "no progress" in until(lambda: node.status(Where())[0].error)


def test_a_worker_follows_a_url_to_another_object_format(start, forge, tmp_path):
    node = start()
    for kind in ("sha256", "sha1"):
        shutil.rmtree(forge.folder / "shop", ignore_errors=True)
        git(tmp_path, "init", "-q", f"--object-format={kind}", forge.folder / "shop")
        tip = forge.push("shop", {"a.py": f"kind = '{kind}'\n"})
        add(node, forge.url("shop"))
        found = grep(node, kind)
        assert (found.total, found.commits) == (1, {"shop": tip})


def test_a_schedule_follows_each_branch(start, forge):
    forge.push("shop", {"a.py": "on = 'old'\n", "gone.py": "on = 'gone'\n"})
    git(forge.folder / "shop", "branch", "stable")
    node = start(**{"service.fetch_seconds": 0.2})
    names = [add(node, forge.url("shop"), None, branch).name for branch in (None, "stable", None)]
    assert names == ["shop", "shop-2", "shop"] and grep(node, "on").total == 2
    with pytest.raises(FreshdexError, match="taken"):
        add(node, forge.url("other"), "SHOP", None)
    (forge.folder / "shop/gone.py").unlink()
    tip = forge.push("shop", {"a.py": "on = 'new'\n"})
    until(lambda: grep(node, "on").commits == {"shop": tip})
    found = node.ask(Query(Grep("on"), Where(("a.py",), ("shop", "shop-2"))))
    assert [(hit.repo, hit.text) for hit in found.results] == [("shop", "on = 'new'"), ("shop-2", "on = 'old'")]
    assert grep(node, "gone").total == 0 and len({hit.root for hit in found.results}) == 2


def test_a_note_names_no_path_on_the_server(start, forge, tmp_path):
    forge.push("shop", FILES)
    node = start(**{"rerank.provider": "local", "rerank.model": str(tmp_path / "no such model")})
    add(node, forge.url("shop"))
    notes = node.ask(Query(Search("cookie"), Where(repos=("shop",)))).notes
    assert "reranker failed" in notes[0] and str(tmp_path) not in str(notes)


def test_with_no_worker_an_answer_says_that_it_is_incomplete(start, forge):
    node = start(**{"service.role": "search"})
    add(node, forge.url("shop"))
    found = grep(node, "x", wait=0.1)
    assert (found.fresh, found.commits) == (False, {}) and "waiting for a worker" in found.notes[0]
    assert node.status(Where())[0].status == "initializing"


def test_workers_embed_and_summarize_each_input_once(start, forge, monkeypatch):
    with Provider(latency=0.05) as provider:
        provider.use(monkeypatch, batch_size=4, concurrency=1)
        provider.use(monkeypatch, "summaries")
        provider.fault = lambda body: Reply(401)
        first, _ = start(), start()
        forge.push("shop", many_files(6, 8))
        add(first, forge.url("shop"))
        assert until(lambda: first.status(Where())[0].error) and grep(first, "work_0_0").results
        provider.fault = lambda body: None
        forge.push("copy", {f"moved/{path}": text for path, text in many_files(6, 8).items()})
        add(first, forge.url("copy"))
        first.index(Where())
        until(lambda: all(each.vector_coverage == 1 and not each.error for each in first.status(Where())))
        outline = Query(Outline(), Where(("shop/pkg0/m0.py",)))
        assert until(lambda: first.ask(outline).results[0].summary).startswith("About")
        assert len(provider.inputs) == len(set(provider.inputs)) > 6


def test_a_refusal_that_lands_as_summaries_begin_keeps_its_commit_from_the_model(start, forge, monkeypatch):
    summarize, began, resume, ended = backfill.summarize_some, threading.Event(), threading.Event(), threading.Event()

    def pausing(store, *args):
        if not store.totals().indexed_at:
            return [], False
        began.set()
        resume.wait(60)
        outcome = summarize(store, *args)
        ended.set()
        return outcome

    monkeypatch.setattr(backfill, "summarize_some", pausing)
    # A worker learns of a refusal only at its next poll, which here comes too late.
    poll = Worker._update_repositories
    monkeypatch.setattr(Worker, "_update_repositories", lambda worker: None if began.is_set() else poll(worker))
    with Provider() as provider:
        provider.use(monkeypatch, "summaries")
        node = start()
        forge.push("shop", {"open.py": function("public_code")})
        add(node, forge.url("shop"))
        assert began.wait(60)

        tip = forge.push("shop", {".freshdex.toml": "allow_remote = false\n", "closed.py": function("private_code")})
        node.index(Where())
        until(lambda: grep(node, "private_code").commits == {"shop": tip})
        resume.set()
        assert ended.wait(60)
        assert "private_code" not in str(provider.requests)


@pytest.mark.parametrize(
    "spelling",
    ["https://u:p@w@Example.com/Org/app.git/", "git@example.com:org/app", "ssh://git@example.com:2222/org/app.git"],
)
def test_every_spelling_of_a_url_has_one_address(spelling):
    assert address(spelling) == "example.com/org/app"
