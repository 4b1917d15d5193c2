"""The one place where a file's text is handed to a model, or cleared for a database on another machine."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from threading import Event
from typing import NamedTuple, Self

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import REPO_SETTINGS, IndexSettings, RepoSettings
from freshdex.models.base import Embedder, OnVectors, Reranker, Vector
from freshdex.models.summaries import Summarizer
from freshdex.workspace import paths
from freshdex.workspace.policy import Policy


class FileText(NamedTuple):
    path: str  # of the file that it comes from
    text: str


class Refused(FreshdexError):
    def __init__(self) -> None:
        super().__init__("forbidden", "Some of these files must stay on this machine, as their .freshdex.toml says.")


class Gate:
    """A file passes only if nothing refused it when it was indexed, and nothing on the disk refuses it now."""

    def __init__(self, root: Path | None, outdated: Callable[[str], bool] = lambda path: False) -> None:
        """With no `root`, there is no disk to ask. `outdated` tells if a file's stored text is known to be old."""
        self._root, self._outdated = root, outdated
        policy = self._current_policy()
        self._settings_by_folder = policy.settings_by_folder if policy else {"": RepoSettings(allow_remote=False)}
        self._reconciled = False  # until then, the store may hold text from under a refusal that is gone

    @classmethod
    def of_commit(cls, allow_remote: bool) -> Self:
        """For a team's repository, which is refused or allowed as a whole."""
        gate = cls(None)
        gate.replace_settings({""}, {"": RepoSettings(allow_remote=allow_remote)})
        return gate

    @property
    def local_only_folders(self) -> tuple[str, ...]:
        """The outermost folders whose files must stay here. "" is the root."""
        folders = [folder for folder, settings in self._settings_by_folder.items() if not settings.allow_remote]
        return tuple(sorted(paths.outermost(folders)))

    @property
    def refuses_all(self) -> bool:
        return not self._settings_by_folder[""].allow_remote

    def refuses_any(self) -> bool:
        """Whether any folder refuses, as it was indexed or as the disk says now."""
        if self._root and not ((policy := self._current_policy()) and policy.allows_remote(REPO_SETTINGS)):
            return True
        return bool(self.local_only_folders)

    @property
    def warnings(self) -> list[str]:
        return [warning for settings in self._settings_by_folder.values() for warning in settings.warnings][:5]

    def add_refusals(self, by_folder: Mapping[str, RepoSettings]) -> None:
        """Before files are stored: a refusal counts from the moment that it is seen."""
        self._settings_by_folder = self._settings_by_folder | {
            folder: settings for folder, settings in by_folder.items() if not settings.allow_remote
        }

    def replace_settings(self, reconciled: Collection[str], by_folder: Mapping[str, RepoSettings]) -> None:
        """After files are stored: a refusal ends only once the text that it covered has been replaced."""
        kept = {
            folder: settings
            for folder, settings in self._settings_by_folder.items()
            if not paths.covers(reconciled, folder)
        }
        self._settings_by_folder, self._reconciled = dict(by_folder) | kept, True

    def embed(self, embedder: Embedder, inputs: Sequence[FileText], on_vectors: OnVectors, stop: Event) -> None:
        """As `Embedder.embed`. `on_vectors` is not called for an input that is held back."""
        files = {path for path, _ in inputs}
        allowed = self._allowed(files) if embedder.remote else files
        sent_positions = [position for position, (path, _) in enumerate(inputs) if path in allowed]

        def report(positions: list[int], vectors: "list[Vector | None]") -> None:
            on_vectors([sent_positions[position] for position in positions], vectors)

        embedder.embed([inputs[position].text for position in sent_positions], report, stop)

    def summarize(self, summarizer: Summarizer, file: FileText, language: str, stop: Event) -> str | None:
        """None if the file is held back."""
        return summarizer.summarize(file.text, language, stop) if self._allowed({file.path}) else None

    def check(self, files: Iterable[str]) -> None:
        """Raises if any of these files, just read from the disk, must stay here."""
        policy = self._current_policy()
        if policy is None or not all(map(policy.allows_remote, files)):
            raise Refused

    def _allowed(self, files: set[str]) -> set[str]:
        """Those of the files that may leave this machine."""
        refusing = set(self.local_only_folders) if self._reconciled else {""}
        files = {path for path in files if not (paths.covers(refusing, path) or self._outdated(path))}
        if self._root is None or not files:
            return files

        if (policy := self._current_policy()) is None:
            return set()
        # A file that is gone may have taken its refusal with it.
        present = (path for path in files if os.path.lexists(self._root / path))
        return {path for path in present if policy.allows_remote(path) and policy.wanted(path)}

    def _current_policy(self) -> Policy | None:
        try:
            return Policy(self._root, IndexSettings()) if self._root else None
        except FreshdexError:
            return None  # the broken file may be trying to refuse


def rerank(reranker: Reranker, query: str, texts: Sequence[tuple[Gate, FileText]]) -> list[float]:
    """As `Reranker.rerank`, for texts from any repositories. Sends all or, raising Refused, none."""
    gates = {gate for gate, _ in texts} if reranker.remote else set()
    for gate in gates:
        files = {file.path for owner, file in texts if owner is gate}
        if gate._allowed(files) != files:
            raise Refused
    return reranker.rerank(query, [file.text for _, file in texts])
