"""Private staging directories for atomic writes, and removal of those left by killed processes.

A process holds a lock on a file in its staging directory. The kernel releases the lock when the process
exits, so a directory whose lock can be acquired is abandoned.
"""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_DIRECTORY_NAME_PATTERN = re.compile(r"\..+\.[a-z0-9_]{8}\.partial", re.DOTALL)
"""The eight characters come from `mkdtemp`. Resume directories, `.NAME.partial`, do not match."""
_LOCK_NAME = "lock"
_ENTRY_PREFIXES = (_LOCK_NAME, "draft", "replaced", "tmp")


@contextmanager
def open_staging_directory(path: Path) -> Iterator[Path]:
    """Create a locked directory of mode 700, and remove it on exit.

    Parameters
    ----------
    path : Path
        The output path. The directory is its sibling, so that a rename between them is atomic.

    Yields
    ------
    Path
    """
    remove_abandoned_staging_directories(path.parent)
    with ExitStack() as stack:
        while True:
            directory = Path(tempfile.mkdtemp(prefix=f".{path.name}.", suffix=".partial", dir=path.parent))
            stack.callback(shutil.rmtree, directory, ignore_errors=True)
            # Until it is locked, another process may remove the directory as abandoned.
            with suppress(FileNotFoundError):
                lock_file = stack.enter_context((directory / _LOCK_NAME).open("xb"))
                with suppress(OSError):  # Without lock support, no process removes the directory.
                    _acquire_lock(lock_file, blocking=True)
                if (directory / _LOCK_NAME).exists():
                    break
        yield directory


def remove_abandoned_staging_directories(parent: Path) -> None:
    """Remove the staging directories that no running process has locked.

    Parameters
    ----------
    parent : Path
        The directory to scan. The output directory, which need not exist.
    """
    try:
        names = os.listdir(parent)  # noqa: PTH208 (no Path object for each of many entries)
    except OSError:
        return
    for name in filter(_DIRECTORY_NAME_PATTERN.fullmatch, names):
        directory = parent / name
        # OSError: the directory is locked, belongs to another user, or has just been removed.
        with suppress(OSError):
            if not directory.is_symlink():
                _remove_if_unlocked(directory)


def _remove_if_unlocked(directory: Path) -> None:
    names = [entry.name for entry in directory.iterdir()]
    if not names:
        directory.rmdir()
    elif all(name.startswith(_ENTRY_PREFIXES) for name in names):
        if sys.platform == "win32":
            (directory / _LOCK_NAME).unlink(missing_ok=True)  # Fails while the owner has it open.
            shutil.rmtree(directory)
            return
        with (directory / _LOCK_NAME).open("ab") as lock_file:
            _acquire_lock(lock_file, blocking=False)
            shutil.rmtree(directory)


def _acquire_lock(file: BinaryIO, *, blocking: bool) -> None:
    """Call flock directly, since importing filelock takes longer than most writes."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX if blocking else fcntl.LOCK_EX | fcntl.LOCK_NB)
