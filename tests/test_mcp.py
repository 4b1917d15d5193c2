"""The MCP tools and the stdio relay, as real processes."""

import json
import os
import re
import subprocess
import sys

import httpx2
import psutil
import pytest
from providers import Provider
from services import COMMAND, FILES, Stdio, gone, service, shared_service  # noqa: F401
from support import git, until, write
from systems import WINDOWS, home_variables, set_home

from freshdex.cli import folders
from freshdex.client import launch


@pytest.fixture
def relay(running, repo):
    with Stdio(write(repo, FILES)) as opened:
        yield opened


def test_ten_tools_with_flat_schemas_and_hints(relay):
    tools = {tool["name"]: tool for tool in relay.ask("tools/list")["result"]["tools"]}
    queries = ["find_code", "grep_code", "find_symbol", "find_references", "outline", "find_related"]
    queries += ["review_changes", "find_history"]
    assert list(tools) == [*queries, "reindex", "get_index_status"]
    instructions = relay.greeting["result"]["instructions"]
    assert len(instructions) < 2048 and all(name in instructions for name in queries)
    assert len(json.dumps(list(tools.values()), separators=(",", ":"))) < 11_000
    for name, tool in tools.items():
        assert "grep" in tool["description"]
        assert 0 < len(tool["description"]) < 2048 and "outputSchema" not in tool
        assert tool["annotations"]["readOnlyHint"] == (name != "reindex")
        assert "path" in tool["inputSchema"]["properties"]
        assert not re.search(r"anyOf|allOf|\$ref|null", json.dumps(tool["inputSchema"]))
        for spec in tool["inputSchema"]["properties"].values():
            assert spec.get("items", spec)["type"] in ("string", "integer", "number", "boolean")


def test_each_tool_answers(relay, repo):
    assert relay.call("find_code", query="session cookie", k=None, languages="py").startswith("src/sessions.py:")
    assert "respond" in relay.call("grep_code", pattern="REQUEST.BODY", fixed=True, ignore_case=True)
    assert "hmac.digest" in relay.call("find_symbol", name="sign_cookie", body=True)
    assert "sessions.py" not in relay.call("find_references", name="sign_cookie")
    assert "respond(request)" in relay.call("outline", path="src/app.py")
    assert "sign_cookie" in relay.call("outline")
    assert "src/sessions.py" in relay.call("find_related", path="src/app.py", line=5)
    assert str(repo) in relay.call("reindex", force_reindex=True)
    until(lambda: "watching" in relay.call("get_index_status"))


def test_mistakes_are_explained_and_the_session_goes_on(relay):
    assert "query" in relay.call("find_code", fails=True)
    assert "'limit'" in relay.call("find_code", fails=True, query="x", limit=3)
    assert "pattern" in relay.call("grep_code", fails=True, pattern="(").lower()
    assert "missing" in relay.call("outline", fails=True, path="missing")
    for line, code in ((b"{", -32700), (b"[]", -32600), (b"[" * 100_000, -32700), (b"x" * (3 << 20), -32600)):
        relay.send(line)
        assert relay.read()["error"]["code"] == code
    relay.send(b"\r")
    assert relay.ask("no/such\r\nmethod")["error"]["code"] == -32601
    assert "error" in relay.ask("tools/call", {"name": 5})
    assert relay.ask("ping")["result"] == {}
    assert "src/app.py" in relay.call("find_symbol", name="respond")


def test_an_id_may_be_used_again_and_a_cancelled_call_gets_no_answer(relay, running):
    for _ in range(100):
        relay.send({"id": "same", "method": "tools/list"})
        assert relay.read()["id"] == "same"
    running.process.suspend()
    try:
        relay.send({"id": "dropped", "method": "tools/list"})
        relay.send({"method": "notifications/cancelled", "params": {"requestId": "dropped"}})
        relay.ask("ping")
    finally:
        running.process.resume()
    assert relay.process.communicate(timeout=60)[0] == b""


