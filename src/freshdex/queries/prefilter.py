"""Whether a query needs to wait for a changed file. A wrong "no" would be a stale answer, so doubt is "yes"."""

import posixpath
from collections.abc import Callable
from itertools import pairwise

from freshdex import languages
from freshdex.api.operations import Grep, Outline, References, Related, Search, Symbols
from freshdex.api.query import Query
from freshdex.core.places import file_and_line
from freshdex.core.records import FileRecord
from freshdex.core.terms import STOP_TERMS, identifiers, path_terms, terms
from freshdex.languages import imports
from freshdex.languages.names import bare_name, split_name
from freshdex.queries import structural
from freshdex.queries.pattern import pattern_of
from freshdex.queries.search import pasted, wording
from freshdex.queries.source import Source, indexed_file
from freshdex.workspace import decoding

_WITHOUT_DIGITS = bytes.maketrans(b"0123456789", b" " * 10)


def reads_only_its_paths(query: Query) -> bool:
    """Whether a file outside the query's paths and filters cannot change its answer."""
    check = _READS_ONLY_ITS_PATHS.get(type(query.request))
    # Any file may import a dependency, or call the best hit.
    reads_all = query.reads_dependencies or (query.operation.ranked and query.detail == "whole")
    return bool(check and check(query.text)) and not reads_all


def may_match(source: Source, record: FileRecord, data: bytes) -> bool:
    """Whether the answer could differ if the file's stored text were replaced with `data`."""
    check = _MAY_MATCH.get(type(source.query.request))
    if (
        check is None
        or source.query.reads_dependencies
        or languages.is_notebook(record.path)
        or (text := decoding.decode(data)) is None
    ):
        return True
    return check(source, record, text.encode(errors="replace"))


def _may_answer_the_question(source: Source, record: FileRecord, new_text: bytes) -> bool:
    # Near words, a translation's key and the forms of a foreign word all find files that have no term of the query.
    may_use_a_key = record.role in pasted.ROLES_THAT_USE_KEYS and source.snapshot.keywords.count("translation")
    question = " ".join([source.query.text, *getattr(source.query.request, "hints", ())])
    if record.role == "code" or may_use_a_key or not question.isascii():
        return True
    return _shares_a_term(question.encode(), record.path, new_text)


def _may_resemble_the_origin(source: Source, record: FileRecord, new_text: bytes) -> bool:
    if not source.wanted(record):
        return False
    if source.origin is None:  # it is in another repository
        return True
    origin = indexed_file(source.snapshot, source.origin)
    return _shares_a_term(source.text(origin.id), record.path, new_text)


def _shares_a_term(question: bytes, path: str, new_text: bytes) -> bool:
    """Only the new text is looked at, as the engine sees for itself if the old one is among the hits."""
    query_terms = set(terms(question).split())
    query_terms = query_terms - STOP_TERMS or query_terms
    roots = {root for term in query_terms if (root := wording.root_of(term))}
    # A search also looks for neighbouring words as one identifier.
    query_terms |= {terms(b"_".join(pair)).partition(" ")[0] for pair in pairwise(identifiers(question))}

    # Without its numbers, even a long log has few different words.
    words = set(identifiers(new_text.translate(_WITHOUT_DIGITS)))
    file_terms = f"{terms(b' '.join(words))} {path_terms(path)}"
    numbers = [term.encode() for term in query_terms if term.isdigit()]
    return (
        not query_terms.isdisjoint(file_terms.split())
        or any(root in file_terms for root in roots)
        or any(number in new_text for number in numbers)
    )


def _matches_the_pattern(source: Source, record: FileRecord, new_text: bytes) -> bool:
    if getattr(source.query.request, "structural", False):
        return any(structural.may_match(source.query.text, text) for text in _versions(source, record, new_text))
    pattern = pattern_of(source.query)
    return getattr(source.query.request, "invert", False) or any(
        pattern.search(text, 0) for text in _versions(source, record, new_text)
    )


def _may_hold_the_name(source: Source, record: FileRecord, new_text: bytes) -> bool:
    if languages.LANGUAGES[record.language or "text"].is_component:  # which its path names
        return True
    # A stored name can differ from the text in its spaces and marks, so only its first word is looked for.
    words = identifiers(split_name(bare_name(source.query.text))[-1].encode(errors="replace"))
    return not words or any(words[0].lower() in text.lower() for text in _versions(source, record, new_text))


def _is_bare(text: str) -> bool:
    return len(split_name(text)) == 1


def _may_define(source: Source, record: FileRecord, new_text: bytes) -> bool:
    check = _may_hold_the_name if _is_bare(source.query.text) else _may_refer
    return check(source, record, new_text)


def _may_refer(source: Source, record: FileRecord, new_text: bytes) -> bool:
    """A source file or a manifest can change what a name means, though it does not hold the name."""
    if imports.is_manifest(record.path) or file_and_line(source.query.text.strip()):
        return True
    is_linked = languages.has_grammar(record.language) and not _stands_alone(source, record, new_text)
    return is_linked or _may_hold_the_name(source, record, new_text)


def _stands_alone(source: Source, record: FileRecord, new_text: bytes) -> bool:
    """Whether it imports nothing and no other file names it, in a language whose files share names in no other way."""
    semantics, stem = languages.LANGUAGES[record.language].semantics, posixpath.basename(record.path).partition(".")[0]
    if not (semantics and semantics.has_submodules and stem.isidentifier() and not stem.startswith("__")):
        return False
    naming = set[int]().union(*(source.snapshot.keywords.files_with("body", term) for term in terms(stem).split()[:1]))
    return naming <= {record.id} and not any(b"import" in text for text in _versions(source, record, new_text))


def _versions(source: Source, record: FileRecord, new_text: bytes) -> list[bytes]:
    return [new_text, *(stored_text for _, stored_text in source.snapshot.texts([record.id]))]


# A request that is not in these tables waits for every changed file, which is slower but never stale.
_READS_ONLY_ITS_PATHS: dict[type, Callable[[str], bool]] = {
    **dict.fromkeys((Search, Grep, Outline), lambda text: True),
    Symbols: _is_bare,  # a qualified name may be inherited from anywhere
}
_MAY_MATCH: dict[type, Callable[[Source, FileRecord, bytes], bool]] = {
    Search: _may_answer_the_question,
    Related: _may_resemble_the_origin,
    Grep: _matches_the_pattern,
    Symbols: _may_define,
    References: _may_refer,
}
