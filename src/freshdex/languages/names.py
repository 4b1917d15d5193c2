"""Names as people paste them, from code or a backtrace in any language."""

import posixpath
import re
from collections.abc import Collection

from freshdex.languages import LANGUAGES

_QUALIFIER = re.compile(r"::|->|[.#:\\/]")
_TYPE_ARGUMENTS = re.compile(r"(?<=[\w:])<[\w&'(\[][^<>]*>")
_RECEIVER = re.compile(r"^(?:[Ss]elf|\$?this|cls)(?:::|->|\.)")
_TEST_SCOPE = re.compile(r"(^|\.)((\w+_)?tests(\.|$)|test[_.])")

ROOT_QUALIFIERS = frozenset(word for language in LANGUAGES.values() for word in language.root_qualifiers)
# Of the files that users know by their folder's name. They do know a "main" by its own.
FOLDER_STEMS = frozenset(stem for language in LANGUAGES.values() for stem in language.folder_stems) - {"main"}


def split_name(text: str) -> list[str]:
    """`io::copy()` is ["io", "copy"]."""
    name = text.strip().strip("`").removesuffix("()")
    return [part for part in _QUALIFIER.split(name) if part] or [name]


def bare_name(text: str) -> str:
    """A name as it is defined, given as a use or a backtrace spells it: `<Box<T> as Drop>::drop` is `Box::drop`."""
    name = text.strip().strip("`")
    for _ in range(8):  # from the innermost brackets out
        name = _TYPE_ARGUMENTS.sub("", name)

    cleaned = name
    for language in LANGUAGES.values():
        cleaned = language.clean_name(cleaned)
    return _RECEIVER.sub("", cleaned) or name


def import_word(path: str, folder_stems: Collection[str]) -> str:
    """The word that an import of a file holds: its name, or that of the folder that it stands for."""
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    return posixpath.basename(folder) if stem in folder_stems else stem


def macro_name(text: str) -> str | None:
    """The macro that `text` would be a use of, such as `vec` for `vec!`."""
    matches = (language.macro_use.fullmatch(text) for language in LANGUAGES.values() if language.macro_use)
    return next((match[1] for match in matches if match), None)


def is_test(qualified: str) -> bool:
    """Whether a definition is a test, or in one. Some languages keep them in the file that they test."""
    return "test" in qualified and bool(_TEST_SCOPE.search(qualified))
