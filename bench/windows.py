"""Runs this checkout on a Windows build of Python, under Wine. What it needs is set up in SCRATCH, once.

    python bench/windows.py SCRATCH pytest tests/test_cli.py
    python bench/windows.py SCRATCH freshdex grep needle
    python bench/windows.py --python 3.11 SCRATCH python -c "import sys; print(sys.platform)"

It needs Debian 12 with the packages below, micromamba, and the `dev` extra.

    apt-get install wine wine64 gcc-mingw-w64-x86-64-win32 libz-mingw-w64-dev make dpkg-dev
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

from huggingface_hub import constants as hub
from uv import find_uv_bin

ROOT = Path(__file__).resolve().parents[1]
MINGW = "x86_64-w64-mingw32"
PROGRAMS = ("wine", "wineserver", f"{MINGW}-gcc", "make", "dpkg-source", "apt-get", "micromamba")
MODEL = "models--Xenova--all-MiniLM-L6-v2"
LINTERS = ("freshdex", "import-linter", "mypy", "ruff")  # the parts of the `dev` extra that no test runs

# No .NET, browser or debugger: each would open a window.
NO_DIALOGS = "mscoree,mshtml=;winedbg.exe="
GIT_OPTIONS = (
    *("uname_S=MINGW", "uname_R=2", "MSYSTEM=MINGW64", "CFLAGS=-O0"),
    *(f"CC={MINGW}-gcc", f"AR={MINGW}-ar", f"RC={MINGW}-windres -O coff"),
    *(f"NO_{part}=1" for part in ("OPENSSL", "CURL", "EXPAT", "GETTEXT", "ICONV", "TCLTK", "PERL")),
    *("USE_GETTEXT_SCHEME=", "USE_LIBPCRE=", "USE_NED_ALLOCATOR="),
)
# Wheels that are built with Rust take their random numbers from this function, which Wine 8 lacks.
PROCESS_PRNG = """
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return SystemFunction036(data, size); }
"""
# Git reads a local repository through `sh -c "git-upload-pack 'PATH'"`. This shell runs only that.
SHELL = r"""
#include <process.h>
#include <wchar.h>
int wmain(int count, wchar_t **words) {
    wchar_t *path = count > 2 ? wcschr(words[2], L'\'') : NULL;
    if (!path || wcsncmp(words[2], L"git-upload-pack ", 16)) return 127;
    if (path[1] == L'/' && path[3] == L':') path++;  /* file:///C:/ */
    path[0] = path[wcslen(path) - 1] = L'"';
    return _wspawnlp(_P_WAIT, L"git", L"git", L"upload-pack", path, NULL);
}
"""
# `git submodule` is a shell script around a built-in command.
SUBMODULE = """
#include <process.h>
int wmain(int count, const wchar_t **words) {
    words[0] = L"git submodule--helper";
    return _wspawnvp(_P_WAIT, L"git", words);
}
"""


def run(*command, **options):
    subprocess.run([str(word) for word in command], check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr, **options)


def compile_c(source, target, *options):
    subprocess.run([f"{MINGW}-gcc", "-x", "c", "-", "-o", target, *options], input=source, text=True, check=True)


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def environment(scratch, python):
    """This process's variables, without those that would lead Windows programs to Linux ones."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "FRESHDEX_TEST_"))}
    folders = (python, python / "Scripts", python / "Library/bin", scratch / "git/bin")
    return kept | {
        "WINEPREFIX": str(scratch / "wine"),
        "WINEDEBUG": "-all",
        # Wine's own ucrtbase lacks a function that NumPy needs. Asking the mount manager slows every stat.
        "WINEDLLOVERRIDES": f"{NO_DIALOGS};ucrtbase=n,b;mountmgr.sys=",
        "WINEPATH": ";".join(map(windows_path, folders)),
        "LC_ALL": "C.UTF-8",  # how Wine spells file names on the disk
        "PYTHONPYCACHEPREFIX": windows_path(scratch / "bytecode"),
        "OPENSSL_CONF": "NUL",  # conda-forge's openssl comes without the file that it looks for
        "HF_HOME": windows_path(scratch / "models"),
        "HF_HUB_DISABLE_SYMLINKS": "1",  # Wine reports success, and makes none
    }


def once(folder, make, *args, given=""):
    """Makes a folder anew, unless an earlier run finished it from the same inputs."""
    done = folder.with_name(f"{folder.name}.done")
    if not (folder.exists() and done.exists() and done.read_text() == given):
        print(f"Setting up {folder}", file=sys.stderr)
        done.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        make(folder, *args)
        done.write_text(given)


def make_prefix(folder, env):
    env = env | {"WINEDLLOVERRIDES": NO_DIALOGS}
    run("wine", "wineboot", "-i", env=env)
    run("wine", "winecfg", "-v", "win10", env=env)
    compile_c(PROCESS_PRNG, folder / "drive_c/windows/system32/bcryptprimitives.dll", "-shared", "-ladvapi32")
    (installed := folder / "drive_c/Program Files/Git").mkdir()
    (installed / "cmd").symlink_to(folder.parent / "git/bin")  # where Git for Windows would be
    run("wineserver", "-w", env=env)


