"""Objective-C. A method goes by the first word of its selector, which is what its uses have in one piece."""

from freshdex.languages import base, c, cpp

_ENUM = base.regex(rb"(?:typedef\s++)?(?:NS|CF)_(?:ENUM|OPTIONS|CLOSED_ENUM|ERROR_ENUM)\([^(),]*+,\s*+(\w++)\s*+\)")
# Apple's own macros annotate a declaration, and may stand almost anywhere in it.
_ANNOTATION = base.regex(
    rb"(?m)^[ \t]*+#(?:.*\\\n)*+.*+|\b((?:(?:NS|API|UI|UIKIT|APPKIT|FOUNDATION|CF|CG|OBJC|DEPRECATED)_[A-Z0-9_]++"
    rb"|__(?:deprecated|unused|kindof|block|weak|strong|IOS|OSX|TVOS|WATCHOS)\w*+|_N(?:ullable|onnull))\b"
    rb"""(?:\((?:[^()"]|"[^"\n]*+"|\((?:[^()]|\([^()]*+\))*+\))*+\))?)"""
)
_MATLAB = base.regex(rb"(?m)^(?:%|function\s|classdef\s)")
_SELECTOR = base.regex(r"^(?:[-+]?\[(\w+)(?: ?\(\w*\))? (\w+)[\w:]*\]|[-+]?(\w+):(?:\w*:)*)$")


def _detect_matlab(name: str, head: bytes) -> str | None:
    return "text" if _MATLAB.search(head, 0, 2000) and not c.OBJC_LINE.search(b"\n" + head) else None


def _preprocess(source: bytes) -> tuple[bytes, list[base.Span]]:
    text = bytearray(source)
    for enum in _ENUM.finditer(source):  # it becomes `enum Name`
        c.blank(text, [(enum.start(), enum.start(1)), (enum.end(1), enum.end())])
        text[enum.start() : enum.start() + len(b"enum")] = b"enum"

    annotations = [found.span(1) for found in _ANNOTATION.finditer(text[:]) if found[1]]
    preprocessed, hidden = cpp.LANGUAGE.preprocess(c.blank(text, annotations))
    return preprocessed, annotations + hidden


def _find_name(node: "base.Node", role: str) -> tuple["base.Node | None", str]:
    if node.type == "property_declaration":  # no field leads to its declarator
        parts = (part for child in node.named_children for part in child.named_children)
        declarator = next((part for part in parts if part.type == "struct_declarator"), None)
        while declarator is not None and declarator.type.endswith("declarator"):
            declarator = declarator.child_by_field_name("declarator") or declarator.named_children[-1]
        return declarator, role
    if node.type.startswith(("class_", "protocol_", "method_")):
        name = next((child for child in node.named_children if child.type == "identifier"), None)
        is_category = role == "class" and any(child.type == "(" for child in node.children)
        return name, "extension" if is_category else role
    return c.LANGUAGE.find_name(node, role)


def _clean_name(name: str) -> str:
    """`-[View draw:at:]` is `View.draw`, and `draw:at:` is `draw`."""
    found = _SELECTOR.match(name)
    return ".".join(filter(None, found.groups())) if found else name


LANGUAGE = c.LANGUAGE._replace(
    files=".m .mm",
    aliases="objective-c objectivec",
    detect_other=_detect_matlab,
    grammar="objc:language",
    extends="c",
    version=1,
    preprocess=_preprocess,
    find_name=_find_name,
    more_bases=base.regex(rb"@(?:interface|protocol)\b[^\n]*<([\w\s,]*)>"),
    clean_name=_clean_name,
    family="c",
)
