"""Files that break indexers. Each harms only itself, and any text is searchable."""

import os
import random
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from indexes import assert_clean, contents, function, many_files, paths
from support import until, write
from systems import CAN_LINK, WINDOWS, possible

from freshdex import FreshdexError, Index
from freshdex.parsing import chunks
from freshdex.parsing.parse import parse

LARGEST = chunks.MAX_BYTES + chunks.SCRAP_BYTES


def test_hard_files_are_indexed_in_bounded_chunks(repo):
    files = {
        "nested.py": "deepmarker = " + "[" * 5000 + "]" * 5000,
        "line.txt": "lorem ipsum " * 220_000 + "longmarker " + "dolor sit " * 240_000,
        "app.min.js": "var a=1;" * 30_000 + "function minmarker(){}",
        "solid.txt": "é" * 50_000 + " solidmarker",
        "broken.py": "def brokenmarker(:\n  return ((\nclass\n",
        "list.yaml": "- " * 400 + "yamlmarker",
        "thing.unheardof": "unknownmarker",
        "like_a_bitmap.py": "BM25_K1 = magicmarker",
        "colours.log": "\x1b[31m colourmarker\x1b[0m",
        "empty.py": "",
        "blank.py": "\n \n\n",
    }
    write(repo, files)
    if not WINDOWS:
        os.mkfifo(repo / "x.py")
    with Index(repo) as index:
        for name, path in zip(
            ["deep", "long", "min", "solid", "broken", "yaml", "unknown", "magic", "colour"], files, strict=False
        ):
            best = index.search(f"{name}marker").results[0]
            assert (best.path, f"{name}marker" in best.text, len(best.text.encode()) <= LARGEST) == (path, True, True)
        assert {each.path for each in index.files() if each.state == "indexed"} == set(files)


def test_a_file_that_takes_too_long_to_parse_is_indexed_by_lines(repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_INDEX__PARSE_SECONDS", "0.3")
    monkeypatch.setenv("FRESHDEX_INDEX__WORKERS", "1")
    slow = function("slowmarker") + "x = " + "(a, " * 300_000
    with Index(write(repo, {"a.py": function("before"), "b.py": slow, "c.py": function("after")})) as index:
        assert paths(index.search("slowmarker")) == ["b.py"]
        assert [index.symbol(name).total for name in ("before", "slowmarker", "after")] == [1, 0, 1]
    assert contents(repo)["b.py"][0].parse_status == "failed"


def test_each_file_records_how_it_was_parsed(repo):
    files = {
        "good.py": (function("good"), "parsed"),
        "notes.md": ("# Notes", "parsed"),
        "broken.py": ("def broken(:\n", "errors"),
        "notes.txt": ("Notes", "no_grammar"),
        "bundle.js": ("var a=1;" * 3000, "minified"),
        "logo.png": ("skipped", ""),
    }
    with Index(write(repo, {path: text for path, (text, _) in files.items()})) as index:
        index.index()
    statuses = {path: record.parse_status for path, (record, *_) in contents(repo).items()}
    assert statuses == {path: status for path, (_, status) in files.items()}


# On Windows, nothing tells a kill from a crash.
@pytest.mark.parametrize(("cause", "plain"), [("SIGTERM", 1)] if WINDOWS else [("SIGSEGV", 1), ("SIGKILL", 0)])
def test_the_pool_survives_a_dead_worker(repo, cause, plain):
    write(repo, many_files(400))
    with Index(repo) as index:
        index.search("work", wait=0)

        def parsing():
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error, OSError):  # a git that has just ended
                    if "worker" in str(child.cmdline()) and child.cpu_times().user > 0.3:
                        return child
            return None

        until(parsing).send_signal(getattr(signal, cause))
        assert index.grep(r"def work_\d+_0").total == 400
        with_symbols = {hit.path for hit in index.outline().results if hit.kind == "function"}
        assert 400 - len(with_symbols) <= plain


SOURCE = '# Résumé of the café\n{above}\ndef fetch_crème(x):\n    """Déjà vu, naïve façade."""\n    return "é"\n'


@pytest.mark.parametrize("above", ["", "\f", "# a\u2028b"])
def test_one_function_is_the_same_in_every_encoding(repo, above):
    text = SOURCE.format(above=above)
    files = {f"{name}.py": text.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")}
    files |= {"crlf.py": text.replace("\n", "\r\n"), "cr.py": text.replace("\n", "\r"), "UPPER.PY": text}
    files |= {} if "\u2028" in text else {"cp1252.py": text.encode("cp1252")}
    with Index(write(repo, files)) as index:
        found = index.symbol("fetch_crème", body=True).results
        assert {hit.path for hit in found} == set(files)
        assert {(hit.start_line, hit.end_line, hit.text) for hit in found} == {(3, 5, text[text.index("def") : -1])}
        assert {hit.text for hit in index.search("naive facade", k=20).results} == {text.rstrip("\n")}


@pytest.mark.parametrize(
    ("encoding", "name", "comment", "query"),
    [
        ("cp1251", "найти_пользователя", "Возвращает учётную запись из базы данных по имени", "ПОЛЬЗОВАТЕЛЯ"),
        ("cp932", "検索する", "データベースから利用者の情報を取得して返します", "利用者"),
        ("gb18030", "查找用户", "从数据库中读取用户的账户信息并返回结果", "账户信息"),
        ("cp949", "사용자찾기", "데이터베이스에서 사용자의 계정 정보를 읽어서 돌려줍니다", "계정"),
    ],
)
def test_other_scripts_are_searchable(repo, encoding, name, comment, query):
    text = f"# {comment}\ndef {name}():\n    pass\n"
    with Index(write(repo, {"a.py": text, "b.py": text.encode(encoding), "c.py": function("other")})) as index:
        assert sorted(paths(index.search(query))) == paths(index.symbol(name)) == ["a.py", "b.py"]


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        ("cp1252", "Größe der Datei prüfen"),
        ("cp1252", "Renvoie le fichier à jour, qui è già là"),
        ("cp1251", "Проверяет размер файла перед чтением"),
        ("cp932", "ファイルの大きさを確認します"),
        ("gb18030", "检查文件的大小"),
        ("cp949", "파일의 크기를 확인합니다"),
    ],
)
def test_one_comment_in_a_long_file_decides_its_encoding(encoding, comment):
    text = Path(chunks.__file__).read_text("utf-8") * 4 + f"# {comment}\n" + function("last")
    assert parse("a.py", text.encode(encoding))[1].text.decode() == text


