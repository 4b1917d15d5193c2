"""What a release stored opens in every later one. formats/ holds a small state folder for each format.

A new format gets a new archive, from `python tests/test_formats.py NUMBER`. An old archive is never remade.
"""

import os
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from indexes import assert_clean, folder
from support import write

from freshdex import Index, config
from freshdex.embedding.local import LocalEmbedder
from freshdex.model import INDEX_FORMAT
from freshdex.store.local.cache import Cache
from freshdex.workspace import repos

FORMATS = Path(__file__).with_name("formats")
FILES = {
    "images.py": 'import math\n\n\ndef thumbnail(picture):\n    """Shrink a picture."""\n    return math.floor(1)\n',
    "src/retry.rs": "/// Calls again after a failure.\npub fn with_backoff() {}\n",
    "README.md": "# Sample\n\nA project to store.\n",
    "logo.png": "not text",
}
SETTINGS = '[index]\nexclude = ["vendor/"]\n\n[service]\nidle_seconds = 60\n'


@pytest.mark.parametrize("archive", sorted(FORMATS.glob("*.tar.gz")), ids=lambda path: path.name)
def test_a_released_state_folder_opens_whole(archive, home, repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_EMBEDDING__PROVIDER", "local")
    monkeypatch.setattr(LocalEmbedder, "embed", lambda *_: pytest.fail("a stored vector was lost"))
    with tarfile.open(archive) as stored:
        stored.extractall(home, filter="data")
    folder(repo).parent.mkdir()
    (home / "index").rename(folder(repo))
    with Index(write(repo, FILES)) as index:
        assert index.index().vector_coverage == 1
        assert index.search("scale down photos").results[0].symbol == "thumbnail"
        # If this fails, parsing has changed, and INDEX_FORMAT must rise so that stored indexes are rebuilt.
        assert_clean(index, repo)
    rebuilt = (folder(repo) / "records.sqlite.damaged").exists()
    assert rebuilt == (archive.name != f"{INDEX_FORMAT}.tar.gz")
    assert Cache(home).summaries("chat", [b"digest"]) == {b"digest": "A summary."}
    assert [each.name for each in repos.registered()] == ["sample"]
    assert config.load().index.exclude == ("vendor/",)


def test_the_present_format_has_an_archive():
    assert (FORMATS / f"{INDEX_FORMAT}.tar.gz").exists()


def make(number):
    with tempfile.TemporaryDirectory() as scratch:
        root, home = write(Path(scratch, "sample"), FILES), write(Path(scratch, "home"), {"config.toml": SETTINGS})
        os.environ["FRESHDEX_HOME"] = str(home)
        repos.add(str(root))
        with Index(root) as index:
            index.index()
        cache = Cache(home)
        cache.save_summary("chat", b"digest", "A summary.")
        cache.database.close()
        FORMATS.mkdir(exist_ok=True)
        with tarfile.open(FORMATS / f"{number}.tar.gz", "x:gz") as archive:
            for name in ("config.toml", "repos.json", "vectors.sqlite"):
                archive.add(home / name, name)
            for name in ("records.sqlite", "keywords"):
                archive.add(folder(root) / name, f"index/{name}")


if __name__ == "__main__":
    make(sys.argv[1])
