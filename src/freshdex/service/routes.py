"""The HTTP API. Routes under /_/ serve our own commands; they are not public, and not in the OpenAPI document."""

import asyncio
import os
from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import parse_qs

from fastapi import FastAPI, Request, Response
from fastapi import Query as Parameter
from fastapi.exceptions import RequestValidationError
from pydantic import Field, create_model
from starlette.exceptions import HTTPException

from freshdex import __version__
from freshdex.api.operations import OPERATIONS, Operation
from freshdex.api.query import SHARED, DetailLevel, make_query
from freshdex.client import launch
from freshdex.client.wire import DETAIL_HEADER
from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.service import direct
from freshdex.service.core import WAIT_SECONDS, Caller, explain
from freshdex.service.fields import Fields, Filters, Name, Place, check_name, from_parameters, invalid, options_model
from freshdex.service.guard import FAULT, refusal, reply
from freshdex.service.listeners import Listener
from freshdex.service.mcp import Endpoint
from freshdex.service.page import routes as page
from freshdex.service.runtime import Runtime


class IndexRequest(Place):
    force_reindex: bool = Field(False, description="Read and parse every file again. Vectors are kept.")


class RepoRequest(Fields):
    source: Name = Field(description="A folder's absolute path, or a git URL.")
    name: Name | None = None
    branch: Name | None = None
    discover: bool = Field(False, description="The source is a folder of projects: register each, and new ones too.")


class ListenRequest(Fields):
    host: Name = Field(min_length=1)
    port: int = Field(ge=0, le=65535)


PathsParameter = Annotated[list[str] | None, Parameter(description="A file or folder in the repository.")]
RepoParameter = Annotated[str | None, Parameter(description="The name of a registered repository.")]
RootParameter = Annotated[str | None, Parameter(description="The repository's root outright.")]


def build(runtime: Runtime) -> FastAPI:
    app = FastAPI(
        title="freshdex",
        version=__version__,
        docs_url=None,  # both pages load scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys((FreshdexError, RequestValidationError, HTTPException, Exception), _failed),
    )
    for operation in OPERATIONS.values():
        _add_query(app, runtime, operation)
    _add_repositories(app, runtime)
    _add_control(app, runtime)
    app.include_router(page.router(runtime))
    app.router.add_route("/mcp", Endpoint(runtime), ["POST"], include_in_schema=False)  # type: ignore[arg-type]

    def document() -> dict[str, Any]:
        from freshdex.service.openapi import describe

        return describe(app)

    app.openapi = document  # type: ignore[method-assign]
    return app


async def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        problems = error.errors()
        if problems[0]["type"] == "json_invalid" or problems[0]["loc"] == ("body",):
            error = FreshdexError("bad_request", "Send a JSON object, with `Content-Type: application/json`.")
        else:
            error = invalid([detail | {"loc": detail["loc"][1:]} for detail in problems[:3]])

    if isinstance(error, FreshdexError):
        return refusal(explain(error, request.state.caller))
    if isinstance(error, HTTPException):
        problem = FreshdexError(
            "not_found" if error.status_code == 404 else "bad_request",
            f"{error.detail}. /openapi.json lists the routes and what they take.",
        )
        return reply(problem.to_dict(), error.status_code, error.headers)
    return reply(FreshdexError("service", FAULT).to_dict(), 500)  # Starlette goes on to raise it, which logs it


async def _answer(runtime: Runtime, work: Callable[[], Any], status: int = 200) -> Response:
    return await runtime.in_thread(lambda: reply(work(), status))


def _add_query(app: FastAPI, runtime: Runtime, operation: Operation) -> None:
    async def ask(body: Any, request: Request) -> Response:
        where = body.where(body.path) if operation.path_description else body.where()
        detail: DetailLevel = "whole" if DETAIL_HEADER in request.headers else ""
        query = make_query(operation, where, vars(body) | vars(body.filters), detail=detail)
        return await _answer(runtime, lambda: runtime.service.ask(query, request.state.caller).to_dict())

    ask.__annotations__["body"] = _body_model(operation)
    app.post(operation.route, name=operation.route[1:], summary=operation.summary)(ask)


def _body_model(operation: Operation) -> type[Place]:
    path = (Name, Field(description=operation.path_description))
    return create_model(
        f"{operation.request_type.__name__}Request",
        __base__=(Place, options_model(operation, path)),
        filters=(Filters, Field(default_factory=Filters)),
        **from_parameters([SHARED["wait"]._replace(default=WAIT_SECONDS)]),
    )


