"""The product works when it is installed away from its checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from support import commit, git, remove_tree
from systems import WINDOWS

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_searches_the_standard_library(tmp_path, source, monkeypatch):
    def pip(*args):
        subprocess.run([sys.executable, "-m", "pip", "-q", *args, "--no-deps", "--no-build-isolation"], check=True)

    monkeypatch.delenv("PYTHONPATH", raising=False)
    project = tmp_path / "project"
    shutil.copytree(ROOT / "src", project / "src")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, project)
    git(project, "init", "-q")
    commit(project)
    wanted = f"git+{project.as_uri()}"
    if source == "wheel":
        pip("wheel", "-w", tmp_path, project)
        (wanted,) = tmp_path.glob("*.whl")

    # The new environment borrows this one's dependencies, but not its editable freshdex.
    venv.create(tmp_path / "env", symlinks=not WINDOWS)
    packages = next((tmp_path / "env").glob("Lib/site-packages" if WINDOWS else "lib/*/site-packages"))
    scripts = tmp_path / "env" / ("Scripts" if WINDOWS else "bin")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = scripts / "python"
    install = [python, "-m", "pip", "-q", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", wanted]
    subprocess.run(install, check=True)
    remove_tree(project)
    where = subprocess.check_output(
        [python, "-c", "import freshdex; print(freshdex.__file__)"], cwd=tmp_path, text=True
    )
    assert where.startswith(str(packages))
    assert list(packages.glob("freshdex/service/**/*.html"))
    queries = {path.name for path in ROOT.glob("src/freshdex/languages/*.scm")}
    assert queries and {path.name for path in packages.glob("freshdex/languages/*.scm")} == queries

    library = Path(sysconfig.get_path("stdlib")) / "logging"
    command = [
        scripts / "freshdex",
        "search",
        "switch files when the log reaches a certain size",
        "--root",
        library,
    ]
    answer = json.loads(subprocess.check_output([*command, "--json", "--no-service"], cwd=tmp_path))
    assert (answer["results"][0]["path"], answer["results"][0]["symbol"][:19]) == ("handlers.py", "RotatingFileHandler")
