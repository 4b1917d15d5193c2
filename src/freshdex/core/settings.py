"""The settings of a user and of a repository, with their defaults."""

from dataclasses import dataclass, field

REPO_SETTINGS = ".freshdex.toml"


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
    """The model, if any, that reorders the best results."""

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
