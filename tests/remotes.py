"""Loopback git servers that stall or crawl, and the processes that are connected to them."""

import socket
import subprocess
import threading
from contextlib import suppress

import psutil


class Silent:
    """Accepts connections, and says nothing."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.port = self._listener.getsockname()[1]
        self.connections = []
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for connection in (self._listener, *self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()

    def url(self, scheme="git", name="stalled"):
        return f"{scheme}://127.0.0.1:{self.port}/{name}"

    def serve(self, connection):
        pass

    def _accept(self):
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                self.connections.append(connection)
                threading.Thread(target=self.serve, args=(connection,), daemon=True).start()


class Slow(Silent):
    """Serves the repositories in a folder over git://, at 80 KB a second."""

    def __init__(self, folder):
        self._folder = folder
        super().__init__()

    def serve(self, connection):
        command = ["git", "daemon", "--inetd", "--export-all", "--log-destination=none", f"--base-path={self._folder}"]
        with subprocess.Popen(command, stdin=connection, stdout=subprocess.PIPE) as daemon, suppress(OSError):
            while block := daemon.stdout.read1(4096):
                connection.sendall(block)
                threading.Event().wait(0.05)
            connection.shutdown(socket.SHUT_WR)


def fetchers(process):
    """The `git fetch` processes below this one, and all that they have started."""
    found = []
    for child in process.children():
        with suppress(psutil.NoSuchProcess):
            if "fetch" in child.cmdline():
                found += [child, *child.children(recursive=True)]
    return found
