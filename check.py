"""Sets up .venv, then runs every check: ruff, mypy, import-linter and pytest. Arguments go to pytest."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")


def run(program, *args):
    print("$", program, *args, flush=True)
    if code := subprocess.call([SCRIPTS / program, *args], cwd=ROOT):
        sys.exit(code)


def main():
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before anything is installed
        sys.exit("freshdex needs Python 3.11 or later.")
    if not SCRIPTS.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the tests start thousands of processes
    run("python", "-m", "pip", "install", "--quiet", "--editable", ".[dev]")
    run("ruff", "check")
    run("ruff", "format", "--check")
    run("mypy")
    run("lint-imports")
    run("pytest", "-q", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile", *sys.argv[1:])


if __name__ == "__main__":
    main()
