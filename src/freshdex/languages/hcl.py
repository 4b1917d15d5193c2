"""Terraform, and other files in HCL. A definition is named as expressions refer to it: `var.region`, `aws_vpc.main`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from freshdex.languages import base, lookup, scanning
from freshdex.languages.base import Found

_TOKEN = base.regex(
    rb'(?P<comment>(?:#|//).*|/\*(?s:.*?)(?:\*/|\Z))|(?P<quote>"|<<-?[\w-]++(?=\n))|(?P<opener>\{)|(?P<closer>\})'
)
_BLOCK = base.regex(rb'(?m)^[ \t]*+(([\w-]++)(?:[ \t]++(?:"++|[\w-]++)){0,3}+[ \t]*+)(\{) *+\}')
_LABEL = base.regex(rb'"([^"\n]*+)"|([\w-]++)')
_ATTRIBUTE = base.regex(rb"(?m)^[ \t]*+(([\w-]++)[ \t]*+=(?!=)[ \t]*+(.*+))")
_ROLES = {b"variable": "property", b"output": "property", b"module": "module"}
_OWNERS = {b"variable": b"var", b"resource": b""}


@lru_cache(maxsize=32)
def _rest_of(quote: bytes) -> re.Pattern[bytes]:
    if quote == b'"':
        return re.compile(rb'(?:[^"\\\n$%]|\\.|\$\$|%%|[$%](?!\{))*+(?:(?P<code>[$%]\{)|"?)')
    end = rb"\n[ \t]*+%b[ \t]*+(?=\n|\Z)" % re.escape(quote.lstrip(b"<-"))
    return re.compile(rb"(?:[^\n$%%]|\$\$|%%%%|[$%%](?!\{)|(?!%b)\n)*+(?:(?P<code>[$%%]\{)|%b|)" % (end, end))


def _read(source: bytes) -> Iterator[Found]:
    code = scanning.Code(source, scanning.interpolating_literals(source, _TOKEN, _rest_of))
    yield from code.literals

    for block in _BLOCK.finditer(code.level((0, len(source)))):
        keyword, body = block[2], block.start(3)
        labels = list(_LABEL.finditer(source, block.end(2), body))
        if labels:
            written = [_OWNERS.get(keyword, keyword), *(label[label.lastindex or 0] for label in labels[:-1])]
            owner = b".".join(filter(None, written)).decode(errors="replace")
            name = labels[-1].span(labels[-1].lastindex or 0)
            yield Found(_ROLES.get(keyword, "struct"), (block.start(1), block.end()), name, body, owner)

        for whole, name, value in _attributes(code, body) if keyword in (b"locals", b"module") else ():
            if keyword == b"locals":
                yield Found("property", whole, name, owner="local")
            elif source[slice(*name)] == b"source":
                yield Found("import", whole, value)


def _attributes(code: scanning.Code, body: int) -> Iterator[tuple[base.Span, ...]]:
    """Each one's span, name and value."""
    span = code.inside(body)
    for found in _ATTRIBUTE.finditer(code.level(span)):
        end = found.start(1) + len(found[1].rstrip())
        parts = (found.start(1), end), found.span(2), (min(found.start(3), end), end)
        yield tuple(scanning.shifted(part, span[0]) for part in parts)


def _resolve_module(files: lookup.Files, folder: str, module: str) -> list[str]:
    """A local module is a folder."""
    paths = files.folders.get(lookup.join(folder, module), []) if module.startswith(".") else []
    return [path for path in paths if path.endswith((".tf", ".tofu"))]


LANGUAGE = base.Language(
    files=".hcl .tf .tofu .tfvars",
    aliases="terraform opentofu",
    kind="config",
    read=_read,
    name_characters="-",
    call=base.NO_CALL,
    has_folder_scope=True,
    resolve_import=_resolve_module,
)
