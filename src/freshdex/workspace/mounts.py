"""Linux mounts whose files can change with no inotify event, because another machine or kernel writes them."""

import os
import re
from pathlib import Path

from freshdex.workspace import paths

MOUNT_TABLE = Path("/proc/self/mountinfo")

_SILENT = frozenset(
    {
        *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "ceph", "lustre", "gpfs", "beegfs", "gfs2", "ocfs2", "fuse"),
        *("9p", "drvfs", "virtiofs", "vboxsf", "vmhgfs", "prl_fs", "fakeowner"),
    }
)
_LOCAL_FUSE = ("fuse.fuse-overlayfs", "fuse.gocryptfs", "fuse.encfs")


def silent(root: Path) -> dict[str, str]:
    """The folders at or below `root` that are on such a mount, each with the mount's type."""
    try:
        table = MOUNT_TABLE.read_bytes()
    except OSError:
        return {}
    types = {}
    for line in table.splitlines():
        mount, _, source = line.partition(b" - ")
        point = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), mount.split(b" ")[4])
        types[Path(os.fsdecode(point))] = os.fsdecode(source.split(b" ")[0])
    types[root] = next((types[each] for each in (root, *root.parents) if each in types), "")
    return {
        folder: kind
        for point, kind in types.items()
        if kind.partition(".")[0] in _SILENT and kind not in _LOCAL_FUSE
        if (folder := paths.below(root, point)) is not None
    }


def note(folder: str, kind: str) -> str:
    where = f" in {folder!r}" if folder else ""
    return f"Each query checks every file{where}, because a {kind} mount does not report all changes."
