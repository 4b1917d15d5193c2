"""Which of a repository's files an import names, judged by their paths and by manifests such as go.mod."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache

from freshdex.languages import LANGUAGES, has_grammar, language_of, lookup

# From an importer's path, its language and an `Import.module` to the files that the import names.
Resolver = Callable[[str, str, str], list[str]]

_MANIFEST = re.compile("|".join({rules.manifests.pattern for rules in LANGUAGES.values() if rules.manifests}))


def is_manifest(path: str) -> bool:
    """Whether the file's text can change what an import names."""
    return bool(_MANIFEST.search(path))


def resolver(paths: Iterable[str], manifests: Mapping[str, str] | None = None) -> Resolver:
    """`manifests` holds their texts by path."""
    all_paths = set(paths)
    by_family = defaultdict(list)
    for path in sorted(all_paths):
        by_family[family_of(language_of(path))].append(path)

    @cache
    def files_of(family: str) -> lookup.Files:
        rules = LANGUAGES[family]
        sources = [path for path in by_family[family] if not path.endswith(rules.never_imported)]
        own = {
            path: text for path, text in (manifests or {}).items() if rules.manifests and rules.manifests.search(path)
        }
        return lookup.Files(all_paths, sources, rules.folder_stems, lambda path: has_grammar(language_of(path)), own)

    @lru_cache(maxsize=1 << 16)
    def resolve_from(start: str, family: str, module: str) -> list[str]:
        return LANGUAGES[family].resolve_import(files_of(family), start, module)

    def resolve(importer: str, language: str, module: str) -> list[str]:
        family = family_of(language)
        from_module = LANGUAGES[family].imports_start_at_module
        start = files_of(family).module_path(importer) if from_module else posixpath.dirname(importer)
        return [path for path in resolve_from(start, family, module) if path != importer]

    return resolve


def family_of(language: str) -> str:
    return LANGUAGES[language].family or language
