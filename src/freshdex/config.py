"""Settings, and the folders that hold state."""

from __future__ import annotations

import json
import math
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from freshdex.model import FreshdexError

REPO_SETTINGS = ".freshdex.toml"
MAX_SETTINGS_BYTES = 1 << 20
_PASTED = {"\u00a0": "no-break space", "\u201c": "curly quote", "\u2018": "curly quote"}
# Unrestricted, chardet misreads short cp1252 files. Without "ascii", it scores every plain file statistically.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
ENCODINGS = (*_UNICODE, "cp1252", "cp1251", "cp932", "gb18030", "cp949")
# A line of plain ASCII says nothing about the encoding, unless it declares one. Many such lines would outvote a
# Russian comment; with none, a French "à" passes for a Russian word.
_PLAIN_LINE = rb"(?m)^(?!#.*coding|<\?xml)[\t\r -~]*+\n(?!\0)"


def _one_of(*choices: str) -> str:
    return field(default=choices[0], metadata={"choices": choices})


def _secret() -> str:
    return field(default="", repr=False)


@dataclass(frozen=True)
class IndexSettings:
    """Which files are read, and how they are parsed."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    max_file_bytes: int = 10 << 20
    parse_seconds: float = 5.0
    workers: int = 0  # 0: one for each core, up to eight
    batch_chunks: int = 4000


@dataclass(frozen=True)
class EmbeddingSettings:
    """The model that makes vectors."""

    provider: str = _one_of("local", "openai", "voyage", "ollama", "none")
    model: str = ""  # empty or 0, here and below: the provider's default
    base_url: str = ""
    api_key: str = _secret()
    dimensions: int = 0
    batch_size: int = 0
    concurrency: int = 0
    query_prefix: str = ""
    document_prefix: str = ""
    pooling: str = _one_of("auto", "mean", "cls", "max", "lasttoken")


@dataclass(frozen=True)
class RerankSettings:
    """The model, if any, that puts the best results in order again."""

    provider: str = _one_of("none", "local", "voyage", "cohere", "tei")
    model: str = ""
    base_url: str = ""
    api_key: str = _secret()
    timeout_seconds: float = 5.0


@dataclass(frozen=True)
class SummarySettings:
    """The chat model, if any, that describes each file."""

    model: str = ""  # empty: no summaries
    base_url: str = ""
    api_key: str = _secret()
    concurrency: int = 4


@dataclass(frozen=True)
class ServiceSettings:
    """Where the service listens or is found, and how long it keeps things."""

    socket: str = ""
    host: str = ""
    port: int = 0  # 0: no TCP, unless a host is given
    allowed_hosts: tuple[str, ...] = ()
    url: str = ""
    token: str = _secret()
    read_token: str = _secret()
    watcher: str = _one_of("auto", "portable")
    idle_seconds: float = 1800.0  # 0: never exit
    unload_seconds: float = 600.0
    fetch_seconds: float = 300.0
    role: str = _one_of("all", "worker", "search")


@dataclass(frozen=True)
class StoreSettings:
    """The PostgreSQL database, if any, that holds the indexes."""

    url: str = _secret()


@dataclass(frozen=True)
class Settings:
    """All that a user may set; docs/settings.md explains each key."""

    index: IndexSettings = IndexSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    rerank: RerankSettings = RerankSettings()
    summaries: SummarySettings = SummarySettings()
    service: ServiceSettings = ServiceSettings()
    store: StoreSettings = StoreSettings()


@dataclass(frozen=True)
class RepoSettings:
    """What a repository may say about itself: which files to leave out, and that its code stays here."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    allow_remote: bool = True
    warnings: tuple[str, ...] = ()


def state_dir() -> Path:
    """Indexes, vectors, the repository list and the log. Made on demand, for its owner alone."""
    folder = _home() or _usual_dir("XDG_DATA_HOME", ".local/share")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077 and os.name == "posix":
            folder.chmod(0o700)
    except OSError as error:
        message = f"Cannot use {folder}: {error.strerror}. Set FRESHDEX_HOME to a folder of your own."
        raise FreshdexError("storage", message) from error
    return folder


