"""Options as pydantic fields. HTTP and MCP share them, and differ only in how they say where to look."""

import os
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model

from freshdex.api.operations import Operation
from freshdex.api.options import MAX_NUMBER, Parameter
from freshdex.api.query import FILTERS, MAX_WAIT_SECONDS, SHARED
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where

MAX_ITEMS = 100_000


def _check_text(value: str) -> str:
    try:
        value.encode(errors="surrogateescape")
    except UnicodeError:
        raise ValueError("it is not valid Unicode") from None
    return value


def check_name(value: str) -> str:
    if b"\0" in os.fsencode(_check_text(value)):
        raise ValueError("it holds a NUL character")
    return value


Text = Annotated[str, AfterValidator(_check_text)]
# Invalid bytes become U+FFFD, as they do in indexed text.
Words = Annotated[Text, AfterValidator(lambda text: text.encode(errors="surrogateescape").decode(errors="replace"))]
Name = Annotated[str, AfterValidator(check_name)]  # what may reach the file system or a command line
Names = Annotated[list[Name], Field(max_length=MAX_ITEMS, fail_fast=True)]


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Place(Fields):
    paths: Names = Field([], description="Files or folders: absolute, or relative to `root` or to each of `repos`.")
    repos: Names = Field([], description="Names of registered repositories.")
    root: Name | None = Field(None, description="The root outright, in place of the git work tree around a path.")

    def where(self, *first: str) -> Where:
        return Where((*first, *self.paths), tuple(self.repos), self.root)


def from_parameters(parameters: Iterable[Parameter]) -> dict[str, Any]:
    """Fields as `create_model` takes them."""
    return {parameter.name: _field(parameter) for parameter in parameters}


def _field(parameter: Parameter) -> tuple[Any, Any]:
    option, annotation = parameter.option, parameter.annotation
    if parameter.repeated:
        choices: Any = get_args(annotation)[0]
        annotation = Annotated[list[choices], Field(max_length=MAX_ITEMS)] if parameter.choices else Names
        return annotation, Field([], description=option.description)

    if parameter.value_type is str and not parameter.choices:
        text = Words if option.replaces_invalid_bytes else Text
        annotation = text | None if parameter.default is None else text
    bounds: dict[str, Any] = {}
    if limits := option.limits:
        largest = MAX_NUMBER if parameter.value_type is int else MAX_WAIT_SECONDS
        bounds = {"ge": limits.minimum, "le": largest if limits.maximum is None else limits.maximum}
    return annotation, Field(parameter.default, description=option.description, **bounds)


def options_model(operation: Operation, path: tuple[Any, Any]) -> Any:
    """The operation's options and the shared ones, but for the filters and `wait`. `path` is added if it takes one."""
    shared = from_parameters(SHARED[name] for name in SHARED if name not in (*FILTERS, "wait"))
    path_field: dict[str, Any] = {"path": path} if operation.path_description else {}
    return create_model(
        "Options", __base__=Fields, **shared, **path_field, **from_parameters(operation.parameters.values())
    )


FILTER_FIELDS = from_parameters(SHARED[name] for name in FILTERS)
Filters = create_model("Filters", __base__=Fields, **FILTER_FIELDS)


def invalid(errors: Sequence[Any]) -> FreshdexError:
    """pydantic's findings as one sentence each. They never repeat the value, which may be large."""
    sentences = []
    for error in errors[:3]:
        name = ".".join(str(part)[:60] for part in error["loc"])
        if error["type"] == "extra_forbidden":
            sentences.append(f"There is no field {name!r}.")
        else:
            sentences.append(f"{name or 'The request'}: {error['msg'].removeprefix('Value error, ')}.")
    return FreshdexError("bad_request", " ".join(sentences))
