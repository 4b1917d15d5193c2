"""The HTTP API and its guard, against a real service."""

import json
import os

import httpx2
import jsonschema
import pytest
from services import FILES, shared_service
from support import commit, until, write
from systems import is_private

from freshdex.client import launch

QUERIES = {
    "/search": {"query": "sign the cookie"},
    "/grep": {"pattern": "sign_cookie", "context": 1},
    "/symbols": {"name": "sign_cookie"},
    "/references": {"name": "sign_cookie"},
    "/outline": {"path": "src/app.py"},
    "/related": {"path": "src/app.py", "line": 5},
    "/changes": {},
    "/history": {"query": "sign the cookie"},
}
WRITES = [("POST", "/index"), ("POST", "/repos"), ("DELETE", "/repos/{name}"), ("POST", "/shutdown")]
READS = [*(("POST", route) for route in QUERIES), *(("GET", each) for each in ("/status", "/files", "/repos"))]
PRIVATE = [("POST", f"/_/{name}") for name in ("estimate", "clean", "hello", "listen", "hold")]
OTHERS = [("POST", "/mcp"), ("GET", "/openapi.json"), ("GET", "/_/status"), ("GET", "/nowhere"), ("GET", "/health/")]
GUARDED = WRITES + READS + PRIVATE + OTHERS


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with shared_service(tmp_path_factory.mktemp("http")) as service:
        yield service
        assert "Traceback" not in service.log and "Warning" not in service.log


@pytest.fixture
def api(running, home, monkeypatch):
    monkeypatch.setenv("FRESHDEX_HOME", str(running.home))
    (running.home / "config.toml").unlink(missing_ok=True)
    with running.http() as client:
        yield client


@pytest.fixture
def tcp(running, api):
    with httpx2.Client(base_url=running.url, timeout=60, trust_env=False) as client:
        yield client


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def refused(reply):
    (error,) = reply.json().values()
    assert list(reply.json()) == ["error"] and list(error) == ["code", "message"] and error["message"]
    return reply.status_code, error["code"]


def post(api, route, body):
    return api.post(route, content=json.dumps(body), headers={"Content-Type": "application/json"})


def test_the_routes_are_as_documented_and_replies_fit_their_schemas(api, repo):
    document = api.get("/openapi.json").json()
    listed = {(method.upper(), path) for path, methods in document["paths"].items() for method in methods}
    assert listed == {*WRITES, *READS, ("GET", "/health")}

    def checked(method, route, status=200, name="", **given):
        reply = api.request(method, route.format(name=name), **given)
        assert reply.status_code == status, reply.text
        described = document["paths"][route][method.lower()]["responses"][str(status) if status < 400 else "4XX"]
        schema = described["content"]["application/json"]["schema"]
        jsonschema.validate(reply.json(), schema | {"components": document["components"]})
        return reply.json()

    commit(write(repo, dict.fromkeys(FILES, "")), "Sign the cookie")
    assert checked("POST", "/repos", 201, json={"source": str(write(repo, FILES)), "name": "demo"})["name"] == "demo"
    assert checked("GET", "/repos")["repos"][0]["root"] == str(repo)
    assert checked("POST", "/index", 202, json={"repos": ["demo"], "force_reindex": True})["repositories"]
    for route, body in QUERIES.items():
        assert checked("POST", route, json=body | {"repos": ["demo"]})["total"] > 0, route
    until(lambda: checked("GET", "/status", params={"repo": "demo"})["status"] == "watching")
    status = checked("GET", "/status", params={"path": str(repo)})
    assert (status["total_files"], status["indexing_progress"], status["error"]) == (2, 1, None)
    assert [each["path"] for each in checked("GET", "/files", params={"repo": "demo"})["files"]] == sorted(FILES)
    assert "demo" in checked("POST", "/search", 400, json={"query": "x"})["error"]["message"]
    checked("DELETE", "/repos/{name}", name="demo")
    checked("DELETE", "/repos/{name}", 404, name="demo")
    checked("GET", "/health")