def config_path() -> Path:
    return (_home() or _usual_dir("XDG_CONFIG_HOME", ".config")) / "config.toml"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_blas_threads() -> None:
    """For our own processes, before NumPy loads. Its threads spin as they start, and we give them no work."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def overrides(environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The FRESHDEX_SECTION__KEY variables, as {"section.key": value}."""
    return {
        name.removeprefix("FRESHDEX_").lower().replace("__", ".", 1): value
        for name, value in environ.items()
        if name.startswith("FRESHDEX_") and "__" in name
    }


def load(flags: Mapping[str, Any] | None = None) -> Settings:
    """The user's settings. `flags` are {"section.key": value}, and win over variables, which win over the file."""
    settings, path = Settings(), config_path()
    for source, values in (
        (str(path), _read_toml(path)),
        ("the FRESHDEX_ variables", overrides()),
        ("the flags", flags or {}),
    ):
        for name, value in values.items():
            section, _, key = name.partition(".")
            if name not in known_keys():
                raise FreshdexError("bad_settings", f"Unknown setting {name!r} in {source}. {_nearest(name)}")
            checked = _convert(known_keys()[name], value, f"{name} in {source}")
            changed = replace(getattr(settings, section), **{key: checked})
            settings = replace(settings, **{section: changed})
    return settings


def load_repo(root: Path) -> RepoSettings:
    path = root / REPO_SETTINGS
    if path.is_symlink():
        return RepoSettings(allow_remote=False, warnings=(f"{REPO_SETTINGS} is a link, which is not followed.",))
    allowed = {each.name: each for each in fields(RepoSettings) if each.name != "warnings"}
    found: dict[str, Any] = {}
    warnings: list[str] = []
    allow_remote = True
    for name, value in _read_toml(path).items():
        key = name.removeprefix("index.")
        if key == "allow_remote":
            allow_remote &= _convert(allowed[key], value, f"{name} in {path}")
        elif key in allowed:
            found[key] = _convert(allowed[key], value, f"{name} in {path}")
        elif _resembles_allow_remote(name, value):
            allow_remote = False
            warnings.insert(0, f"{REPO_SETTINGS}: {name!r} is taken to mean allow_remote = false. Spell it so.")
        else:
            warnings.append(f"{REPO_SETTINGS}: {name!r} is ignored. A repository may set: {', '.join(allowed)}.")
    return RepoSettings(**found, allow_remote=allow_remote, warnings=tuple(warnings[:5]))


def _resembles_allow_remote(name: str, value: Any) -> bool:
    """A refusal that is misspelt, or in another table, must not send the code."""
    from difflib import get_close_matches

    if isinstance(value, dict) and any(_resembles_allow_remote(key, inner) for key, inner in value.items()):
        return True
    letters = re.sub("[^a-z]", "", name.lower().rpartition(".")[2])
    return "remote" in name.lower() or bool(get_close_matches(letters, ["allowremote"], cutoff=0.75))


def known_keys() -> dict[str, Field[Any]]:
    return {f"{part.name}.{each.name}": each for part in fields(Settings) for each in fields(part.default)}  # type: ignore[arg-type]


def encoding_of(data: bytes) -> str:
    """Certain for ASCII and the forms of Unicode, whose names begin with "utf", and a guess for the rest."""
    import chardet

    telling, plain = re.sub(_PLAIN_LINE, b"", data), b"".join(re.findall(_PLAIN_LINE, data[:500]))
    sample = telling and telling + plain[:100]
    found = chardet.detect(sample, include_encodings=ENCODINGS, max_bytes=len(sample) + 1, prefer_superset=True)
    return (found["encoding"] or "utf-8").lower()


def decode(data: bytes, encoding: str = "") -> str | None:
    """A file's text with LF line ends, or None if it is binary."""
    text = data.decode(encoding or encoding_of(data), errors="replace").removeprefix("\ufeff")
    # Binary is what git says it is. To chardet, a file that begins with "BM25" is a bitmap, and some dumps are text.
    return None if "\0" in text[:8000] else _with_lf(text)


def _with_lf(text: str) -> str:
    # A lone CR ends a line only where nothing else does, so that line numbers agree with git's.
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def _home() -> Path | None:
    home = os.environ.get("FRESHDEX_HOME")
    return Path(home).expanduser().absolute() if home else None


