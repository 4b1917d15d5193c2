"""What the settings say about each file of a root: whether it is indexed, and whether it may leave this machine.

A .freshdex.toml covers every file below its folder. So those above the root count, and those inside it.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from freshdex.core import globs, system
from freshdex.core.errors import FreshdexError
from freshdex.core.settings import REPO_SETTINGS, IndexSettings, RepoSettings
from freshdex.core.spelling import real_path
from freshdex.workspace import config, paths


class _PathFilter(NamedTuple):
    """One set of include and exclude patterns."""

    source: str  # where they are set
    selects: Callable[[str], bool]  # takes a path below the root


class LanguageRule(NamedTuple):
    source: str
    matches: Callable[[str], bool]
    language: str  # as it is written


class _FolderRules(NamedTuple):
    """All that applies to the files of one folder."""

    filters: tuple[_PathFilter, ...] = ()
    allow_remote: bool = True
    nested: tuple[tuple[str, RepoSettings], ...] = ()  # the settings files below the root, by folder
    languages: tuple[LanguageRule, ...] = ()  # the last that matches decides


def settings_files_above(root: Path) -> list[Path]:
    """Where a settings file above the root would be. Our own clone of a URL is part of no folder of the user's."""
    if root.is_relative_to(real_path(system.state_dir())):
        return []
    return [folder / REPO_SETTINGS for folder in root.parents]


class Policy:
    """Reads each settings file once, so make one for each pass. Raises if the root's file is broken."""

    def __init__(self, root: Path, settings: IndexSettings) -> None:
        self._root = root
        root_settings = config.load_repo(root)
        filters = _path_filters("your settings", settings) + _path_filters(str(root / REPO_SETTINGS), root_settings)
        allow_remote, warnings = root_settings.allow_remote, root_settings.warnings
        languages = _language_rules(str(root / REPO_SETTINGS), root_settings)

        for file in filter(os.path.lexists, settings_files_above(root)):
            outer_settings, outer = _load_non_root(file, prefix=f"{paths.below(file.parent, root)}/")
            filters, languages = filters + outer.filters, outer.languages + languages
            allow_remote &= outer_settings.allow_remote
            warnings += outer_settings.warnings

        self._rules = {
            "": _FolderRules(filters, allow_remote, (), _language_rules("your settings", settings) + languages)
        }
        # By folder, the settings that cover a file which `wanted` has accepted. "" includes those above the root.
        self.settings_by_folder = {"": RepoSettings(allow_remote=allow_remote, warnings=warnings)}

    def wanted(self, path: str) -> bool:
        """Whether the file is to be indexed. If so, the settings that cover it are added to `found`."""
        rules = self._rules_of(path.rpartition("/")[0])
        for _, selects in rules.filters:
            if not selects(path):
                return False
        if rules.nested:
            self.settings_by_folder.update(rules.nested)
        return True

    def excluded_by(self, path: str) -> str | None:
        """Where the pattern that leaves this file out is set."""
        filters = self._rules_of(paths.parent(path)).filters
        return next((source for source, selects in filters if not selects(path)), None)

    def language_rule(self, path: str) -> LanguageRule | None:
        """The nearest settings file decides, and the user's own settings come last."""
        rules = self._rules_of(path.rpartition("/")[0]).languages
        return next((rule for rule in reversed(rules) if rule.matches(path)), None) if rules else None

    def allows_remote(self, path: str) -> bool:
        return self._rules_of(paths.parent(path)).allow_remote

    def _rules_of(self, folder: str) -> _FolderRules:
        if folder not in self._rules:
            for ancestor in reversed(list(paths.self_and_parents(folder))):
                if ancestor not in self._rules:
                    self._rules[ancestor] = self._rules_inside(ancestor, self._rules[paths.parent(ancestor)])
        return self._rules[folder]

    def _rules_inside(self, folder: str, outer: _FolderRules) -> _FolderRules:
        file = f"{self._root}/{folder}/{REPO_SETTINGS}"
        if not os.path.lexists(file):
            return outer

        settings, own = _load_non_root(Path(file), skip=len(folder) + 1)
        allow_remote, nested = outer.allow_remote and settings.allow_remote, (*outer.nested, (folder, settings))
        return _FolderRules(outer.filters + own.filters, allow_remote, nested, outer.languages + own.languages)


def _load_non_root(file: Path, *, prefix: str = "", skip: int = 0) -> tuple[RepoSettings, _FolderRules]:
    """A settings file that is not the root's. A broken one stops no search, but it may be trying to refuse."""
    try:
        settings = config.load_repo(file.parent)
        filters = _path_filters(str(file), settings, prefix, skip)
        languages = _language_rules(str(file), settings, prefix, skip)
    except FreshdexError as error:
        warning = f"{error} Until then, the files below it stay on this machine, and its patterns do not apply."
        return RepoSettings(allow_remote=False, warnings=(warning,)), _FolderRules()

    warnings = tuple(f"{file.parent}{os.sep}{warning}" for warning in settings.warnings)
    return settings._replace(warnings=warnings), _FolderRules(filters, languages=languages)


def _path_filters(
    source: str, settings: IndexSettings | RepoSettings, prefix: str = "", skip: int = 0
) -> tuple[_PathFilter, ...]:
    """A filter for these patterns, if there are any.

    Patterns are relative to their settings file. So a path gains `prefix` for a file above the root, and loses `skip`
    characters for one below it.
    """
    if not (settings.include or settings.exclude):
        return ()
    return (_PathFilter(source, _relative(globs.selector(settings.include, settings.exclude), prefix, skip)),)


def _language_rules(
    source: str, settings: IndexSettings | RepoSettings, prefix: str = "", skip: int = 0
) -> tuple[LanguageRule, ...]:
    return tuple(
        LanguageRule(source, _relative(globs.selector([glob], []), prefix, skip), language)
        for glob, language in settings.languages
    )


def _relative(selects: Callable[[str], bool], prefix: str, skip: int) -> Callable[[str], bool]:
    return lambda path: selects(prefix + path[skip:])
