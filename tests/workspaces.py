"""What the tests of listing and watching share."""

import json
import os
import subprocess
import sys

from support import commit, git, write

from freshdex.core import globs
from freshdex.workspace.listing import Problems, list_files


def listed(root, *under, problems=None):
    """Sorted, with any repeats left in."""
    return sorted(list_files(root, under or ("",), lambda path: True, problems or Problems()))


def make_repo(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", "main")
    commit(write(folder, files))
    return folder


def add_submodule(repo, source, at):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", "-f", source, at)


def unprivileged(script, *args):
    """The JSON that a script prints when file permissions apply to it, as they do not to root."""
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    done = subprocess.run([*drop, sys.executable, "-c", script, *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def excluder(patterns):
    """A test of whether these `exclude` patterns leave a path out."""
    wanted = globs.selector([], patterns)
    return lambda path: not wanted(path)
