"""The resolver for languages whose scopes and types are not read. It goes by enclosing types, files and imports."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from typing import TYPE_CHECKING

from freshdex.languages import marks
from freshdex.languages.base import Span, regex
from freshdex.languages.reading import brackets, expressions
from freshdex.queries.graph.file import FUNCTIONS, TYPES, Declaration, File
from freshdex.queries.graph.memo import remembered
from freshdex.queries.graph.values import UNKNOWN, Instance, Library, Named, Values

if TYPE_CHECKING:
    from freshdex.queries.graph.resolver import Resolver

_OWNERS = TYPES | {"module", "namespace", "extension"}
_BASE_NAME = rb"\b[A-Za-z_]\w*\b(?![.\\]|::)"
_BASE_WORD = regex(_BASE_NAME)
_HEAD_END = rb"\{|\n(?!\s*(?:[:{,]|extends\b|implements\b|with\b))(?<![:,]\n)|\bwhere\b|[=;]"
_OF_MODULE = regex(rb"\bmodule\.(?:[\w-]*|[\w-]+\[.*\]\.?)\Z")
_STATIC = regex(rb"\bstatic\b")
_MAX_LINEAGE = 50


def refer(resolver: Resolver, file: File, start: int, end: int) -> Values:
    """If it cannot tell, the answer ends in UNKNOWN."""
    name, code = file.spelling((start, end)), file.code
    defined = definitions(resolver, file.family, name)
    if not defined:
        return (Library(name),)

    before = expressions.receiver_end(code, start)
    if before is None and code[start - 1 : start] in (b":", b"\\") and code[start - 2 : start - 1].isalnum():
        before = start - 1  # Lua's a:b and PHP's A\b
    scopes = tuple(file.scopes_at(start))
    if before is None:
        return UNKNOWN if file.rules.has_folder_scope else _bare(resolver, file, scopes, name)

    receiver_start = expressions.name_start(code, before)
    receiver = file.spelling((receiver_start, before)).lstrip("$")
    if receiver in file.rules.self_names or receiver in file.rules.super_names:
        skipped = receiver in file.rules.super_names
        return _in_enclosing_type(resolver, file, scopes, name, skipped) or UNKNOWN
    if code[receiver_start : receiver_start + 1] == b"$" or _is_parameter(file, scopes, receiver):
        return UNKNOWN
    owned = [named.declaration for named in member(resolver, file.family, receiver, name) if isinstance(named, Named)]
    if file.rules.has_folder_scope:
        return _in_folder(file, owned, receiver_start, name)
    return _nearest(resolver, file, owned) or UNKNOWN


def _in_folder(file: File, owned: list[Declaration], receiver_start: int, name: str) -> Values:
    """Terraform's `var.a` is its own folder's. `module.b.a` may be any module's output, and `each.a` is nothing's."""
    is_data = file.code.endswith(b"data.", 0, receiver_start)
    folder = posixpath.dirname(file.path)
    own = [one for one in owned if posixpath.dirname(one.file.path) == folder]
    if own := [one for one in own if one.qualified.startswith("data.") == is_data]:
        return tuple(map(Named, own))
    return (
        UNKNOWN if _OF_MODULE.search(file.code, max(receiver_start - 200, 0), receiver_start + 1) else (Library(name),)
    )


@remembered
def _bare(resolver: Resolver, file: File, scopes: tuple[int, ...], name: str) -> Values:
    if _is_parameter(file, scopes, name):
        return UNKNOWN
    if found := _in_enclosing_type(resolver, file, scopes, name, False):
        return found

    defined = definitions(resolver, file.family, name)
    free = [found for found in defined if not _is_method(found) and (found.file is file or not _is_private(found))]
    if not free:
        return UNKNOWN if any(map(_is_method, defined)) else (Library(name),)
    return _nearest(resolver, file, free)


def _nearest(resolver: Resolver, file: File, defined: list[Declaration]) -> Values:
    """Those in this file, or else in the files that it imports, or else all."""
    if len(defined) > 1:
        imported = _imported(resolver, file)
        defined = (
            [found for found in defined if found.file is file]
            or [found for found in defined if found.file.path.rpartition(".")[0] in imported]
            or defined
        )
    return tuple(map(Named, defined))


@remembered
def _imported(resolver: Resolver, file: File) -> tuple[str, ...]:
    """Their paths without extensions, so that a header stands for the source beside it."""
    paths = (path for found in file.facts.imports for path in resolver.project.imported_paths(file, found.module))
    return tuple(path.rpartition(".")[0] for path in paths)


@remembered
def definitions(resolver: Resolver, family: str, name: str) -> tuple[Declaration, ...]:
    """A prototype counts only if there is nothing else, and a constructor goes by its class."""
    files = resolver.project.defining(name, family)
    found = [named for file in files for named in file.named(name) if file.symbol_of(named)]
    found = [named for named in found if named.role not in FUNCTIONS or owner_name(named) != name] or found
    return tuple([named for named in found if named.role != "prototype"] or found)


def owner_name(declaration: Declaration) -> str:
    symbol = declaration.file.symbol_of(declaration)
    return symbol.scope.rpartition(".")[2] if symbol else ""


def _is_method(declaration: Declaration) -> bool:
    is_attached = declaration.file.code[declaration.offset - 1 : declaration.offset] in (b".", b":")
    return declaration.role in FUNCTIONS and (
        declaration.scope_role in TYPES or declaration.role == "method" or is_attached
    )


def _is_private(declaration: Declaration) -> bool:
    file = declaration.file
    is_header = file.path.rpartition(".")[2].startswith("h")
    head = file.code[file.starts[declaration.node] : declaration.offset]
    return not is_header and bool(_STATIC.search(head) or head.startswith((b"local ", b"private ", b"defp ")))


def _is_parameter(file: File, scopes: tuple[int, ...], name: str) -> bool:
    for scope in scopes:
        span = file.name_span(scope) if file.roles[scope] in FUNCTIONS else None
        listed = expressions.argument_span(file.code, span[1]) if span else None
        head = file.code[slice(*listed)] if listed else b""
        for _, end in marks.whole_words(head, name.encode(), "_"):
            if head[end:].lstrip()[:1] in b",):=" and not head.startswith(b"::", end):  # and not the parameter's type
                return name[:1].islower()
    return False


def _in_enclosing_type(resolver: Resolver, file: File, scopes: tuple[int, ...], name: str, skipped: bool) -> Values:
    for scope in scopes[:-1]:
        definition = file.definition(scope)
        owner = definition.name if definition.role in _OWNERS else owner_name(definition)
        for ancestor in lineage(resolver, file.family, owner)[skipped:] if owner else ():
            if found := _own_members(resolver, file.family, ancestor, name):
                receiver = Instance(definition) if definition.role in TYPES else None
                nearest = _nearest(resolver, file, found)
                return tuple(
                    Named(named.declaration, receiver, not skipped) for named in nearest if isinstance(named, Named)
                )
    return ()


def _own_members(resolver: Resolver, family: str, owner: str, name: str) -> list[Declaration]:
    return [
        found
        for found in definitions(resolver, family, name)
        if found.file.fold(owner_name(found)) == found.file.fold(owner)
    ]


@remembered
def member(resolver: Resolver, family: str, owner: str, name: str) -> Values:
    """Of the types or modules with this name, or of their bases."""
    found = (_own_members(resolver, family, ancestor, name) for ancestor in lineage(resolver, family, owner))
    return tuple(map(Named, next(filter(None, found), []))) if owner else ()


@remembered
def lineage(resolver: Resolver, family: str, owner: str) -> tuple[str, ...]:
    """A type's name, and those of its bases."""
    listed = [owner]
    for name in listed:
        for declaration in definitions(resolver, family, name):
            written = (declaration.file.spelling(span) for span in base_spans(declaration))
            listed += [base for base in written if base not in listed and len(listed) < _MAX_LINEAGE]
    return tuple(listed)


def base_spans(declaration: Declaration) -> Iterator[Span]:
    """The names in a type's head that are outside all brackets, and its `more_bases`. Keywords name no definition."""
    file, node = declaration.file, declaration.node
    name, more_bases = file.name_span(node), file.rules.more_bases
    if declaration.role not in _OWNERS - {"type", "namespace"} or not name:
        return

    if declaration.role != "module":
        end = file.head_end(node)
        head_end = (brackets.find(file.code, _HEAD_END, name[1], end) or (end,))[0]
        yield from brackets.find_all(file.code, _BASE_NAME, name[1], head_end)
    for listed in more_bases.finditer(file.code, file.starts[node], file.ends[node]) if more_bases else ():
        if next(file.scopes_at(listed.start(1))) == node:
            yield from (found.span() for found in _BASE_WORD.finditer(file.code, *listed.span(1)))