def test_a_heavy_answer_fits_its_budget_and_can_be_continued(relay, repo):
    write(repo, {f"many/f{n:03}.txt": "needle é\n" * 100 for n in range(100)})
    write(repo, {"many/a.js": "x;" * 200_000 + "needle" + ";y" * 200_000})
    first = relay.call("grep_code", pattern="needle")
    assert len(first.encode()) <= 8192 and "of 10,001" in first and "x;needle;y" in first
    offset = int(re.search(r"offset=(\d+)", first)[1])
    assert f"Results {offset + 1:,}-" in relay.call("grep_code", pattern="needle", offset=offset)
    assert 8192 < len(relay.call("grep_code", pattern="needle", max_bytes=30_000).encode()) <= 30_000


def test_the_project_folder(running, repo, tmp_path):
    write(repo, FILES)
    other = write(tmp_path / "other é", {"lib/other.py": "def respond(): pass\n"})
    with Stdio(tmp_path, {"CLAUDE_PROJECT_DIR": str(repo)}) as relay:
        assert relay.call("find_symbol", name="respond").startswith("src/app.py")
        assert relay.call("find_symbol", name="respond", path=str(other)).startswith(f"{other.as_posix()}/lib/other.py")
    with Stdio("/", capabilities={"roots": {}}) as relay:
        asked = relay.read()
        assert asked["method"] == "roots/list"
        relay.send({"id": asked["id"], "result": {"roots": [{"uri": other.as_uri()}]}})
        assert relay.call("find_symbol", name="respond").startswith("lib/other.py")
        assert f"{other}\n" in relay.call("get_index_status", path="lib")


@pytest.mark.parametrize("form", ["{path}", "{path}/", "file:{encoded}", "FILE://localhost{encoded}", "file://{path}"])
def test_a_root_is_taken_in_each_form_that_clients_send(running, tmp_path, form):
    project = write(tmp_path / ("100%41 é#" if WINDOWS else "100%41 é#?"), FILES)
    root = form.format(path=project, encoded=project.as_uri().removeprefix("file://"))
    with Stdio("/", capabilities={"roots": {"listChanged": False}}) as relay:
        roots = [{"uri": "untitled:1"}, {"uri": None}, {"uri": "relative"}, {"uri": root}]
        relay.send({"id": relay.read()["id"], "result": {"roots": roots}})
        assert relay.call("find_symbol", name="respond").startswith("src/app.py")


@pytest.mark.parametrize(
    ("root", "path"),
    [
        (r"c:\My App\a%20b", r"c:\My App\a%20b"),
        ("C:/app/", r"C:\app"),
        ("/c:/app", r"c:\app"),
        ("file:///c%3A/My%20App", r"c:\My App"),
        ("file:/C:/app", r"C:\app"),
        ("file://C:/app", r"C:\app"),
        ("file://c%3a/app", r"c:\app"),
        (r"file://C:\app", r"C:\app"),
        ("file://server/share/app", r"\\server\share\app"),
        (r"\\server\share\app", r"\\server\share\app"),
    ],
)
def test_a_windows_root_counts_only_on_windows(root, path):
    assert folders.local_path(root, windows=True) == path
    assert folders.local_path(root, windows=False) is None


def test_cursors_variable_names_the_project_when_no_root_does(running, repo, tmp_path):
    project = write(tmp_path / "shop, old", FILES)
    cursor = {**home_variables(tmp_path), "WORKSPACE_FOLDER_PATHS": f"{project},{tmp_path / 'second'}"}
    with Stdio(tmp_path, cursor, capabilities={"roots": {"listChanged": False}}) as relay:
        relay.send({"id": relay.read()["id"], "error": {"code": -32601, "message": "Method not found"}})
        assert relay.call("find_symbol", name="respond").startswith("src/app.py")
    with Stdio(write(repo, {"own.py": "def respond(): pass\n"}), cursor) as relay:
        assert relay.call("find_symbol", name="respond").startswith("own.py")


