"""What each query takes. HTTP and MCP share these fields, and differ only in how they say where to look."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from freshdex.api.query import MAX_CONTEXT, MAX_K, MAX_NUMBER, Operation, Query
from freshdex.client.remote import ROUTES
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where

MAX_ITEMS = 100_000


def _text(value: str) -> str:
    try:
        value.encode(errors="surrogateescape")
    except UnicodeError:
        raise ValueError("it is not valid Unicode") from None
    return value


def check_name(value: str) -> str:
    if b"\0" in os.fsencode(_text(value)):
        raise ValueError("it holds a NUL character")
    return value


Text = Annotated[str, AfterValidator(_text)]
# Invalid bytes become U+FFFD, as they do in indexed text.
Words = Annotated[Text, AfterValidator(lambda text: text.encode(errors="surrogateescape").decode(errors="replace"))]
Name = Annotated[str, AfterValidator(check_name)]  # what may reach the file system or a command line
Names = Annotated[list[Name], Field(max_length=MAX_ITEMS, fail_fast=True)]


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Filters(Fields):
    languages: Names = Field(default=[], description="Only these languages, such as python or rust.")
    globs: Names = Field(default=[], description="Only paths that match, such as *.py. A leading ! excludes.")
    kinds: list[Literal["code", "test", "docs", "config"]] = Field(
        default=[], max_length=MAX_ITEMS, description="Only these kinds of file."
    )


class Place(Fields):
    paths: Names = Field([], description="Files or folders: absolute, or relative to `root` or to each of `repos`.")
    repos: Names = Field([], description="Names of registered repositories.")
    root: Name | None = Field(None, description="The root outright, in place of the git work tree around a path.")

    def where(self, *first: str) -> Where:
        return Where((*first, *self.paths), tuple(self.repos), self.root)


class Asked(Fields):
    operation: ClassVar[Operation]

    k: int | None = Field(None, ge=1, le=MAX_K, description="At most this many results.")
    offset: int = Field(0, ge=0, le=MAX_NUMBER, description="Results to skip, to continue an answer that was cut.")

    def to_query(self, where: Where, filters: Filters, wait: float | None, signatures: bool) -> Query:
        _, text, own = ROUTES[self.operation]
        return Query(
            self.operation,
            "" if text == "path" else getattr(self, text),
            where,
            k=self.k,
            offset=self.offset,
            languages=tuple(filters.languages),
            globs=tuple(filters.globs),
            kinds=tuple(filters.kinds),
            wait=wait,
            signatures=signatures,
            **{name: getattr(self, name) for name in own},
        )


class Search(Asked):
    operation = "search"

    query: Words = Field(description="A question in plain words, names, or a pasted error.")
    mode: Literal["auto", "keyword", "semantic"] = Field("auto", description="auto uses both keywords and meaning.")
    similarity_threshold: float | None = Field(None, ge=-1, le=1, description="Drop hits less similar than this.")


class Grep(Asked):
    operation = "grep"

    pattern: Text = Field(description="An RE2 regular expression: no look-around, no backreferences.")
    fixed: bool = Field(False, description="The pattern is literal text.")
    ignore_case: bool = False
    word: bool = Field(False, description="Whole words only.")
    multiline: bool = Field(False, description="A match may span lines.")
    context: int = Field(0, ge=0, le=MAX_CONTEXT, description="Lines to show before and after each match.")
    per_file: bool = Field(False, description="Only the files, each with its count.")


class Symbols(Asked):
    operation = "symbol"

    name: Words = Field(description="An exact or qualified name: run, Flask.run, io::copy.")
    body: bool = Field(False, description="Give the whole definition, not just its signature.")


class References(Asked):
    operation = "refs"

    name: Text = Field(description="A name, or a file's path to list what imports it.")


class Outline(Asked):
    operation = "outline"

    path: Name = Field(description="The file or folder.")


class Related(Asked):
    operation = "related"

    path: Name = Field(description="The file.")
    line: int = Field(1, ge=1, le=MAX_NUMBER, description="A line of the code to compare with.")


def invalid(errors: Sequence[Any]) -> FreshdexError:
    """pydantic's findings as one sentence each. They never repeat the value, which may be large."""
    said = []
    for error in errors[:3]:
        name = ".".join(str(part)[:60] for part in error["loc"])
        if error["type"] == "extra_forbidden":
            said.append(f"There is no field {name!r}.")
        else:
            said.append(f"{name or 'The request'}: {error['msg'].removeprefix('Value error, ')}.")
    return FreshdexError("bad_request", " ".join(said))
