"""The names that a definition goes by, in each file: its own, and those that imports and exports give it."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from freshdex.languages import marks, markup
from freshdex.languages.base import regex
from freshdex.languages.reading import expressions
from freshdex.queries.graph import names
from freshdex.queries.graph.file import OWNERS, TOP, Declaration, File
from freshdex.queries.graph.memo import remembered
from freshdex.queries.graph.values import Named

if TYPE_CHECKING:
    from freshdex.queries.graph.resolver import Resolver

_RENAMED = regex(rb"\s+as\s+(%b)|: (%b)(?=[^{}()]{0,500}\} = )" % (expressions.NAME, expressions.NAME))
_ASSIGNED_TO = regex(rb"(%b)(?: =|:) (?:[\w$]+(?:\.|::))*\Z" % expressions.NAME)
_STATEMENT_ENDS = (b"\n", b";", b",", b" }")
_MAX_NAMES = 50


@remembered
def spellings(resolver: Resolver, definition: Declaration) -> tuple[tuple[File, str], ...]:
    """Each file that may use it, with a name that it may have there. Whether it does is for `meaning` to say."""
    project, family = resolver.project, definition.file.family
    may_be_renamed = definition.file.rules.semantics and definition.scope_role not in OWNERS
    found: list[tuple[File, str]] = []
    known, searched = [definition.name], set[File]()
    if definition.role == "component":
        known = list(dict.fromkeys([*known, *_default_imports(resolver, definition.file, definition)]))
    for name in islice(known, _MAX_NAMES):  # it grows
        for file in project.holding(name, family):
            found.append((file, name))
            if not may_be_renamed:
                continue
            others = list(islice(_renamed(resolver, file, name, definition), _MAX_NAMES))
            if file not in searched and _is_default_export(resolver, file, definition):
                searched.add(file)
                others += _default_imports(resolver, file, definition)
            known += [other for other in dict.fromkeys(others) if other not in known]
    if definition.role == "component":
        tags = [tag for tag in dict.fromkeys(map(markup.kebab_case, known[:_MAX_NAMES])) if tag not in known]
        found += [(file, tag) for tag in tags for file in project.holding(tag, family) if file.component]
    return tuple(found)


def _means(resolver: Resolver, declarations: list[Declaration], definition: Declaration) -> bool:
    found = names.follow_all(resolver, declarations, "any")
    return any(
        isinstance(value, Named)
        and value.declaration.file is definition.file
        and value.declaration.name == definition.name
        for value in (*found, *resolver.contents(found))
    )


def may_rename(file: File, name: str) -> bool:
    """A quick test, which says whether `spellings` is worth asking."""
    if file.rules.semantics is None:
        return False
    return any(_other_names(file, name)) or b"export default" in file.text or b"module.exports" in file.text


def _renamed(resolver: Resolver, file: File, name: str, definition: Declaration) -> Iterator[str]:
    for offset, other in _other_names(file, name):
        declared = [named for scope in file.scopes_at(offset) for named in file.declared(scope, other)]
        if other != "default" and _means(resolver, declared + file.attached(other), definition):
            yield other


def _other_names(file: File, name: str) -> Iterator[tuple[int, str]]:
    """By `name as other`, `{name: other} = ...` or `other = name`."""
    code = file.code
    for start, end in marks.whole_words(code, name.encode(), "_$"):
        found = _RENAMED.match(code, end)
        if not found and code.startswith(_STATEMENT_ENDS, end):
            found = _ASSIGNED_TO.search(code, max(code.rfind(b"\n", 0, start), start - 200, 0), start)
        if found and (other := (found[found.lastindex or 1]).decode(errors="replace")) != name:
            yield start, other


def _is_default_export(resolver: Resolver, file: File, definition: Declaration) -> bool:
    if "export" not in file.semantics.read_bindings or not (b"default" in file.code or b"module.exports" in file.code):
        return False
    whole = [found for found in file.attached("exports") if found.holder == "module"]
    return _means(resolver, file.declared(TOP, "default") + whole, definition)


def _default_imports(resolver: Resolver, exporter: File, definition: Declaration) -> list[str]:
    """An importer chooses the name of a default export. It is found by the name of the file, or of its folder."""
    folder, stem = posixpath.split(exporter.path.rpartition(".")[0])
    stem = posixpath.basename(folder) if stem in exporter.rules.folder_stems else stem.partition(".")[0]
    return [
        imported.name
        for file in resolver.project.holding(stem, exporter.family)
        for imported in file.imports
        if imported.imported and imported.imported.members == ("default",) and imported.name != "default"
        if _means(resolver, [imported], definition)
    ]
