"""Python."""

from freshdex.languages import base, lookup


def _member_modules(module: str, member: str, source: bytes) -> list[str]:
    """In `from a import b`, b is taken for a module if it is used like one. In `from . import b`, it always is."""
    name, _, alias = member.partition(" as ")
    if module.endswith("."):
        return [module + name]
    if name.islower() and f"{alias or name}.".encode() in source:
        return [module, f"{module}.{name}"]
    return [module]


def _resolve_import(files: lookup.Files, folder: str, module: str) -> list[str]:
    parts = lookup.name_parts(module)
    if dots := len(module) - len(module.lstrip(".")):
        package = lookup.join(folder, "../" * (dots - 1))
        # In "from . import x", x may be a name in the package's own file.
        return files.longest_module(package, parts if files.has_module(package, parts) else parts[:-1])

    # An absolute import starts outside any package: "import json" does not name flask/json.
    candidates = [
        candidate
        for candidate in files.modules_ending(parts)
        if lookup.join(candidate, "../" * len(parts) + "__init__.py") not in files.paths
    ]
    return [path for candidate in lookup.nearest(candidates, folder) for path in files.modules[candidate]]


LANGUAGE = base.Language(
    files=".py .pyi .pyw sconstruct sconscript",
    aliases="pypy uv",
    test_files=base.regex(r"(?i)^conftest\.py$"),
    config_files=base.regex(r"^setup\.py$"),
    grammar="python:language",
    leading_nodes=("unary_operator",),
    doc_opener=base.regex(r"""[rRuU]?(?:"{3}|'{3}|["'])"""),
    doc_closer=base.regex(r"""(?:"{3}|'{3}|["'])\Z"""),
    inner_docs=(b'"', b"'", b'r"'),
    member_modules=_member_modules,
    resolve_import=_resolve_import,
    folder_stems=("__init__",),
)
