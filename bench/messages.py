"""Messages and labels as a user would paste them, drawn at random from a checkout. No part of the ranker is used."""

import html
import json
import random
import re
import subprocess
from collections import defaultdict

from queries import Case, Label

from freshdex import languages

DRAWN = 30  # of each sort, from each repository
ENGLISH = ("**/en.json", "**/en_US.json", "**/values/strings.xml")

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_LITERAL = re.compile(rf"{_STRING}(?:[ +\\]*\n[\s+]*f?{_STRING})*")  # with its continuations on further lines
_PLACEHOLDER = re.compile(r"%(?:\d\$|\(\w+\))?[-.\d]*[lz]*[sdvuqwif]|[$#]?\{\{?[\w.:?]*\}\}?")
_SENTENCE = re.compile(r"[A-Za-z][a-z']*[,.:]?(?: [A-Za-z][a-z']*[,.:!?]?){2,}")
_NUMBERS = ("3", "42", "1024")
_VALUES = (*_NUMBERS, "example.org", "/srv/data/a.txt", "alice")


def literals(checkout, seed):
    """Strings of the program. Each place that has the same string is a right answer."""
    places = defaultdict(list)
    for path, text in _files(checkout):
        language = languages.language_of(path)
        if languages.has_grammar(language) and languages.kind_of(path, language) == "code":
            for found in _LITERAL.finditer(text):
                literal = "".join(part[1:-1] for part in re.findall(_STRING, found[0]))
                if _SENTENCE.search(literal) and len(literal) < 200 and literal == literal.lstrip():
                    line = text.count("\n", 0, found.start()) + 1
                    places[literal].append(Label(path, line, line + found[0].count("\n")))
    chance = random.Random(seed)
    drawn = chance.sample(sorted(places), min(DRAWN, len(places)))
    return [Case(_as_shown(literal, chance), places[literal]) for literal in drawn]


def labels(checkout, seed):
    """English translations of two or more words: cases for their own lines, and for the code that uses their keys."""
    places, keys = defaultdict(list), defaultdict(list)
    for path, text in _files(checkout, *(f":(glob){pattern}" for pattern in ENGLISH)):
        for key, label, position in _android_strings(text) if path.endswith(".xml") else _json_strings(text):
            if len(re.findall(r"(?<!\S)[A-Za-z]{2,}", _PLACEHOLDER.sub("", label))) >= 2 and len(label) < 200:
                line = text.count("\n", 0, position) + 1
                places[label].append(Label(path, line, line))
                keys[label].append(key)

    chance, own_lines, users = random.Random(seed), [], []
    for label in chance.sample(sorted(places), min(DRAWN, len(places))):
        own_lines.append(Case(_as_shown(label, chance), places[label]))
        if uses := [use for key in keys[label] for use in _uses(checkout, key)]:
            users.append(own_lines[-1]._replace(labels=uses))
    return own_lines, users


def _files(checkout, *patterns):
    for path in _git(checkout, "ls-files", "--", *patterns):
        if (checkout / path).is_file():
            yield path, (checkout / path).read_text(errors="replace")


def _git(checkout, *arguments):
    return subprocess.run(
        ["git", "-C", checkout, *arguments], capture_output=True, text=True, check=False
    ).stdout.splitlines()


def _android_strings(text):
    for found in re.finditer(r'<string name="(\w+)"[^>]*>([^<]*)</string>', text):
        yield found[1], html.unescape(found[2]), found.start()


def _json_strings(text):
    position = 0

    def walk(value, path):
        nonlocal position
        if isinstance(value, str):
            spelt = json.dumps(value, ensure_ascii=False)
            if (found := text.find(spelt, position)) >= 0:
                position = found + 1
                yield ".".join(path), spelt[1:-1], found
        elif isinstance(value, dict):
            for key, inner in value.items():
                yield from walk(inner, [*path, key])
        elif isinstance(value, list):
            for inner in value:
                yield from walk(inner, path)

    return walk(json.loads(text), [])


def _uses(checkout, key):
    spellings = [f'"{key}"', f"R.string.{key}", f"@string/{key}"]
    patterns = [argument for spelling in spellings for argument in ("-e", spelling)]
    for found in _git(checkout, "grep", "-nwF", *patterns, "--", ":!*.json", ":!*strings.xml"):
        path, line, _ = found.split(":", 2)
        if languages.kind_of(path, languages.language_of(path)) != "test":
            yield Label(path, int(line), int(line))


def _as_shown(literal, chance):
    plain = re.sub(r"\\(?:e|033)\[[\d;]*m", "", literal)
    unescaped = re.sub(r"\\(.)", lambda found: " " if found[1] in "nrt" else found[1], plain)
    return _PLACEHOLDER.sub(
        lambda found: chance.choice(_NUMBERS if found[0][-1] in "duif" else _VALUES), unescaped
    ).strip()
