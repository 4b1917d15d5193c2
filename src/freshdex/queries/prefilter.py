"""Whether a query needs to wait for a changed file. A wrong "no" would be a stale answer, so doubt is "yes"."""

from freshdex import languages
from freshdex.api.query import Query
from freshdex.core.records import FileRecord
from freshdex.core.terms import GRAMMAR, identifiers, path_terms, terms
from freshdex.languages.names import bare_name, split_name
from freshdex.queries.source import Source
from freshdex.workspace import decoding

_WITHOUT_DIGITS = bytes.maketrans(b"0123456789", b" " * 10)


def reads_only_its_paths(query: Query) -> bool:
    """`related` starts from a file that its filters may leave out, and an import is resolved among all files."""
    names_a_file = query.operation == "refs" and languages.language_of(query.text.strip()) != "text"
    return query.operation != "related" and not names_a_file


def may_match(source: Source, record: FileRecord, data: bytes) -> bool:
    """Whether the answer could differ if the file's stored text were replaced with `data`."""
    query = source.query
    if query.operation == "outline" or (text := decoding.decode(data)) is None:
        return True
    new = text.encode(errors="replace")
    if query.operation == "search":  # the engine sees for itself if the old text is among the hits
        return _shares_a_term(query.text, record.path, new)
    versions = [new, *(old for _, old in source.snapshot.texts([record.id]))]
    if query.operation == "grep":
        from freshdex.queries.grep import matches_any

        return matches_any(query, versions)
    name = split_name(bare_name(query.text))[-1].removesuffix("!").encode(errors="replace")
    return record.language != "text" or any(name in version for version in versions)


def _shares_a_term(question: str, path: str, text: bytes) -> bool:
    asked = set(terms(question).split())
    asked = asked - set(terms(" ".join(GRAMMAR)).split()) or asked
    # Without its numbers, even a long log has few different words.
    words = set(identifiers(text.translate(_WITHOUT_DIGITS)))
    held = set(f"{terms(b' '.join(words))} {path_terms(path)}".split())
    numbers = [term.encode() for term in asked if term.isdigit()]
    return not asked.isdisjoint(held) or any(number in text for number in numbers)