def test_an_answer_that_depends_on_a_guessed_encoding_says_so(repo):
    text = "def size():\n    return 'Größe prüfen'\n"
    with Index(
        write(repo, {"old.py": text.encode("cp1252"), "new.py": text, "wide.py": text.encode("utf-16")})
    ) as index:
        note = "The encoding of 'old.py' was guessed, as windows-1252. If letters are wrong, save as UTF-8."
        assert index.grep("return").notes == index.grep("Größer").notes == (note,)
        assert note in index.search("size").notes
        assert index.grep("def size").notes == index.grep("Größe", globs="!old.py").notes == ()


def test_a_bundle_is_searched_by_lines_and_defines_nothing(repo):
    code = "function needle(){return 1};"
    with Index(write(repo, {"bundle.js": code * 1000, "short.js": code})) as index:
        assert paths(index.symbol("needle")) == ["short.js"]
        assert paths(index.grep("needle")) == sorted(paths(index.search("needle"))) == ["bundle.js", "short.js"]


def test_every_returned_path_opens_and_no_link_is_followed(repo, tmp_path):
    names = ["文档/模块.py", "a b.py", 'it\'s "q".py', "new\nline.py", "-rf.py", "bad\udcff.py", "[x]*.py"]
    names = possible([*names, "[x].py"])
    write(repo, dict.fromkeys(names, function("needle")))
    write(tmp_path, {"outside/secret.py": function("needle")})
    links = {"up": "..", "out": tmp_path / "outside", "link.py": tmp_path / "outside/secret.py"} if CAN_LINK else {}
    for name, target in links.items():
        (repo / name).symlink_to(target)
    with Index(repo) as index:
        for results in (index.search("needle"), index.grep("def needle"), index.symbol("needle")):
            assert sorted(paths(results)) == sorted(names)
        assert [each.reason for each in index.files(skipped=True)] == ["symbolic link"] * len(links)
        for outside in ("../outside", "out") if links else ("../outside",):
            with pytest.raises(FreshdexError, match="outside the repository"):
                index.search("needle", paths=outside)
        assert_clean(index, repo)


def test_secrets_and_binaries_are_skipped_with_their_reason(repo):
    key = "-----BEGIN RSA PRIVATE KEY-----\n" + ("hunter2A" * 8 + "\n") * 9 + "-----END RSA PRIVATE KEY-----\n"
    write(
        repo, {".env": "A=hunter2", ".npmrc": "t=hunter2", "deploy/key": key, "blob": b"DUMP\0\xfa" + b"hunter2 " * 200}
    )
    with Index(repo) as index:
        reasons = {each.path: each.reason for each in index.files()}
        assert reasons == dict.fromkeys([".env", ".npmrc", "deploy/key"], "holds secrets") | {"blob": "binary"}
        found = index.grep("hunter2")
        assert found.total == 0
        assert found.notes == ("Skipped, so not searched: .env (holds secrets), .npmrc (holds secrets) and more.",)


def test_comments_stay_with_their_code():
    source = "\n".join(
        f"// About job{at},\n// at length.\nfunc job{at}() {{\n" + "\tstep(1000)\n" * 60 + "}\n" for at in range(9)
    )
    parsed = parse("a.go", source.encode())[1]
    texts = [parsed.text[each.start_byte : each.end_byte].decode() for each in parsed.chunks]
    assert len(texts) > 4
    assert all(text.startswith("// About") and text.endswith("}") for text in texts)


def test_documents_are_cut_at_headings():
    source = "".join(f"# Part {at}\n\n" + "Some words here.\n" * 60 + "\n" for at in range(5))
    parsed = parse("a.md", source.encode())[1]
    assert [(each.symbol, each.start_line) for each in parsed.chunks] == [
        (f"Part {at}", 63 * at + 1) for at in range(5)
    ]


def test_growing_any_function_changes_at_most_three_chunks():
    def keys(functions):
        return {each.text_key for each in parse("a.py", "\n\n".join(functions).encode())[1].chunks}

    rng = random.Random(2)
    for size in (1, 2, 4):
        functions = [function(f"job{size}_{at}", size) for at in range(300)]
        before = keys(functions)
        for at in rng.sample(range(300), 60):
            grown = function(f"job{size}_{at}", size + rng.choice([1, 2, 4, 8, 16, 24]))
            assert len(keys([*functions[:at], grown, *functions[at + 1 :]]) - before) <= 3
