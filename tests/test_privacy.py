"""Nothing leaves the machine unasked. Servers on loopback record all that they are sent."""

import ast
import json
import shutil
import threading
from contextlib import closing
from pathlib import Path

import pytest
from indexes import function, paths
from postgres import server, sql, url  # noqa: F401
from providers import Provider
from services import Stdio, service  # noqa: F401
from shell import Terminal, run
from support import until, write
from teams import Forge, nodes
from workspaces import make_repo

import freshdex
from freshdex import Client, Index
from freshdex.api.operations import COMMANDS
from freshdex.core.settings import EmbeddingSettings, IndexSettings
from freshdex.models import open_embedder
from freshdex.models.gate import FileText, Gate
from freshdex.parsing.pool import ParsePool
from freshdex.workspace import config
from freshdex.workspace.policy import Policy

REFUSAL = {".freshdex.toml": "[index]\nallow_remote = false\n"}
PRIVATE = {"src/keys.py": "def sign_cookie(value):\n    return 'classified' + value\n"}
PUBLIC = {"open.py": "def sign_cookie_openly(value):\n    return 'published' + value\n"}


def below(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


class Recorder:
    """Embeddings, summaries and reranking, all remote."""

    def __init__(self, models, reranker):
        self.models, self.reranker = models, reranker

    @property
    def sent(self):
        return json.dumps([request.body for request in self.models.requests + self.reranker.requests])


@pytest.fixture(scope="module")
def cached_model():
    open_embedder(EmbeddingSettings()).load(download=True)


@pytest.fixture
def recorder(monkeypatch, cached_model):
    with Provider() as models, Provider("cohere") as reranker:
        models.use(monkeypatch)
        models.use(monkeypatch, "summaries")
        reranker.use(monkeypatch, "rerank")
        yield Recorder(models, reranker)


def settle(client):
    return until(lambda: (status := client.status()).status == "watching" and not status.embedding and status)


def test_looking_sends_nothing_and_a_query_then_does(recorder, service, repo, tmp_path):  # noqa: F811
    write(repo, PUBLIC | {f"m{number}.py": function(f"work_{number}", 30) for number in range(400)})
    terminal = Terminal("index", "--dry-run", cwd=repo)  # whose progress bar polls the status
    assert "Still to embed" in terminal.read()
    for command in (["status"], ["files"], ["files", "--skipped"], ["service", "status"], ["repos", "add", "."]):
        run(*command, cwd=repo, code=1 if "--skipped" in command else 0)
    run("ui", cwd=repo, BROWSER="true")
    with Stdio(repo) as relay, service.http() as http:
        relay.call("get_index_status")
        for route in ("/status", "/files", "/health", "/repos"):
            assert http.get(route, params={"root": str(repo)}).is_success

    # The one thread that makes vectors has passed over that repository by the time that it has finished this one.
    Client(write(tmp_path / "other", {"other.py": "witness = 1\n"})).index()
    assert "witness" in recorder.sent and "published" not in recorder.sent and "work_" not in recorder.sent
    assert any("freshdex index" in note for note in settle(Client(repo)).notes)

    Client(repo).grep("cookie")
    until(lambda: "published" in recorder.sent)


def test_a_new_provider_is_not_sent_what_is_loaded(service, repo, home, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.delenv("FRESHDEX_EMBEDDING__PROVIDER")
    write(home, {"config.toml": "[embedding]\nprovider = 'none'\n"})
    Client(write(repo, PUBLIC)).search("cookie")
    with Provider() as provider:
        settings = "".join(f"{key} = {value!r}\n" for key, value in provider.settings().items())
        write(home, {"config.toml": f"[embedding]\n{settings}"})
        assert "1 input" in run("index", "--dry-run", cwd=repo).stdout
        Client(write(tmp_path / "other", {"other.py": "witness = 1\n"})).index()
        assert provider.inputs == ["witness\nwitness = 1"]


@pytest.mark.parametrize("change", ["exclude", "provider"])
def test_a_change_to_the_users_settings_stops_sending_with_no_request(service, repo, home, monkeypatch, change):  # noqa: F811
    monkeypatch.delenv("FRESHDEX_EMBEDDING__PROVIDER")
    with Provider() as provider:
        remote = "[embedding]\n" + "".join(f"{key} = {value!r}\n" for key, value in provider.settings().items())
        write(home, {"config.toml": remote})
        Client(write(repo, PUBLIC)).index()
        forbidding = {"exclude": f"{remote}[index]\nexclude = 'src/'", "provider": "[embedding]\nprovider = 'none'"}
        write(home, {"config.toml": forbidding[change]})
        write(repo, PRIVATE)
        until(lambda: "The settings changed" in service.log or "classified" in str(provider.inputs))
        settle(Client(repo))
        assert "classified" not in str(provider.inputs)


def test_no_command_route_or_tool_sends_a_refused_file_from_any_root(recorder, service, tmp_path):  # noqa: F811
    outer = make_repo(tmp_path.resolve() / "projects" / "outer", PUBLIC)
    private = make_repo(outer / "libs" / "private", REFUSAL | PRIVATE)
    file = str(private / "src/keys.py")
    queries = {"search": "sign cookie", "grep": "sign", "symbol": "sign_cookie", "refs": "value"}
    queries |= {"changes": "", "history": "the first step"}
    relations = dict.fromkeys(("callers", "callees", "impls"), "sign_cookie")
    commands = [[name, text] for name, text in (queries | relations).items()]
    commands += [["outline", file], ["related", f"{file}:1"], ["index"], ["index", "--force"], ["status"], ["files"]]
    assert {command[0] for command in commands} >= COMMANDS.keys()
    tools = {
        "find_code": {"query": "sign cookie"},
        "grep_code": {"pattern": "sign"},
        "find_symbol": {"name": "sign_cookie"},
        "find_references": {"name": "value"},
        "outline": {},
        "find_related": {"path": file},
        "review_changes": {},
        "find_history": {"query": "sign cookie"},
        "reindex": {"force_reindex": True},
        "get_index_status": {},
    }
    routes = {
        "/search": {"query": "sign cookie", "mode": "semantic"},
        "/grep": {"pattern": "sign"},
        "/symbols": {"name": "sign_cookie"},
        "/references": {"name": "value"},
        "/outline": {"path": file},
        "/related": {"path": file},
        "/changes": {},
        "/history": {"query": "sign cookie"},
        "/index": {},
    }
    for root in (private / "src", private, outer, outer.parent):
        refused = () if root != outer.parent else ("changes", "history")  # that folder is not in git
        Client(root).status()
        with service.http() as http, Stdio(root) as relay:
            posts = {path for path, methods in http.get("/openapi.json").json()["paths"].items() if "post" in methods}
            assert posts - {"/repos", "/shutdown"} == routes.keys()
            assert {tool["name"] for tool in relay.ask("tools/list")["result"]["tools"]} == tools.keys()
            for route, body in routes.items():
                assert http.post(route, json=body | {"root": str(root)}).is_success != route.endswith(refused)
            for tool, given in tools.items():
                relay.call(tool, **given, fails=tool.endswith(refused))
        for command in commands:
            finds_nothing = command[0] in relations or (command[0] == "related" and root.name == "src")
            finds_nothing |= command[0] == "changes" and root != outer  # there, the inner repository is untracked
            run(*command, "--root", root, code=2 if command[0] in refused else int(finds_nothing))
        run("index", "--no-service", "--root", root)
    assert "published" in recorder.sent
    assert "classified" not in recorder.sent and "keys.py" not in recorder.sent

    status = Client(outer).status()
    assert status.vector_coverage == 1 and any("libs/private" in note for note in status.notes)
    assert "libs/private/src/keys.py" in paths(Client(outer).search("classified"))
    assert "0 inputs" in run("index", "--dry-run", cwd=outer).stdout


def test_only_the_gate_hands_text_to_a_model():
    package = Path(freshdex.__file__).parent
    callers = set()
    for file in package.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            sends = isinstance(node, ast.Attribute) and node.attr in ("embed", "summarize", "rerank")
            if sends and isinstance(node.value, ast.Name) and node.value.id not in ("gate", "settings", "self"):
                callers.add(file.name)
    assert callers == {"gate.py", "doctor.py"}  # which sends only its own name


@pytest.mark.parametrize(
    "text",
    [
        "allow-remote = false",
        "[index]\nallowRemote = false",
        "[index]\nalow_remote = false",
        "[index]\nallow_remtoe = false",
        "[embedding]\nallow_remote = false",
        "[tool.freshdex]\nallow_remote = false",
        "[[index]]\nallow_remote = false",
        "ALLOW_REMOTE = false\nallow_remote = true",
        "allow_remote = false\n[index]\nallow_remote = true",
    ],
)
def test_a_near_miss_refuses(repo, text):
    assert not config.load_repo(write(repo, {".freshdex.toml": text})).allow_remote


@pytest.mark.parametrize("broken", ["allow_remote = fals", "allow_remote = 'never'", "exclude = 3"])
def test_a_broken_settings_file_refuses_and_stops_only_its_own_root(recorder, repo, broken):
    write(repo, PUBLIC | below("private", PRIVATE | {".freshdex.toml": broken}))
    for root in (repo, repo / "private/src"):
        notes = json.loads(run("index", "--no-service", "--json", "--root", root).stdout)["notes"]
        assert any(".freshdex.toml" in note for note in notes)
    run("index", "--no-service", "--root", repo / "private", code=2)
    assert "published" in recorder.sent and "classified" not in recorder.sent


def test_patterns_and_secrets_apply_whatever_the_root(repo):
    own = {".freshdex.toml": "exclude = ['/src/generated/', '*.dump']\n", "config/master.key": "needle\n"}
    files = dict.fromkeys(["src/a.py", "src/b.dump", "src/generated/c.py", "config/app.yml"], "needle\n")
    project = write(repo / "project", own | files)

    def found(root):
        hits = json.loads(run("grep", "needle", "--no-service", "--json", "--root", root).stdout)["results"]
        return [Path(hit["root"], hit["path"]).relative_to(project).as_posix() for hit in hits]

    assert found(repo) == found(project) == ["config/app.yml", "src/a.py"]
    assert (found(project / "src"), found(project / "config")) == (["src/a.py"], ["config/app.yml"])
    nothing = run("grep", "needle", "--no-service", "--root", project / "src/generated", code=1)
    assert str(project / ".freshdex.toml") in nothing.stderr


def test_settings_above_and_below_the_root_apply_to_the_next_query(tmp_path):
    root = write(tmp_path / "outer" / "root", {"a.py": "needle\n", "b.py": "needle\n", "sub/c.py": "needle\n"})
    with Index(root) as index:
        assert paths(index.grep("needle")) == ["a.py", "b.py", "sub/c.py"]
        write(root.parent, {".freshdex.toml": "exclude = ['/root/a.py']"})
        assert paths(index.grep("needle")) == ["b.py", "sub/c.py"]
        write(root, {"sub/.freshdex.toml": "exclude = ['/c.py']"})
        assert paths(index.grep("needle")) == ["b.py"]
        (root.parent / ".freshdex.toml").unlink()
        (root / "sub/.freshdex.toml").unlink()
        assert paths(index.grep("needle")) == ["a.py", "b.py", "sub/c.py"]


@pytest.mark.parametrize("refusal", ["allow_remote = false", "allow_remote = fals", "exclude = '*.py'"])
def test_sending_stops_at_the_next_request_after_a_refusal(repo, monkeypatch, cached_model, refusal):
    write(repo, {f"m{number}.py": function(f"work_{number}") for number in range(40)})
    with Provider() as provider:
        provider.use(monkeypatch, batch_size=2, concurrency=1)
        provider.fault = lambda body: write(repo, {".freshdex.toml": refusal}) and None
        with Index(repo) as index:
            index.index()
        assert len(provider.requests) == 1


def test_text_that_was_stored_under_a_refusal_is_held_back_until_it_is_replaced(repo):
    def sent(gate):
        provider.inputs.clear()
        inputs = [FileText("open.py", "open"), FileText("private/src/keys.py", "keys")]
        gate.embed(embedder, inputs, lambda *_: None, threading.Event())
        return provider.inputs

    def reconciled(gate):
        policy = Policy(repo, IndexSettings())
        assert all(map(policy.wanted, ["open.py", "private/src/keys.py"]))
        gate.replace_settings({""}, policy.settings_by_folder)

    with Provider() as provider:
        embedder = open_embedder(EmbeddingSettings(**provider.settings()))
        gate = Gate(write(repo, PUBLIC | below("private", PRIVATE | REFUSAL)))
        assert sent(gate) == []
        reconciled(gate)
        assert sent(gate) == ["open"]
        (repo / "private/.freshdex.toml").unlink()  # as in a switch of branches
        assert sent(gate) == ["open"]
        reconciled(gate)
        assert sent(gate) == ["open", "keys"]
        shutil.rmtree(repo / "private")  # which may have had a refusal for a moment
        assert sent(gate) == ["open"]


def stored_text(database):
    if not sql(database, "SELECT 1 FROM pg_tables WHERE tablename = 'contents'"):
        return b""
    return b"".join(text for (text,) in sql(database, "SELECT text FROM contents"))


@pytest.mark.parametrize("root", ["", "private", "private/src"])
def test_a_folder_that_refuses_stays_in_the_local_store(repo, url, monkeypatch, root):  # noqa: F811
    monkeypatch.setenv("FRESHDEX_STORE__URL", url)
    write(repo, below("private", PRIVATE | REFUSAL))
    assert "keys.py" in run("grep", "classified", "--no-service", "--root", repo / root).stdout
    assert stored_text(url) == b""


@pytest.mark.parametrize("while_open", [True, False])
def test_a_new_refusal_takes_the_folder_out_of_the_database(repo, url, monkeypatch, while_open):  # noqa: F811
    monkeypatch.setenv("FRESHDEX_STORE__URL", url)
    with Index(write(repo, PUBLIC)) as first:
        assert first.grep("published").total == 1 and b"published" in stored_text(url)
        write(repo, below("private/src", PUBLIC))
        run("files", "--no-service", "--root", repo / "private/src")
        write(repo, below("private", PRIVATE | REFUSAL))
        with first if while_open else Index(repo) as index:
            found = index.grep("sign_cookie")
    assert (paths(found), found.fresh) == (["open.py", "private/src/keys.py", "private/src/open.py"], True)
    assert stored_text(url) == b""


def test_a_refusal_that_comes_during_a_build_keeps_its_text_out_of_the_database(repo, url, monkeypatch):  # noqa: F811
    parse = ParsePool._parse
    monkeypatch.setenv("FRESHDEX_STORE__URL", url)
    monkeypatch.setattr(ParsePool, "_parse", lambda *args: write(repo, REFUSAL) and parse(*args))
    with Index(write(repo, PRIVATE)) as index:
        assert index.grep("classified").total == 1
    assert stored_text(url) == b""


def test_a_team_sends_nothing_that_a_nested_folder_refuses_even_as_the_refusal_ends(url, tmp_path, cached_model):  # noqa: F811
    def embedded_at(commit):
        status = node.statuses().get("shop", {})
        return status.get("commit") == commit and status["vector_coverage"] == 1

    with Provider() as provider, closing(Forge(tmp_path / "forge")) as forge:
        with nodes(tmp_path, provider.environment(), node=(url, "all")) as (node,):
            first = forge.push("shop", PUBLIC | below("private", PRIVATE | REFUSAL))
            node.add(forge.url("shop"))
            until(lambda: embedded_at(first))
            assert provider.requests == []

            second = forge.push("shop", {"private/.freshdex.toml": "", "private/src/keys.py": "released = 1\n"})
            node.add(forge.url("shop"))
            until(lambda: embedded_at(second))
        assert "released" in str(provider.inputs) and "classified" not in str(provider.inputs)
