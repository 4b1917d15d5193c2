"""The sockets that the service listens on. They can come and go while it runs.

uvicorn speaks HTTP on each. Its own main loop is not used: it wakes ten times a second and takes no new socket.
"""

import asyncio
import socket
from dataclasses import dataclass

from starlette.types import ASGIApp
from uvicorn import Config
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from freshdex.service.files import log
from freshdex.service.tcp import BACKLOG, bind_tcp


@dataclass(frozen=True)
class Listener:
    """Reaches the guard as `scope["state"]["listener"]`. With no host, it is a Unix socket."""

    host: str = ""
    port: int = 0
    private: bool = False  # the one that this user's clients find by themselves

    @property
    def url(self) -> str:
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"


class Listeners:
    def __init__(self, app: ASGIApp) -> None:
        self._config = Config(
            app, http="h11", ws="none", lifespan="off", interface="asgi3", log_config=None, access_log=False,
            proxy_headers=False,
        )  # fmt: skip
        self._open: dict[Listener, tuple[asyncio.Server, ServerState]] = {}

    @property
    def tcp(self) -> list[Listener]:
        """The ports that the user asked for."""
        return [listener for listener in self._open if not listener.private]

    async def add(self, listening: socket.socket, listener: Listener) -> None:
        state = ServerState()
        server = await asyncio.get_running_loop().create_server(
            lambda: H11Protocol(self._config, state, {"listener": listener}), sock=listening, backlog=BACKLOG
        )
        self._open[listener] = server, state

    async def add_tcp(self, host: str, port: int) -> Listener:
        """Listens there, unless it does already. Port 0 takes any free one."""
        listener = Listener(host.strip("[]"), port)
        if listener not in self._open:
            listening = bind_tcp(host, port)
            listener = Listener(listener.host, listening.getsockname()[1])
            await self.add(listening, listener)
            log.info("Listening on %s.", listener.url)
        return listener

    async def remove(self, listener: Listener, grace: float) -> None:
        """Stops listening at once, and gives requests under way `grace` seconds to finish."""
        if listener not in self._open:
            return
        server, state = self._open.pop(listener)
        server.close()
        for connection in list(state.connections):
            connection.shutdown()
        if state.tasks:
            await asyncio.wait(state.tasks, timeout=grace)
        for connection in list(state.connections):
            connection.transport.close()
        await asyncio.sleep(0)

    async def close(self, grace: float) -> None:
        await asyncio.gather(*(self.remove(listener, grace) for listener in list(self._open)))
