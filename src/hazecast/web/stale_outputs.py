"""Removal of an earlier run's results that the current run does not replace."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging import getLogger
from pathlib import Path

from hazecast.core.atomic_io import remove_resume_directory, write_atomically
from hazecast.core.errors import InputError
from hazecast.core.output_paths import has_content
from hazecast.core.staging import remove_abandoned_staging_directories
from hazecast.mapping.writers.formats import check_destination
from hazecast.output.findings import check_findings_directory

log = getLogger(__name__)
_MANIFEST_NAME = ".run-manifest.json"
type FileVersions = dict[str, list[int]]
"""Size and modification time in nanoseconds, by file name."""


def remove_stale_findings(directory: Path) -> None:
    """Remove `directory` if it holds findings and nothing else."""
    with suppress(InputError):
        check_findings_directory(directory)
        if (directory / "notes.txt").is_file():
            shutil.rmtree(directory.resolve())
            log.info(f"Removed {directory}, an earlier result of a step that this run skipped.")


def remove_stale_maps(path: Path) -> None:
    """Remove the NetCDF file `path` if it holds hazecast maps, and its resume directory."""
    with suppress(InputError):
        remove_resume_directory(path)
        check_destination(path)
        if has_content(path):
            path.resolve().unlink()
            log.info(f"Removed {path}, an earlier result of a step that this run skipped.")


def remove_stale_alerts(directory: Path) -> None:
    """Remove the alert files that the previous run recorded in `directory`."""
    with replace_run_alerts(directory):
        pass


@contextmanager
def replace_run_alerts(directory: Path) -> Iterator[None]:
    """Record the alert files written in the context, and remove those recorded by the previous run.

    The `alert` command shares the directory and the file names. Its files are never removed: a file belongs
    to a run only if a run created it and nothing else has written it since.

    Parameters
    ----------
    directory : pathlib.Path
        The alerts directory, which also holds the manifest of recorded files.
    """
    remove_abandoned_staging_directories(directory)
    manifest_path = directory / _MANIFEST_NAME
    recorded_versions = _read_manifest(manifest_path)
    initial_versions = _get_file_versions(directory)
    foreign_names = {
        name for name, version in initial_versions.items() if recorded_versions.get(name) != version
    }
    yield
    written_versions: FileVersions = {}
    for name, version in _get_file_versions(directory).items():
        if name in foreign_names:
            continue
        if version == initial_versions.get(name):
            (directory / name).unlink()
            log.info(f"Removed {directory / name}, which an earlier run wrote.")
        else:
            written_versions[name] = version
    if written_versions:
        with write_atomically(manifest_path) as draft_path:
            draft_path.write_text(json.dumps(written_versions), encoding="utf-8")
    elif recorded_versions:
        manifest_path.unlink(missing_ok=True)
        with suppress(OSError):  # The directory is not empty.
            directory.rmdir()


def _read_manifest(path: Path) -> FileVersions:
    try:
        return dict(json.loads(path.read_bytes()))
    except OSError, ValueError, TypeError:
        return {}


def _get_file_versions(directory: Path) -> FileVersions:
    statuses = {path.name: path.stat() for path in directory.glob("[!.]*") if path.is_file()}
    return {name: [status.st_size, status.st_mtime_ns] for name, status in statuses.items()}
