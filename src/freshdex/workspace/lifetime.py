"""Ends a child process and all that it started: when we are done with it, or when this process ends, even by a kill."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

if sys.platform == "win32":
    import ctypes
    import struct
    from ctypes import wintypes

    _EXTENDED_LIMITS = 9  # JobObjectExtendedLimitInformation
    _LIMITS_BYTES = 144 if sys.maxsize > 1 << 32 else 112
    _LIMIT_FLAGS_OFFSET = 16
    _KILL_ON_JOB_CLOSE = 0x2000

    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.CreateJobObjectW.restype = wintypes.HANDLE

    @contextmanager
    def kill_on_exit(process: "subprocess.Popen[bytes]") -> Iterator[None]:
        """Puts the process in a job, which Windows ends when our handle to it closes."""
        job = wintypes.HANDLE(_kernel32.CreateJobObjectW(None, None))
        limits = ctypes.create_string_buffer(_LIMITS_BYTES)
        struct.pack_into("I", limits, _LIMIT_FLAGS_OFFSET, _KILL_ON_JOB_CLOSE)
        _kernel32.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, _LIMITS_BYTES)
        _kernel32.AssignProcessToJobObject(job, wintypes.HANDLE(process._handle))  # type: ignore[attr-defined]
        try:
            yield
        finally:
            _kernel32.CloseHandle(job)
            with suppress(OSError):
                process.kill()  # in case the job could not be made

else:
    # Each line of input lists the process groups that are running. The input ends when this process does, however
    # that happens. The loop runs in the background, so that it is no child for us to wait for.
    _WATCHDOG_SCRIPT = """
    exec 3<&0
    (
        while read -r line; do running=$line; done
        for group in $running; do kill -s KILL -- "-$group"; done
    ) <&3 &
    """

    class _Watchdog:
        """One shell for the life of this process, so that a child costs only two writes to a pipe."""

        def __init__(self) -> None:
            self._lock = threading.Lock()
            self._groups: set[int] = set()
            self._pipe: int | None = None

        def add(self, group: int) -> None:
            with self._lock:
                self._groups.add(group)
                self._send_groups()

        def discard(self, group: int) -> None:
            with self._lock:
                self._groups.discard(group)
                self._send_groups()

        def reset_after_fork(self) -> None:
            """In a forked child, which must neither keep its parent's watchdog waiting nor write to it."""
            self._lock, self._groups = threading.Lock(), set()
            self._close()

        def _send_groups(self) -> None:
            line = " ".join(map(str, self._groups)).encode() + b"\n"
            # The second attempt starts a new watchdog if the first was killed. With no shell, we go on without one.
            for _attempt in range(2):
                try:
                    if self._pipe is None:
                        self._start()
                    assert self._pipe is not None
                    os.write(self._pipe, line)
                    return
                except OSError:
                    self._close()

        def _start(self) -> None:
            reader, self._pipe = os.pipe()
            try:
                # In a session of its own, as Ctrl-C or a kill of our process group must not reach it.
                subprocess.call(
                    ["/bin/sh", "-c", _WATCHDOG_SCRIPT],
                    stdin=reader,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    env={},
                    start_new_session=True,
                )
            finally:
                os.close(reader)

        def _close(self) -> None:
            if self._pipe is not None:
                os.close(self._pipe)
                self._pipe = None

    _watchdog = _Watchdog()
    os.register_at_fork(after_in_child=_watchdog.reset_after_fork)

    @contextmanager
    def kill_on_exit(process: "subprocess.Popen[bytes]") -> Iterator[None]:
        """For a process that was started in a new session, and so leads a process group."""
        try:
            _watchdog.add(process.pid)
            yield
        finally:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            _watchdog.discard(process.pid)
