"""Transfer of access rights from an output to its replacement."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

_ACL_ATTRIBUTE = "system.posix_acl_access"


def copy_permissions(source: Path, destination: Path) -> None:
    """Copy the mode, ACL and, where permitted, owner and group of `source`, if it exists.

    Parameters
    ----------
    source : Path
        The file or directory that is about to be replaced.
    destination : Path
        Its replacement. In a directory, entries of the same name are processed recursively.
    """
    if not source.exists() or source.is_dir() != destination.is_dir():
        return
    if destination.is_dir():
        for entry in destination.iterdir():
            copy_permissions(source / entry.name, entry)
    status = source.stat()
    mode = stat.S_IMODE(status.st_mode)
    if sys.platform != "win32":
        # Separate calls: a group member may set the group, but only root may set the owner.
        with suppress(OSError):
            os.chown(destination, -1, status.st_gid)
        with suppress(OSError):
            os.chown(destination, status.st_uid, -1)
        if destination.stat().st_gid != status.st_gid:
            # A different group gets no more access than other users had.
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    if sys.platform == "linux":
        with suppress(OSError):  # Raised if there is no ACL.
            os.setxattr(destination, _ACL_ATTRIBUTE, os.getxattr(source, _ACL_ATTRIBUTE))
    # File systems without modes, such as FAT, reject chmod, but report equal modes.
    if stat.S_IMODE(destination.stat().st_mode) != mode:
        destination.chmod(mode)
