"""Names as people paste them, from code or a backtrace in any language."""

import re

_QUALIFIER = re.compile(r"::|->|[.#:\\/]")
_TYPE_ARGUMENTS = re.compile(r"(?<=[\w:])<[\w&'(\[][^<>]*>")
_AS_TRAIT = re.compile(r"^<([\w:]+) as [\w:]+>")
_RECEIVER = re.compile(r"^(?:[Ss]elf|\$?this|cls)(?:::|->|\.)")
_FRAME_PART = re.compile(r"::(?:\{\{closure\}\}|\{[\w#]+\}|h[0-9a-f]{16}$)")
_TEST_SCOPE = re.compile(r"(^|\.)((\w+_)?tests(\.|$)|test[_.])")
ROOT_QUALIFIERS = frozenset({"crate"})  # these begin a name, and are in no path
FOLDER_STEMS = frozenset({"index", "mod", "lib", "init", "__init__"})  # of the files that stand for their folder


def split_name(text: str) -> list[str]:
    """`io::copy()` is ["io", "copy"]."""
    name = text.strip().strip("`").removesuffix("()")
    return [part for part in _QUALIFIER.split(name) if part] or [name]


def bare_name(text: str) -> str:
    """A name as it is defined, given as a use or a backtrace spells it: `<Box<T> as Drop>::drop` is `Box::drop`."""
    name = text.strip().strip("`")
    for _ in range(8):  # from the innermost brackets out
        name = _TYPE_ARGUMENTS.sub("", name)
    return _RECEIVER.sub("", _FRAME_PART.sub("", _AS_TRAIT.sub(r"\1", name))) or name


def macro_name(text: str) -> str | None:
    """The macro that `text` would be a use of, such as `vec` for `vec!`."""
    found = re.fullmatch(r"(.+)!(?:\(\))?", text)
    return found[1] if found else None


def is_test(qualified: str) -> bool:
    """Whether a definition is a test, or in one. Rust and Zig keep them in the file that they test."""
    return "test" in qualified and bool(_TEST_SCOPE.search(qualified))
