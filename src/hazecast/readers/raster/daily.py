"""Aggregate a gridded time series to local days."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
import pandas as pd

from hazecast.core.dates import DAY, HOUR
from hazecast.core.errors import add_error_context
from hazecast.core.grid import Grid
from hazecast.core.variables import Variable, get_variable
from hazecast.readers.raster.time_series import RasterSeries, compute_stack_mean, infer_time_step
from hazecast.readers.tabular.timestamps import localize_midnight
from hazecast.readers.tabular.values import check_aod_scale
from hazecast.stats.daily_aggregation import aggregate_by_rule

MIN_HOURS_PER_DAY = 18
"""The hours of a local day that a series other than AOD must cover."""


class SceneSource(Protocol):
    """A source of daily scenes of one variable on one grid."""

    @property
    def label(self) -> str:
        """The path or description that error messages give."""

    @property
    def grid(self) -> Grid:
        """The grid of the scenes."""

    @property
    def days(self) -> pd.DatetimeIndex:
        """The local days that may have values."""

    def read_day(self, day: pd.Timestamp, rows: slice, columns: slice) -> np.ndarray:
        """Read a window of one day.

        Parameters
        ----------
        day : Timestamp
            An element of `days`.
        rows, columns : slice
            The window.

        Returns
        -------
        ndarray, shape (rows, columns)
            Values in the variable's canonical unit, NaN where missing or outside its plausible range.
        """


class _StackReducer:
    """The `DayReducer` for one day's values with shape (steps, rows, columns)."""

    def compute_mean(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of each cell."""
        return compute_stack_mean(values)

    def compute_extreme(self, values: np.ndarray, extreme: Literal["min", "max"]) -> np.ndarray:
        """Return the minimum or maximum of each cell."""
        return (np.fmin if extreme == "min" else np.fmax).reduce(values)


@dataclass(frozen=True, eq=False)
class DailyRaster:
    """A `SceneSource` that aggregates a series by its variable's daily rule.

    Attributes
    ----------
    name : str
        The canonical name of the variable.
    label : str
        The path or description that error messages give.
    grid : Grid
        The grid of `series`.
    series : RasterSeries
        Daily timestamps are local dates. Sub-daily timestamps are in UTC, as CF specifies.
    timezone : tzinfo
        The time zone that defines a day.
    lag : Timedelta
        The time from the start of a step to its timestamp.
    is_hourly_rate : bool
        Whether amounts are per hour instead of per time step.
    speed : RasterSeries, optional
        The weight of each step, if the variable is a direction.
    """

    name: str
    label: str
    grid: Grid
    series: RasterSeries
    timezone: tzinfo
    lag: pd.Timedelta
    is_hourly_rate: bool = False
    speed: RasterSeries | None = None

    @cached_property
    def _time_step(self) -> pd.Timedelta:
        return infer_time_step(self.series.times)

    @cached_property
    def _times_by_day(self) -> dict[pd.Timestamp, pd.DatetimeIndex]:
        start_times = self.series.times - self.lag
        if self._time_step < DAY:
            start_times = start_times.tz_localize("UTC").tz_convert(self.timezone).tz_localize(None)
        days, starts = np.unique(start_times.floor("D").as_unit("s"), return_index=True)
        stops = np.append(starts, len(start_times))[1:]
        is_aod = get_variable(self.name).kind == "aod"
        min_step_count = 1 if is_aod else MIN_HOURS_PER_DAY * HOUR / self._time_step
        return {
            day: self.series.times[start:stop]
            for day, start, stop in zip(pd.DatetimeIndex(days), starts, stops, strict=True)
            if stop - start >= min_step_count
        }

    @cached_property
    def days(self) -> pd.DatetimeIndex:
        """The local days that have enough time steps."""
        return pd.DatetimeIndex(list(self._times_by_day), dtype="M8[s]")

    def read_day(self, day: pd.Timestamp, rows: slice, columns: slice) -> np.ndarray:
        """Read the time steps of `day` and aggregate them."""
        variable = get_variable(self.name)
        times = self._times_by_day[day]
        values = self.series.read_steps(times, rows, columns)
        self._mask_implausible_values(values, variable)
        if variable.daily_aggregation == "sum" and (self.is_hourly_rate or self._time_step < DAY):
            return aggregate_by_rule(values, "sum", _StackReducer(), day_length=self._count_periods(day))
        if len(values) == 1:
            return values[0]
        speed = self.speed.read_steps(times, rows, columns) if self.speed else 1
        return aggregate_by_rule(values, variable.daily_aggregation, _StackReducer(), speed=speed)

    def _count_periods(self, day: pd.Timestamp) -> np.float32:
        """Return the length of `day`, which varies with daylight saving time, in accumulation periods."""
        duration = localize_midnight(pd.Series([day, day + DAY]), self.timezone).diff().iloc[1]
        return np.float32(duration / (HOUR if self.is_hourly_rate else self._time_step))

    def _mask_implausible_values(self, values: np.ndarray, variable: Variable) -> None:
        """Set `values` outside the range of `variable` to NaN, in place."""
        if variable.daily_aggregation == "sum":
            values[(values < 0) & (values > -0.01)] = 0  # packing error makes a dry hour slightly negative
        implausible_mask = (values < variable.min_value) | (values > variable.max_value) | np.isinf(values)
        if implausible_mask.any():
            if variable.kind == "aod":
                with add_error_context(self.label):
                    check_aod_scale(values, is_rescaled=False)
            values[implausible_mask] = np.nan
