"""A file system that ignores letter case and Unicode normalisation, as a Mac's does: a read-only FUSE view of a folder.

It speaks the kernel's protocol (linux/fuse.h) itself, so it needs no library. It must be allowed to mount.
"""

import ctypes
import errno
import os
import struct
import subprocess
import sys
import unicodedata
from contextlib import contextmanager, suppress

LOOKUP, GETATTR, READLINK, OPEN, READ, RELEASE, INIT, OPENDIR, READDIR, RELEASEDIR = 1, 3, 5, 14, 15, 18, 26, 27, 28, 29
UNANSWERED = (2, 36, 42)  # FORGET, INTERRUPT and BATCH_FORGET
HEADER_BYTES, DETACH = 40, 2


@contextmanager
def mounted(folder, view):
    """Whether `view` now shows `folder`."""
    with subprocess.Popen([sys.executable, __file__, folder, view], stdout=subprocess.PIPE) as server:
        try:
            yield bool(server.stdout.readline())
        finally:
            ctypes.CDLL(None).umount2(os.fsencode(view), DETACH)
            server.kill()


def fold(name):
    return unicodedata.normalize("NFD", name).casefold()


class View:
    def __init__(self, folder):
        self._folder = folder
        self._paths, self._nodes = [None, ()], {(): 1}  # by the names that were asked for: nothing is cached

    def answer(self, operation, node, body):
        if operation == INIT:
            return struct.pack("IIIIHHI", 7, 22, 0, 0, 0, 0, 4096)
        if operation in (RELEASE, RELEASEDIR):
            return b""
        if operation == LOOKUP:
            names = (*self._paths[node], os.fsdecode(body.rstrip(b"\0")))
            attributes = self._attributes(self._real(names))
            if names not in self._nodes:
                self._nodes[names] = len(self._paths)
                self._paths.append(names)
            return struct.pack("QQQQII", self._nodes[names], 0, 0, 0, 0, 0) + attributes
        if operation not in (GETATTR, READLINK, OPEN, OPENDIR, READ, READDIR):
            raise OSError(errno.ENOSYS, "")

        path = self._real(self._paths[node])
        if operation == GETATTR:
            return struct.pack("QII", 0, 0, 0) + self._attributes(path)
        if operation == READLINK:
            return os.fsencode(os.readlink(path))
        if operation in (OPEN, OPENDIR):
            return struct.pack("QII", 0, 0, 0)

        _, offset, size = struct.unpack_from("QQI", body)
        if operation == READDIR:
            return self._entry(path, offset)
        with open(path, "rb") as file:
            return os.pread(file.fileno(), size, offset)

    def _real(self, names):
        path = self._folder
        for name in names:
            path = os.path.join(path, next((entry for entry in os.listdir(path) if fold(entry) == fold(name)), name))
        return path

    def _attributes(self, path):
        stat = os.lstat(path)
        seconds, fractions = zip(*(divmod(ns, 10**9) for ns in (0, stat.st_mtime_ns, stat.st_ctime_ns)), strict=True)
        rest = stat.st_mode, stat.st_nlink, stat.st_uid, stat.st_gid, 0, 4096, 0
        return struct.pack("6Q10I", stat.st_ino, stat.st_size, stat.st_blocks, *seconds, *fractions, *rest)

    def _entry(self, path, position):
        for name in sorted(os.listdir(os.fsencode(path)))[position:]:
            return struct.pack("QQII", position + 2, position + 1, len(name), 0) + name + bytes(-len(name) % 8)
        return b""


def serve(folder, mount_point):
    device, view = os.open("/dev/fuse", os.O_RDWR), View(folder)
    options = f"fd={device},rootmode=40000,user_id={os.getuid()},group_id={os.getgid()}"
    if ctypes.CDLL(None).mount(b"folding", os.fsencode(mount_point), b"fuse", 1, options.encode()):
        return
    print("mounted", flush=True)

    while request := os.read(device, 1 << 17):
        _, operation, number, node = struct.unpack_from("IIQQ", request)
        if operation in UNANSWERED:
            continue
        try:
            error, reply = 0, view.answer(operation, node, request[HEADER_BYTES:])
        except OSError as failure:
            error, reply = -failure.errno, b""
        with suppress(FileNotFoundError):  # whoever asked was killed
            os.write(device, struct.pack("IiQ", 16 + len(reply), error, number) + reply)


if __name__ == "__main__":
    with suppress(OSError):
        serve(*sys.argv[1:])
