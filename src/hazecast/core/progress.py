"""The callback through which a long-running job reports its progress."""

from collections.abc import Callable

ProgressCallback = Callable[[int, int], None]
"""Called with the number of completed work items and the total number."""


def ignore_progress(completed_count: int, total_count: int) -> None:
    """Discard a progress report. This is the default `ProgressCallback`."""
