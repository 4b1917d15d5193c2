"""Every option of every operation, through every front end. The table drives it, so a new option needs a sample."""

import inspect
import json

import pytest
from providers import Provider
from services import Stdio, cli, service  # noqa: F401
from support import commit, write

from freshdex import Client, Index, Results, render
from freshdex.api.library import Common, Operations
from freshdex.api.operations import COMMANDS, OPERATIONS, Grep, References, Related, Symbols
from freshdex.api.options import REQUIRED
from freshdex.api.query import FILTERS, SHARED, Query, make_query
from freshdex.core.places import KINDS, Where
from freshdex.queries import prefilter
from freshdex.render.forms import LAYOUTS

FILES = {
    "cart.py": "def total(prices):\n    return sum(prices)\n\n\nsubtotal = total([1])\nTOTAL = total([2])\n",
    "order.py": "from cart import total\n\n\ndef pay(prices):\n    return total(prices)\n",
    "tests/test_cart.py": "def total(prices):\n    return 0\n\n\nassert total([]) == 0\n",
    "cart.js": "function total(prices) {\n  return prices.length;\n}\ntotal([]);\n",
    "long.py": "def tally(prices):\n"
    + "".join(f"    prices += total(prices) + {number}\n" for number in range(80))
    + "".join(f"    parcel = weigh(parcel) + {number}\n" for number in range(80)),
    "post.py": "def send(parcel):\n    return weigh(parcel)\n",
    # Each relation has results in two languages and two kinds of file, and goes on for a second step.
    "shapes.py": "class Shape: ...\nclass Box(Shape): ...\nclass Cube(Box): ...\n"
    "def area(): side()\ndef side(): unit()\ndef unit(): ...\ndef volume(): area()\ndef mass(): volume()\n",
    "tests/cart.ts": "class Shape {}\nclass Ring extends Shape {}\nfunction area() { area(); }\n",
}
INSTALLED = {
    ".gitignore": "node_modules\n",
    "package.json": '{"dependencies": {"till": "1"}}',
    "node_modules/till/package.json": '{"name": "till", "version": "1.0.0"}',
    "node_modules/till/index.js": "export function total(total) {\n  return total;\n}\n",
}
# For each option, a value that changes the answer, and any other option that it needs to do so.
SAMPLES = {
    "k": {"k": 1},
    "offset": {"offset": 1},
    "languages": {"languages": ["javascript"]},
    "globs": {"globs": ["!cart.*"]},
    "kinds": {"kinds": ["test"]},
    "mode": {"mode": "semantic"},
    "similarity_threshold": {"similarity_threshold": 0.7},
    "hints": {"hints": ["tally", "len"]},
    "fixed": {"fixed": True, "pattern": "[1]"},
    "ignore_case": {"ignore_case": True},
    "word": {"word": True},
    "multiline": {"multiline": True, "pattern": r"prices\):\s+return"},
    "context": {"context": 1},
    "per_file": {"per_file": True},
    "before_context": {"before_context": 1},
    "after_context": {"after_context": 1},
    "invert": {"invert": True},
    "only_matching": {"only_matching": True},
    "max_count": {"max_count": 1},
    "whole_line": {"whole_line": True, "pattern": ".*total|}"},
    "smart_case": {"smart_case": True},
    "body": {"body": True},
    "line": {"line": 150},
    "depth": {"depth": 2},
    "structural": {"structural": True, "pattern": "total($A)"},
    "deps": {"deps": True},
    "rev": {"rev": "HEAD"},
    "to": {},  # see GRAPH
}
# What the commands of the call graph ask about, and what is two steps from that.
GRAPH = {"callers": ("area", "mass"), "callees": ("area", "unit"), "impls": ("Shape", "Cube")}


def make(root, command, values):
    operation, _ = COMMANDS[command]
    paths = (str(root / values["path"]),) if "path" in values else (str(root),)
    return make_query(operation, Where(paths), values, detail="whole")


def through_library(library, command, values):
    return getattr(library, command)(**values)


def through_http(http, root, command, values):
    operation, declared = COMMANDS[command]
    body = {name: value for name, value in values.items() if name not in FILTERS} | declared.preset
    body |= {"root": str(root), "filters": {name: values[name] for name in FILTERS if name in values}}
    return Results.from_dict(http.post(operation.route, json=body).raise_for_status().json())


