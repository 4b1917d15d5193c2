"""Agent set-up merges into settings as people keep them, and can be undone."""

import json
import os
import random
import re
import sys
import tomllib
from pathlib import Path

import pytest
from shell import FRESHDEX, run
from support import write
from systems import needs_links, needs_modes, set_home

from freshdex.cli import agents, jsonc, toml, variables
from freshdex.commands import arguments
from freshdex.models import endpoint

VSCODE = {"darwin": "Library/Application Support", "win32": "AppData/Roaming"}.get(sys.platform, ".config") + "/Code"
FILES = {
    "claude": (".claude.json", "mcpServers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": (f"{VSCODE}/User/mcp.json", "servers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
}
JSONC = """\
// Café settings: "quoted", {braced}
{
\t"url": "http://host//path", /* not a "key": */
\t"mcpServers": {
\t\t// the other one
\t\t"other": {"command": "x", "args": ["a",],}, // why
\t},
\t"big": 1.50e3
}
"""
TOML = """\
# Café settings
model = 'x'  # why

[mcp_servers.other]
command = "x"

# About profiles
[profiles.fast]
model = "y"
"""


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    set_home(monkeypatch, tmp_path)
    for name in ("XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def do(*argv):
    return agents.run(arguments.parse(argv))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_agent_gets_an_entry_in_its_own_shape(user, home):
    assert list(FILES) == list(arguments.AGENTS)
    assert run("install", *FILES).stdout.count("added to") == 5
    for name, (file, table) in FILES.items():
        entry = {"command": FRESHDEX, "args": ["mcp"], "env": {"FRESHDEX_HOME": str(home)}}
        entry |= {"type": "stdio"} if name in ("claude", "vscode") else {}
        entry |= {"env_vars": variables.names()} if name == "codex" else {}
        entry["env"] |= variables.references() if name == "gemini" else {}
        assert (tomllib if name == "codex" else json).loads((user / file).read_text("utf-8")) == {
            table: {"freshdex": entry}
        }
    before = snapshot(user)
    assert run("install").stdout.count("already in") == 5
    assert snapshot(user) == before
    assert run("uninstall").stdout.count("removed from") == 5
    assert set(snapshot(user).values()) == {b"{}\n", b""}
    assert run("uninstall").stdout.count("not in") == 5


def test_only_agents_on_this_machine_are_set_up_unasked(user):
    assert "No coding agent" in run("install", code=1).stderr
    (user / ".gemini").mkdir()
    run("install")
    assert set(snapshot(user)) == {user / ".gemini/settings.json", user / ".gemini/GEMINI.md"}
    assert "Choose from" in run("install", "emacs", code=2).stderr


@pytest.mark.parametrize("own", [b"# Mine\n", b"no line end", b"caf\xe9\r\nmore\r\n", "# Mine\n".encode("utf-16")])
def test_instructions_are_added_once_and_taken_away_exactly(user, own, capsys):
    file = write(user, {".claude/CLAUDE.md": own}) / ".claude/CLAUDE.md"
    do("install", "claude", "--no-instructions")
    do("install", "claude", "--dry-run")
    assert file.read_bytes() == own

    do("install", "claude")
    assert f"which tool written to {file}" in capsys.readouterr().out
    installed = file.read_bytes()
    assert installed.startswith(own) and b"find_code" in installed.replace(b"\0", b"")
    do("install", "claude")
    assert file.read_bytes() == installed
    do("uninstall", "claude")
    assert file.read_bytes() == own


def test_instructions_go_where_the_agent_reads_and_spare_what_follows(user):
    file = write(user, {".codex/AGENTS.override.md": "before"}) / ".codex/AGENTS.override.md"
    do("install", "codex")
    assert not (user / ".codex/AGENTS.md").exists()
    installed = file.read_text("utf-8")

    file.write_text(installed.replace("<!-- freshdex: end -->", "mine"))
    assert do("uninstall", "codex") == 2 and file.read_text("utf-8").endswith("mine\n")
    file.write_text(f"{installed}after\n")
    do("uninstall", "codex")
    assert file.read_text("utf-8") == "before\nafter\n"


def test_dry_run_and_print_change_nothing(user):
    before = snapshot(write(user, {".cursor/mcp.json": JSONC}))
    assert "would be added to" in run("install", "--dry-run").stdout
    assert json.loads(run("install", "--print").stdout)["mcpServers"]["freshdex"]["args"] == ["mcp"]
    assert tomllib.loads(run("install", "Codex", "--print").stdout)["mcp_servers"]["freshdex"]["command"] == FRESHDEX
    assert snapshot(user) == before


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"), ("", "cp1252")],
)
@pytest.mark.parametrize(("agent", "text", "reader"), [("cursor", JSONC, jsonc), ("codex", TOML, tomllib)], ids=str)
def test_settings_are_kept_as_they_were_saved(user, agent, text, reader, mark, encoding, newline):
    name, table = FILES[agent]
    saved = (mark + text.replace("\n", newline)).encode(encoding)
    write(user, {name: saved})
    assert do("install") == 0
    lines = (user / name).read_bytes().decode(encoding).removeprefix(mark).split(newline)
    assert not any("\n" in line for line in lines) and set(text.split("\n")) <= set(lines)
    settings = reader.loads("\n".join(lines))
    assert settings[table].pop("freshdex")["args"][-1] == "mcp"
    assert settings == reader.loads(text)
    assert do("uninstall") == 0
    assert (user / name).read_bytes() == saved


def test_mixed_line_ends_each_stay_as_they_were(user):
    saved = b'{\r\n  "a": 1,\n  "b": 2\r\n}\n'
    file = write(user, {".cursor/mcp.json": saved}) / ".cursor/mcp.json"
    assert do("install") == 0
    assert file.read_bytes().endswith(saved[1:])
    assert do("uninstall") == 0
    assert file.read_bytes() == saved


@pytest.mark.parametrize(
    ("agent", "text"),
    [
        ("cursor", '{"mcpServers": {"freshdex": {"command": "old", /* keep */ "env": {"A": "b"}, "timeout": 9}}}'),
        (
            "codex",
            '[mcp_servers.freshdex]\ncommand = "old"\n# keep\ntimeout = 9\n[mcp_servers.freshdex.env]\nA = "b"\n',
        ),
        ("codex", '# keep\nmcp_servers = {freshdex = {command = "old", timeout = 9, env = {A = "b"}}}\n'),
    ],
)
def test_an_old_entry_is_updated_and_keeps_the_users_additions(user, agent, text):
    write(user, {FILES[agent][0]: text})
    assert "updated in" in run("install").stdout
    entry = agents.installed(agents.agents()[agent])
    assert (entry["command"], entry["timeout"], entry["env"]["A"]) == (FRESHDEX, 9, "b")
    assert "keep" in (user / FILES[agent][0]).read_text("utf-8")
    run("uninstall")
    assert agents.installed(agents.agents()[agent]) is None


def test_codex_is_given_the_names_of_variables_and_no_value(user, monkeypatch):
    for name in ("OPENAI_API_KEY", "FRESHDEX_RERANK__API_KEY", "HF_HUB_ETAG_TIMEOUT", "GIT_CONFIG_KEY_20", "UNRELATED"):
        monkeypatch.setenv(name, "hunter2")
    assert do("install", "codex") == 0
    text = (user / ".codex/config.toml").read_text("utf-8")
    listed = tomllib.loads(text)["mcp_servers"]["freshdex"]["env_vars"]
    wanted = {"FRESHDEX_HOME", "FRESHDEX_STORE__URL", "XDG_DATA_HOME", "HF_HOME", "HF_HUB_ETAG_TIMEOUT", "https_proxy"}
    wanted |= {"SSL_CERT_FILE", "SSH_AUTH_SOCK", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_VALUE_0", "GIT_CONFIG_KEY_20"}
    provider_keys = set(re.findall(r"\w+_API_KEY", Path(endpoint.__file__).read_text("utf-8")))
    assert provider_keys and wanted | provider_keys <= set(listed) and len(listed) == len(set(listed))
    assert "hunter2" not in text and "UNRELATED" not in listed


@pytest.mark.parametrize(
    "own", ['["MINE", {name = "HF_TOKEN", source = "local"}]', '[\n  "MINE", # why\n  {name = "HF_TOKEN"} # last\n]']
)
def test_the_names_that_the_user_gave_codex_stay(user, own):
    text = f'{TOML}\n[mcp_servers.freshdex]\ncommand = "old"\nenv_vars = {own}\n'
    file = write(user, {".codex/config.toml": text}) / ".codex/config.toml"
    assert do("install") == 0
    first, listed = file.read_text("utf-8"), agents.installed(agents.agents()["codex"])["env_vars"]
    assert listed[:2] == tomllib.loads(f"own = {own}")["own"] and first.count("#") == text.count("#")
    assert "OPENAI_API_KEY" in listed and "HF_TOKEN" not in listed
    assert do("install") == 0 and file.read_text("utf-8") == first
    assert do("uninstall") == 0 and file.read_text("utf-8") == TOML


def test_gemini_is_given_references_in_its_own_home(user, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(user / "elsewhere"))
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    own = {"mcpServers": {"freshdex": {"command": "old", "env": {"VOYAGE_API_KEY": "$MY_KEY"}}}}
    write(user, {"elsewhere/.gemini/settings.json": json.dumps(own)})
    assert do("install") == 0
    text = (user / "elsewhere/.gemini/settings.json").read_bytes()
    assert all("elsewhere" in str(path) for path in snapshot(user))
    passed = json.loads(text)["mcpServers"]["freshdex"]["env"]
    for name in ("OPENAI_API_KEY", "FRESHDEX_SERVICE__TOKEN", "SSH_AUTH_SOCK", "SSL_CERT_FILE", "HTTPS_PROXY"):
        assert passed[name] == "${" + name + "}"
    assert passed["VOYAGE_API_KEY"] == "$MY_KEY" and b"hunter2" not in text


def test_an_http_entry_is_left_alone(user):
    before = snapshot(
        write(user, {".cursor/mcp.json": '{"mcpServers": {"freshdex": {"url": "http://localhost/mcp"}}}'})
    )
    assert "over HTTP" in run("install").stdout
    assert snapshot(user) == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"a": 1\n"b": 2}', "line 3"),
        ("[]", "top level"),
        ('{"mcpServers": []}', "mcpServers"),
        ("[" * 99999, "JSON"),
    ],
    ids=range(4),
)
def test_a_broken_file_is_named_and_untouched_and_stops_no_other_agent(user, text, cause):
    write(user, {".cursor/mcp.json": text, ".gemini/settings.json": ""})
    done = run("install", code=2)
    assert str(user / ".cursor/mcp.json") in done.stderr and cause in done.stderr
    assert (user / ".cursor/mcp.json").read_text("utf-8") == text
    assert "Gemini CLI: added" in done.stdout


