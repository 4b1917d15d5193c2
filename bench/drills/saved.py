"""Source and settings files as people save them, each against its clean form. Size: cases, at most all of them."""

import re
from dataclasses import replace
from itertools import product

from drills.ground import repository
from language_samples import SAMPLES
from support import write

from freshdex import FreshdexError, Index
from freshdex.core import system
from freshdex.core.settings import REPO_SETTINGS, IndexSettings, RepoSettings
from freshdex.languages import LANGUAGES
from freshdex.workspace import config

WESTERN = "Größe des Cafés prüfen, déjà vu à côté"
# Each encoding, with words that its users would write.
ENCODINGS = {
    "utf-8": "naïve 日本語 😀, \f and \u2028 end no line",
    "utf-8-sig": WESTERN,
    "utf-16": WESTERN,
    "utf-16-le": WESTERN,
    "utf-16-be": WESTERN,
    "cp1252": WESTERN,
    "cp1251": "Проверяет размер файла и возвращает ошибку",
    "cp932": "ファイルの大きさを確認して、エラーを返します",
    "gb18030": "检查文件的大小，如果太大就返回一个错误",
    "cp949": "파일의 크기를 확인하고 오류를 반환합니다",
}
ENDS = ("\n", "\r\n", "\r")
COMMENTS = dict.fromkeys(("python", "ruby", "elixir", "bash", "perl", "powershell", "graphql"), "#")
COMMENTS |= dict.fromkeys(("lua", "haskell", "sql"), "--")
SETTINGS = {
    "config.toml": '# {0}\n\n[index]\nexclude = ["{1}/**"]\nworkers = 3\n',
    ".freshdex.toml": '# {0}\n\nexclude = ["{1}/**"]\nallow_remote = false\n',
}
CASES = list(product([*SAMPLES, *SETTINGS], ENCODINGS, ENDS))
SIZE = len(CASES)
NOTED = "misread, with a note that says the encoding was guessed"


def run(folder, size, random):
    cases, root = random.sample(CASES, SIZE)[:size], repository(folder / "repo", {})
    with Index(root) as index:
        for kind, encoding, end in cases:
            words = ENCODINGS[encoding]
            if kind in SETTINGS:
                same = _settings(root, kind, words, encoding, end)
            else:
                same = _source(index, root, kind, words, encoding, end)
            if same is NOTED:
                print(f"{kind} in {encoding}, with {end!r}: {same}")
            elif same is not True:
                yield f"{kind} in {encoding}, with {end!r}: {same}"
    print(f"{len(cases)} cases")


def _source(index, root, language, words, encoding, end):
    sample = re.sub(" *«.*", "", SAMPLES[language]).replace("\n        ", "\n").strip()
    # A character that the encoding lacks could not have been in the file.
    text = f"{sample}\n{COMMENTS.get(language, '//')} {words}\n".encode(encoding, "ignore").decode(encoding)
    extension, answers = LANGUAGES[language].files.split()[0], []
    for name, data in ((f"clean{extension}", text), (f"clean{extension.upper()}", _saved(text, encoding, end))):
        write(root, {name: data})
        lines = index.grep(".", paths=name)
        hits = index.outline(name).results + lines.results
        answers.append([replace(hit, path="") for hit in hits])
        (root / name).unlink()
    differ = [(clean.text, saved.text) for clean, saved in zip(*answers, strict=False) if clean != saved]
    # Only a legacy encoding is ambiguous, and even then no line, name in ASCII or other ASCII text may differ.
    plain = [re.sub(r"[^ -~]", "", repr(answer)) for answer in answers]
    if (
        differ
        and plain[0] == plain[1]
        and not encoding.startswith("utf")
        and f"{name!r} was guessed" in str(lines.notes)
    ):
        return NOTED
    return answers[0] == answers[1] or differ[:1] or "some lines are missing"


def _settings(root, name, words, encoding, end):
    words = "".join(filter(str.isprintable, words))  # TOML allows no control character
    own = name == REPO_SETTINGS
    path = root / name if own else system.state_dir() / name
    path.write_bytes(_saved(SETTINGS[name].format(words, words[:5]), encoding, end))
    try:
        found = config.load_repo(root) if own else config.load().index
    except FreshdexError as error:
        return (not encoding.startswith("utf") and "Save the file as UTF-8" in str(error)) or str(error)
    finally:
        path.unlink()
    exclude = (f"{words[:5]}/**",)
    wanted = RepoSettings((), exclude, False) if own else IndexSettings(exclude=exclude, workers=3)
    return found == wanted or found


def _saved(text, encoding, end):
    return text.replace("\n", end).encode(encoding)
