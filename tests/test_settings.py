import subprocess
import sys

import platformdirs
import pytest
from support import write
from systems import WINDOWS, set_home
from workspaces import excluder

from freshdex import FreshdexError
from freshdex.core import system
from freshdex.core.settings import IndexSettings
from freshdex.workspace import config

TEXT = '# réglages\n\n[index]\nworkers = 3\nexclude = ["données/", "*.min.js"]\n\n[embedding]\nmodel = "m"\n'


@pytest.mark.parametrize("chosen", [False, True])
def test_the_usual_folders_are_the_platforms(tmp_path, monkeypatch, chosen):
    monkeypatch.delenv("FRESHDEX_HOME")
    set_home(monkeypatch, tmp_path)
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name) if chosen else "")
    if WINDOWS:  # where platformdirs asks the shell, and would name the real user's folder
        assert system.state_dir() == system.config_path().parent == tmp_path / "AppData/Local/freshdex"
    else:
        assert system.state_dir() == platformdirs.user_data_path("freshdex")
        assert system.config_path().parent == platformdirs.user_config_path("freshdex")


def test_flags_win_over_variables_which_win_over_the_file(home, monkeypatch):
    write(home, {"config.toml": "[index]\nworkers = 1\nbatch_chunks = 1\nparse_seconds = 1"})
    monkeypatch.setenv("FRESHDEX_INDEX__WORKERS", "2")
    monkeypatch.setenv("FRESHDEX_INDEX__BATCH_CHUNKS", "2")
    monkeypatch.setenv("FRESHDEX_INDEX__EXCLUDE", "a/, *.{js,ts}")
    found = config.load({"index.workers": 3}).index
    assert (found.workers, found.batch_chunks, found.parse_seconds, found.exclude) == (3, 2, 1, ("a/", "*.{js,ts}"))


@pytest.mark.parametrize(
    "saved",
    [TEXT.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")]
    + [TEXT.encode().replace("ré".encode(), b"r\xe9")]
    + [TEXT.replace("\n", "\r\n"), TEXT.replace("\n", "\r"), TEXT.replace("[index]\nworkers", "[Index]\nWorkers")],
    ids=["utf-8", "bom", "utf-16", "utf-16-be", "cp1252 comment", "crlf", "cr", "case"],
)
def test_settings_as_people_save_them(home, repo, saved):
    write(home, {"config.toml": saved})
    write(repo, {".freshdex.toml": saved})
    assert config.load().index == IndexSettings(workers=3, exclude=("données/", "*.min.js"))
    assert config.load_repo(repo).exclude == ("données/", "*.min.js")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[index]\nworkres = 1", "Unknown setting 'index.workres' in .*config.toml. Did you mean 'index.workers'"),
        ("colour = 1", "Unknown setting 'colour'"),
        ("[index]\nworkers = -1", "index.workers in .* must be a whole number, 0 or more"),
        ("[index]\nbatch_chunks = 0", "above 0"),
        ("[index]\nparse_seconds = nan", "above 0"),
        ("[index]\nexclude = [1]", "a list of strings"),
        ("[rerank]\nprovider = 'acme'", "one of: none, local"),
        (TEXT.encode("cp1252"), "index.exclude in .* is in a legacy encoding. Save the file as UTF-8"),
        ("[index]\nworkers =\u00a01", "line 2.*no-break space"),
        ("```toml\n[index]\nworkers = 1\n```", "line 1.*Markdown code fence"),
        ("[index", "not valid TOML"),
        pytest.param("#" * 2_000_000, "at most 1 MiB", id="huge"),
    ],
)
def test_a_bad_setting_is_named(home, text, message):
    write(home, {"config.toml": text})
    with pytest.raises(FreshdexError, match=message):
        config.load()


def test_a_refusal_is_not_undone_by_a_later_key(repo):
    write(repo, {".freshdex.toml": "allow_remote = false\n[index]\nallow_remote = true\n"})
    assert not config.load_repo(repo).allow_remote


def test_settings_and_the_list_of_repositories_are_read_without_chardet(home):
    repos = '{"format": 1, "repos": [{"name": "café", "root": "/a"}], "found": [], "removed": []}'
    write(home, {"config.toml": TEXT.encode("utf-16"), "repos.json": repos.encode("utf-16")})
    script = (
        "import sys; from freshdex.workspace import config, repos\n"
        "assert config.load().index.workers == 3 and repos.registered()[0].name == 'caf\\xe9'\n"
        "assert 'chardet' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_secrets_are_not_in_the_settings_repr():
    assert "hunter2" not in repr(
        config.load(dict.fromkeys(["embedding.api_key", "service.token", "store.url"], "hunter2"))
    )


@pytest.mark.parametrize(
    ("pattern", "matches", "misses"),
    [
        ("*.py", "a.py x/a.py", "a.pyc py"),
        ("src/*.py", "src/a.py", "x/src/a.py src/x/a.py"),
        ("src/**/*.py", "src/a.py src/x/y/a.py", "a.py"),
        ("build/", "build/a x/build/a", "build builder/a"),
        ("/build", "build build/a", "x/build"),
        ("src/**", "src/a src/x/a", "src"),
        ("*.{js,ts}", "a.js a.ts", "a.rs"),
        ("[^a]?.c", "bx.c", "ax.c"),
        ("**/" * 50 + "*a" * 50 + "b", "a" * 50 + "b", "a/" * 50 + "a" * 200),
    ],
)
def test_globs(pattern, matches, misses):
    matcher = excluder([pattern])
    assert all(map(matcher, matches.split()))
    assert not any(map(matcher, misses.split()))