def test_search_has_the_public_shape_and_filters(api, repo):
    write(repo, FILES | {"docs/cookies.md": "# Sign a cookie\n", "tests/test_app.py": "sign_cookie()\n"})

    def search(**more):
        return api.post("/search", json={"query": "sign cookie", "paths": [str(repo)], **more}).json()

    answer = search(k=1, similarity_threshold=None)
    assert set(answer) == {"results", "total", "truncated", "took_ms", "fresh", "vector_coverage", "weak", "notes"}
    (hit,) = answer["results"]
    assert set(hit) == {"repo", "root", "path", "start_line", "end_line", "symbol", "language", "score", "text"}
    for filters, path in (
        ({"languages": ["markdown"]}, "docs/cookies.md"),
        ({"kinds": ["test"]}, "tests/test_app.py"),
        ({"globs": ["src/*", "!app.py"]}, "src/sessions.py"),
    ):
        assert [hit["path"] for hit in search(filters=filters)["results"]] == [path]
    assert search(k=1, offset=1)["results"] == search(k=2)["results"][1:]


def test_a_bounded_wait_answers_from_what_is_ready(api, repo):
    write(repo, {f"m{n}.py": f"def needle_{n}(): pass\n" for n in range(300)})
    body = {"pattern": "needle", "paths": [str(repo)]}
    early = api.post("/grep", json=body | {"wait": 0}).json()
    assert not early["fresh"] and early["notes"]
    late = api.post("/grep", json=body | {"wait": None}).json()
    assert late["fresh"] and late["total"] == 300


def test_every_error_has_the_envelope(api, repo):
    good = {"query": "x", "paths": [str(write(repo, FILES))]}
    assert refused(api.get("/nowhere")) == (404, "not_found")
    for route in ("/search", "/mcp"):
        assert refused(api.get(route)) == (405, "bad_request")
        assert api.get(route).headers["allow"] == "POST"
    assert refused(post(api, "/grep", {"pattern": "(", "paths": good["paths"]})) == (400, "bad_pattern")
    assert refused(post(api, "/search", good | {"query": "x" * 32769})) == (413, "too_large")
    for change, named in (({"k": 1001}, "k:"), ({"querry": 1}, "'querry'"), ({"filters": {"kinds": ["x"]}}, "kinds")):
        reply = post(api, "/search", good | change)
        assert refused(reply) == (400, "bad_request") and named in reply.text
    for path in ("/", os.path.expanduser("~"), "relative"):
        assert refused(post(api, "/search", good | {"paths": [path]})) == (400, "bad_root")
    for body in (b"", b"{", b"[]", b"\xff\xfe\xfd", b"[" * 100_000, b'{"k": 1%s}' % (b"0" * 5000)):
        reply = api.post("/search", content=body, headers={"Content-Type": "application/json"})
        assert refused(reply) == (400, "bad_request")
    assert "Content-Type" in api.post("/search", content=json.dumps(good)).text


def test_a_body_over_a_mebibyte_is_refused(api, repo):
    fits = json.dumps({"name": "respond", "paths": [str(write(repo, FILES))]}).encode().ljust(1 << 20)
    headers = {"Content-Type": "application/json"}
    assert api.post("/symbols", content=fits, headers=headers).json()["total"] == 1
    for route in ("/symbols", "/mcp"):
        for content in (fits + b" ", iter([fits, b" "])):
            assert refused(api.post(route, content=content, headers=headers)) == (413, "too_large")


