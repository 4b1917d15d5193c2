"""How Vue's, Svelte's and Astro's components are named and used. Each is a file, and its default export."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from freshdex.languages import markup
from freshdex.languages.base import Span, regex
from freshdex.languages.names import import_word
from freshdex.queries.graph.file import TOP, File
from freshdex.queries.graph.values import UNKNOWN, Named, Values

if TYPE_CHECKING:
    from freshdex.queries.graph.resolver import Resolver

_TAG = regex(rb"(?<=<)[a-z][\w-]*")


def tag_name(file: File, start: int) -> str | None:
    """The component that a tag in lower case names, if one starts here: `<my-button>` is MyButton."""
    found = _TAG.match(file.text, start) if file.component and file.code[start - 1] == ord('"') else None
    return markup.pascal_case(found[0].decode()) if found else None


def undeclared(resolver: Resolver, file: File, offset: int, name: str) -> Values:
    """What a component means by a name that its script does not declare."""
    if not file.component:
        return ()
    if name == file.component.name:
        return (Named(file.component),)

    is_in_template = next(file.scopes_at(offset)) == TOP
    objects = [node for node, role in enumerate(file.roles) if role == "object"] if is_in_template else []
    if options := [found for node in objects if _is_option(file, node) for found in file.declared(node, name)]:
        return tuple(map(Named, options))

    # A framework may register it for all components, or a mixin add it. Nothing in the files says so.
    others = resolver.project.defining(name, file.family)
    shared = [other.component for other in others if other.component and other.component.name == name]
    return (*map(Named, shared), *UNKNOWN) if others and (is_in_template or name.startswith("use")) else ()


def _is_option(file: File, node: int) -> bool:
    """Whether an object's keys are names in the template, as those of Vue's `methods` and `computed` are."""
    before = file.code[max(file.starts[node] - 40, 0) : file.starts[node]].rstrip(b" \t\n:(")
    return before.endswith((b"methods", b"computed", b"props", b"components", b"return", b"=>"))


def lazy_imports(resolver: Resolver, component: File) -> Iterator[tuple[File, Span]]:
    """The file's name in each `import("./Page.vue")`, with which a router loads a component that it never names."""
    word = import_word(component.path, component.rules.folder_stems)
    for file in resolver.project.holding(word, component.family):
        for node, role in enumerate(file.roles):
            start, end = file.starts[node], file.ends[node]
            if role == "import" and file.text.startswith(b"import(", start):
                line, offset = file.line_of(end - 1), file.text.rfind(word.encode(), start, end)
                modules = [one.module for one in file.facts.imports if file.line_of(start) <= one.line <= line]
                paths = [path for module in modules for path in resolver.project.imported_paths(file, module)]
                if offset >= 0 and component.path in paths:
                    yield file, (offset, offset + len(word.encode()))