@pytest.mark.parametrize("value", ["", "${FRESHDEX_SERVICE__TOKEN}"])
def test_a_reference_that_gemini_could_not_fill_overrides_no_setting(running, repo, tmp_path, value):
    settings = f'[service]\nurl = "{running.url}"\ntoken = "{running.token}"\n'
    own = write(tmp_path / "own", {"config.toml": settings})
    gemini = {"GEMINI_CLI": "1", "FRESHDEX_HOME": str(own), "FRESHDEX_SERVICE__TOKEN": value}
    with Stdio(write(repo, FILES), gemini) as relay:
        assert "src/app.py" in relay.call("find_symbol", name="respond", path=str(repo))


def test_started_in_the_home_folder_it_asks_for_a_path(service, tmp_path, monkeypatch):  # noqa: F811
    set_home(monkeypatch, tmp_path)
    write(tmp_path / "project", FILES)
    for folder in (tmp_path, "/"):
        with Stdio(folder) as relay:
            assert re.search("(?i)path|project", relay.call("find_code", fails=True, query="cookie"))
            assert "sessions.py" in relay.call("find_code", query="cookie", path=str(tmp_path / "project"))


def test_the_handshake_and_first_search_wait_for_no_model(service, repo, tmp_path, monkeypatch):  # noqa: F811
    # A library that prints to stdout, in the relay and in the service.
    noise = "import json, sys\nloads = json.loads\njson.loads = lambda *a, **k: print('noise') or loads(*a, **k)\n"
    write(tmp_path / "site", {"sitecustomize.py": noise})
    search_path = os.pathsep.join(filter(None, (str(tmp_path / "site"), os.environ.get("PYTHONPATH"))))
    with Provider("openai") as provider:
        provider.use(monkeypatch)
        provider.fault = lambda body: "hang"
        with Stdio(write(repo, FILES), {"PYTHONPATH": search_path, "PYTHONUNBUFFERED": "1"}) as relay:
            answer = relay.call("find_code", query="sign cookie")
            assert "src/sessions.py" in answer and "vectors" in answer.lower()
            if sys.platform == "linux":
                assert os.readlink(f"/proc/{service.process.pid}/fd/0") == os.devnull
            rest, _ = relay.process.communicate(timeout=30)  # stdin closes, and the service holds no pipe open
            assert (rest, relay.process.returncode) == (b"", 0) and launch.alive()


def test_the_relay_survives_a_restart(service, repo):  # noqa: F811
    with Stdio(write(repo, FILES)) as relay:
        service.process.kill()
        git(repo, "add", "-A")
        assert "src/app.py" in relay.call("find_symbol", name="respond")
        launch.stop()
        assert relay.ask("ping")["result"] == {} and not launch.alive()


def test_answers_still_owed_are_written_after_stdin_closes(running, repo):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "outline"}}
    lines = "\ufeff" + json.dumps(call) + "\r\n\r\n"
    done = subprocess.run([*COMMAND, "mcp"], cwd=write(repo, FILES), input=lines.encode(), capture_output=True)
    assert "sign_cookie" in json.loads(done.stdout)["result"]["content"][0]["text"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs pidfd")
def test_the_relay_ends_with_its_parent_though_stdin_stays_open(running):
    command = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])", *COMMAND, "mcp"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}\n')
        parent.stdin.flush()
        assert parent.stdout.readline()
        (relay,) = psutil.Process(parent.pid).children()
        parent.kill()
        until(lambda: gone(relay))


def test_the_http_transport_holds_its_port_while_it_runs(running):
    command = [*COMMAND, "mcp", "--transport", "http", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as holder:
        try:
            url = holder.stderr.readline().split()[-1]
            assert launch.TOKEN in holder.stderr.readline()
            call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "outline"}}
            headers = {"Authorization": f"Bearer {running.token}", "Accept": "application/json"}
            result = httpx2.post(url, json=call, headers=headers, timeout=60, trust_env=False).json()["result"]
            assert result["isError"] and "absolute path" in result["content"][0]["text"]
        finally:
            holder.kill()
    with running.http() as api:
        until(lambda: api.get("/health").json()["urls"] == [running.url])
