"""What a bare name means where it stands: through scopes, imports, modules and packages."""

from __future__ import annotations

import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import TYPE_CHECKING

from freshdex.languages import lookup
from freshdex.queries.graph import components
from freshdex.queries.graph.file import FUNCTIONS, OWNERS, TOP, TYPES, Declaration, File
from freshdex.queries.graph.memo import remembered
from freshdex.queries.graph.values import UNKNOWN, Instance, Library, Module, Named, Package, Usage, Values, union

if TYPE_CHECKING:
    from freshdex.queries.graph.resolver import Resolver

_TYPE_ROLES = TYPES | {"module", "type_parameter", "variant"}
_ORDERED_ROLES = frozenset(("local", "loop", "case"))  # in a function of a static language, seen only below
_MAX_DECLARATIONS = 24  # of one name in one scope. It is more than `union` keeps, so a cut list is never certain.
Seen = set[tuple[File, int]]


def fits(declaration: Declaration, usage: Usage) -> bool:
    """Whether a declaration is of the kind that this use needs, in the languages that tell kinds apart."""
    role, semantics = declaration.role, declaration.file.semantics
    if role == "macro" or usage == "macro":
        return role == "import" or role == usage or usage == "any"
    if semantics.bases_are_embedded and role == "method" and declaration.scope == TOP:
        return False  # it is written beside its type, but is no name of the package
    if usage == "any" or role == "import":
        return True
    if usage == "type":
        return role in _TYPE_ROLES or (not semantics.is_static and role not in ("parameter", "method"))
    if semantics.implicit_self:
        is_accessor = role == "parameter" and declaration.scope_role == "class"
        return is_accessor or (role in FUNCTIONS) == (usage == "call")
    return not (semantics.has_module_paths and role == "module")


def look_up(resolver: Resolver, file: File, offset: int, name: str, usage: Usage) -> Values:
    semantics, in_function = file.semantics, False
    for scope in file.scopes_at(offset):
        role = file.roles[scope]
        declared = _visible(file, scope, offset, name, usage, in_function)
        if role in OWNERS and semantics.implicit_self and offset >= (file.bodies[scope] or file.starts[scope]):
            found = resolver.member(Instance(file.definition(scope)), name, usage, file)
            if inherited := tuple(value for value in found if isinstance(value, Named)):
                return inherited

        if found := follow_all(resolver, declared, usage):
            return found
        if scope == TOP or (role == "module" and semantics.has_module_paths):
            break
        if semantics.has_module_paths and (found := _starred(resolver, file, scope, name, usage, set())):
            return found
        in_function = in_function or (role in FUNCTIONS and offset >= file.bodies[scope])
    if file.component and name.startswith("$") and file.declared(TOP, name[1:]):  # Svelte's subscription to a store
        return look_up(resolver, file, offset, name[1:], usage)
    return components.undeclared(resolver, file, offset, name) or _outside(resolver, file, scope, name, usage)


def _visible(file: File, scope: int, offset: int, name: str, usage: Usage, in_function: bool) -> list[Declaration]:
    """`in_function` says that the use is in a function inside the scope, and so may run at any time."""
    declared = file.declared(scope, name)
    if not declared:
        return declared
    if len(declared) > _MAX_DECLARATIONS:  # only the nearest are read
        last = max(bisect_right(declared, offset, key=attrgetter("offset")), _MAX_DECLARATIONS)
        declared = declared[last - _MAX_DECLARATIONS : last]
    role, semantics = file.roles[scope], file.semantics
    declared = [
        declaration
        for declaration in declared
        if not (declaration.imported and declaration.imported.is_export)
        if fits(declaration, usage)
    ]
    if itself := [found for found in declared if found.offset == offset and found.role != "key"]:
        return itself

    above = [declaration for declaration in declared if _known_from(declaration) <= offset]
    in_head = offset < file.bodies[scope]
    if role in OWNERS or (in_head and role in FUNCTIONS):
        # Only the statements of a Python class see its members by their bare names.
        sees_members = role == "class" and semantics.has_submodules and not in_function and not in_head
        return above if sees_members else [found for found in declared if found.role == "type_parameter"]
    if not semantics.is_static:
        return declared if in_function or not above or role == "block" else _not_overwritten(file, above, offset)
    if role != "block" and role not in FUNCTIONS:
        return declared
    variables = [declaration for declaration in above if declaration.role in _ORDERED_ROLES]
    return variables[-1:] or [declaration for declaration in declared if declaration.role not in _ORDERED_ROLES]