def git_source(folder):
    """Debian's source of git, fetched with package lists of our own so that the system's stay as they are."""
    query = ["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main", "Origin: Debian"]
    sources = set(subprocess.check_output(query, text=True).splitlines())
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "sources.list").write_text("".join(f"{line}\n" for line in sorted(sources)))

    places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none", "State::Lists": "lists", "Cache": "."}
    apt = ["apt-get", "-qq", *(f"-oDir::{name}={folder / place}" for name, place in places.items())]
    run(*apt, "update")
    run(*apt, "source", "git", cwd=folder)
    return next(path for path in folder.glob("git-*") if path.is_dir())


def make_git(folder):
    """Neither PyPI nor conda-forge has a git for Windows that installs here, so it is cross-compiled."""
    source = git_source(folder / "build")
    for name in ("wrapper.c", "compat/win32/trace2_win32_process_info.c"):
        text = (source / name).read_text()
        (source / name).write_text(re.sub(r"#include .*", lambda line: line[0].lower(), text))  # as MinGW names them
    run("make", "-s", f"-j{os.cpu_count()}", "git.exe", *GIT_OPTIONS, cwd=source)

    (folder / "bin").mkdir()
    shutil.copy(source / "git.exe", folder / "bin")
    compile_c(SHELL, folder / "bin/sh.exe", "-municode")
    compile_c(SUBMODULE, folder / "bin/git-submodule.exe", "-municode")
    for name in ("zlib1.dll", "libssp-0.dll"):
        library = subprocess.check_output([f"{MINGW}-gcc", f"-print-file-name={name}"], text=True).strip()
        shutil.copy(library, folder / "bin")
    (folder / "share/git-core/templates/info").mkdir(parents=True)
    shutil.copy(source / "templates/info--exclude", folder / "share/git-core/templates/info/exclude")
    shutil.rmtree(folder / "build")


def requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for extra in project["optional-dependencies"].values() for line in extra]
    return [line for line in (*project["dependencies"], *extras, "pip", "editables") if not line.startswith(LINTERS)]


def make_python(folder, version, env):
    create = ["micromamba", "create", "-qy", "-p", folder, "--platform", "win-64", "-c", "conda-forge"]
    run(*create, f"python={version}", env=os.environ | {"CONDA_OVERRIDE_WIN": "10"})
    packages = folder / "Lib/site-packages"
    target = ["--python-platform", "windows", "--python-version", version, "--target", packages]
    run(find_uv_bin(), "pip", "install", "-q", "-p", sys.executable, "--only-binary", ":all:", *target, *requirements())

    # Wine 8 has neither the WMI query that `platform` makes nor CopyFile2. Python does without both if they are absent.
    (folder / "DLLs/_wmi.pyd").unlink(missing_ok=True)
    (folder / "Lib/sitecustomize.py").write_text("import _winapi; vars(_winapi).pop('CopyFile2', None)\n")

    install = ["-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-build-isolation", "--editable"]
    if under_wine([folder / "python.exe", *install, windows_path(ROOT)], env):
        sys.exit("Could not install freshdex under Wine.")


def copy_model(folder):
    """From this user's cache, with its links made into files. Tests of the local model need it there."""
    cached = Path(hub.HF_HUB_CACHE, MODEL)
    if cached.exists() and not (folder / "hub" / MODEL).exists():
        shutil.copytree(cached, folder / "hub" / MODEL, ignore=shutil.ignore_patterns("blobs"))


def under_wine(command, env):
    """Python cannot use a Linux terminal or file as a standard stream there, so it gets pipes."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen(["wine", *command], env=env, **pipes)

    def relay(source, target):
        while block := os.read(source.fileno(), 1 << 16):
            os.write(target.fileno(), block)

    streams = ((process.stdout, sys.stdout), (process.stderr, sys.stderr))
    relays = [threading.Thread(target=relay, args=pair, daemon=True) for pair in streams]
    for thread in relays:
        thread.start()
    process.wait()
    for thread in relays:
        thread.join(0.5)  # Wine's own processes keep the pipes open
    return process.returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", default="3.12", metavar="VERSION")
    parser.add_argument("scratch", type=Path, help="a folder for Wine, Python and git")
    parser.add_argument("program", choices=["pytest", "freshdex", "python", "stop"], help="stop ends Wine")
    parser.add_argument("args", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        parser.error(f"not on PATH: {', '.join(missing)}. --help says what to install.")

    scratch = args.scratch.resolve()
    python = scratch / f"python{args.python}"
    env = environment(scratch, python)
    if args.program == "stop":
        subprocess.run(["wineserver", "-k"], env=env)
        return 0

    scratch.mkdir(parents=True, exist_ok=True)
    once(scratch / "wine", make_prefix, env)
    once(python, make_python, args.python, env, given="\n".join([str(ROOT), *requirements()]))
    once(scratch / "git", make_git)
    copy_model(scratch / "models")

    commands = {
        "python": [python / "python.exe"],
        "pytest": [python / "python.exe", "-m", "pytest"],
        "freshdex": [python / "Scripts/freshdex.exe"],
    }
    return under_wine([*commands[args.program], *args.args], env)


if __name__ == "__main__":
    sys.exit(main())
