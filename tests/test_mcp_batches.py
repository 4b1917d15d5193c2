"""JSON-RPC batches and protocol errors, alike over both transports."""

import json

import httpx2
import pytest
from services import FILES, Stdio
from support import write

NOTICE = {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progressToken": 1, "progress": 1}}
RESPONSE = {"jsonrpc": "2.0", "id": "theirs", "result": {}}


def request(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def find(number, name, path):
    return request(number, "tools/call", name="find_symbol", arguments={"name": name, "path": str(path)})


@pytest.fixture(params=["stdio", "http"])
def send(request, running, repo):
    """Sends a message or a batch, and returns the reply, or None if there is to be none."""

    def over_stdio(message, answered=True):
        relay.send(json.dumps(message).encode())
        if answered:
            return relay.read()
        assert relay.process.communicate(timeout=60)[0] == b""
        return None

    def over_http(message, answered=True):
        reply = api.post("/mcp", content=json.dumps(message), headers=headers)
        if answered:
            return reply.json()
        assert (reply.status_code, reply.content) == (202, b"")
        return None

    write(repo, FILES)
    if request.param == "stdio":
        with Stdio(repo) as relay:
            yield over_stdio
    else:
        headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        with running.http() as api:
            yield over_http


def test_each_request_of_a_mixed_batch_is_answered(send, repo):
    batch = [find(1, "respond", repo), NOTICE, request("1", "ping"), RESPONSE, request(3, "no/such")]
    replies = send([*batch, find(4, "sign_cookie", repo), find(5, "\ud800", repo)])
    answers = {answer["id"]: answer for answer in replies}
    assert len(replies) == 5 and answers.keys() == {1, "1", 3, 4, 5}
    assert "src/app.py" in answers[1]["result"]["content"][0]["text"]
    assert "src/sessions.py" in answers[4]["result"]["content"][0]["text"]
    assert answers["1"] == {"jsonrpc": "2.0", "id": "1", "result": {}} and answers[3]["error"]["code"] == -32601


def test_a_batch_with_no_request_gets_no_reply(send):
    assert send([NOTICE, RESPONSE, NOTICE], answered=False) is None


def test_invalid_members_are_refused_one_by_one(send):
    nameless = [1, None, [request(1, "ping")], {}, request(None, "ping"), request(True, "ping")]
    named = [{"id": 2, "method": "ping"}, request(3, 5), request(4, "initialize"), request(5, "ping") | {"params": 1}]
    answers = send([*nameless, *named, request(6, "ping")])
    refused = [(answer["id"], answer["error"]["code"]) for answer in answers if "error" in answer]
    assert refused == [(number, -32600) for number in [None] * len(nameless) + [2, 3, 4, 5]]
    assert [answer["id"] for answer in answers if "result" in answer] == [6]


def test_a_batch_holds_from_one_to_a_hundred_messages(send):
    listings = [request(number, "tools/list") for number in range(101)]
    for batch in ([], listings):
        answer = send(batch)
        assert (answer["id"], answer["error"]["code"]) == (None, -32600) and "100" in answer["error"]["message"]
    assert sorted(answer["id"] for answer in send(listings[:100]) if "result" in answer) == list(range(100))


def test_an_unknown_tool_is_a_protocol_error(send):
    call = request(1, "tools/call", name="nonsense")
    error = send(call)["error"]
    assert error["code"] == -32602 and "find_code" in error["message"]
    assert send([call])[0]["error"] == error


def test_a_cancelled_request_is_left_out_of_its_batch(running, repo):
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "dropped"}}
    with Stdio(repo) as relay:
        relay.send(json.dumps([request("dropped", "tools/list"), request("kept", "tools/list"), cancel]).encode())
        assert [answer["id"] for answer in relay.read()] == ["kept"]


def test_roots_may_come_in_the_batch_that_needs_them(running, repo):
    with Stdio("/", capabilities={"roots": {}}) as relay:
        roots = {"jsonrpc": "2.0", "id": relay.read()["id"], "result": {"roots": [{"uri": repo.as_uri()}]}}
        write(repo, FILES)
        relay.send(json.dumps([find(9, "respond", ""), roots]).encode())
        assert relay.read()[0]["result"]["content"][0]["text"].startswith("src/app.py")


def test_a_batch_gives_a_read_token_no_more_rights(running, repo):
    call = request(1, "tools/call", name="reindex", arguments={"path": str(repo)})
    settings = write(running.home, {"config.toml": 'service.read_token = "reader"\n'}) / "config.toml"
    try:
        headers = {"Authorization": "Bearer reader", "Accept": "application/json"}
        reply = httpx2.post(f"{running.url}/mcp", json=[call], headers=headers, timeout=60, trust_env=False)
    finally:
        settings.unlink()
    assert reply.json()[0]["result"]["isError"]
