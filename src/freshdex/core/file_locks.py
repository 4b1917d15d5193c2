"""Kernel locks on an open file, shared or exclusive. A lock lasts until its descriptor is closed."""

import sys

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _FAIL_IMMEDIATELY, _EXCLUSIVE = 1, 2
    _LOCK_VIOLATION = 33
    _Overlapped = ctypes.c_int64 * 4  # all zeros: from the first byte

    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)

    def try_lock(descriptor: int, *, shared: bool) -> bool:
        """It covers only the first byte, as nobody else can read what is locked. `msvcrt` has no shared locks."""
        handle = wintypes.HANDLE(msvcrt.get_osfhandle(descriptor))
        if _kernel32.LockFileEx(handle, _FAIL_IMMEDIATELY | (0 if shared else _EXCLUSIVE), 0, 1, 0, _Overlapped()):
            return True
        if (error := ctypes.get_last_error()) != _LOCK_VIOLATION:
            raise ctypes.WinError(error)
        return False

else:
    import fcntl

    def try_lock(descriptor: int, *, shared: bool) -> bool:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        return True
