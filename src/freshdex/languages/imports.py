"""Which of a repository's files an import names, judged by paths alone."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, lru_cache

from freshdex.languages import LANGUAGES, has_grammar, language_of, lookup


def resolver(paths: Iterable[str]) -> Callable[[str, str, str], list[str]]:
    """A function from an importer's path, its language and an `Import.module` to the files that the import names."""
    all_paths = set(paths)
    by_family = defaultdict(list)
    for path in sorted(all_paths):
        by_family[_family(language_of(path))].append(path)

    @cache
    def files_of(family: str) -> lookup.Files:
        rules = LANGUAGES[family]
        sources = [path for path in by_family[family] if not path.endswith(rules.never_imported)]
        return lookup.Files(all_paths, sources, rules.folder_stems, lambda path: has_grammar(language_of(path)))

    @lru_cache(maxsize=1 << 16)
    def resolve_from(start: str, family: str, module: str) -> list[str]:
        return LANGUAGES[family].resolve_import(files_of(family), start, module)

    def resolve(importer: str, language: str, module: str) -> list[str]:
        family = _family(language)
        from_module = LANGUAGES[family].imports_start_at_module
        start = files_of(family).module_path(importer) if from_module else posixpath.dirname(importer)
        return [path for path in resolve_from(start, family, module) if path != importer]

    return resolve


def _family(language: str) -> str:
    return LANGUAGES[language].family or language
