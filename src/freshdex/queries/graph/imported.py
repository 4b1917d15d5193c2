"""Which libraries a project imports, and from which it takes a name. Only the project's own files are read."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from freshdex.languages import LANGUAGES, marks
from freshdex.languages.imports import family_of
from freshdex.languages.names import bare_name, split_name
from freshdex.languages.reading import expressions
from freshdex.queries.graph.file import File
from freshdex.queries.graph.project import Project

FAMILIES = ("python", "javascript", "go", "rust")  # whose installed packages can be found
_MAX_FILES = 50
_NODE_BUILT_IN = re.compile(
    r"node:|(?:assert|buffer|child_process|crypto|dns|events|fs|https?|net|os|path|process|readline|stream|timers|tls"
    r"|url|util|vm|worker_threads|zlib)(?:/|$)"
)


class Origin(NamedTuple):
    family: str
    module: str
    place: str  # of a line that takes the name from it


def origins(project: Project, text: str) -> list[Origin]:
    """The libraries from which the project takes a name or, if that is qualified, its first part."""
    parts, found = split_name(bare_name(text)), dict[tuple[str, str], Origin]()
    for name in dict.fromkeys((parts[-1], parts[0])):
        records = [record for record in project.mentioning(name) if family_of(record.language) in FAMILIES]
        for file in project.stream(sorted(records, key=lambda record: record.kind != "code")[:_MAX_FILES]):
            for module, line in _modules_of(file, name):
                if (file.family, module) not in found and _is_library(project, file, module):
                    found[file.family, module] = Origin(file.family, module, f"{file.path}:{line}")
    return list(found.values())


def advice(project: Project, text: str) -> list[str]:
    """For a name that has no definition here."""
    for _, module, place in origins(project, text)[:1]:
        return [f"It comes from {module}, which {place} imports. `symbol --deps` looks in the installed packages."]
    return []


def modules(project: Project, family: str) -> Counter[str]:
    """How many of the project's files import each module."""
    records = [one for one in project.records.values() if not one.skipped and family_of(one.language) == family]
    facts = project.source.snapshot.facts([record.id for record in records])
    return Counter(found.module for one in facts.values() for found in one.imports)


def _modules_of(file: File, name: str) -> Iterator[tuple[str, int]]:
    """By an import of the name, or of what it is written as a member of."""
    roots = {}
    for start, _ in marks.whole_words(file.code, name.encode(errors="replace"), "_$"):
        written = file.spelling((expressions.chain_start(file.code, start + 1), start))
        if re.fullmatch(r"(?:\w+(?:\.|::))+", written):
            roots[split_name(written)[0]] = file.line_of(start)

    for declaration in file.imports:
        imported = declaration.imported
        if imported and (name in (imported.name, *imported.members[-1:]) or imported.name in roots):
            roots.pop(imported.name, None)
            yield imported.module or "".join(imported.members[:1]), declaration.line
    if file.semantics.has_module_paths:  # a crate needs no import
        yield from (
            (root, line) for root, line in roots.items() if root.islower() and f"{root}::".encode() in file.code
        )


def _is_library(project: Project, file: File, module: str) -> bool:
    """Whether it is neither the project's own nor part of the language."""
    semantics = LANGUAGES[file.language].semantics
    if not module or module[0] in "./" or project.imported_paths(file, module):
        return False
    if not (semantics and semantics.is_library(module, project.module_names)):
        return False
    match file.family:
        case "python":
            return module.partition(".")[0] not in sys.stdlib_module_names
        case "javascript":
            return not _NODE_BUILT_IN.match(module)
        case "go":
            return "." in module.partition("/")[0]
    return module not in ("std", "core", "alloc", "crate", "self", "super") and module not in project.module_names