def _not_overwritten(file: File, above: list[Declaration], offset: int) -> list[Declaration]:
    """In Python, an assignment hides those before it from the rest of its block."""
    if len(above) == 1 or not file.semantics.has_submodules:
        return above
    last = above[-1]
    start = file.starts[last.node]
    indent = file.code[file.code.rfind(b"\n", 0, start) + 1 : start]
    is_statement = last.role == "local" and not indent.strip()
    leaves_block = (
        re.compile(rb"\n(?!%b)[ \t]*[^\s)\]}]" % indent).search(file.code, start, offset + 1) if is_statement else True
    )
    return above if leaves_block or last.binding is None or last.binding.value is None else [last]


def _known_from(declaration: Declaration) -> int:
    file, node = declaration.file, declaration.node
    if declaration.role in ("parameter", "type_parameter", "case"):
        return declaration.offset
    return file.head_end(node) if declaration.role == "loop" else file.ends[node]


@remembered
def _outside(resolver: Resolver, file: File, scope: int, name: str, usage: Usage) -> Values:
    """A name that its module does not declare."""
    semantics = file.semantics
    if semantics.packages and (found := in_module(resolver, own_package(file), name, usage)):
        return found
    if found := _starred(resolver, file, scope, name, usage, set()):
        return found

    if usage == "macro":
        return _anywhere(resolver, file, name, usage) or (Library(name),)
    if semantics.has_module_paths and usage == "type" and (paths := resolver.project.imported_paths(file, name)):
        return (Module(paths, file),)
    if semantics.has_module_paths and usage == "value" and name.islower():
        return UNKNOWN  # a variable that a macro declares
    if semantics.packages == "named" and name.islower() and usage != "call":
        return (Package(name, file),)
    if semantics.packages == "folder" and usage == "value" and (found := _by_package_name(resolver, file, name)):
        return found
    if semantics.has_globals and (found := _global(resolver, file, name)):
        return found

    may_be_hidden = file.has_errors or (semantics.prelude and name not in semantics.prelude)
    return UNKNOWN if may_be_hidden and _anywhere(resolver, file, name, usage) else (Library(name, steps=1),)


def _anywhere(resolver: Resolver, file: File, name: str, usage: Usage) -> Values:
    return tuple(
        Named(declaration)
        for other in resolver.project.defining(name, file.family)
        for declaration in other.named(name)
        if declaration.scope_role not in OWNERS and declaration.role != "extension" and fits(declaration, usage)
    )


def _global(resolver: Resolver, file: File, name: str) -> Values:
    """What a script declares, or any file puts on `window`."""
    found: list[Declaration] = []
    for other in resolver.project.defining(name, file.family):
        found += [one for one in other.attached(name) if one.holder in ("window", "globalThis", "global")]
        is_module = (
            other.component or "export" in other.roles or ("import" in other.roles and not other.rules.is_template)
        )
        found += [] if is_module else other.declared(TOP, name)
    return tuple(map(Named, found))


def _by_package_name(resolver: Resolver, file: File, name: str) -> Values:
    """A package need not be named as its folder is."""
    if f"{name}.".encode() not in file.code:
        return ()
    for declaration in file.imports:
        paths = resolver.project.imported_paths(file, declaration.imported.module) if declaration.imported else ()
        if paths and (first := resolver.project.file(paths[0])) and first.package == name:
            return (Module(paths, file),)
    return ()


def own_package(file: File) -> Module | Package:
    return Package(file.package, file) if file.semantics.packages == "named" else Module((), file, ".")


def relative_module(resolver: Resolver, file: File, offset: int, keyword: str) -> Values:
    """Rust's `crate`, `self` or `super`."""
    inline = [scope for scope in file.scopes_at(offset) if file.roles[scope] == "module" and file.bodies[scope]]
    levels: list[Values] = [*((Named(file.definition(scope)),) for scope in inline), (Module((file.path,), file),)]
    if keyword == "self" or (keyword == "super" and inline):
        return levels[keyword == "super"]
    paths = resolver.project.imported_paths(file, keyword)
    return (Module(paths, file),) if paths else levels[-1] if keyword == "crate" else UNKNOWN


