"""What many tests do: write files, run git, wait for a condition."""

import os
import shutil
import subprocess
import time


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def remove_tree(folder):
    """With git's read-only files, which Windows would not delete."""
    for parent, _, names in os.walk(folder) if os.name == "nt" else ():
        for name in names:
            os.chmod(os.path.join(parent, name), 0o600)
    shutil.rmtree(folder)


def git(root, *args):
    return subprocess.run(["git", "-C", root, *args], check=True, capture_output=True, encoding="utf-8").stdout


def commit(root, message="step"):
    git(root, "add", "-A")
    git(root, "commit", "-q", "--allow-empty", "-m", message)
    return git(root, "rev-parse", "HEAD").strip()


def until(condition, seconds=60):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value
