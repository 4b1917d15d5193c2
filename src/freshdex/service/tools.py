"""The MCP tools: what an agent is told about each, and what it gets back."""

import os
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError, create_model

from freshdex import render
from freshdex.api.operations import OPERATIONS, Operation
from freshdex.api.options import MAX_NUMBER, REQUIRED
from freshdex.api.query import SHARED, make_query
from freshdex.client.remote import in_work_tree
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.spelling import real_path
from freshdex.service.core import WAIT_SECONDS, Caller, Service
from freshdex.service.fields import FILTER_FIELDS, Fields, Name, Names, invalid, options_model
from freshdex.workspace.paths import too_broad

INSTRUCTIONS = """\
freshdex searches this project's code as it is on disk now, your own edits included. There is nothing to set up, and \
no need to reindex after a change.
- You do not know the name or the place: find_code, with a question in plain words, and in `hints` five to nine \
words or identifiers that the code may hold. Use it before guessing at grep patterns or reading files one by one.
- You know a name: find_symbol for its definition, find_references for its uses, callers, callees or \
implementations. Unlike grep, they tell apart things that share a name.
- You need every occurrence of some text: grep_code. It labels each line with its function and bounds the output.
- Before reading a long file or an unknown folder: outline.
- To find copies of some code, or its counterparts: find_related.
- After editing, or to review a commit: review_changes. To learn why code is as it is: find_history.
- For an installed library's own code, pass deps=true.
Arguments that the tools share are described on find_code. \
Files that git ignores are not indexed, so use your own grep for those. In another worktree or project, pass its \
absolute path as `path`. An answer that was cut says which `offset` continues it."""


class Place(Fields):
    path: Name = Field("", description="A folder or file to look in. Default: the project folder.")
    repos: Names = Field([], description="Registered repositories to use instead; path is then relative to each.")

    def where(self, folder: str | None, *, has_folders: bool) -> Where:
        # A team's node must not look for the caller's folders on its own disk.
        if self.repos or not has_folders:
            return Where((self.path,) if self.path else (), tuple(self.repos))

        path = os.path.expanduser(self.path)
        if not (folder and path):
            return Where(tuple(filter(None, (path or folder,))))
        path, project = os.path.join(folder, path), Path(real_path(folder))
        # Outside git, a subfolder would otherwise be taken for a project of its own.
        in_project = Path(real_path(path)).is_relative_to(project) and not (in_work_tree(path) or too_broad(project))
        return Where((path,), root=folder if in_project else None)


class Reindex(Place):
    """Start indexing, and return at once. Like grep, every search sees saved edits without it. Use it to prepare a
    large project, or after an error."""

    force_reindex: bool = Field(False, description="Read and parse every file again.")


class GetIndexStatus(Place):
    """Indexing state, progress and errors. Use it before falling back on grep, if an answer may not be up to date."""


def _arguments_model(operation: Operation) -> type[Place]:
    description = operation.tool.path_description or Place.model_fields["path"].description
    path = (Name, Field(REQUIRED if operation.starts_from_file else "", description=description))
    return create_model(
        operation.tool.name,
        __doc__=operation.tool.description,
        __base__=(Place, options_model(operation, path)),
        path=path,
        **FILTER_FIELDS,
        max_bytes=(int, Field(render.BUDGET, ge=1024, le=1 << 20, description="The most that the answer may take.")),
    )


_QUERIES = {operation.tool.name: operation for operation in OPERATIONS.values()}
TOOLS: dict[str, type[Place]] = {
    **{name: _arguments_model(operation) for name, operation in _QUERIES.items()},
    "reindex": Reindex,
    "get_index_status": GetIndexStatus,
}
_FIRST = next(iter(TOOLS))
_UNSAID = (("maximum", MAX_NUMBER), ("minimum", 0))
_WRITES = {"destructiveHint": False, "idempotentHint": True}  # these mean nothing for a tool that only reads


def reads_only(name: str) -> bool:
    return TOOLS[name] is not Reindex


def describe(name: str) -> dict[str, Any]:
    """A tool as tools/list gives it. The schema is flat and has no unions, which some clients refuse."""
    schema = TOOLS[name].model_json_schema()
    required, properties = schema.get("required", []), {}
    for key, spec in sorted(schema["properties"].items(), key=lambda item: item[0] not in required):
        flat = spec.get("anyOf", [{}])[0] | spec
        properties[key] = {
            keyword: value
            for keyword, value in flat.items()
            if keyword not in ("anyOf", "title", "maxItems", "default") and (keyword, value) not in _UNSAID
        }
        if name != _FIRST and flat.get("description") == _shared_description(key):
            properties[key].pop("description", None)
        if flat.get("default"):
            properties[key]["default"] = flat["default"]

    return {
        "name": name,
        "description": " ".join(schema["description"].split()),
        "inputSchema": {"type": "object", "properties": properties} | ({"required": required} if required else {}),
        "annotations": {"readOnlyHint": reads_only(name), "openWorldHint": False}
        | ({} if reads_only(name) else _WRITES),
    }


def _shared_description(key: str) -> str | None:
    """An argument that the tools share is described once, as an agent reads this list in every conversation."""
    return TOOLS[_FIRST].model_fields[key].description if key in (*SHARED, "path", "repos", "max_bytes") else None


def unknown(name: str) -> str:
    return f"There is no tool {name[:60]!r}. The tools are: {', '.join(TOOLS)}."


def call(service: Service, caller: Caller, name: str, arguments: dict[str, Any]) -> str:
    given = _read(name, arguments)
    where = given.where(caller.folder, has_folders=service.catalog.has_folders)

    if name in _QUERIES:
        values: dict[str, Any] = vars(given) | {"wait": WAIT_SECONDS}
        query = make_query(_QUERIES[name], where, values, detail="whole")
        return render.answer(query, service.ask(query, caller), budget=values["max_bytes"], base=caller.folder)
    if isinstance(given, Reindex):
        return render.status(service.index(where, caller, force=given.force_reindex))
    return render.status(service.status(where, caller))


def _read(name: str, arguments: dict[str, Any]) -> Place:
    # Models send null for what they leave out, and a bare string for a list of one.
    lists = [key for key, field in TOOLS[name].model_fields.items() if field.default == []]
    given = {
        key: [value] if key in lists and isinstance(value, str) else value
        for key, value in arguments.items()
        if value is not None and not (key in lists and value == "")
    }
    try:
        return TOOLS[name].model_validate(given)
    except ValidationError as error:
        accepted = ", ".join(TOOLS[name].model_fields)
        raise FreshdexError("bad_request", f"{invalid(error.errors())} {name} takes: {accepted}.") from error
