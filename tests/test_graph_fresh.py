"""After any change, the call graph is that of a clean build, on both stores."""

import random

import pytest
from postgres import database, server, url  # noqa: F401
from support import write

from freshdex import Index
from freshdex.queries.graph import project

MODULES = ("a", "b", "c", "d")
CLASSES = ("Disk", "Tape", "Cloud")
METHODS = ("save", "load")


class Program:
    """Python modules that import, extend and call each other at random. Each is a list of statements."""

    def __init__(self, root, seed):
        self.root, self.random = root, random.Random(seed)
        self.modules = {name: [self._class(), self._import(), self._class(), self._function()] for name in MODULES}

    def _class(self):
        name, base = self.random.sample(CLASSES, 2)
        method, called = self.random.sample(METHODS, 2)
        return f"class {name}({self.random.choice([base, ''])}):\n    def {method}(self):\n        self.{called}()\n"

    def _import(self):
        name, alias = self.random.choice([*CLASSES, "*"]), self.random.choice(["", *CLASSES])
        return f"from {self.random.choice(MODULES)} import {name}{f' as {alias}' if alias and name != '*' else ''}\n"

    def _function(self):
        return f"def run(it: {self.random.choice(CLASSES)}):\n    it.{self.random.choice(METHODS)}()\n"

    def change(self):
        name = self.random.choice(sorted(self.modules))
        statements, absent = self.modules[name], sorted(set(MODULES) - set(self.modules))
        made = self.random.choice([self._class, self._import, self._function])()
        position = self.random.randrange(len(statements))
        match self.random.choice(["add", "replace", "delete", "rename", "move"]):
            case "replace":
                statements[position] = made
            case "delete" if len(statements) > 1:
                del statements[position]
            case "rename":
                old, new = self.random.sample(self.random.choice([CLASSES, METHODS]), 2)
                statements[position] = statements[position].replace(old, new)
            case "move":
                del self.modules[name]
                (self.root / f"{name}.py").unlink()
                self.modules |= dict.fromkeys(absent[:1], statements)
            case _:
                statements.insert(position, made)

    def files(self):
        return {f"{name}.py": "".join(statements) for name, statements in self.modules.items()}


def graph(index):
    answers = [index.callers(name, depth=2) for name in METHODS]
    answers += [index.impls(name, depth=3) for name in CLASSES] + [index.refs(name) for name in CLASSES]
    return [
        [(hit.path, hit.start_line, hit.symbol, hit.certain, hit.target, hit.reason, hit.depth) for hit in hits.results]
        for hits in (*answers, index.callees("run", depth=2))
    ]


@pytest.mark.parametrize(("store", "seed", "steps"), [("sqlite", 1, 14), ("postgres", 2, 6)])
def test_random_changes_leave_the_graph_of_a_clean_build(store, seed, steps, repo, tmp_path, monkeypatch, request):
    if store == "postgres":
        monkeypatch.setenv("FRESHDEX_STORE__URL", request.getfixturevalue("url"))
    program, seen = Program(repo, seed), set()
    with Index(write(repo, program.files())) as index:
        for step in range(steps):
            graph(index)
            program.change()
            write(repo, dict(program.files().items() - {(path.name, path.read_text()) for path in repo.glob("*.py")}))
            live = graph(index)

            with monkeypatch.context() as clean:
                clean.delenv("FRESHDEX_STORE__URL", raising=False)
                clean.setattr(project, "_cache", project._FileCache())
                with Index(write(tmp_path / f"clean{step}", program.files())) as rebuilt:
                    assert live == graph(rebuilt), step
            seen.add(repr(live))
    assert len(seen) > steps // 2, "the changes did not change the graph"


def test_a_save_outside_the_paths_asked_for_is_seen(repo):
    files = {
        "lib.py": "def pay(): ...\n",
        "api.py": "from lib import pay\n",
        "app/main.py": "from api import pay\npay()\n",
    }
    with Index(write(repo, files)) as index:
        for _ in range(3):  # a file that keeps changing is indexed only when a query needs it
            write(repo, {"api.py": "from lib import pay\n"})
            assert index.callers("lib.pay", paths="app").total == 1
            write(repo, {"api.py": "def pay(): ...\n"})
            assert index.callers("lib.pay", paths="app").total == 0


def test_a_large_file_is_waited_for_though_it_does_not_hold_the_name(repo):
    table = "from models import Check, Channel\n" + "".join(f"row_{number} = {number}\n" for number in range(12_000))
    files = {
        "models.py": "class Check:\n    def ping(self): ...\n\n\nclass Channel:\n    def ping(self): ...\n",
        "main.py": "from table import chosen\n\nchosen.ping()\n",
    }
    with Index(write(repo, files | {"table.py": f"{table}chosen = Check()\n"})) as index:
        assert index.refs("ping").results[0].target == "models.py:2"
        write(repo, {"table.py": f"{table}chosen = Channel()\n"})
        assert index.refs("ping").results[0].target == "models.py:6"
