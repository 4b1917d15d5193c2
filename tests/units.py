"""Runs a systemd unit's commands with the environment and the restarts that systemd would give, but no sandbox."""

import os
import shlex
import subprocess
import threading
from collections import defaultdict
from pathlib import Path


def read_keys(text):
    """Each key's values, in order."""
    keys = defaultdict(list)
    for line in text.replace("\\\n", " ").splitlines():
        key, equals, value = line.partition("=")
        if equals and not line.startswith("#"):
            keys[key].append(value)
    return keys


class Unit:
    """`replacements` fill in the unit's specifiers, and move its paths and ports to the test's own."""

    def __init__(self, file, replacements, inherited):
        text = file.read_text()
        for old, new in replacements.items():
            text = text.replace(old, str(new))
        self.keys = read_keys(text)
        self.environment = inherited | self._environment()
        self.process, self.starts = None, 0
        self._stopping, self._spawning = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._supervise)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        with self._spawning:
            self._stopping.set()
            if self.process:
                self.process.terminate()
        self._thread.join()

    def _environment(self):
        """By systemd.exec(5): EnvironmentFile= wins over Environment=, and UnsetEnvironment= comes last."""
        pairs = shlex.split(" ".join(self.keys["Environment"]))
        for file in self.keys["EnvironmentFile"]:
            pairs += Path(file).read_text().splitlines()
        unset = " ".join(self.keys["UnsetEnvironment"]).split()
        return {name: value for name, value in (pair.split("=", 1) for pair in pairs) if name not in unset}

    def _supervise(self):
        while True:
            self.starts += 1
            for command in self.keys["ExecStartPre"] + self.keys["ExecStart"]:
                with self._spawning:
                    if self._stopping.is_set():
                        return
                    words = shlex.split(command.removeprefix("-").replace("$$", "$"))
                    self.process = subprocess.Popen(words, env=self.environment, cwd=os.sep)
                code = self.process.wait()
            if (code == 0 and self.keys["Restart"] != ["always"]) or self._stopping.wait(
                int(self.keys["RestartSec"][0])
            ):
                return
