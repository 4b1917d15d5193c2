"""Linux mounts whose files can change with no inotify event, because another machine or kernel writes them."""

import os
import re
from pathlib import Path

from freshdex.workspace import paths

MOUNT_TABLE = Path("/proc/self/mountinfo")

_NETWORK_TYPES = frozenset(
    {
        *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "ceph", "lustre", "gpfs", "beegfs", "gfs2", "ocfs2", "fuse"),
        *("9p", "drvfs", "virtiofs", "vboxsf", "vmhgfs", "prl_fs", "fakeowner"),
    }
)
_LOCAL_FUSE = ("fuse.fuse-overlayfs", "fuse.gocryptfs", "fuse.encfs")


def without_events(root: Path) -> dict[str, str]:
    """The folders at or below `root` that are on such a mount, each with the mount's type."""
    try:
        table = MOUNT_TABLE.read_bytes()
    except OSError:
        return {}

    mount_types = {}
    for line in table.splitlines():
        mount, _, source = line.partition(b" - ")
        mount_point = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), mount.split(b" ")[4])
        mount_types[Path(os.fsdecode(mount_point))] = os.fsdecode(source.split(b" ")[0])

    mount_types[root] = next((mount_types[above] for above in (root, *root.parents) if above in mount_types), "")
    return {
        folder: mount_type
        for mount_point, mount_type in mount_types.items()
        if mount_type.partition(".")[0] in _NETWORK_TYPES and mount_type not in _LOCAL_FUSE
        if (folder := paths.below(root, mount_point)) is not None
    }


def sweep_note(folder: str, mount_type: str) -> str:
    where = f" in {folder!r}" if folder else ""
    return f"Each query checks every file{where}, because a {mount_type} mount does not report all changes."