@needs_links
@needs_modes
def test_a_linked_file_stays_linked_and_keeps_its_mode(user):
    real = write(user, {"dotfiles/claude.json": "{}"}) / "dotfiles/claude.json"
    real.chmod(0o640)
    (user / ".claude.json").symlink_to(real)
    assert do("install") == 0
    assert (user / ".claude.json").is_symlink() and "freshdex" in real.read_text("utf-8")
    assert real.stat().st_mode & 0o777 == 0o640 and os.listdir(real.parent) == ["claude.json"]


def test_json_edits_keep_every_comment_and_value():
    rng = random.Random(3)

    def gap():
        return rng.choice(["", " ", "\n  ", " // note\n", "/* note */"])

    def obj(members):
        rng.shuffle(members)
        inner = ",".join(f'{gap()}"{key}": {value}{gap()}' for key, value in members)
        return f"{{{inner}{',' * (bool(members) and rng.random() < 0.3)}{gap()}}}"

    for _ in range(2000):
        others = [(key, rng.choice(["1", '"},//"', "[{}]"])) for key in "ab"[: rng.randrange(3)]]
        ours = [("us", "2")] * rng.randrange(2)
        text = gap() + obj([*others, ("servers", obj(others + ours))])
        rest = {key: json.loads(value) for key, value in others}
        added = jsonc.put(text, ("servers", "us"), {"x": [1]})
        assert jsonc.loads(added) == rest | {"servers": rest | {"us": {"x": [1]}}}
        for before in (text, added):
            removed = jsonc.remove(before, ("servers", "us"))
            assert {"servers": {}} | jsonc.loads(removed) == rest | {"servers": rest}, before
            assert removed.count("note") == added.count("note") == text.count("note"), before


@pytest.mark.parametrize(
    "text",
    ["", "a = 1", "a = 1\n\n\n", "# only\n", "[servers]\nb = {c = 1}\n", "servers.b.c = 1\n", "servers = {b = 1}\n"],
)
def test_toml_edits_can_be_undone(text):
    added = toml.put(text, ("servers", "us"), {"x": [1], "env": {"A": "b"}})
    assert tomllib.loads(added)["servers"]["us"] == {"x": [1], "env": {"A": "b"}}
    removed = toml.remove(added, ("servers", "us"))
    assert removed.replace(" ", "") == text.replace(" ", "")


def test_removing_a_toml_table_keeps_the_comment_above_the_next():
    text = '[a]\nx = 1\n\n[servers.us]\nargs = [\n  "mcp",\n]\n\n[servers.us.env]\nA = "b"\n\n# About b\n[b]\ny = 2\n'
    assert toml.remove(text, ("servers", "us")) == "[a]\nx = 1\n\n# About b\n[b]\ny = 2\n"
