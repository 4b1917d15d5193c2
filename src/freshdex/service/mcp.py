"""/mcp: the tools, served by the official SDK. The stdio command relays to here, so both transports are one server."""

from __future__ import annotations

import asyncio
import logging
from typing import TYPE_CHECKING, Any

from starlette.types import Receive, Scope, Send

from freshdex import __version__
from freshdex.model import FreshdexError
from freshdex.service.guard import FAULT
from freshdex.service.runtime import Runtime

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

log = logging.getLogger("freshdex.service")


class Endpoint:
    """Loads the SDK at the first request: it costs a second and tens of megabytes, and many users never need it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._manager: asyncio.Future[StreamableHTTPSessionManager] = asyncio.Future()
        self._running: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._running = self._running or asyncio.create_task(self._run())
        await asyncio.wait((self._manager, self._running), return_when=asyncio.FIRST_COMPLETED)
        if self._running.done():
            self._running.result()  # raises why it could not load
        await self._manager.result().handle_request(scope, receive, send)

    async def _run(self) -> None:
        manager = await self._runtime.in_thread(lambda: _build(self._runtime))
        async with manager.run():
            self._manager.set_result(manager)
            await asyncio.Future()  # until the process ends


def _build(runtime: Runtime) -> StreamableHTTPSessionManager:
    from mcp.server.lowlevel import Server
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
    from mcp_types import CallToolResult, ListToolsResult, TextContent, Tool

    from freshdex.service import tools

    listed = {name: Tool.model_validate(tools.describe(name)) for name in tools.TOOLS}

    async def list_tools(context: Any, _: Any) -> ListToolsResult:
        writes = context.request.state.caller.writes
        return ListToolsResult(tools=[tool for name, tool in listed.items() if writes or tools.reads_only(name)])

    async def call_tool(context: Any, call: Any) -> CallToolResult:
        caller, failed = context.request.state.caller, True
        try:
            text = await runtime.in_thread(lambda: tools.call(runtime.service, caller, call.name, call.arguments or {}))
            failed = False
        except FreshdexError as error:
            text = error.message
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