# Imports.


def follow_all(resolver: Resolver, declarations: Iterable[Declaration], usage: Usage) -> Values:
    return union(_follow(resolver, found, usage) if found.imported else (Named(found),) for found in declarations)


@remembered
def _follow(resolver: Resolver, declaration: Declaration, usage: Usage) -> Values:
    """What an import binds its name to."""
    file, imported = declaration.file, declaration.imported
    assert imported
    semantics = file.semantics
    last_usage: Usage = "type" if imported.name == "*" else usage
    if imported.module and semantics.has_module_paths and last_usage not in ("type", "any"):
        return ()

    values = imported_path(resolver, declaration, imported.members, last_usage)
    # In a static language the import may be of another kind of thing with that name, which hides nothing.
    is_lost = not semantics.is_static or (usage != "any" and not _follow(resolver, declaration, "any"))
    return values or (UNKNOWN if is_lost and usage != "macro" else ())


def imported_path(resolver: Resolver, declaration: Declaration, parts: tuple[str, ...], usage: Usage) -> Values:
    """What these members of an import's module are."""
    file = declaration.file
    if declaration.imported and declaration.imported.module:
        inline = [scope for scope in file.scopes_at(declaration.offset) if file.roles[scope] == "module"]
        folders = [file.definition(scope).name for scope in reversed(inline) if file.semantics.has_module_paths]
        is_declared = bool(folders) and b"mod " in file.code[file.starts[declaration.node] : declaration.offset]
        values = module(resolver, file, "::".join([*(folders if is_declared else ()), declaration.imported.module]))
    elif file.semantics.packages == "named":
        values = (Package("", file),)
    elif not parts:
        return UNKNOWN
    else:
        values, parts = first_of_path(resolver, file, declaration.offset, parts, usage, declaration), parts[1:]
    return follow_path(resolver, file, values, parts, usage)


def first_of_path(
    resolver: Resolver, file: File, offset: int, parts: tuple[str, ...], usage: Usage, asker: Declaration | None = None
) -> Values:
    first = parts[0]
    if file.semantics.has_module_paths and first in ("crate", "self", "super", "$crate"):
        return relative_module(resolver, file, offset, first.lstrip("$"))
    if len(parts) > 1:
        usage = "type" if file.semantics.has_module_paths or file.semantics.implicit_self else "value"
    if asker and asker.name == first and file.semantics.has_module_paths:  # `use log::log` does not name itself
        others = [found for found in file.declared(asker.scope, first) if found is not asker and fits(found, usage)]
        return follow_all(resolver, others, usage) or module(resolver, file, first)
    return look_up(resolver, file, file.starts[asker.node] if asker else offset, first, usage)


def follow_path(resolver: Resolver, file: File, values: Values, parts: tuple[str, ...], usage: Usage) -> Values:
    for index, part in enumerate(parts, 1):
        wanted: Usage = usage if index == len(parts) else "type"
        values = union(resolver.member(value, part, wanted, file) for value in resolver.contents(values))
    return values


def module(resolver: Resolver, file: File, written: str) -> Values:
    project = resolver.project
    if paths := project.imported_paths(file, written):
        return (Module(paths, file, written),)
    if written == "crate" and file.semantics.has_module_paths:
        return (Module((file.path,), file),)
    if file.semantics.has_module_paths and f"mod {written};".encode() in file.code:
        return UNKNOWN
    is_library = file.semantics.is_library(written, project.module_names)
    return (Library(written.rpartition("/")[2]),) if is_library else (Module((), file, written),)


# The names in modules.


@remembered
def in_module(resolver: Resolver, value: Module | Package | Named, name: str, usage: Usage) -> Values:
    return _in_module(resolver, value, name, usage, set())