def _usual_dir(variable: str, below_home: str) -> Path:
    # Importing platformdirs would be a tenth of a warm command.
    if sys.platform == "win32":
        variable, below_home = "LOCALAPPDATA", "AppData/Local"
    elif sys.platform == "darwin":
        below_home = "Library/Application Support"
    chosen = os.environ.get(variable, "")
    return Path(chosen if os.path.isabs(chosen) else Path.home() / below_home, "freshdex")


def _read_toml(path: Path) -> dict[str, Any]:
    """A settings file as {"section.key": value}, with keys in lower case."""
    try:
        if not path.is_file():
            return {}
        with path.open("rb") as file:
            data = file.read(MAX_SETTINGS_BYTES + 1)
    except OSError as error:
        raise FreshdexError("bad_settings", f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_SETTINGS_BYTES:
        raise FreshdexError("bad_settings", f"{path} must be a text file of at most 1 MiB.")
    import tomllib

    # TOML is Unicode, and loading chardet would double the time of every command.
    text = _with_lf(data.decode(json.detect_encoding(data), errors="replace"))
    try:
        tables = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        pasted = next((mark for mark in _PASTED if mark in text), None)
        cure = f"It holds a {_PASTED[pasted]}; type a plain one." if pasted else "Correct it and try again."
        raise FreshdexError("bad_settings", f"{path} is not valid TOML: {error}. {cure}") from error
    flat: dict[str, Any] = {}
    for name, value in tables.items():
        flat |= {f"{name}.{key}": item for key, item in value.items()} if isinstance(value, dict) else {name: value}
    for name, value in flat.items():
        if "\ufffd" in str(value):
            raise FreshdexError("bad_settings", f"{name} in {path} is in a legacy encoding. Save the file as UTF-8.")
    return {name.lower(): value for name, value in flat.items()}


def _convert(spec: Field[Any], value: Any, label: str) -> Any:
    """`value` as the type of the field's default. Text is accepted for every type, as variables give nothing else."""
    default = spec.default
    result: Any
    if isinstance(default, bool):
        wanted, result = "true or false", {"true": True, "false": False}.get(str(value).lower())
    elif isinstance(default, int | float):
        zero_ok = not default or spec.name == "idle_seconds"
        wanted = f"a {'whole ' * isinstance(default, int)}number{', 0 or more' if zero_ok else ' above 0'}"
        try:
            result = type(default)(str(value))
        except ValueError:
            result = -1
        result = result if 0 < result < math.inf or (zero_ok and result == 0) else None
    elif isinstance(default, tuple):
        wanted, items = "a list of strings", _split(value) if isinstance(value, str) else value
        if spec.name == "allowed_hosts" and isinstance(value, str) and isinstance(items, list):
            items = [host for item in items for host in str(item).split()]  # no host's name holds a space
        result = tuple(items) if isinstance(items, list) and all(isinstance(i, str) for i in items) else None
    elif choices := spec.metadata.get("choices"):
        wanted, result = f"one of: {', '.join(choices)}", next((c for c in choices if c == str(value).lower()), None)
    else:
        wanted, result = "a string", value if isinstance(value, str) else None
    if result is None:
        raise FreshdexError("bad_settings", f"{label} must be {wanted}.")
    return result


def _split(text: str) -> Any:
    """A list given as text: a JSON or TOML array, or items between commas or line ends. Braces protect a comma."""
    if not re.match(r"""\s*\[\s*(["']|\]\s*$)""", text):
        items = (item.strip() for item in re.findall(r"(?:\\.|\{[^{}]*\}|[^,\r\n])+", text))
        return [item for item in items if item]
    import tomllib

    try:
        return (
            json.loads(text) if "'" not in text.partition('"')[0] else tomllib.loads(f"list = {text.strip()}")["list"]
        )
    except (ValueError, RecursionError):
        return None


def _nearest(name: str) -> str:
    from difflib import get_close_matches

    near = get_close_matches(name, known_keys(), n=1)
    return f"Did you mean {near[0]!r}?" if near else "Remove it; docs/settings.md lists the settings."
