"""Checks that writing an output cannot destroy an input or a file that hazecast did not write."""

import errno
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from hazecast.core.errors import InputError

_FILE_MANAGER_METADATA = {".DS_Store", "Thumbs.db"}


def resolve_output_path(path: Path) -> Path:
    """Return the absolute path that a write to `path` replaces, following symbolic links.

    Parameters
    ----------
    path : Path

    Returns
    -------
    Path

    Raises
    ------
    InputError
        For a link cycle, and for a device, pipe or socket, which a rename would destroy.
    """
    target = path.resolve()
    if target.is_symlink():
        raise InputError(f"{path}: is a cycle of symbolic links; choose another output path")
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path}: is not a regular file or directory; choose another output path")
    return target


def check_writable(path: Path) -> None:
    """Check that an output can be created in its nearest existing parent directory.

    Parameters
    ----------
    path : Path

    Raises
    ------
    InputError
        If a parent of `path` is a file.
    PermissionError
        If the parent directory is not writable.
    """
    parent = next((parent for parent in resolve_output_path(path).parents if parent.exists()), path)
    if not parent.is_dir():
        raise InputError(f"{path}: {parent} is a file, not a directory; choose another output path")
    if not os.access(parent, os.W_OK | os.X_OK):
        raise PermissionError(errno.EACCES, f"{path}: directory {parent} is not writable")


def protect_inputs(input_paths: Iterable[Path], *output_paths: Path) -> None:
    """Raise `InputError` if an output path is an input, or a directory that contains one.

    Paths are compared by device and inode, so links and case-insensitive names are detected.

    Parameters
    ----------
    input_paths : iterable of Path
        The files that must not be replaced.
    *output_paths : Path
        The files or directories that are about to be replaced.
    """
    outputs_by_id = {_get_file_id(path): path for path in output_paths if path.exists()}
    if not outputs_by_id:
        return
    checked_paths: set[Path] = set()
    for input_path in map(Path, input_paths):
        # An input that is a link depends on the directories of both the link and its target.
        link_directory = input_path.parent.resolve()
        for path in (input_path, *input_path.resolve().parents, link_directory, *link_directory.parents):
            if path in checked_paths:
                continue
            checked_paths.add(path)
            if path.exists() and (output_path := outputs_by_id.get(_get_file_id(path))):
                raise InputError(
                    f"{output_path}: the output path would replace the input {input_path}; "
                    "choose another output path"
                )


def check_directory_ownership(directory: Path, owned_names: Collection[str]) -> None:
    """Raise `InputError` if replacing a directory would delete an entry that hazecast did not write.

    Parameters
    ----------
    directory : Path
        The output directory, which need not exist.
    owned_names : collection of str
        The names of the entries that hazecast wrote.
    """
    names = {entry.name for entry in directory.iterdir()} if directory.is_dir() else set()
    if foreign_names := names - {*owned_names, *_FILE_MANAGER_METADATA}:
        raise InputError(
            f"{directory}: contains other files, such as {min(foreign_names)}; "
            "move them, or choose another output directory"
        )


def has_content(path: Path) -> bool:
    """Return whether `path` is a non-empty file. An empty one, as from mktemp, is safe to replace."""
    return path.is_file() and path.stat().st_size > 0


def _get_file_id(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
