"""The versions that pyproject.toml allows have wheels for each platform, and the lowest of them work."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from language_samples import SAMPLES, unmarked
from postgres import lacking
from services import FILES, Stdio
from support import write
from systems import WINDOWS

from freshdex.languages import LANGUAGES

ROOT = Path(__file__).parents[1]
PLATFORMS = [
    "aarch64-apple-darwin",
    "x86_64-apple-darwin",
    "x86_64-pc-windows-msvc",
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
]
PYTHONS = ["3.11", "3.13"]  # onnxruntime has no wheel for a later one on macOS 13, or on any Intel Mac
UV_NAMES = {"index-url": "UV_INDEX_URL", "extra-index-url": "UV_EXTRA_INDEX_URL", "cert": "SSL_CERT_FILE"}


def index_settings():
    """How pip reaches the package index, as the variables that uv reads."""
    listing = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    pip = dict(line.split("=", 1) for line in listing.splitlines())
    found = {"UV_INDEX_STRATEGY": "unsafe-best-match"}  # like pip, it considers every index
    for section in ("global", "install", ":env:"):
        for key, name in UV_NAMES.items():
            if value := pip.get(f"{section}.{key}"):
                found[name] = ast.literal_eval(value)
    return found


@pytest.fixture(scope="module")
def uv():
    environment = index_settings() | os.environ | {"MACOSX_DEPLOYMENT_TARGET": "13.0", "UV_PYTHON_DOWNLOADS": "never"}

    def run(*args, check=True, **options):
        command = [sys.executable, "-m", "uv", "--quiet", *args]
        done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, **options)
        assert not (check and done.returncode), done.stderr
        return done

    try:
        probe = run("pip", "compile", "--no-cache", "-", input="filelock", check=False, timeout=30)
    except subprocess.TimeoutExpired:
        lacking("a package index that answers")
    if probe.returncode:
        lacking(f"uv and a package index: {probe.stderr[-300:]}")
    return run


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("platform", PLATFORMS)
def test_wheels_resolve(uv, platform, python):
    resolve = ("pip", "compile", "--python-platform", platform, "--python-version", python)
    # pip takes the newest release even if that means compiling it, so that is the one which must have a wheel.
    newest = uv(*resolve, "pyproject.toml", "--extra=postgres").stdout
    uv(*resolve, "--only-binary=:all:", "-", input=newest)


def test_the_lowest_versions_work(uv, repo, tmp_path, monkeypatch):
    python = tmp_path / ("env/Scripts/python.exe" if WINDOWS else "env/bin/python")
    uv("venv", "--python", sys.executable, tmp_path / "env")
    lowest = ("--resolution=lowest-direct", "--only-binary=:all:", "--requirement=pyproject.toml", "--extra=postgres")
    uv("pip", "install", "--python", python, *lowest)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "src"))
    monkeypatch.delenv("FRESHDEX_EMBEDDING__PROVIDER")
    monkeypatch.setattr("services.COMMAND", [python, "-m", "freshdex"])

    def freshdex(*args):
        done = subprocess.run([python, "-m", "freshdex", *args], cwd=repo, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def found(*args):
        return [hit["path"] for hit in json.loads(freshdex(*args, "--json"))["results"]]

    samples = {f"samples/a{row.files.split()[0]}": unmarked(name) for name, row in LANGUAGES.items() if name in SAMPLES}
    write(repo, {"src/meal.py": "def bake_bread(flour, yeast, oven):\n    return oven.heat(flour + yeast)\n"})
    write(repo, FILES | samples | {"old.txt": "# Größe und Maße der Tür\n".encode("cp1252")})
    subprocess.run([python, "-c", "import freshdex.store.postgres, socksio"], check=True)
    try:
        freshdex("index")
        assert found("search", "cooking food", "src", "--mode", "semantic")[0] == "src/meal.py"
        assert found("search", "signing cookies")[0] == "src/sessions.py"
        assert found("grep", r"Grö\pL+") == ["old.txt"]
        outline = json.loads(freshdex("outline", "samples", "-k", "1000", "--json"))["results"]
        assert {hit["path"] for hit in outline if hit["symbol"]} == set(samples)
        write(repo, {"later.py": "def saved_later(): pass\n"})
        with Stdio(repo) as mcp:
            assert "later.py" in mcp.call("find_code", query="saved_later")
        assert found("grep", "saved_later", "--no-service") == ["later.py"]
    finally:
        freshdex("service", "stop")
