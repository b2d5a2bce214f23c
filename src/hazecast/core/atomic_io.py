"""Atomic and resumable writes: an output path never holds a partial result."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hazecast.core.errors import InputError
from hazecast.core.output_paths import resolve_output_path
from hazecast.core.permissions import copy_permissions
from hazecast.core.staging import open_staging_directory, remove_abandoned_staging_directories


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and move it to `path` if the block succeeds.

    Parameters
    ----------
    path : Path
        The output file or directory. A symbolic link is followed, and existing permissions are preserved.

    Yields
    ------
    Path
        A path that does not exist yet, with the suffix of `path`, in a private directory.
    """
    target = resolve_output_path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with open_staging_directory(target) as staging_directory:
        temporary_path = staging_directory / f"draft{path.suffix}"
        yield temporary_path
        replace_atomically(temporary_path, target)


def replace_atomically(source: Path, destination: Path) -> None:
    """Rename `source` to `destination`, preserving the permissions of `destination`.

    Parameters
    ----------
    source : Path
        A complete file or directory, inside a staging or resume directory.
    destination : Path
        The path to replace. An existing directory is moved next to `source`, so that it is removed with
        the staging directory, and is restored if the rename fails.
    """
    copy_permissions(destination, source)
    backup_path = source.with_name("replaced")
    shutil.rmtree(backup_path, ignore_errors=True)
    try:
        if source.is_dir() and destination.is_dir():
            destination.rename(backup_path)
        source.replace(destination)
    finally:
        if backup_path.exists() and not destination.exists():
            backup_path.rename(destination)


@contextmanager
def open_resume_directory(path: Path, fingerprint: str | None) -> Iterator[Path]:
    """Lock the output `path`, and yield a hidden directory for its partial results.

    Parameters
    ----------
    path : Path
        The output file or directory.
    fingerprint : str or None
        A digest of the job's inputs. If the block fails, the directory is retained for the next job with
        the same fingerprint. With None, it is always removed.

    Yields
    ------
    Path
        The directory, which holds the partial results of an interrupted job, if any.

    Raises
    ------
    InputError
        If another job holds the lock.
    """
    from filelock import FileLock, Timeout

    resume_root, lock_path = _get_resume_paths(path)
    directory = resume_root / (fingerprint or "unresumable")
    resume_root.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned_staging_directories(resume_root.parent)
    try:
        with FileLock(lock_path, blocking=False):
            if not (fingerprint and directory.exists()):
                shutil.rmtree(resume_root, ignore_errors=True)
            resume_root.mkdir(mode=0o700, exist_ok=True)
            directory.mkdir(exist_ok=True)
            is_finished = False
            try:
                yield directory
                is_finished = True
            finally:
                if is_finished or not fingerprint or not any(directory.glob("*")):
                    shutil.rmtree(resume_root, ignore_errors=True)
                with suppress(OSError):  # On Windows, filelock removes the file when it releases the lock.
                    lock_path.unlink()
    except Timeout:
        raise InputError(
            f"{path}: is locked by another run; wait until it exits, or choose another output path"
        ) from None


def remove_resume_directory(path: Path) -> None:
    """Remove the partial results of an interrupted job.

    Parameters
    ----------
    path : Path
        The job's output file or directory.

    Raises
    ------
    InputError
        If a running job holds the lock.
    """
    if any(resume_path.exists() for resume_path in _get_resume_paths(path)):
        with open_resume_directory(path, None):
            pass


def _get_resume_paths(path: Path) -> tuple[Path, Path]:
    """Return the resume directory and the lock file, which are siblings of the resolved `path`."""
    target = resolve_output_path(path)
    return target.with_name(f".{target.name}.partial"), target.with_name(f".{target.name}.lock")
