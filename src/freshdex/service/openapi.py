"""The replies' part of the OpenAPI document. Built when it is first asked for, so that no start pays for it."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, create_model
from pydantic.json_schema import models_json_schema

from freshdex.api.operations import OPERATIONS
from freshdex.core.errors import ErrorCode
from freshdex.core.results import FileInfo, Results, Status
from freshdex.workspace.repos import Repo

_REFERENCE = "#/components/schemas/{model}"


Error = create_model("Error", error=create_model("Problem", code=ErrorCode, message=str))
Started = create_model("Started", repositories=list[Status])
Files = create_model("Files", files=list[FileInfo])
Repos = create_model("Repos", repos=list[Repo])
State = create_model("State", status=str)
_Answers = create_model("_Answers", results=Results)  # only to have Results described

_REPLIES: dict[str, type] = {operation.route[1:]: Results for operation in OPERATIONS.values()} | {
    "index": Started,
    "status": Status,
    "files": Files,
    "list_repos": Repos,
    "add_repo": Repo,
    "remove_repo": Repo,
    "health": State,
    "shutdown": State,
}


@cache
def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title=app.title, version=app.version, routes=app.routes)
    models: list[type[BaseModel]] = [Error, Started, Files, Repos, State, _Answers]
    _, replies = models_json_schema([(model, "serialization") for model in models], ref_template=_REFERENCE)
    schemas = document["components"]["schemas"]
    schemas |= replies["$defs"]
    for unused in ("_Answers", "HTTPValidationError", "ValidationError"):
        del schemas[unused]
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, methods in document["paths"].items():
        for operation in methods.values():
            operation["responses"] = {
                min(operation["responses"]): _reply("The answer", _REPLIES[operation["operationId"]]),
                "4XX": _reply("A refusal, with its cause", Error),
                "5XX": _reply("The service is stopping, or cannot use its disk", Error),
            }
            operation["security"] = [] if path == "/health" else [{"token": []}]
    return document


def _reply(description: str, model: type) -> dict[str, Any]:
    schema = {"$ref": _REFERENCE.format(model=model.__name__)}
    return {"description": description, "content": {"application/json": {"schema": schema}}}
