"""Compares an index with a clean build of the same folder."""

import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from unittest import mock

from freshdex import Index
from freshdex.core import system
from freshdex.store.sqlite.store import SqliteStore, folder_of


def folder(root):
    return folder_of(system.state_dir(), root)


def contents(root):
    """All that is stored for each path, without ids and stamps. Checks that the keywords hold the same chunks."""
    with closing(SqliteStore(system.state_dir(), root)) as store, store.snapshot() as snapshot:
        found = {}
        for record in snapshot.files():
            chunks = snapshot.chunks_of(record.id)
            parts = snapshot.facts([record.id]).get(record.id)
            text = dict(snapshot.texts([record.id])).get(record.id)
            found[record.path] = record._replace(id=0, stamp=""), [chunk[2:] for chunk in chunks], parts, text
            for chunk in chunks[:3]:
                for term in chunk.terms.split()[:1]:
                    assert chunk.id in snapshot.keywords.top([{term: 1.0}], [record.id], len(chunks))
        assert snapshot.keywords.size == sum(len(each[1]) for each in found.values()) == store.totals().chunks
        return found


def clean_build(root):
    with tempfile.TemporaryDirectory() as home:
        if system.config_path().exists():
            (Path(home) / "config.toml").write_bytes(system.config_path().read_bytes())
        with mock.patch.dict(os.environ, FRESHDEX_HOME=home), Index(root) as index:
            index.files()
            return contents(root)


def assert_clean(index, root):
    """The index equals a clean build, and accounts for every file."""
    files = index.files()
    assert contents(root) == clean_build(root)
    assert [each.path for each in files] == sorted(contents(root))
    assert all(each.state == "indexed" or (each.state == "skipped" and each.reason) for each in files)


def paths(results):
    return list(dict.fromkeys(hit.path for hit in results.results))


def places(results):
    return [(hit.path, hit.start_line) for hit in results.results]


def python(code, *args, **options):
    """Another process, with `root` and `index` ready."""
    start = "import sys, freshdex\nroot = sys.argv[1]\nindex = freshdex.Index(root)\n"
    return subprocess.Popen([sys.executable, "-c", start + code, *args], stdout=subprocess.PIPE, text=True, **options)


def function(name, lines=2, value=0):
    return f"def {name}(x):\n" + "".join(f"    x = x * {value} + len('step {at} of {name}')\n" for at in range(lines))


def many_files(count, functions=20):
    return {
        f"pkg{at % 7}/m{at}.py": "\n\n".join(function(f"work_{at}_{each}", 12) for each in range(functions))
        for at in range(count)
    }
