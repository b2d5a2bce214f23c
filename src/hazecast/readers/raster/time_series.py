"""Gridded time series that span several files and are read one window at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from logging import getLogger
from typing import Protocol

import numpy as np
import pandas as pd

from hazecast.core.dates import DAY, HOUR
from hazecast.core.errors import InputError
from hazecast.readers.raster.sources import Raster

log = getLogger(__name__)


class RasterSeries(Protocol):
    """One variable on one grid, as a function of time."""

    @property
    def times(self) -> pd.DatetimeIndex:
        """Unique, increasing timestamps: dates, or instants in UTC."""

    def read_steps(self, times: pd.DatetimeIndex, rows: slice, columns: slice) -> np.ndarray:
        """Read a window at some time steps.

        Parameters
        ----------
        times : DatetimeIndex
            An increasing subset of `self.times`.
        rows, columns : slice
            The window.

        Returns
        -------
        ndarray, shape (times, rows, columns)
            Values in the variable's canonical unit.
        """


@cache
def warn_skipped_file(message: str) -> None:
    """Log `message`, which starts with the path of an unreadable file, once per process."""
    log.warning(f"Skipped {message}")


def compute_stack_mean(stack: np.ndarray) -> np.ndarray:
    """Average over the first axis like `np.nanmean`, but without its warning for all-NaN cells.

    Parameters
    ----------
    stack : ndarray, shape (layers, ...)
        Values, NaN where missing.

    Returns
    -------
    ndarray, shape (...)
        NaN where no layer has a value.
    """
    with np.errstate(invalid="ignore"):
        return np.nansum(stack, 0) / (~np.isnan(stack)).sum(0, dtype="f4")


def infer_time_step(times: pd.DatetimeIndex) -> pd.Timedelta:
    """Infer the time step of a series.

    Parameters
    ----------
    times : DatetimeIndex
        Timestamps in any order.

    Returns
    -------
    Timedelta
        The shortest interval between timestamps if that is under 23 hours, and otherwise one day.
    """
    step = times.unique().sort_values().diff().min()
    return step if step < 23 * HOUR else DAY


@dataclass(frozen=True)
class FileSegment:
    """The time steps of one variable that one file stores.

    Attributes
    ----------
    raster : Raster
        Values with dimensions (time, y, x).
    times : DatetimeIndex
        The timestamp of each step.
    scale, offset : float
        The conversion to the canonical unit: `value * scale + offset`.
    is_optional : bool
        Whether a read error gives a warning and NaN instead of an exception, as for one of many scenes.
    """

    raster: Raster
    times: pd.DatetimeIndex
    scale: float
    offset: float
    is_optional: bool

    def read_window(self, step_indices: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
        """Return converted values with shape (`step_indices`, `rows`, `columns`)."""
        try:
            values = self.raster.read_window(step_indices, rows, columns)
        except InputError as error:
            if not self.is_optional:
                raise
            warn_skipped_file(str(error))
            return np.full(self.raster.values.variable[step_indices, rows, columns].shape, np.nan, "f4")
        if (self.scale, self.offset) != (1, 0):
            values = values * np.float32(self.scale) + np.float32(self.offset)
        return values


@dataclass(frozen=True, eq=False)
class StoredSeries:
    """A `RasterSeries` read from files. Steps with equal timestamps are averaged.

    Attributes
    ----------
    segments : list of FileSegment
        Segments on one grid, in any order.
    """

    segments: list[FileSegment]

    @cached_property
    def _step_table(self) -> np.ndarray:
        """Rows of timestamp, segment index and index within the segment; one column per step, by time."""
        table = np.hstack(
            [
                np.broadcast_arrays(segment.times.asi8, index, np.arange(len(segment.times)))
                for index, segment in enumerate(self.segments)
            ]
        )
        return table[:, np.argsort(table[0], kind="stable")]

    @cached_property
    def times(self) -> pd.DatetimeIndex:
        """The union of the segments' timestamps."""
        return pd.DatetimeIndex(np.unique(self._step_table[0]).view("M8[s]"))

    def read_steps(self, times: pd.DatetimeIndex, rows: slice, columns: slice) -> np.ndarray:
        """Read each segment that has any of `times` once."""
        requested = times.asi8
        start, stop = np.searchsorted(self._step_table[0], [requested[0], requested[-1] + 1])
        table = self._step_table[:, start:stop]
        table = table[:, np.isin(table[0], requested)]
        timestamps, segment_indices, step_indices = table[:, np.argsort(table[1], kind="stable")]
        blocks = [
            self.segments[index].read_window(step_indices[segment_indices == index], rows, columns)
            for index in np.unique(segment_indices)
        ]
        values = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        if np.array_equal(timestamps, requested):
            return values
        return np.stack([compute_stack_mean(values[timestamps == timestamp]) for timestamp in requested])


@dataclass(frozen=True, eq=False)
class DerivedSeries:
    """A `RasterSeries` computed from other series at each time step.

    Attributes
    ----------
    formula : callable
        An element-wise function of one array per input.
    inputs : list of RasterSeries
        The arguments of `formula`, in order.
    """

    formula: Callable[..., np.ndarray]
    inputs: list[RasterSeries]

    @cached_property
    def times(self) -> pd.DatetimeIndex:
        """The timestamps that all inputs share."""
        return reduce(pd.DatetimeIndex.intersection, (series.times for series in self.inputs))

    def read_steps(self, times: pd.DatetimeIndex, rows: slice, columns: slice) -> np.ndarray:
        """Apply `formula` to the same window of each input."""
        return self.formula(*(series.read_steps(times, rows, columns) for series in self.inputs))