def through_cli(root, command, values):
    operation, declared = COMMANDS[command]
    words = [
        values[operation.text_parameter.name] if operation.text_parameter else values.get("path", values.get("rev", ""))
    ]
    if declared.argument.syntax == "file_and_line":
        words[0] += f":{values.get('line', 1)}"

    for name, parameter in (operation.parameters | SHARED).items():
        if name in values and parameter.option.flags:
            flag = parameter.option.flags[0].names.split()[-1]
            for value in values[name] if parameter.repeated else [values[name]]:
                words += [flag] if value is True else [flag, value]
    return Results.from_dict(json.loads(cli(command, *words, "--json", cwd=root).stdout))


def through_mcp(relay, command, values):
    operation, declared = COMMANDS[command]
    return relay.call(operation.tool.name, **values, **declared.preset)


def test_every_option_reaches_the_engine_from_every_front_end(service, repo, monkeypatch):  # noqa: F811
    with Provider("openai") as provider:
        provider.use(monkeypatch)
        commit(
            write(repo, {"cart.py": "", "cart.js": "", "tests/test_cart.py": ""} | INSTALLED), "Prepare for the total"
        )
        commit(write(repo, {"order.py": FILES["order.py"]}), "Pay the total")
        client = Client(write(repo, FILES))
        client.index()

        with Index(repo) as index, service.http() as http, Stdio(repo) as relay:
            for command, (operation, declared) in COMMANDS.items():
                text = operation.text_parameter
                start, goal = GRAPH.get(command, ("total", None))
                subject = {text.name: "the total" if command == "history" else start} if text else {}
                if operation.path_description:
                    subject = {"path": "long.py" if operation.starts_from_file else "."}
                names = (operation.parameters | SHARED).keys() - {*subject, *declared.preset, "wait"}

                for name in sorted(names):
                    values = subject | SAMPLES[name] | ({"to": goal} if name == "to" else {})
                    if command in GRAPH and name == "languages":
                        values["languages"] = ["typescript"]
                    without = {key: value for key, value in values.items() if key != name}
                    expected = through_library(index, command, values).results
                    assert expected != through_library(index, command, without).results, (command, name)

                    assert through_library(client, command, values).results == expected, (command, name)
                    assert through_http(http, repo, command, values).results == expected, (command, name)
                    assert through_cli(repo, command, values).results == expected, (command, name)

                    query = make(repo, command, values | declared.preset)
                    shown = render.answer(query, index._ask(query), budget=render.BUDGET, base=str(repo))
                    assert through_mcp(relay, command, values) == shown, (command, name)


def test_wait_reaches_the_engine_from_every_front_end_that_has_it(service, repo):  # noqa: F811
    """A first build cannot be over in no time, so each front end gets a repository that was never indexed."""
    values = {"pattern": "total", "wait": 0}
    files = {f"cart{number}.py": FILES["long.py"] + f"# {number}\n" for number in range(300)}
    roots = [write(repo.with_name(name), files) for name in ("index", "client", "http", "cli")]
    service.start()

    with Index(roots[0]) as index, service.http() as http:
        assert not through_library(index, "grep", values).fresh
        assert not through_library(Client(roots[1]), "grep", values).fresh
        assert not through_http(http, roots[2], "grep", values).fresh
        assert not through_cli(roots[3], "grep", values).fresh


def test_the_librarys_methods_are_the_tables_commands():
    methods = {name: method for name, method in vars(Operations).items() if not name.startswith("_")}
    assert methods.keys() == COMMANDS.keys()
    assert Common.__annotations__.keys() == {*SHARED, "paths", "repos"}

    for name, (operation, command) in COMMANDS.items():
        taken = {
            parameter.name: REQUIRED if parameter.default is parameter.empty else parameter.default
            for parameter in inspect.signature(methods[name]).parameters.values()
            if parameter.name not in ("self", "path", "common")
        }
        declared = {key: value.default for key, value in operation.parameters.items() if key not in command.preset}
        assert taken == declared, name


def test_the_table_agrees_with_the_layouts_and_the_kinds():
    assert LAYOUTS.keys() == OPERATIONS.keys()
    assert SHARED["kinds"].choices == KINDS


def test_a_request_that_is_not_in_the_table_is_refused():
    with pytest.raises(KeyError):
        Query(("total",))


def test_a_query_that_reads_beyond_its_paths_waits_for_every_file():
    assert prefilter.reads_only_its_paths(Query(Grep("cart.py")))
    assert prefilter.reads_only_its_paths(Query(Symbols("total")))
    assert not prefilter.reads_only_its_paths(Query(Symbols("Cart.total")))
    assert not prefilter.reads_only_its_paths(Query(References("total")))
    assert not prefilter.reads_only_its_paths(Query(References("cart.py")))
    assert not prefilter.reads_only_its_paths(Query(Related()))
