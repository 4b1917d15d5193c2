"""What one file declares, and in which scopes. It is read lazily, depends on no other file, and outlives a query."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import AnyStr

from freshdex.core.facts import Facts
from freshdex.core.records import FileRecord, Symbol
from freshdex.languages import LANGUAGES, marks, nodes
from freshdex.languages.base import MAX_NAME, Span, regex
from freshdex.languages.imports import family_of
from freshdex.languages.reading import bindings, brackets, expressions
from freshdex.languages.semantics import Binding, Imported, Path, Semantics, Signature

TOP = -1  # the scope of a whole file
TYPES = frozenset(("class", "interface", "struct", "enum", "type"))
FUNCTIONS = frozenset(("function", "method", "prototype"))
OWNERS = TYPES | {"extension", "object", "variant"}  # the scopes whose names are members
SELF_HOLDERS = ("self", "this", "cls")
_SCOPES = OWNERS | FUNCTIONS | {"module", "namespace", "block"}
_BINDINGS = frozenset(nodes.BINDING_ROLES)

_LARGE_SCOPE = 300  # nodes, from which a scope's words are indexed

_NO_SEMANTICS = Semantics(lambda statement: (), {}, bindings.signature, lambda code, start, name, end: [])
_PLAIN_HEAD = regex(rb"(?:let (?:mut )?)?[\w$.]+(?:, \w+)* :?= |export (?:default|(?![{*]|type [{*]))")
_ASSIGNED = regex(rb"\s*(?:=(?![=>])|:|,[^\n=()]*=)")
_PLAIN_ASSIGNMENT = regex(rb"([\w$]+)\s*=")
_VARIANT_NAME = regex(rb"(?:@[\w.]+(?:\([^)]*\))?\s+)*(%b)" % expressions.NAME)
_PACKAGE = regex(rb"(?m)^\s*?package\s+([\w.]+)")
_WORD = regex(expressions.NAME)


@dataclass(frozen=True, slots=True, eq=False)
class Declaration:
    """There is one object for each, so they are compared by identity."""

    file: "File"
    node: int
    scope: int
    role: str  # its node's, or "parameter", "type_parameter" or "key"
    name: str  # empty for an anonymous function, class or object
    offset: int  # of its name
    binding: Binding | None = None
    path: Path = ()  # from the binding's value to its own
    imported: Imported | None = None
    holder: str = ""  # the `a.b` of `a.b.name = value`

    @property
    def line(self) -> int:
        return self.file.line_of(self.offset)

    @property
    def place(self) -> str:
        return f"{self.file.path}:{self.line}"

    @property
    def qualified(self) -> str:
        if symbol := self.file.symbol_of(self):
            return symbol.qualified
        scopes = [scope for scope in self.file.scopes_at(self.offset) if self.file.roles[scope] in OWNERS]
        owners = (self.file.definition(scope) for scope in reversed(scopes) if scope != self.node)
        return ".".join(filter(None, (*(owner.name for owner in owners), self.name)))

    @property
    def scope_role(self) -> str:
        return self.file.roles[self.scope]


class File:
    """A node is an index into the lists of their parts. Each list ends with the whole file, so `TOP` is one too."""

    def __init__(self, record: FileRecord, text: bytes, facts: Facts) -> None:
        self.path, self.language, self.text, self.facts = record.path, record.language, text, facts
        self.record = record  # its id may be of an earlier version: see Project.current
        self.has_errors = record.parse_status != "parsed"
        self.rules, self.family = LANGUAGES[record.language], family_of(record.language)
        self.semantics = self.rules.semantics or _NO_SEMANTICS

        table = nodes.unpack(facts.nodes)
        self.count = len(table.starts)
        self.starts, self.ends = [*table.starts, 0], [*(-end for end in table.negated_ends), len(text)]
        self.roles = [*map(nodes.ROLES.__getitem__, table.roles), "file"]
        self.bodies = [*table.body_starts, 0]
        self._name_starts, self._name_ends = table.name_starts, table.name_ends

        # Threads share these. Entries are added with setdefault, so that all of them get the same objects.
        self._heads: dict[int, list[tuple[int, bytes]]] = {}
        self._by_word: dict[int, dict[bytes, list[int]]] = {}
        self._in_scope: dict[tuple[int, str], list[Declaration]] = {}
        self._of_node: dict[int, list[Declaration]] = {}
        self._definitions: dict[int, Declaration] = {}
        self._parameters: dict[int, list[Declaration]] = {}
        self._parameter_bindings: dict[int, list[Binding]] = {}
        self._signatures: dict[int, Signature] = {}
        self._attached: dict[str, list[Declaration]] = {}

    @cached_property
    def code(self) -> bytes:
        return marks.masked(self.text, self.facts.marks)

    @cached_property
    def symbols(self) -> list[Symbol]:
        return self.facts.symbols

    @cached_property
    def name_ends(self) -> tuple[frozenset[int], frozenset[int]]:
        return marks.name_ends(self.facts.marks)

    @cached_property
    def package(self) -> str:
        found = _PACKAGE.search(self.code)
        return found[1].decode() if found else ""

    @cached_property
    def line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.text.split(b"\n")), initial=0))

    def line_of(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def line(self, number: int) -> str:
        return self.text[self.line_starts[number - 1] : self.line_starts[number] - 1].decode()

    def fold(self, text: AnyStr) -> AnyStr:
        """In the form in which its language compares names."""
        return text.lower() if self.rules.ignores_case else text

    def holds(self, word: bytes) -> bool:
        return self.fold(word) in self.fold(self.text)

    def spelling(self, span: Span) -> str:
        return self.code[span[0] : span[1]].decode(errors="replace")

    # Symbols, which are how the rest of the product knows definitions.

    @cached_property
    def _symbols_by_place(self) -> dict[tuple[int, str], Symbol]:
        return {(symbol.start_line, symbol.name): symbol for symbol in self.symbols}

    @cached_property
    def _symbols_by_line(self) -> list[Symbol | None]:
        by_line: list[Symbol | None] = [None] * (len(self.line_starts) + 1)
        for symbol in self.symbols:  # an inner one comes later
            by_line[symbol.start_line : symbol.end_line + 1] = [symbol] * (symbol.end_line + 1 - symbol.start_line)
        return by_line

    def symbol_of(self, declaration: Declaration) -> Symbol | None:
        return self._symbols_by_place.get((declaration.line, declaration.name))

    def symbol_around(self, line: int) -> Symbol | None:
        return self._symbols_by_line[line] if line < len(self._symbols_by_line) else None

    @cached_property
    def component(self) -> Declaration | None:
        """The definition that the whole file is, if it is one."""
        if "component" not in self.roles[:2] or not self.symbols:
            return None
        return Declaration(self, self.roles.index("component"), TOP, "component", self.symbols[0].name, 0)

    def declaration_of(self, symbol: Symbol) -> Declaration | None:
        if self.component and symbol == self.symbols[0]:
            return self.component
        named = self._by_name.get(self.fold(symbol.name.encode(errors="replace")), [])
        first = bisect_left(named, self.line_starts[symbol.start_line - 1], key=self._name_starts.__getitem__)
        found = [one for one in map(self.definition, named[first : first + 1]) if one.line == symbol.start_line]
        return next(iter(found or self.variables_on(symbol.start_line, symbol.name)), None)

    def variables_on(self, line: int, name: str) -> list[Declaration]:
        """The variables and fields with this name that the line declares."""
        offset = self.code.find(name.encode(errors="replace"), *self.line_starts[line - 1 : line + 1])
        found = [declared for scope in self.scopes_at(offset) for declared in self.declared(scope, name)]
        return [declared for declared in found + self.attached(name) if declared.line == line and not declared.imported]

    # The tree of scopes.

    @cached_property
    def parents(self) -> list[int]:
        """The scope that each node is in."""
        parents, open_scopes, ends, roles = [], [TOP], self.ends, self.roles
        for node in range(self.count):
            start = self.starts[node]
            while ends[open_scopes[-1]] <= start and len(open_scopes) > 1:
                open_scopes.pop()
            parents.append(open_scopes[-1])
            if roles[node] in _SCOPES and (self.bodies[node] or not self._only_imports(node)):
                open_scopes.append(node)
        return [*parents, TOP]

    def _only_imports(self, node: int) -> bool:
        """Rust's `mod name;`."""
        return self.roles[node] == "module" and self.semantics.has_module_paths

    @cached_property
    def children(self) -> dict[int, list[int]]:
        children: dict[int, list[int]] = {}
        for node, parent in enumerate(self.parents[:-1]):
            children.setdefault(parent, []).append(node)
        return children

    def last_node(self, offset: int) -> int:
        """The last that starts at or before the offset."""
        return bisect_right(self.starts, offset, 0, self.count) - 1

    def nodes_in(self, start: int, end: int) -> range:
        return range(bisect_left(self.starts, start, 0, self.count), bisect_left(self.starts, end, 0, self.count))

    def scopes_at(self, offset: int) -> Iterator[int]:
        """From the innermost to `TOP`."""
        node = self.last_node(offset)
        while node != TOP:
            if offset < self.ends[node] and self.roles[node] in _SCOPES:
                yield node
            node = self.parents[node]
        yield TOP

    def head_end(self, node: int) -> int:
        return self.bodies[node] or self.ends[node]

    def name_span(self, node: int) -> Span | None:
        return (self._name_starts[node], self._name_ends[node]) if self._name_ends[node] else None

    @cached_property
    def _by_name(self) -> dict[bytes, list[int]]:
        by_name: dict[bytes, list[int]] = {}
        for node, (start, end) in enumerate(zip(self._name_starts, self._name_ends, strict=True)):
            if end:
                is_type = self.roles[node] == "extension"  # which may be written `&a::B<C>`
                words = _WORD.findall(self.code[start:end].partition(b"<")[0])[-1:] if is_type else []
                by_name.setdefault(words[0] if words else self.fold(self.text[start:end]), []).append(node)
        return by_name

    def named(self, name: str) -> list[Declaration]:
        """The types, functions and extensions with this name, in any scope."""
        return [self.definition(node) for node in self._by_name.get(self.fold(name.encode(errors="replace")), ())]

    # Functions and types.

    def definition(self, node: int) -> Declaration:
        """What a node that is a scope declares: itself."""
        if node in self._definitions:
            return self._definitions[node]
        role, start, span = self.roles[node], self.starts[node], self.name_span(node)
        if role == "variant" and (found := _VARIANT_NAME.match(self.code, start)):
            span = found.span(1)
        offset, name = (span[0], self.text[span[0] : span[1]].decode(errors="replace")) if span else (start, "")
        holder = self.spelling((start, offset - 1)) if offset > start and self.code[offset - 1] == ord(".") else ""
        return self._definitions.setdefault(
            node, Declaration(self, node, self.parents[node], role, name, offset, holder=holder)
        )

    def implementation(self, node: int) -> int:
        """In `f = () => {}`, one node has the name, and another inside it has the parameters."""
        body = self.bodies[node]
        inner = self.children.get(node, ()) if body else ()
        return next((child for child in inner if self.bodies[child] == body and self.roles[child] in _SCOPES), node)

    def signature(self, node: int) -> Signature:
        if node not in self._signatures:
            inner = self.implementation(node)
            start, name, end = self.starts[inner], self.name_span(inner), self.head_end(inner)
            if self.roles[node] == "struct" and self.code.startswith(b"(", end):  # a tuple struct
                end = self.ends[node]
            if self.roles[node] == "variant":
                name = start, start + len(self.definition(node).name)
            self._signatures[node] = self.semantics.read_signature(self.code, start, name, end)
        return self._signatures[node]

    def parameter_bindings(self, node: int) -> list[Binding]:
        if node not in self._parameter_bindings:
            span = self.signature(node).parameters
            read = self.semantics.read_bindings.get("parameter", bindings.parameters)
            self._parameter_bindings[node] = list(read(self.code, *span)) if span else []
        return self._parameter_bindings[node]

    def result_bindings(self, node: int) -> list[Binding]:
        """Go's results in parentheses, which may have names."""
        span = self.signature(node).result
        if not (span and self.semantics.bases_are_embedded and self.code[span[0]] == ord("(")):
            return []
        return list(self.semantics.read_bindings["parameter"](self.code, span[0] + 1, span[1] - 1))

    def parameters(self, node: int) -> list[Declaration]:
        """The names that its head declares: type parameters, a receiver and parameters."""
        if node in self._parameters:
            return self._parameters[node]
        signature = self.signature(node)
        listed = [("type_parameter", binding) for binding in signature.type_parameters]
        if self.roles[node] in FUNCTIONS or (self.semantics.implicit_self and self.roles[node] == "class"):  # a record
            receiver = [signature.receiver] if signature.receiver else []
            bound = receiver + self.parameter_bindings(node) + self.result_bindings(node)
            listed += [("parameter", binding) for binding in bound]
        found = [declared for role, binding in listed for declared in self._bound(node, node, role, binding)]
        return self._parameters.setdefault(node, found)

    def prefix(self, declaration: Declaration) -> bytes:
        """The decorators, annotations and modifiers before its name."""
        return self.code[expressions.decorated_start(self.code, self.starts[declaration.node]) : declaration.offset]

    # The names in a scope.

    def declared(self, scope: int, name: str) -> list[Declaration]:
        """The declarations of a name in this very scope, in the file's order. `*` gives the imports of everything."""
        if (scope, name) in self._in_scope:
            return self._in_scope[scope, name]
        word = name.encode(errors="replace")
        candidates = [declaration for node in self._naming(scope, word) for declaration in self.declarations(node)]
        if self._has_parameters(scope) and self.code.find(word, self.starts[scope], self.head_end(scope)) >= 0:
            candidates[:0] = self.parameters(scope)
        elif self.roles[scope] == "object" and self.code.find(word, self.starts[scope], self.ends[scope]) >= 0:
            candidates += self._keys(scope)
        found = [one for one in candidates if one.name == name and not one.holder and one.role != "assignment"]
        return self._in_scope.setdefault((scope, name), found)

    def attached(self, name: str) -> list[Declaration]:
        """Each `holder.name = value`."""
        if name in self._attached:
            return self._attached[name]
        word, found = b"." + name.encode(errors="replace"), list[Declaration]()
        offset = self.code.find(word)
        while offset >= 0:
            node = self.last_node(offset)
            if _ASSIGNED.match(self.code, offset + len(word)) and node != TOP:
                node = self.parents[node] if self._is_repeat(node) else node
                found += [other for other in self.declarations(node) if other.holder and other.offset == offset + 1]
            offset = self.code.find(word, offset + 1)
        return self._attached.setdefault(name, [declaration for declaration in found if declaration.name == name])

    def reassigned(self, variable: Declaration) -> list[Span]:
        """The values that assignments in its scope give it, where they do not count as declarations."""
        if variable.role != "local" or variable.path:
            return []
        start, end = self.starts[variable.scope], self.ends[variable.scope]
        return [span for span in self._assignments.get(variable.name, ()) if start <= span[0] < end]

    @cached_property
    def _assignments(self) -> dict[str, list[Span]]:
        by_name: dict[str, list[Span]] = {}
        for node in (node for node, role in enumerate(self.roles) if role == "assignment"):
            if found := _PLAIN_ASSIGNMENT.match(self.code, self.starts[node]):
                by_name.setdefault(found[1].decode(), []).append((found.end(), self.ends[node]))
        return by_name

    def declarations(self, node: int) -> list[Declaration]:
        """What a node adds to the scope around it."""
        if node not in self._of_node:
            return self._of_node.setdefault(node, list(self._read(node)))
        return self._of_node[node]

    @cached_property
    def imports(self) -> list[Declaration]:
        statements = (node for node, role in enumerate(self.roles) if role in ("import", "export"))
        return [declaration for node in statements for declaration in self.declarations(node) if declaration.imported]

    def _has_parameters(self, scope: int) -> bool:
        role = self.roles[scope]
        return (role in FUNCTIONS or role in TYPES or role == "extension") and self.implementation(scope) == scope

    def _naming(self, scope: int, word: bytes) -> list[int]:
        """The nodes in a scope that may declare a name."""
        heads = self._heads_in(scope)
        if word == b"*":
            return [
                node for node, head in heads if self.roles[node] == "import" and (word in head or head[:2] == b". ")
            ]
        if len(heads) < _LARGE_SCOPE or not _WORD.fullmatch(word):
            return [node for node, head in heads if word in head]

        if scope not in self._by_word:
            by_word: dict[bytes, list[int]] = {}
            for node, head in heads:
                for found in set(_WORD.findall(head)):
                    by_word.setdefault(found, []).append(node)
            self._by_word[scope] = by_word
        return self._by_word[scope].get(word, [])

    def _heads_in(self, scope: int) -> list[tuple[int, bytes]]:
        """For each node, a little text that holds all that it may declare. Most nodes then need not be read."""
        if scope not in self._heads:
            self._heads[scope] = [(node, self._head(node)) for node in self.children.get(scope, ())]
        return self._heads[scope]

    def _head(self, node: int) -> bytes:
        role, start = self.roles[node], self.starts[node]
        if role in _BINDINGS or role == "import":
            plain = _PLAIN_HEAD.match(self.code, start)
            return plain[0] if plain else self.text[start : self.head_end(node)]
        if role == "variant":
            return self.text[start : start + MAX_NAME]
        return self.text[self._name_starts[node] : self._name_ends[node]]

    def _is_repeat(self, node: int) -> bool:
        """Whether a variable or a field is also the function or class around it, as in `f = () => {}`."""
        parent = self.parents[node]
        same_range = self.starts[parent] == self.starts[node] and self.ends[parent] == self.ends[node]
        return same_range and self.roles[node] in _BINDINGS and self.roles[parent] not in ("block", "file")

    def _read(self, node: int) -> Iterator[Declaration]:
        role, scope, start, end = self.roles[node], self.parents[node], self.starts[node], self.head_end(node)
        if role == "import" or (role == "export" and self.code.startswith((b"export {", b"export type {"), start)):
            yield from self._imported(node)
        elif role in _BINDINGS:
            following = node + 1 if self.roles[node + 1] == "import" and self.starts[node + 1] == start else None
            if not self._is_repeat(node) and not (following and role == "local" and self.declarations(following)):
                for binding in self.semantics.read_bindings[role](self.code, start, end):
                    yield from self._bound(node, scope, role, binding)
        elif role != "extension" and (role != "module" or self.bodies[node]) and self.definition(node).name:
            yield self.definition(node)

    def _imported(self, node: int) -> Iterator[Declaration]:
        start, end = self.starts[node], self.ends[node]
        without_comments = bytes(
            old if new == ord('"') else new for old, new in zip(self.text[start:end], self.code[start:end], strict=True)
        )
        for imported in self.semantics.read_imports(" ".join(without_comments.decode(errors="replace").split())):
            if self.roles[node] == "import" or not imported.module:  # an export from a module is an import too
                offset = max(self.code.rfind(imported.name.encode(), start, end), start)
                yield Declaration(self, node, self.parents[node], "import", imported.name, offset, imported=imported)

    def _bound(self, node: int, scope: int, role: str, binding: Binding) -> Iterator[Declaration]:
        for (start, end), path in bindings.names(self.code, binding.pattern, binding.path):
            holder, _, name = self.spelling((start, end)).rpartition(".")
            if role != "case" or not name[:1].isupper():  # which is a constant to compare with
                offset = end - len(name.encode())
                yield Declaration(self, node, scope, role, name, offset, binding, path, holder=holder)

    def _keys(self, node: int) -> list[Declaration]:
        """Those of an object literal, but for its methods."""
        if node in self._parameters:
            return self._parameters[node]
        read, inside = self.semantics.read_bindings.get("key"), self.children.get(node, ())
        if not read or any(self.roles[child] == "field" for child in inside):  # a type, which has fields instead
            return []
        methods = {self.starts[child] for child in inside}
        parts = brackets.split(self.code, self.starts[node] + 1, self.ends[node] - 1)
        listed = [binding for part in parts if part[0] not in methods for binding in read(self.code, *part)]
        found = [declared for binding in listed for declared in self._bound(node, node, "key", binding)]
        return self._parameters.setdefault(node, found)
