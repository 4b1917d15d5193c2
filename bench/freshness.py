"""Random changes to a repository, each followed at once by a search through the service. Counts stale answers.

python bench/freshness.py --rounds 1000
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from freshdex import Client
from freshdex.client import launch


class Changes:
    """Changes files, and keeps in `words` the one word that each indexed file should hold."""

    def __init__(self, root, seed):
        self.root, self.random, self.words, self.made = root, random.Random(seed), {}, 0
        self.outside = root.parent / f"{root.name}-outside"
        self.outside.mkdir()

    def step(self):
        kinds = [self.create, self.move_folder_in]
        if len(self.words) > 3:
            kinds += [self.edit, self.edit_twice, self.save_by_rename, self.keep_size_and_date, self.rename]
            kinds += [self.delete, self.move_folder_out, self.ignore]
        change = self.random.choice(kinds)
        change()
        return change.__name__

    def create(self):
        folder = self.random.choice(["src", "src-old", "src/deep", f"{self._word()}/just/made"])
        self._save(f"{folder}/{self._word()}.py")

    def edit(self):
        self._save(self._any())

    def edit_twice(self):
        self._save(name := self._any())
        self._save(name)

    def save_by_rename(self):
        self._save(name := self._any(), self.root / f"{name}.tmp")
        os.replace(self.root / f"{name}.tmp", self.root / name)

    def keep_size_and_date(self):
        before = (self.root / (name := self._any())).stat()
        self._save(name)
        os.utime(self.root / name, ns=(before.st_atime_ns, before.st_mtime_ns))

    def rename(self):
        old, new = self._any(), f"{self._word()}.py"
        (self.root / old).rename(self.root / new)
        self.words[new] = self.words.pop(old)

    def delete(self):
        (self.root / (name := self._any())).unlink()
        del self.words[name]

    def move_folder_in(self):
        folder = self._word()
        for name in (f"{folder}/one.py", f"{folder}/below/two.py"):
            self._save(name, self.outside / name)
        (self.outside / folder).rename(self.root / folder)

    def move_folder_out(self):
        top = self._any().split("/")[0]
        (self.root / top).rename(self.outside / self._word())
        self.words = {name: word for name, word in self.words.items() if name.split("/")[0] != top}

    def ignore(self):
        with (self.root / ".gitignore").open("a") as rules:
            rules.write(f"/{(name := self._any())}\n")
        del self.words[name]

    def _any(self):
        return self.random.choice(sorted(self.words))

    def _word(self):
        """Letters only, so that it is a single term, and always of one length."""
        self.made += 1
        return "zq" + "".join("bcdfghjkmn"[int(digit)] for digit in f"{self.made:06}") + "x"

    def _save(self, name, path=None):
        path = path or self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self.words[name] = self._word()
        path.write_text(f"def {self.words[name]}():\n    return 1\n")


def stale_answers(client, root, rounds, seed=0):
    """A line for each round in which an answer did not match the disk."""
    changes, stale = Changes(root, seed), []
    client.wait_for_ready()
    for number in range(rounds):
        before = set(changes.words.items())
        change = changes.step()
        now = set(changes.words.items())
        touched = {word for _, word in before ^ now}
        answer = client.search(" ".join(sorted(touched)), mode="keyword", k=1000)
        found = {(hit.path, word) for hit in answer.results for word in touched if f"def {word}(" in hit.text}
        whole = {(hit.path, hit.text[4:].partition("(")[0]) for hit in client.grep("^def zq").results}
        wrong = (found ^ {each for each in now if each[1] in touched}) | (whole ^ now)
        if wrong or not answer.fresh:
            stale.append(f"round {number}, {change}: fresh={answer.fresh}, wrong={sorted(wrong)}")
    return stale


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args, failed = parser.parse_args(), False
    for watcher in ("auto", "portable"):
        folder = Path(tempfile.mkdtemp()).resolve()
        os.environ["FRESHDEX_HOME"] = str(folder / "home")
        os.environ |= {"FRESHDEX_SERVICE__WATCHER": watcher, "FRESHDEX_EMBEDDING__PROVIDER": "none"}
        subprocess.run(["git", "init", "-q", folder / "repo"], check=True)
        try:
            stale = stale_answers(Client(folder / "repo"), folder / "repo", args.rounds, args.seed)
        finally:
            launch.stop()
            shutil.rmtree(folder)
        print(*stale, f"{watcher}: {len(stale)} stale answers in {args.rounds} rounds", sep="\n")
        failed |= bool(stale)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
