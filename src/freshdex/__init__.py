"""Code search by meaning, name or pattern. The names in `__all__` are public; every module is private."""

from importlib import import_module

__version__ = "0.2.0"
__all__ = ["AsyncClient", "Client", "FileInfo", "FreshdexError", "Hit", "Index", "Results", "Status"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from freshdex.client import AsyncClient, Client
    from freshdex.core.errors import FreshdexError
    from freshdex.core.results import FileInfo, Hit, Results, Status
    from freshdex.engine.index import Index


def __getattr__(name: str) -> object:
    # Lazy, so that a client never pays for loading the engine.
    if name not in __all__:
        raise AttributeError(f"module 'freshdex' has no attribute {name!r}")
    modules = {"Index": "engine.index", "Client": "client", "AsyncClient": "client", "FreshdexError": "core.errors"}
    return getattr(import_module(f"freshdex.{modules.get(name, 'core.results')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
