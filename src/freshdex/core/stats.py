"""`os.stat` and its kin, with the same meaning on every system.

On Windows, Python's `st_ctime` is the time of creation, or from 3.12 that of the last change if it comes from `fstat`.
Here it is always the last change. A junction, which Python takes for a folder, is a link.
"""

import os
import stat as modes
import sys
from pathlib import Path

_EPOCH_TICKS = 116_444_736_000_000_000  # from 1601 to 1970, in Windows's units of 100 ns
_NAME_SURROGATE = 0x20000000  # set in the tag of a reparse point that stands for another file
_NAMED_ONLY = ("st_atime", "st_mtime", "st_atime_ns", "st_mtime_ns") + (
    ("st_file_attributes", "st_reparse_tag") if sys.platform == "win32" else ()
)


def corrected(file_stat: os.stat_result, change_ticks: int, reparse_tag: int = 0) -> os.stat_result:
    """What Python says of a file on Windows, with what Windows says. FAT keeps no time of change, and gives 0."""
    named = {name: getattr(file_stat, name) for name in _NAMED_ONLY}
    changed = (change_ticks - _EPOCH_TICKS) * 100 if change_ticks else file_stat.st_mtime_ns
    mode = modes.S_IFLNK | modes.S_IMODE(file_stat.st_mode) if reparse_tag & _NAME_SURROGATE else file_stat.st_mode
    return os.stat_result(
        (mode, *file_stat[1:9], changed // 10**9), named | {"st_ctime": changed / 1e9, "st_ctime_ns": changed}
    )


if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _READ_ATTRIBUTES, _SHARE_ALL, _OPEN_EXISTING = 0x80, 7, 3
    _FOLDERS_TOO, _LINK_ITSELF = 0x02000000, 0x00200000
    _INVALID_HANDLE = wintypes.HANDLE(-1).value
    _BasicInfo = ctypes.c_int64 * 5  # FILE_BASIC_INFO: the times of creation, access, write and change; attributes

    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.CreateFileW.restype = wintypes.HANDLE

    def fstat(descriptor: int) -> os.stat_result:
        info = _BasicInfo()  # stays zero if the call fails
        handle = wintypes.HANDLE(msvcrt.get_osfhandle(descriptor))
        _kernel32.GetFileInformationByHandleEx(handle, 0, info, ctypes.sizeof(info))
        return corrected(os.fstat(descriptor), info[3])

    def stat(path: str | Path) -> os.stat_result:
        return _by_handle(path, 0) or corrected(os.stat(path), 0)

    def lstat(path: str | Path) -> os.stat_result:
        found = _by_handle(path, _LINK_ITSELF)
        if found and not found.st_file_attributes & modes.FILE_ATTRIBUTE_REPARSE_POINT:
            return found
        by_name = os.lstat(path)  # it has the tag, and raises the right error
        if found and not by_name.st_reparse_tag & _NAME_SURROGATE:
            return found  # such as a file that OneDrive keeps
        return corrected(by_name, 0, by_name.st_reparse_tag)

    def _by_handle(path: str | Path, flags: int) -> os.stat_result | None:
        """None if it cannot be opened. Asking only for attributes keeps no other program from the file."""
        if "\0" in (name := os.fspath(path)):
            return None
        flags |= _FOLDERS_TOO
        handle = _kernel32.CreateFileW(name, _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, flags, None)
        if handle == _INVALID_HANDLE:
            return None
        descriptor = msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)
        try:
            return fstat(descriptor)
        finally:
            os.close(descriptor)

else:
    fstat, lstat, stat = os.fstat, os.lstat, os.stat


def is_link(path: str | Path) -> bool:
    try:
        return modes.S_ISLNK(lstat(path).st_mode)
    except OSError:
        return False


def of_entries(folder: str) -> dict[str, os.stat_result]:
    """`lstat` of everything in a folder, by name."""
    found = {}
    for name in os.listdir(folder):
        try:
            found[name] = lstat(f"{folder}/{name}")
        except FileNotFoundError:
            continue
    return found
