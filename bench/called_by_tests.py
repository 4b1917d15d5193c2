"""A pytest plugin for affected_tests.py. It runs in the project's own environment.

It writes each test's outcome to $OUTCOMES, and with $TRACE also the functions that it called. $ONLY names a file that
lists the tests to run.
"""

import json
import os
import sys
import threading
from pathlib import Path

import pytest

_called, _failed, _ran = {}, set(), set()


def _name(node_id):
    return node_id.partition("[")[0]


def pytest_collection_modifyitems(items):
    if only := os.environ.get("ONLY"):
        wanted = set(json.loads(Path(only).read_text()))
        items[:] = [item for item in items if _name(item.nodeid) in wanted]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    codes = set()

    def trace(frame, event, argument):
        codes.add((frame.f_code.co_filename, frame.f_code.co_firstlineno))

    if os.environ.get("TRACE"):
        sys.settrace(trace)
        threading.settrace(trace)
    yield
    sys.settrace(None)
    root = f"{item.config.rootpath}{os.sep}"
    for path, line in codes:
        if path.startswith(root) and "site-packages" not in path:
            _called.setdefault(f"{path.removeprefix(root)}:{line}", set()).add(_name(item.nodeid))


def pytest_runtest_logreport(report):
    _ran.add(_name(report.nodeid))
    if report.failed:
        _failed.add(_name(report.nodeid))


def pytest_sessionfinish():
    called = {place: sorted(tests) for place, tests in _called.items()}
    Path(os.environ["OUTCOMES"]).write_text(json.dumps({"ran": [*_ran], "failed": [*_failed], "called": called}))
