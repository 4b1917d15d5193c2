"""The MCP tools: what an agent is told about each, and what it gets back."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from freshdex import render
from freshdex.client.remote import in_work_tree
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.service import fields
from freshdex.service.core import WAIT_SECONDS, Caller, Service
from freshdex.service.fields import Asked, Fields, Filters, Name, Names
from freshdex.workspace.paths import too_broad

INSTRUCTIONS = """\
freshdex searches this project's code as it is on disk now, your own edits included. There is nothing to set up, and \
no need to reindex after a change.
- You do not know the name or the place: find_code, with a question in plain words. Use it before guessing at grep \
patterns or reading files one by one.
- You know a name: find_symbol for its definition, find_references for its callers. Unlike grep, they leave out \
comments and strings.
- You need every occurrence of some text: grep_code. It labels each line with its function and bounds the output.
- Before reading a long file or an unknown folder: outline.
- To find copies of some code, or its counterparts: find_related.
Files that git ignores are not indexed, so use your own grep for those. In another worktree or project, pass its \
absolute path as `path`. An answer that was cut says which `offset` continues it."""


class Place(Fields):
    path: Name = Field("", description="A folder or file to look in. Default: the project folder.")
    repos: Names = Field([], description="Registered repositories to use instead; path is then relative to each.")

    def where(self, folder: str | None) -> Where:
        if self.repos:
            return Where((self.path,) if self.path else (), tuple(self.repos))
        path = os.path.expanduser(self.path)
        if not (folder and path):
            return Where(tuple(filter(None, (path or folder,))))
        path, project = os.path.join(folder, path), Path(os.path.realpath(folder))
        # Outside git, a subfolder would otherwise be taken for a project of its own.
        part = Path(os.path.realpath(path)).is_relative_to(project) and not (in_work_tree(path) or too_broad(project))
        return Where((path,), root=folder if part else None)


class Fitted(Filters, Place):
    max_bytes: int = Field(render.BUDGET, ge=1024, le=1 << 20, description="The most that the answer may take.")


class FindCode(Fitted, fields.Search):
    """Search code by meaning and keywords: "where are sessions signed", a few names, or a pasted error. Gives the best
    places first, each with its signature and the lines that matter. Start here when you do not know the exact name."""


class GrepCode(Fitted, fields.Grep):
    """Find every line that matches a regular expression or literal text, grouped by file and labelled with the
    enclosing function or class. Use it when you need all occurrences rather than the best ones."""


class FindSymbol(Fitted, fields.Symbols):
    """Find where a function, class, type or constant is defined, with its signature, docstring and, on request, body.
    Use it instead of grepping for a definition. A miss suggests near names."""


class FindReferences(Fitted, fields.References):
    """Find the calls, imports and other uses of a name, leaving out comments and strings, each with its enclosing
    symbol. Given a file's path, lists what imports it. Matching is by name, not by type."""

    path: Name = Field("", description="Where to look for uses, not where it is defined. Default: the project folder.")


class Outline(Fitted, fields.Outline):
    """Show a file's imports and nested definitions with their lines and signatures, or a map of a folder's files and
    main symbols. Use it before reading a long file or exploring an unknown folder."""

    path: Name = Field("", description="The file or folder. Default: the project folder.")


class FindRelated(Fitted, fields.Related):
    """Find code elsewhere that is like the code at a file and line: duplicates, other implementations, its tests."""

    path: Name = Field(description="The file.")


class Reindex(Place):
    """Start comparing the index with the disk, and return at once. Rarely needed: every search already sees saved
    edits. Use it to prepare a large project ahead of time, or after get_index_status reports an error."""

    force_reindex: bool = Field(False, description="Read and parse every file again.")


class GetIndexStatus(Place):
    """Report a project's indexing state, progress, file counts and errors. Use it when an answer says that the index
    may not be up to date."""


TOOLS: dict[str, type[Place]] = {
    "find_code": FindCode,
    "grep_code": GrepCode,
    "find_symbol": FindSymbol,
    "find_references": FindReferences,
    "outline": Outline,
    "find_related": FindRelated,
    "reindex": Reindex,
    "get_index_status": GetIndexStatus,
}


def reads_only(name: str) -> bool:
    return TOOLS[name] is not Reindex


def describe(name: str) -> dict[str, Any]:
    """A tool as tools/list gives it. The schema is flat and has no unions, which some clients refuse."""
    schema = TOOLS[name].model_json_schema()
    required, properties = schema.get("required", []), {}
    for key, spec in sorted(schema["properties"].items(), key=lambda item: item[0] not in required):
        flat = spec.get("anyOf", [{}])[0] | spec
        properties[key] = {k: v for k, v in flat.items() if k not in ("anyOf", "title", "maxItems", "default")}
        if flat.get("default"):
            properties[key]["default"] = flat["default"]
    return {
        "name": name,
        "description": " ".join(schema["description"].split()),
        "inputSchema": {"type": "object", "properties": properties} | ({"required": required} if required else {}),
        "annotations": {
            "readOnlyHint": reads_only(name),
            "destructiveHint": False,
            "idempotentHint": True,
            "openWorldHint": False,
        },
    }


def unknown(name: str) -> str:
    return f"There is no tool {name[:60]!r}. The tools are: {', '.join(TOOLS)}."


def call(service: Service, caller: Caller, name: str, arguments: dict[str, Any]) -> str:
    given = _read(name, arguments)
    # A team's node must not look for the caller's folders on its own disk.
    where = Where((given.path,) * bool(given.path), tuple(given.repos)) if service.team else given.where(caller.folder)
    if isinstance(given, Asked) and isinstance(given, Fitted):
        query = given.to_query(where, given, WAIT_SECONDS, signatures=given.operation in ("search", "related"))
        return render.answer(query, service.ask(query, caller), budget=given.max_bytes, base=caller.folder)
    if isinstance(given, Reindex):
        return render.status(service.index(where, caller, force=given.force_reindex))
    return render.status(service.status(where, caller))


def _read(name: str, arguments: dict[str, Any]) -> Place:
    # Models send null for what they leave out, and a bare string for a list of one.
    lists = ("repos", *Filters.model_fields)
    given = {
        key: [value] if key in lists and isinstance(value, str) else value
        for key, value in arguments.items()
        if value is not None and not (key in lists and value == "")
    }
    try:
        return TOOLS[name].model_validate(given)
    except ValidationError as error:
        takes = ", ".join(TOOLS[name].model_fields)
        raise FreshdexError("bad_request", f"{fields.invalid(error.errors())} {name} takes: {takes}.") from error
