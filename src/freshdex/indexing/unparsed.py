"""How much of a repository's source has no symbols, and so is invisible to `symbol` and the call graph."""

from collections import Counter
from collections.abc import Iterable

from freshdex import languages
from freshdex.core.records import WHY_NO_SYMBOLS
from freshdex.store import ParseCount


def notes(counts: Iterable[ParseCount]) -> list[str]:
    source = [count for count in counts if count.role in ("code", "test") or _is_parsed(count.language)]
    total, unparsed = sum(count.files for count in source), Counter[tuple[str, str]]()
    for language, _, status, files in source:
        if status in WHY_NO_SYMBOLS:
            unparsed["other" if language == "text" else language, WHY_NO_SYMBOLS[status]] += files
    if not unparsed:
        return []

    listed = ", ".join(
        f"{language} {_share(files, total)} ({why})" for (language, why), files in unparsed.most_common()
    )
    share = f"{unparsed.total():,} of {total:,} source files ({_share(unparsed.total(), total)})"
    return [f"No symbols in {share}: {listed}. Search and grep read them."]


def _is_parsed(language: str) -> bool:
    """Another release may have stored a language that this one lacks."""
    return language in languages.LANGUAGES and languages.is_parsed_whole(language)


def _share(files: int, total: int) -> str:
    return f"{files / total:.0%}" if files * 100 >= total else "under 1%"
