"""The settings of a user and of a repository, with their defaults."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

REPO_SETTINGS = ".freshdex.toml"
SECRETS = ("api_key", "hints_api_key", "token", "read_token")  # and the store's URL, which may hold a password


def _without_secrets(section: Any) -> str:
    shown = (f"{name}={value!r}" for name, value in section._asdict().items() if name not in SECRETS)
    return f"{type(section).__name__}({', '.join(shown)})"


# The sections are tuples because every command defines them, and dataclasses would take 3 ms longer.


class IndexSettings(NamedTuple):
    """Which files are read, and how they are parsed."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    max_file_bytes: int = 10 << 20
    parse_seconds: float = 5.0
    workers: int = 0  # 0: one for each core, up to eight
    batch_chunks: int = 4000
    languages: tuple[tuple[str, str], ...] = ()  # a glob, and the language of the files that it matches


class EmbeddingSettings(NamedTuple):
    """The model that makes vectors."""

    provider: Literal["local", "openai", "voyage", "ollama", "none"] = "local"
    model: str = ""  # empty or 0, here and below: the provider's default
    base_url: str = ""
    api_key: str = ""
    dimensions: int = 0
    batch_size: int = 0
    concurrency: int = 0
    query_prefix: str = ""
    document_prefix: str = ""
    pooling: Literal["auto", "mean", "cls", "max", "lasttoken"] = "auto"

    def __repr__(self) -> str:
        return _without_secrets(self)


class RerankSettings(NamedTuple):
    """The model, if any, that reorders the best results."""

    provider: Literal["none", "local", "voyage", "cohere", "tei"] = "none"
    model: str = ""
    base_url: str = ""
    api_key: str = ""
    timeout_seconds: float = 5.0

    def __repr__(self) -> str:
        return _without_secrets(self)


class SummarySettings(NamedTuple):
    """The chat model, if any, that describes each file."""

    model: str = ""  # empty: no summaries
    base_url: str = ""
    api_key: str = ""
    concurrency: int = 4

    def __repr__(self) -> str:
        return _without_secrets(self)


class SearchSettings(NamedTuple):
    """The chat model, if any, that writes hints for a query that came without them."""

    hints_model: str = ""  # empty: none are written
    hints_base_url: str = ""
    hints_api_key: str = ""

    def __repr__(self) -> str:
        return _without_secrets(self)


class ServiceSettings(NamedTuple):
    """Where the service listens or is found, and how long it keeps things."""

    socket: str = ""
    host: str = ""
    port: int = 0  # 0: no TCP, unless a host is given
    allowed_hosts: tuple[str, ...] = ()
    url: str = ""
    token: str = ""
    read_token: str = ""
    watcher: Literal["auto", "portable"] = "auto"
    idle_seconds: float = 1800.0  # 0: never exit
    unload_seconds: float = 600.0
    fetch_seconds: float = 300.0
    role: Literal["all", "worker", "search"] = "all"

    def __repr__(self) -> str:
        return _without_secrets(self)


class StoreSettings(NamedTuple):
    """The PostgreSQL database, if any, that holds the indexes."""

    url: str = ""

    def __repr__(self) -> str:
        return "StoreSettings()"


@dataclass(frozen=True)
class Settings:
    """All that a user may set; docs/settings.md explains each key."""

    index: IndexSettings = IndexSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    rerank: RerankSettings = RerankSettings()
    summaries: SummarySettings = SummarySettings()
    service: ServiceSettings = ServiceSettings()
    store: StoreSettings = StoreSettings()
    search: SearchSettings = SearchSettings()


class RepoSettings(NamedTuple):
    """What a repository may say about itself: which files to leave out, their languages, and that they stay here."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    allow_remote: bool = True
    languages: tuple[tuple[str, str], ...] = ()
    warnings: tuple[str, ...] = ()