def test_no_odd_value_causes_a_server_error(api, repo):
    root = str(write(repo, FILES))
    texts = ["", " ", "\0", "\ud800", "\udcff", "..", "[", "é" * 5000, f"{root}/{'x' * 5000}", f"{root}/src/app.py/x"]
    odd = [None, True, -1, 2**31 - 1, 10**30, 1e308, float("nan"), {}, [[]], *texts, *([text] for text in texts)]
    schemas = api.get("/openapi.json").json()["components"]["schemas"]
    for route, good in {**QUERIES, "/index": {}}.items():
        own = schemas[f"{route[1:].title()}Request"]["properties"].keys()
        shared = schemas["SearchRequest"]["properties"].keys() - {"k", "offset"} if route != "/search" else ()
        for name in own - set(shared):
            for value in odd:
                reply = post(api, route, good | {"root": root, name: value})
                assert reply.status_code < 500, (route, name, value)
    for text in texts:
        for name in ("languages", "globs", "\ud800"):
            assert post(api, "/search", {"query": "x", "root": root, "filters": {name: [text]}}).status_code < 500
        assert refused(post(api, "/repos", {"source": f"{root}/missing{text}"}))[0] < 500
    for value in ("", "%00", "%ff", "%ED%A0%80", "x" * 5000):
        for route in (f"/{route}?{name}=" for route in ("status", "files") for name in ("path", "repo", "root")):
            assert refused(api.get(route + value))[0] < 500
        assert refused(api.delete(f"/repos/{value}"))[0] < 500


def test_a_mistyped_url_is_refused_without_its_password(api):
    reply = post(api, "/repos", {"source": "htps://me:hunter2@example.invalid/a.git"})
    assert refused(reply) == (400, "bad_root") and "hunter2" not in reply.text


@pytest.mark.parametrize(
    "foreign",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "rebound.example@localhost"},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:1"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_on_every_route(tcp, running, foreign):
    for method, route in [*GUARDED, ("GET", "/health"), ("OPTIONS", "/search")]:
        assert refused(tcp.request(method, route, headers=bearer(running.token) | foreign)) == (403, "forbidden")


def test_only_health_needs_no_token_and_it_tells_nothing(tcp, running):
    for headers in ({}, bearer("wrong"), {"Authorization": "Bearer"}, {"Authorization": b"Bearer \xff"}):
        for method, route in GUARDED:
            assert refused(tcp.request(method, route, headers=headers)) == (401, "unauthorized")
    for headers in ({}, bearer(running.token)):
        assert tcp.get("/health", headers=headers).json() == {"status": "ok"}
    assert tcp.get("/repos", headers=bearer(running.token) | {"Origin": running.url}).status_code == 200
    assert is_private(running.home / launch.TOKEN)
    assert running.token not in running.log


def test_tokens_and_hosts_from_the_settings(tcp, running, repo):
    settings = '[service]\ntoken = "full"\nread_token = "read"\nallowed_hosts = ["Search.example"]\n'
    write(running.home, {"config.toml": settings})
    where = {"paths": [str(write(repo, FILES))]}
    assert tcp.get("/repos", headers=bearer(running.token)).status_code == 401
    assert tcp.post("/index", json=where, headers=bearer("full")).status_code == 202
    assert tcp.post("/_/hello", headers=bearer("full")).status_code == 403
    newer = bearer("full") | {"Freshdex-Version": "999.0.0"}  # only its owner's clients can replace it
    assert tcp.get("/repos", headers=newer | {"Host": "search.example:443"}).status_code == 200

    tcp.headers.update(bearer("read"))
    assert tcp.post("/symbols", json=where | {"name": "respond"}).json()["total"] == 1
    for method, route in WRITES + PRIVATE:
        assert refused(tcp.request(method, route, json=where)) == (403, "forbidden")

    def mcp(method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return tcp.post("/mcp", json=message, headers={"Accept": "application/json"}).json()["result"]

    names = [tool["name"] for tool in mcp("tools/list")["tools"]]
    assert len(names) == 9 and "reindex" not in names
    called = mcp("tools/call", name="reindex", arguments={"path": str(repo)})
    assert called["isError"] and "only read" in called["content"][0]["text"]
