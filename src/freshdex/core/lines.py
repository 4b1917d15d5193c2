"""What a line of code shows by its looks, in any language."""

_PREAMBLE = ("#", "//", "/*", "*", "--", "@", "[", ";")


def is_preamble(line: str) -> bool:
    """Whether it is a comment, a decorator or an attribute, which belong to the definition below them."""
    return line.lstrip().startswith(_PREAMBLE)


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())
