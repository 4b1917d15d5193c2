"""The public surface. A release may add to the snapshot, and may never take from it.

After adding something on purpose, add its line to surface.txt.
"""

import argparse
import dataclasses
import inspect
from pathlib import Path
from typing import get_args

from services import Stdio, service  # noqa: F401

import freshdex
from freshdex.api import library as operations
from freshdex.commands import arguments
from freshdex.core import errors
from freshdex.core.settings import RepoSettings
from freshdex.languages import LANGUAGES
from freshdex.workspace import config

SNAPSHOT = Path(__file__).with_name("surface.txt")


def python():
    for name in freshdex.__all__:
        value = getattr(freshdex, name)
        if dataclasses.is_dataclass(value):
            yield from (f"python {name}.{each.name}" for each in dataclasses.fields(value))
        for member, function in inspect.getmembers(value, inspect.isfunction):
            if not member.startswith("_") or (member == "__init__" and not dataclasses.is_dataclass(value)):
                parameters = inspect.signature(function).parameters.values()
                bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
                yield f"python {name}.{member}{bare}"
    yield from (f"python keyword {name}" for name in operations.Common.__annotations__)
    yield from (f"error {code}" for code in get_args(errors.ErrorCode))
    for name, spec in config.known_keys().items():
        yield f"setting {name}"
        yield from (f"setting {name} {choice}" for choice in spec.choices)
    yield from (f"repository setting {name}" for name in RepoSettings._fields[:-1])
    yield from (f"agent {name}" for name in arguments.AGENTS)
    yield from (f"language {name}" for name in LANGUAGES)


def commands(parser, name="freshdex"):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command, inner in action.choices.items():
                yield f"{name} {command}"
                yield from commands(inner, f"{name} {command}")
        elif "-h" not in action.option_strings:
            choices = f" {'|'.join(action.choices)}" if action.choices else ""
            yield from (f"{name} {flag}{choices}" for flag in action.option_strings or [action.metavar or action.dest])


def routes(spec):
    for path, methods in spec["paths"].items():
        for method, route in methods.items():
            yield f"http {method.upper()} {path}"
            yield from (f"http {method.upper()} {path} ?{each['name']}" for each in route.get("parameters", ()))
            for content in route.get("requestBody", {}).get("content", {}).values():
                yield from (f"http {method.upper()} {path} {key}" for key in keys(spec, content["schema"]))
            reply = route["responses"][status := min(route["responses"])]["content"]["application/json"]["schema"]
            yield f"http {method.upper()} {path} gives {status} {reply['$ref'].rpartition('/')[2]}"
    for name in ("Error", "Files", "Repo", "Repos", "Started", "State"):  # the other replies are the library's values
        yield from (f"http reply {name} {key}" for key in keys(spec, spec["components"]["schemas"][name]))


def keys(spec, schema):
    if "$ref" in schema:
        schema = spec["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    for option in schema.get("anyOf", ()):
        yield from keys(spec, option)
    for key, inner in schema.get("properties", {}).items():
        yield key
        yield from (f"{key}.{each}" for each in keys(spec, inner))


def tools(listed):
    for tool in listed:
        yield f"mcp {tool['name']}"
        required = tool["inputSchema"].get("required", ())
        yield from (f"mcp {tool['name']} {key}{'!' * (key in required)}" for key in tool["inputSchema"]["properties"])


def earlier_signatures(line):
    """A method as it was before its last optional keywords were added. What called that still works."""
    head, star, keywords = line.removesuffix(", **common)").partition(", *, ")
    keywords = keywords.split(", ")
    while star and line.endswith(", **common)") and keywords and "=" in keywords.pop():
        yield ", ".join([head, *(["*", *keywords] if keywords else []), "**common)"])


def test_the_public_surface_is_the_snapshot(service, repo):  # noqa: F811
    with Stdio(repo) as relay, service.http() as http:
        listed = relay.ask("tools/list")["result"]["tools"]
        found = {*python(), *commands(arguments.build()), *routes(http.get("/openapi.json").json()), *tools(listed)}
    pinned = set(SNAPSHOT.read_text("utf-8").splitlines())
    working = found | {earlier for line in found for earlier in earlier_signatures(line)}
    assert not pinned - working, "a program written against a release would break"
    assert not found - pinned, "\n".join(["These would be public for good:", *sorted(found - pinned)])
