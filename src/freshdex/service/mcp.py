"""/mcp: the tools, served by the official SDK. The stdio command relays to here, so both transports are one server."""

from __future__ import annotations

import asyncio
import json
import logging
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from freshdex import __version__
from freshdex.client import jsonrpc
from freshdex.client.wire import Reply
from freshdex.core import cancellation
from freshdex.core.errors import FreshdexError
from freshdex.service.core import explain
from freshdex.service.guard import FAULT, replay, reply
from freshdex.service.runtime import Runtime

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

_BAD_HEADERS = (406, 415)  # the SDK's refusals of Accept and Content-Type, which are about a whole batch

log = logging.getLogger("freshdex.service")


class Endpoint:
    """Loads the SDK at the first request: it costs a second and tens of megabytes, and many users never need it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._manager: asyncio.Future[StreamableHTTPSessionManager] = runtime.loop.create_future()
        self._running: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._running = self._running or asyncio.create_task(self._run())
        await asyncio.wait((self._manager, self._running), return_when=asyncio.FIRST_COMPLETED)
        if self._running.done():
            self._running.result()  # raises why it could not load

        body = await Request(scope, receive).body()
        if (batch := _as_batch(body)) is None:
            await self._manager.result().handle_request(scope, replay(body, receive), send)
        else:
            response = await self._answer_batch(batch, scope, receive)
            await response(scope, receive, send)

    async def _answer_batch(self, batch: list[Any], scope: Scope, receive: Receive) -> Response:
        """The SDK takes one message at a time. With no sessions, it has no use for notifications and responses."""
        if refusal := jsonrpc.check_batch(batch):
            return reply(refusal, 400)
        members, answers = jsonrpc.split_batch(batch)
        requests = list(filter(jsonrpc.is_request, members))
        slots = asyncio.Semaphore(jsonrpc.BATCH_CONCURRENCY)

        async def ask(request: jsonrpc.Message) -> Reply:
            async with slots:
                return await self._ask(json.dumps(request).encode(), scope, receive)

        for request, answer in zip(requests, await asyncio.gather(*map(ask, requests)), strict=True):
            if answer.status in _BAD_HEADERS:
                return Response(answer.body, answer.status, media_type="application/json")
            try:
                answers.append(json.loads(answer.body) | {"id": request["id"]})
            except ValueError:
                why = f"The request was refused (HTTP {answer.status}). Send it by itself to see why."
                answers.append(jsonrpc.error(request["id"], jsonrpc.INVALID_REQUEST, why))
        return reply(answers) if answers else Response(status_code=202)

    async def _ask(self, body: bytes, scope: Scope, receive: Receive) -> Reply:
        """What the SDK would reply if the request in `scope` had this body."""
        headers = [(name, value) for name, value in scope["headers"] if name != b"content-length"]
        sent: list[Message] = []

        async def keep(message: Message) -> None:
            sent.append(message)

        await self._manager.result().handle_request({**scope, "headers": headers}, replay(body, receive), keep)
        status = sent[0]["status"] if sent else 400  # nothing is sent to a client that has left
        return Reply(status, b"".join(message.get("body", b"") for message in sent))

    async def _run(self) -> None:
        with cancellation.bind(None):  # this outlasts the request that began it
            manager = await self._runtime.in_thread(lambda: _build(self._runtime))
        async with manager.run():
            self._manager.set_result(manager)
            await asyncio.Future()  # until the process ends


def _as_batch(body: bytes) -> list[Any] | None:
    """None for anything else, which the SDK answers or refuses."""
    if body.lstrip().startswith(b"["):
        with suppress(ValueError, RecursionError):
            return list(json.loads(body))
    return None


def _build(runtime: Runtime) -> StreamableHTTPSessionManager:
    from mcp.server.lowlevel import Server
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
    from mcp.shared.exceptions import MCPError
    from mcp_types import CallToolResult, ListToolsResult, TextContent, Tool

    from freshdex.service import tools

    listed = {name: Tool.model_validate(tools.describe(name)) for name in tools.TOOLS}

    async def list_tools(context: Any, _: Any) -> ListToolsResult:
        writes = context.request.state.caller.writes
        return ListToolsResult(tools=[tool for name, tool in listed.items() if writes or tools.reads_only(name)])

    async def call_tool(context: Any, call: Any) -> CallToolResult:
        if call.name not in listed:
            raise MCPError(jsonrpc.INVALID_PARAMS, tools.unknown(call.name))

        caller, arguments, failed = context.request.state.caller, call.arguments or {}, True
        try:
            with cancellation.bind(context.request.state.cancelled):
                text = await runtime.in_thread(lambda: tools.call(runtime.service, caller, call.name, arguments))
            failed = False
        except FreshdexError as error:
            text = explain(error, caller).message
        except Exception:
            log.exception("The tool %r failed.", call.name)
            text = FAULT
        # Text only: some clients drop it when structured content is present.
        return CallToolResult(content=[TextContent(text=text.encode(errors="replace").decode())], is_error=failed)

    server = Server(
        "freshdex",
        version=__version__,
        instructions=tools.INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=lambda name: listed[name].input_schema if name in listed else None,
    )
    # With no sessions, a restart of the service loses nothing. The guard has checked Host and Origin.
    return StreamableHTTPSessionManager(server, json_response=True, stateless=True)
