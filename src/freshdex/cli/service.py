"""`freshdex service start|stop|status`."""

import json
import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

from freshdex import render
from freshdex.client import Remote, launch
from freshdex.core.results import Status
from freshdex.core.settings import Settings
from freshdex.workspace import config


def run(args: Namespace) -> int:
    if args.command == "service stop":  # which must work whatever is wrong with the settings
        print("The service has stopped." if launch.stop() else "The service is not running.", file=sys.stderr)
        return 0
    settings = config.load()
    if args.command == "service start":
        return _start(settings, daemon=args.daemon, host=args.host, port=args.port)
    return _status(settings, as_json=args.json)


def _start(settings: Settings, *, daemon: bool, host: str | None, port: int | None) -> int:
    remote = local(settings)
    if not daemon:
        from freshdex.service import process

        process.run(foreground=True, host=host, port=port)
    if host is not None or port is not None:
        remote.call("POST", "/_/listen", tcp_address(settings, host, port))
    print(_describe(remote.call("POST", "/_/hello")), file=sys.stderr)
    return 0


def _status(settings: Settings, *, as_json: bool) -> int:
    """Exits with 0 if the service that commands would use answers, and 1 if not."""
    health, url = Remote(settings).health(), settings.service.url
    state = "unreachable" if url or launch.alive() else "stopped"
    if as_json:
        print(json.dumps(health or {"status": state}))
    elif url:
        print(f"The service at {url} {'is running' if health else 'does not answer'}.")
    elif health:
        print(_describe(health))
    else:
        print("The service is not running." if state == "stopped" else launch.failure("does not answer"))
    return 0 if health else 1


def local(settings: Settings) -> Remote:
    """This machine's service, even where queries go to service.url."""
    return Remote(replace(settings, service=settings.service._replace(url="")))


def tcp_address(settings: Settings, host: str | None, port: int | None) -> dict[str, Any]:
    from freshdex.service import tcp

    host, port = tcp.tcp_address(settings, host, port)
    return {"host": host, "port": port}


def token_hint(health: dict[str, Any]) -> str:
    return f"in {health['token_file']}" if health["token_file"] else "the setting service.token"


def _describe(health: dict[str, Any]) -> str:
    lines = [
        f"freshdex {health['version']} is running, pid {health['pid']}.",
        *([f"socket: {health['socket']}"] if health["socket"] else []),
        *(f"url: {url} (the token is {token_hint(health)})" for url in health["urls"]),
        f"log: {health['log']}",
        *(f"note: {note}" for note in health["notes"]),
    ]
    if health["repositories"]:
        lines += ["", render.status([Status.from_dict(repository) for repository in health["repositories"]]).rstrip()]
    return "\n".join(lines)
