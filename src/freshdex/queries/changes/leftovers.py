"""The uses that still name a definition which was removed, renamed or moved.

Such a use means nothing today. It is resolved again in a project that has the old versions of the files back.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from freshdex.core.records import FUNCTION_KINDS, Definition, FileRecord, Revision
from freshdex.languages.imports import family_of
from freshdex.languages.reading import expressions
from freshdex.queries.graph import edges, meaning, strings
from freshdex.queries.graph.file import SELF_HOLDERS, Declaration, File
from freshdex.queries.graph.meaning import Use
from freshdex.queries.graph.project import Project
from freshdex.queries.graph.resolver import Resolver
from freshdex.queries.graph.values import Named
from freshdex.queries.source import Source


class Leftover(NamedTuple):
    use: Use
    definition: Definition
    is_certain: bool


class _Restored(Project):
    """The files as they are, but for some, which are as they were."""

    def __init__(self, source: Source, revisions: Sequence[Revision]) -> None:
        super().__init__(source)
        self._old = {old.record.path: File(old.record, old.text, old.facts) for old in revisions}
        self._files |= self._old

    @cached_property
    def records(self) -> dict[str, FileRecord]:
        current = {record.path: record for record in self.source.snapshot.files()}
        return current | {path: file.record for path, file in self._old.items()}

    def mentioning(self, *names: str) -> list[FileRecord]:
        words = [name.encode(errors="replace") for name in names]
        old = [file for file in self._old.values() if all(map(file.holds, words))]
        return self._with_old(super().mentioning(*names), old)

    def definers(self, name: str) -> list[FileRecord]:
        old = [file for file in self._old.values() if any(symbol.name == name for symbol in file.symbols)]
        return self._with_old(super().definers(name), old)

    def _with_old(self, current: list[FileRecord], old: list[File]) -> list[FileRecord]:
        return sorted([record for record in current if record.path not in self._old] + [file.record for file in old])


def find(resolver: Resolver, gone: Sequence[Definition], revisions: dict[str, Revision]) -> Iterator[Leftover]:
    """`revisions` has the old version of each definition's file."""
    # Records are told apart by their ids, and the store's are positive.
    old = [
        revisions[path]._replace(record=revisions[path].record._replace(id=-number))
        for number, path in enumerate(dict.fromkeys(definition.path for definition in gone), 1)
    ]
    restored = Resolver(resolver.project.source)
    restored.project = _Restored(resolver.project.source, old)

    for definition in gone:
        file = restored.project.file(definition.path)
        if file and (declaration := file.declaration_of(definition.symbol)):
            uses = _uses(resolver, restored, declaration, definition)
            yield from (Leftover(use, definition, is_certain) for use, is_certain in uses)
    resolver.unread |= restored.unread


def _uses(
    resolver: Resolver, restored: Resolver, old: Declaration, definition: Definition
) -> Iterator[tuple[Use, bool]]:
    family = family_of(old.file.language)
    # A use that cannot be resolved more likely means a definition that is still there.
    is_only_one = not resolver.project.defining(old.name, family)
    for file in resolver.project.holding(old.name, family):
        for use in edges.uses_in(file, old.name):
            if not resolver.may_resolve(file) or _has_meaning(resolver, use):
                continue
            if file.path == old.file.path and _is_own_use(use, definition):
                yield use, file.rules.semantics is not None or use.kind == "call"
            elif (doubt := edges.doubt_of(restored, use, old)) == "" or (doubt and is_only_one):
                yield use, not doubt

    for mention in strings.of_name(resolver, old.name) if is_only_one else ():
        if (doubt := strings.doubt(restored, mention, old)) is not None:
            yield mention.use, not doubt


def _has_meaning(resolver: Resolver, use: Use) -> bool:
    """Whether it names a definition or a variable of today's."""
    return any(isinstance(value, Named) for value in meaning.of(resolver, use).named)


def _is_own_use(use: Use, definition: Definition) -> bool:
    """In the file that had the definition: by its bare name, or on `self` in its class."""
    file, scope = use.file, definition.symbol.scope
    around = file.symbol_around(file.line_of(use.start))
    is_in_scope = not scope or bool(around and f"{around.qualified}.".startswith(f"{scope}."))
    if use.kind == "import" or meaning.is_label(use) or not is_in_scope:
        return False
    if (receiver_end := expressions.receiver_end(file.code, use.start)) is not None:
        receiver = file.spelling((expressions.name_start(file.code, receiver_end), receiver_end))
        return bool(scope) and receiver.lstrip("$") in SELF_HOLDERS

    is_imported = any(imported.name == use.name for imported in file.imports)
    is_member = definition.symbol.kind == "method" or (bool(scope) and definition.symbol.kind not in FUNCTION_KINDS)
    return not is_imported and (not is_member or file.rules.semantics is None or file.semantics.implicit_self)
