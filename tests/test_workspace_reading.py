import base64
import json
import os
import shutil

import pytest
from support import until, write
from systems import CAN_LINK, WINDOWS, needs_links, needs_modes
from workspaces import unprivileged

from freshdex.core import stats
from freshdex.workspace import reading
from freshdex.workspace.reading import Reader

BODY = base64.b64encode(bytes(range(48))).decode()
HEADER = "-----BEGIN RSA PRIVATE KEY-----"
KEY = f"{HEADER}\n{BODY}\n{BODY}\n-----END RSA PRIVATE KEY-----\n"


def read(root, name, content):
    return Reader(write(root, {name: content}), 1000).read(name)


def test_a_stamp_is_trusted_only_once_it_is_old_and_tells_any_rewrite(tmp_path, monkeypatch):
    file = write(tmp_path, {"a.py": "one"}) / "a.py"
    reader, before = Reader(tmp_path, 1000), stats.lstat(file)
    with monkeypatch.context() as patch:
        patch.setattr(reading.time, "time_ns", lambda: before.st_ctime_ns + 1000)
        first = reader.read("a.py")
    assert (first.stamp, first.data, first.size, first.skipped) == ("", b"one", 3, "")
    stamp = until(lambda: reader.read("a.py").stamp)
    assert stamp == reading.stamp(reader.lstat("a.py"))
    file.write_text("two")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert reading.stamp(reader.lstat("a.py")) != stamp
    assert reader.read("a.py").digest != first.digest


def test_a_date_in_the_future_is_not_distrusted_for_ever(tmp_path):
    os.utime(write(tmp_path, {"a.py": ""}) / "a.py", (4e9, 4e9))
    assert until(lambda: Reader(tmp_path, 1000).read("a.py").stamp, 10)


@pytest.mark.parametrize(
    "path", ["gone.py", "gone/a.py", "d", "d/a.py/b", pytest.param("link/a.py", marks=needs_links)]
)
def test_what_is_not_a_file_in_the_root_is_absent(tmp_path, path):
    write(tmp_path, {"d/a.py": ""})
    if CAN_LINK:
        (tmp_path / "link").symlink_to("d")
    reader = Reader(tmp_path, 1000)
    assert reader.lstat(path) is None and reader.read(path) is None


@needs_links
def test_a_folder_swapped_for_a_link_in_mid_pass_is_not_followed(tmp_path):
    write(tmp_path, {"root/d/a.py": "in", "outside/a.py": "out"})
    reader = Reader(tmp_path / "root", 1000)
    assert reader.read("d/a.py").data == b"in"
    shutil.rmtree(tmp_path / "root/d")
    (tmp_path / "root/d").symlink_to(tmp_path / "outside")
    assert reader.read("d/a.py") is None


def test_each_skip_has_its_reason(tmp_path):
    write(tmp_path, {"big.py": "x" * 1001, "fits.py": "x" * 1000, "LOGO.PNG": "x"})
    if not WINDOWS:
        os.mkfifo(tmp_path / "x.py")
    if CAN_LINK:
        (tmp_path / "link.py").symlink_to("fits.py")
    found = {name: Reader(tmp_path, 1000).read(name) for name in os.listdir(tmp_path)}
    assert len(found.pop("fits.py").data) == 1000
    assert not any(content.data for content in found.values())
    assert {name: content.skipped for name, content in found.items()} == {
        "big.py": f"{reading.TOO_LARGE}: 1,001 bytes, and index.max_file_bytes is 1,000",
        "LOGO.PNG": reading.BINARY,
        **({} if WINDOWS else {"x.py": reading.SPECIAL}),
        **({"link.py": reading.SYMLINK} if CAN_LINK else {}),
    }


@needs_modes
def test_unreadable_is_not_absent(tmp_path):
    write(tmp_path, {"a.py": "", "d/b.py": ""})
    for name in ("a.py", "d"):
        (tmp_path / name).chmod(0)
    script = """if True:
        import json, pathlib, sys, pytest
        from freshdex.workspace.reading import Reader
        reader = Reader(pathlib.Path(sys.argv[1]), 1000)
        pytest.raises(PermissionError, reader.lstat, "d/b.py")
        print(json.dumps([(each.stamp, each.skipped) for each in map(reader.read, ["a.py", "d/b.py"])]))"""
    assert unprivileged(script, tmp_path) == [["", f"{reading.UNREADABLE}: Permission denied"]] * 2


@pytest.mark.parametrize(
    "name", [".env", "app/.ENV.local", "prod.env", ".npmrc", "keys/id_rsa", "a.p12", ".aws/credentials", "a.tfstate"]
)
def test_secrets_are_known_by_name(tmp_path, name):
    content = read(tmp_path, name, "TOKEN=1")
    assert (content.skipped, content.data) == (reading.SECRET, b"")


@pytest.mark.parametrize(
    "name",
    [".env.example", ".env.local.sample", "example.env", "env.py", ".environment.md", "id_rsa.pub", "secrets.py"],
)
def test_names_that_only_look_secret_are_read(tmp_path, name):
    assert read(tmp_path, name, "TOKEN=").data == b"TOKEN="


@pytest.mark.parametrize(
    "content",
    [
        KEY,
        KEY.replace("RSA", "OPENSSH").replace("\n", "\r\n"),
        KEY.encode("utf-16"),
        json.dumps({"private_key": KEY.replace("RSA ", "")}),
        "key: |\n  " + KEY.replace("\n", "\n  "),
        f'KEY = ("{HEADER}\\n" +\n       "{BODY}")',
        f"{HEADER}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n{BODY}\n",
        f"-----BEGIN PGP PRIVATE KEY BLOCK-----\nVersion: 2\n\n{BODY}\n",
    ],
    ids=["pem", "crlf", "utf-16", "json", "yaml", "source", "encrypted", "pgp"],
)
def test_private_keys_are_known_by_content(tmp_path, content):
    found = read(tmp_path, "innocent.txt", content)
    assert (found.skipped, found.data) == (reading.SECRET, b"")


@pytest.mark.parametrize(
    "content",
    [f'if line == "{HEADER}":\n    digest = "{"ab" * 32}"', f"{HEADER}\nMIIEvQ...\n", KEY.replace("PRIVATE", "PUBLIC")],
    ids=["mention", "placeholder", "public"],
)
def test_a_key_header_alone_is_no_secret(tmp_path, content):
    assert read(tmp_path, "pem.py", content).data == content.encode()
