"""The official Python and TypeScript clients, over both transports, in the oldest protocol revision and the newest."""

import asyncio
import json
import os
import shutil
import subprocess
from pathlib import Path

import httpx2
import pytest
from filelock import FileLock
from mcp import Client, StdioServerParameters
from mcp.client import session
from mcp.client.streamable_http import streamable_http_client
from services import COMMAND, FILES
from support import write

OLDEST, NEWEST = "2024-11-05", "2026-07-28"
TYPESCRIPT = Path(__file__).parent / "typescript"

pytestmark = [
    pytest.mark.parametrize("transport", ["stdio", "http"]),
    pytest.mark.parametrize("revision", [OLDEST, NEWEST]),
]


@pytest.fixture(scope="module")
def script():
    missing = pytest.fail if os.environ.get("CI") else pytest.skip
    if not (shutil.which("node") and (npm := shutil.which("npm"))):
        missing("needs node and npm")
    with FileLock(TYPESCRIPT / "node_modules" / ".lock"):
        if not (TYPESCRIPT / "node_modules" / "@modelcontextprotocol" / "client").exists():
            flags = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
            done = subprocess.run([npm, "install", *flags], cwd=TYPESCRIPT, capture_output=True, text=True)
            if done.returncode:
                missing(f"npm cannot install the client: {done.stderr[-300:]}")
    return TYPESCRIPT / "client.mjs"


def check(seen, revision):
    agreed, tools, text = seen
    assert agreed == revision and len(tools) == 10
    assert "src/sessions.py" in text and "def sign_cookie(secret, value)" in text


def test_python(running, repo, transport, revision, monkeypatch):
    monkeypatch.setattr(session, "LATEST_HANDSHAKE_VERSION", OLDEST)  # it has no option for what it offers

    async def use():
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {running.token}"}, trust_env=False) as http:
            if transport == "http":
                server = streamable_http_client(f"{running.url}/mcp", http_client=http)
            else:
                server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=dict(os.environ))
            async with Client(server, mode="auto" if revision == NEWEST else "legacy") as client:
                assert "find_code" in client.instructions
                found = await client.call_tool("find_code", {"query": "sign cookie", "path": str(repo)})
                return client.protocol_version, (await client.list_tools()).tools, found.content[0].text

    write(repo, FILES)
    check(asyncio.run(use()), revision)


def test_typescript(running, repo, script, transport, revision):
    server = {"url": f"{running.url}/mcp", "token": running.token} if transport == "http" else {}
    call = {"name": "find_code", "arguments": {"query": "sign cookie", "path": str(write(repo, FILES))}}
    plan = server | {"command": [*COMMAND, "mcp"], "revision": revision, "modern": revision == NEWEST, "call": call}
    done = subprocess.run(["node", script, json.dumps(plan)], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    check(json.loads(done.stdout), revision)