def _in_module(resolver: Resolver, value: Module | Package | Named, name: str, usage: Usage, seen: Seen) -> Values:
    scopes = [scope for scope in _scopes_of(resolver, value, name) if scope not in seen]
    seen.update(scopes)
    found = union(_exported(resolver, file, scope, name, usage) for file, scope in scopes)
    if isinstance(value, Package):
        paths = [named.declaration.file.path for named in found if isinstance(named, Named)]
        nearest = lookup.nearest(paths, posixpath.dirname(value.importer.path))  # a build has only one of them
        return tuple(named for named in found if isinstance(named, Named) and named.declaration.file.path in nearest)
    if not found and isinstance(value, Module) and value.importer.semantics.has_submodules:
        found = _submodule(resolver, value, name)
    if found or name == "default" or any(file.semantics.packages for file, _ in scopes):
        return found
    found = union(_starred(resolver, file, scope, name, usage, seen) for file, scope in scopes)
    if not found and usage == "type" and scopes and (file := scopes[0][0]).semantics.has_module_paths:
        inner = resolver.project.imported_paths(file, f"self::{name}")  # a macro may hold its `mod` line
        return (Module(inner, file),) if inner else ()
    return found


def _scopes_of(resolver: Resolver, value: Module | Package | Named, name: str) -> Iterator[tuple[File, int]]:
    if isinstance(value, Named):
        file, node = value.declaration.file, value.declaration.node
        yield from ((file, scope) for scope in (node, *file.children.get(node, ())[:1]) if _is_body(file, node, scope))
        return

    project, importer = resolver.project, value.importer
    if isinstance(value, Package):
        files = [file for file in project.defining(name, importer.family) if file.package == value.name]
    elif importer.semantics.packages:
        folder = posixpath.dirname(value.paths[0] if value.paths else importer.path)
        beside = project.load(record for record in project.definers(name) if posixpath.dirname(record.path) == folder)
        files = [file for file in beside if file.family == importer.family]
        files = [
            file for file in files if (file.path in value.paths if value.paths else file.package == importer.package)
        ]
    else:
        files = project.load(project.records[path] for path in value.paths)
        # A stub or a file of declarations says less than the code beside it.
        files = [file for file in files if not file.path.endswith((".pyi", ".d.ts"))] or files
    yield from ((file, TOP) for file in files)


def _is_body(file: File, node: int, scope: int) -> bool:
    return scope == node or (file.roles[scope] == "block" and file.starts[scope] == file.bodies[node])


def _exported(resolver: Resolver, file: File, scope: int, name: str, usage: Usage) -> Values:
    if name == "default" and file.component:
        return (Named(file.component),)
    declared = [found for found in file.declared(scope, name) if fits(found, usage)]
    if file.semantics.packages:
        declared = [declaration for declaration in declared if not declaration.imported]
    elif "export" in file.semantics.read_bindings:
        exports = [declaration for declaration in declared if declaration.imported and declaration.imported.is_export]
        exports += [found for found in file.attached(name) if found.holder in ("exports", "module.exports")]
        whole = [found for found in file.attached("exports") if found.holder == "module"]
        if whole and not exports and "export" not in file.roles:
            if name == "default":
                return (Named(whole[-1]),)
            held = resolver.contents((Named(whole[-1]),))
            return union(resolver.member(value, name, usage, file) for value in held)
        declared = exports or [declaration for declaration in declared if not declaration.imported]
    return follow_all(resolver, declared, usage)


def _submodule(resolver: Resolver, parent: Module, name: str) -> Values:
    project, importer = resolver.project, parent.importer
    written = parent.written + ("" if parent.written.endswith(".") else ".") + name
    paths = project.imported_paths(importer, written)
    if paths and f"/{paths[0].rpartition('.')[0]}".endswith((f"/{name}", f"/{name}/__init__")):
        return (Module(paths, importer, written),)
    is_folder = name in project.module_names and not parent.paths
    return (Module((), importer, written),) if is_folder else ()


def _starred(resolver: Resolver, file: File, scope: int, name: str, usage: Usage, seen: Seen) -> Values:
    """What `import *` brings. A library's names cannot be listed, so it brings none that are known."""
    unsure: Values = ()
    for declaration in file.declared(scope, "*"):
        for value in _follow(resolver, declaration, "type"):
            if isinstance(value, Module) and not value.paths:
                unsure = UNKNOWN
            elif isinstance(value, Module | Package) or (
                isinstance(value, Named) and value.declaration.role == "module"
            ):
                if found := _in_module(resolver, value, name, usage, seen):
                    return found
            elif isinstance(value, Named):
                members = resolver.member(value, name, usage, file)
                if found := tuple(member for member in members if isinstance(member, Named)):
                    return found
    return unsure if unsure and resolver.project.definers(name) else ()
