"""The files of installed packages, as a source that `symbol`, `grep` and `search` read like any other."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple

from freshdex.core.records import FileRecord
from freshdex.core.results import Hit
from freshdex.queries.source import Source
from freshdex.workspace.packages.package import Package

_KEY = re.compile(r"\b\d{20}/")


class PackageFile(NamedTuple):
    repo: str  # that depends on it
    package: Package
    path: str  # from the package's folder
    digest: bytes

    @property
    def stored_path(self) -> str:
        """All projects share one store. A file that was patched in one of them has another path there."""
        package = self.package
        key = blake2b(ascii((package.name, package.version, self.digest)).encode(), digest_size=8).digest()
        # A qualified name, such as `mux.NewRouter`, is looked for along the path.
        module = f"{package.modules[0]}/" if package.listed is None else ""
        return f"{int.from_bytes(key):020}/{module}{self.path}"


@dataclass
class PackageSource(Source):
    chosen: Mapping[str, PackageFile] = field(default_factory=dict)  # by their stored paths

    @cached_property
    def wanted(self) -> Callable[[FileRecord], bool]:
        return lambda record: record.path in self.chosen

    @cached_property
    def files(self) -> list[FileRecord]:
        records = self.snapshot.records_at(list(self.chosen))
        return [records[path] for path in self.chosen if path in records]

    @cached_property
    def file_ids(self) -> list[int] | None:
        return [record.id for record in self.files]

    def among(self, files: Iterable[int]) -> list[FileRecord]:
        ids = set(files)
        return [record for record in self.files if record.id in ids]

    def hit(
        self, record: FileRecord, start: int, end: int, symbol: str | None, text: str, score: float = 1.0, **fields: Any
    ) -> Hit:
        repo, package, path, _ = self.chosen[record.path]
        hit = super().hit(record, start, end, symbol, text, score, **fields)
        return replace(
            hit, repo=repo, root=str(package.folder), path=path, package=package.name, version=package.version
        )


def without_keys(note: str) -> str:
    """With each stored path in it as a reader would know it."""
    return _KEY.sub("", note)
