"""install and uninstall: one entry in each coding agent's settings, with all else left as it was."""

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from freshdex.cli import instructions, jsonc, output, toml, variables
from freshdex.core.errors import FreshdexError
from freshdex.core.system import user_config_dir, write_atomically
from freshdex.render.view import safe
from freshdex.workspace.decoding import SettingsText, decode_settings

NAME = "freshdex"
_MAX_BYTES = 64 << 20  # Claude Code keeps its history in its settings


class Agent(NamedTuple):
    title: str
    file: Path
    folder: Path  # exists once the agent has been used
    table: str = "mcpServers"
    needs_type: bool = False  # its entries name their transport
    passes_variables: Literal["all", "listed", "no secrets"] = "all"  # from its environment to a server
    instructions: tuple[Path, ...] = ()  # it reads the first of these that is not empty, in every project


def agents() -> dict[str, Agent]:
    home = Path.home()
    claude = os.environ.get("CLAUDE_CONFIG_DIR")
    codex = Path(os.environ.get("CODEX_HOME") or home / ".codex")
    gemini = Path(os.environ.get("GEMINI_CLI_HOME") or home, ".gemini")
    vscode = user_config_dir() / "Code"
    return {
        "claude": Agent(
            "Claude Code",
            Path(claude or home) / ".claude.json",
            Path(claude or home / ".claude"),
            needs_type=True,
            instructions=(Path(claude or home / ".claude", "CLAUDE.md"),),
        ),
        "cursor": Agent("Cursor", home / ".cursor/mcp.json", home / ".cursor"),
        "vscode": Agent("VS Code", vscode / "User/mcp.json", vscode, "servers", needs_type=True),
        "codex": Agent(
            "Codex",
            codex / "config.toml",
            codex,
            "mcp_servers",
            passes_variables="listed",
            instructions=(codex / "AGENTS.override.md", codex / "AGENTS.md"),
        ),
        "gemini": Agent(
            "Gemini CLI",
            gemini / "settings.json",
            gemini,
            passes_variables="no secrets",
            instructions=(gemini / "GEMINI.md",),
        ),
    }


def run(args: Namespace) -> int:
    known = agents()
    if unknown := [name for name in args.agents if name.lower() not in known]:
        message = f"Unknown agent {unknown[0]!r}. Choose from {', '.join(known)}, or use `freshdex install --print`."
        raise FreshdexError("bad_request", message)

    selected = [known[name] for name in dict.fromkeys(map(str.lower, args.agents))]
    installing = args.command == "install"
    if installing and args.print:
        for agent in selected or [known["cursor"]]:  # Cursor's is the shape that most clients read
            output.lines([_with_entry(agent, "", _new_entry(agent)).rstrip()])
        return 0

    selected = selected or [agent for agent in known.values() if agent.folder.exists() or agent.file.exists()]
    if not selected:
        output.say(f"No coding agent was found. Name one ({', '.join(known)}), or use `freshdex install --print`.")
        return 1 if installing else 0

    exit_code = 0
    for agent in selected:
        try:
            outcome = _apply(agent, _new_entry(agent) if installing else None, args.dry_run)
            output.lines([safe(f"{agent.title}: {outcome} {agent.file}")])
            if not (installing and args.no_instructions):
                output.lines(safe(f"{agent.title}: {line}") for line in _instruct(agent, installing, args.dry_run))
        except FreshdexError as error:  # one agent's broken file need not stop the others
            output.say(f"freshdex: {agent.title}: {error.message}")
            exit_code = 2
    return exit_code


def installed(agent: Agent) -> dict[str, Any] | None:
    """The agent's entry for freshdex."""
    return _current_entry(agent, _read(agent.file).text)


def _new_entry(agent: Agent) -> dict[str, Any]:
    # The path is absolute, as an editor started from a desktop has neither the shell's PATH nor its variables.
    script = os.path.abspath(sys.argv[0])
    entry: dict[str, Any] = {"type": "stdio"} if agent.needs_type else {}
    if Path(script).stem == NAME and (executable := shutil.which(script)):
        entry |= {"command": executable, "args": ["mcp"]}
    else:
        entry |= {"command": sys.executable, "args": ["-P", "-m", NAME, "mcp"]}

    if home := os.environ.get("FRESHDEX_HOME"):
        entry["env"] = {"FRESHDEX_HOME": str(Path(home).expanduser().absolute())}
    if agent.passes_variables == "listed":
        entry["env_vars"] = variables.names()
    elif agent.passes_variables == "no secrets":
        entry["env"] = entry.get("env", {}) | variables.references()
    return entry


