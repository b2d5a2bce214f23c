"""The policy for input files that cannot be read: raise, or skip and record."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from hazecast.core.errors import InputError
from hazecast.readers.paths import find_files


@dataclass(frozen=True)
class FileErrors:
    """Raise or record the errors of unreadable input files.

    Attributes
    ----------
    skip_unreadable : bool
        Whether to record an error and continue, instead of raising it.
    reasons : dict of Path to str
        The first error message of each file that was skipped, completely or in part.
    """

    skip_unreadable: bool = False
    reasons: dict[Path, str] = field(default_factory=dict)

    def record_error(self, path: Path, reason: str) -> None:
        """Store `reason` under `path`, without a leading copy of the path, unless `path` has an entry.

        Parameters
        ----------
        path : Path
            The unreadable file.
        reason : str
            The error message.
        """
        self.reasons.setdefault(path, reason.removeprefix(f"{path}: "))

    @contextmanager
    def catch_errors(self, source: object) -> Iterator[None]:
        """Record and suppress an `InputError` if `source` is a `Path` and `skip_unreadable` is set."""
        try:
            yield
        except InputError as error:
            if not (self.skip_unreadable and isinstance(source, Path)):
                raise
            self.record_error(source, str(error))

    def find_files(self, directory: Path, patterns: Iterable[str]) -> list[Path]:
        """Expand glob patterns, treating a pattern without a match as an unreadable file.

        Parameters
        ----------
        directory : Path
            The base of relative patterns.
        patterns : iterable of str
            File names or glob patterns.

        Returns
        -------
        list of Path
            The distinct matches, in the order of `patterns`.
        """
        paths: list[Path] = []
        for pattern in patterns:
            with self.catch_errors(directory / Path(pattern).expanduser()):
                paths += find_files(directory, [pattern])
        return list(dict.fromkeys(paths))