def _add_repositories(app: FastAPI, runtime: Runtime) -> None:
    service = runtime.service

    @app.post("/index", status_code=202, summary="Start indexing, or join the run under way")
    async def index(body: IndexRequest, request: Request) -> Response:
        caller = request.state.caller
        started = await runtime.in_thread(lambda: service.index(body.where(), caller, force=body.force_reindex))
        return reply({"repositories": [status.to_dict() for status in started]}, 202)

    @app.get("/status", summary="One repository's state and progress")
    async def status(
        request: Request, path: PathsParameter = None, repo: RepoParameter = None, root: RootParameter = None
    ) -> Response:
        first, *others = await runtime.in_thread(lambda: service.status(_where_in_url(request), request.state.caller))
        if others:
            raise FreshdexError("bad_request", "Ask about one repository at a time.")
        return reply(first.to_dict())

    @app.get("/files", summary="What is in one repository's index, what is out and why")
    async def files(
        request: Request,
        path: PathsParameter = None,
        repo: RepoParameter = None,
        root: RootParameter = None,
        skipped: bool = False,
    ) -> Response:
        def work() -> dict[str, Any]:
            records = service.engine.files(service.admit(_where_in_url(request), request.state.caller), skipped=skipped)
            return {"files": [record.to_dict() for record in records]}

        return await _answer(runtime, work)

    @app.get("/repos", summary="The registered repositories")
    async def list_repos() -> Response:
        return await _answer(runtime, lambda: {"repos": service.engine.repos()})

    @app.post("/repos", status_code=201, summary="Register a folder, a git URL or a folder of projects")
    async def add_repo(body: RepoRequest, request: Request) -> Response:
        owner = request.state.caller.owner
        return await _answer(runtime, lambda: service.engine.add_repo(**vars(body), owner=owner), 201)

    @app.delete("/repos/{name:path}", summary="Forget a registered repository")
    async def remove_repo(name: str) -> Response:
        return await _answer(runtime, lambda: service.engine.remove_repo(name))

    @app.get("/_/status", include_in_schema=False)
    async def statuses(request: Request) -> Response:
        current = await runtime.in_thread(lambda: service.status(_where_in_url(request), request.state.caller))
        return reply([state.to_dict() for state in current])

    @app.post("/_/estimate", include_in_schema=False)
    async def estimate(body: Place, request: Request) -> Response:
        caller = request.state.caller
        inputs, tokens = await runtime.in_thread(lambda: service.engine.estimate(service.admit(body.where(), caller)))
        return reply({"inputs": inputs, "tokens": tokens})

    @app.post("/_/clean", include_in_schema=False)
    async def clean() -> Response:
        roots, vectors = await runtime.in_thread(service.catalog.clean)
        return reply({"roots": roots, "vectors": vectors})


def _add_control(app: FastAPI, runtime: Runtime) -> None:
    service = runtime.service

    def about(caller: Caller) -> dict[str, Any]:
        state, urls = system.state_dir(), [listener.url for listener in runtime.listeners.tcp]
        return {
            "status": "ok",
            "version": __version__,
            "pid": os.getpid(),
            "socket": service.address.socket or None,
            "urls": urls,
            "token_file": str(state / launch.TOKEN) if urls and not service.settings.service.token else None,
            "log": str(state / launch.LOG),
            "repositories": [status.to_dict() for status in service.catalog.loaded()],
            "notes": service.notes(caller),
        }

    @app.get("/health", summary="Whether the service is up. It says more only on its owner's socket")
    async def health(request: Request) -> Response:
        caller = request.state.caller
        if not caller.owner:
            return reply({"status": "ok"})
        return await _answer(runtime, lambda: about(caller))

    @app.post("/shutdown", status_code=202, summary="Flush and stop")
    async def shutdown(request: Request) -> Response:
        return await direct.shutdown(request, runtime)

    @app.post("/_/hello", include_in_schema=False)
    async def hello(request: Request) -> Response:
        """As /health, but an older service gives way."""
        return await _answer(runtime, lambda: about(_owner(request)))

    @app.post("/_/listen", include_in_schema=False)
    async def listen(body: ListenRequest, request: Request) -> Response:
        _owner(request)
        already_open = runtime.listeners.tcp
        listener = await runtime.listen(body.host, body.port)
        return reply({"url": listener.url, "port": listener.port, "opened": listener not in already_open})

    @app.post("/_/hold", include_in_schema=False)
    async def hold(body: ListenRequest, request: Request) -> Response:
        """Lasts as long as the caller or the service does, and then closes that port (0: none)."""
        _owner(request)
        ends = [asyncio.ensure_future(event) for event in (request.receive(), runtime.stopping.wait())]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        for end in ends:
            end.cancel()
        await runtime.listeners.remove(Listener(body.host.strip("[]"), body.port), grace=1)
        return reply({})


def _owner(request: Request) -> Caller:
    caller: Caller = request.state.caller
    if not caller.owner:
        raise FreshdexError("forbidden", "Only the service's owner may do this, through its socket.")
    return caller


def _where_in_url(request: Request) -> Where:
    """The place that a query string names, read again from its bytes: Starlette replaces invalid UTF-8."""
    parameters = parse_qs(request.scope["query_string"].decode("latin-1"), errors="surrogateescape")
    try:
        paths, names, roots = (tuple(map(check_name, parameters.get(key, ()))) for key in ("path", "repo", "root"))
    except ValueError as error:
        raise FreshdexError("bad_request", f"A path or name is not valid: {error}.") from error
    return Where(paths, names, roots[-1] if roots else None)