def _apply(agent: Agent, entry: dict[str, Any] | None, dry_run: bool) -> str:
    """Adds or updates the entry, or removes it if it is None. Returns the outcome, such as "added to"."""
    saved = _read(agent.file)
    current = _current_entry(agent, saved.text)
    if entry is None and current is None:
        return "not in"
    if entry and current and current.keys() & {"url", "httpUrl"}:
        return "already set up over HTTP in"
    if (text := _with_entry(agent, saved.text, entry)) == saved.text:
        return "already in"

    outcome = "removed from" if entry is None else "updated in" if current else "added to"
    if dry_run:
        return f"would be {outcome}"
    _write(agent.file, saved.encode(text))
    return outcome


def _instruct(agent: Agent, installing: bool, dry_run: bool) -> Iterator[str]:
    """Adds our lines to its instructions, or takes them out. Yields what was done."""
    files = agent.instructions
    if installing:
        files = (*(file for file in files if _read(file).text.strip()), *files[-1:])[:1]
    for file in files:
        saved = _read(file)
        text = (instructions.add if installing else instructions.remove)(saved.text, file)
        if text == saved.text:
            continue
        if not dry_run and (text or file.is_symlink()):
            _write(file, saved.encode(text))
        elif not dry_run:
            file.unlink()
        done = f"{'would be ' if dry_run else ''}{'written to' if installing else 'taken out of'}"
        yield f"a few lines on when to use which tool {done} {file}"


def _current_entry(agent: Agent, text: str) -> dict[str, Any] | None:
    is_toml = agent.file.suffix == ".toml"
    try:
        settings = (toml if is_toml else jsonc).loads(text)
    except (ValueError, RecursionError) as error:
        message = f"{agent.file} is not valid {'TOML' if is_toml else 'JSON'}: {error}. Correct it and try again."
        raise FreshdexError("bad_settings", message) from error

    # Steps down from the top level to our entry. Each level on the way must be a table.
    for label, key in (("its top level", agent.table), (agent.table, NAME), (f"{agent.table}.{NAME}", None)):
        if not isinstance(settings, dict):
            message = f"In {agent.file}, {label} must be {'a table' if is_toml else 'an object'}."
            raise FreshdexError("bad_settings", f"{message} Correct it and try again.")
        if key and (settings := settings.get(key)) is None:
            return None
    return dict(settings)


def _with_entry(agent: Agent, text: str, entry: dict[str, Any] | None) -> str:
    """The text without our entry, or with it. Keys that the user added to the entry stay."""
    current, path = _current_entry(agent, text), (agent.table, NAME)
    put, remove = (toml.put, toml.remove) if agent.file.suffix == ".toml" else (jsonc.put, jsonc.remove)
    if entry is None:
        return remove(text, path)
    if current is None:
        return put(text, path, entry)

    for key, value in entry.items():
        old_value = current.get(key)
        if key == "env" and isinstance(old_value, dict):
            for name, wanted in value.items():
                # A value that the user gave is not replaced by a reference.
                if name not in old_value or (name == "FRESHDEX_HOME" and old_value[name] != wanted):
                    text = put(text, (*path, key, name), wanted)
        elif key == "env_vars" and isinstance(old_value, list):
            listed_names = [item.get("name") if isinstance(item, dict) else item for item in old_value]
            if missing := [name for name in value if name not in listed_names]:
                text = toml.extend(text, (*path, key), missing)
        elif old_value != value:
            text = put(text, (*path, key), value)
    return text


def _read(path: Path) -> SettingsText:
    try:
        if path.exists() and (not path.is_file() or path.stat().st_size > _MAX_BYTES):
            raise FreshdexError("bad_settings", f"{path} must be a file of at most {_MAX_BYTES >> 20} MiB.")
        return decode_settings(path.read_bytes() if path.exists() else b"")
    except (OSError, UnicodeError) as error:
        raise FreshdexError("bad_settings", f"Cannot read {path}: {error}.") from error


def _write(path: Path, data: bytes) -> None:
    """Atomically, so that an agent that is running never reads half a file. A link stays a link."""
    path = path.resolve()
    try:
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError("it is read-only")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data, path.stat().st_mode if path.exists() else 0o600)
    except OSError as error:
        message = f"Cannot write {path}: {error.strerror or error}. `freshdex install --print` shows the entry."
        raise FreshdexError("storage", message) from error
