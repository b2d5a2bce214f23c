"""Determine the accumulation period of ECMWF precipitation (`tp`) and radiation (`ssrd`).

ERA5, ERA5-Land and their daily statistics use the same names and units for different periods. The period
is taken from the `units` setting, the attributes and the values, never from a path.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hazecast.core.dates import HOUR
from hazecast.core.errors import InputError
from hazecast.core.grid import Grid
from hazecast.readers.raster.accumulation_metadata import AccumulationMetadata, AccumulationPeriod
from hazecast.readers.raster.time_series import FileSegment, RasterSeries, StoredSeries

MIN_MONOTONIC_STEPS = 12
"""The number of non-zero time steps without a decrease that identifies running totals."""
MAX_DAILY_RAIN_MM = 720
MAX_MEAN_DAILY_RAIN_MM = 48
MIN_DAYS_FOR_MEAN = 14
"""Daily values are totals if, read as hourly means, they exceed the daily or the long-term maximum."""
_RUNS_CHUNK_SIZE = 4
_WINDOW_SIZE = 40


@dataclass(frozen=True)
class AccumulatedSegment:
    """One file's segment of an accumulated variable.

    Attributes
    ----------
    segment : FileSegment
        Values scaled to mm or, as if they were hourly, to W/m².
    metadata : AccumulationMetadata
        The file's metadata.
    """

    segment: FileSegment
    metadata: AccumulationMetadata


type Accumulations = dict[str, list[AccumulatedSegment]]
"""The accumulated variables on one grid, by canonical name."""


def infer_subdaily_period(series: RasterSeries, grid: Grid) -> AccumulationPeriod | None:
    """Distinguish hourly amounts from running totals, which never decrease within a forecast run.

    Parameters
    ----------
    series : RasterSeries
        Sub-daily values in mm or W/m². Reading stops as soon as the period is determined.
    grid : Grid
        The grid of `series`.

    Returns
    -------
    AccumulationPeriod or None
        None if the values are inconclusive.
    """
    has_increase = False
    for rows, columns in _iterate_windows(grid):
        nonzero_step_count = 0
        for values in _iterate_runs(series, rows, columns):
            tolerance = 0.02 + 0.005 * np.nan_to_num(values).max()  # packing error
            if (np.fmax.accumulate(values) - values > tolerance).any():
                return AccumulationPeriod.HOUR
            has_increase |= bool((values - np.fmin.accumulate(values) > tolerance).any())
            nonzero_step_count += (values[:-1] > tolerance).any(axis=(1, 2)).sum()
            if has_increase and nonzero_step_count >= MIN_MONOTONIC_STEPS:
                return AccumulationPeriod.SINCE_MIDNIGHT
    # A series that is zero or constant throughout does not accumulate.
    return None if has_increase else AccumulationPeriod.HOUR


def resolve_subdaily_period(name: str, accumulations: Accumulations, grid: Grid) -> AccumulationPeriod:
    """Determine the period of a sub-daily variable, or raise InputError if it is ambiguous.

    Parameters
    ----------
    name : str
        A key of `accumulations`.
    accumulations : dict of str to list of AccumulatedSegment
        The accumulated variables on `grid`.
    grid : Grid
        The grid of the variables.

    Returns
    -------
    AccumulationPeriod
    """
    first_file = accumulations[name][0]
    declared_period = first_file.metadata.declared_period
    if declared_period is AccumulationPeriod.DAY:
        raise InputError(
            f"{first_file.segment.raster.label}: {name} has a unit per day, but several time steps per day"
        )
    if declared_period:
        return declared_period
    # A nearly dry series takes the period of the radiation on its grid.
    for candidate_name in dict.fromkeys([name, *accumulations]):
        series = StoredSeries([file.segment for file in accumulations[candidate_name]])
        if period := infer_subdaily_period(series, grid):
            return period
    raise _build_ambiguity_error(name, first_file.segment)


def convert_daily_segments(name: str, accumulations: Accumulations) -> list[FileSegment]:
    """Convert a daily variable to mm per day or mean W/m², or raise InputError if its period is ambiguous.

    Parameters
    ----------
    name : str
        A key of `accumulations`.
    accumulations : dict of str to list of AccumulatedSegment
        The accumulated variables on one grid.

    Returns
    -------
    list of FileSegment
        One segment per file, dated by the days that its values cover.
    """
    files = accumulations[name]
    periods = [_resolve_file_period(name, file) for file in files]
    unresolved = [file.segment for file, period in zip(files, periods, strict=True) if period is None]
    resolved_periods = [period for period in periods if period]
    if unresolved:
        fallback = _resolve_fallback_period(name, unresolved, set(resolved_periods), accumulations)
        resolved_periods = [period or fallback for period in periods]
    return [
        _scale_to_day(name, file.segment, period)
        for file, period in zip(files, resolved_periods, strict=True)
    ]


def _build_ambiguity_error(name: str, segment: FileSegment) -> InputError:
    """Return the error that names the file, the variable and the `units` settings that resolve it."""
    unit = "m" if name == "precipitation" else "J/m²"
    return InputError(
        f"{segment.raster.label}: cannot determine the accumulation period of {segment.raster.values.name} "
        f'from its attributes or values; in its section set units = {{ {name} = "{unit}/h" }} for hourly '
        f'amounts or their daily mean, "{unit}/day" for daily sums, or "{unit} since 00 UTC" for ERA5-Land '
        "running totals"
    )


def _iterate_windows(grid: Grid) -> Iterator[tuple[slice, slice]]:
    """Yield the central cells, then a sample of the full grid, since the centre can be dry or masked."""
    row_count, column_count = grid.shape
    radius = _WINDOW_SIZE // 2
    rows, columns = (slice(max(0, size // 2 - radius), size // 2 + radius) for size in grid.shape)
    yield rows, columns
    if max(grid.shape) > _WINDOW_SIZE:
        yield slice(None, None, 1 + row_count // 100), slice(None, None, 1 + column_count // 100)


def _iterate_runs(series: RasterSeries, rows: slice, columns: slice) -> Iterator[np.ndarray]:
    """Yield the values of each forecast run, 01 to 00 UTC, with shape (steps, rows, columns)."""
    run_index = pd.factorize((series.times - HOUR).floor("D"))[0]
    for first_run in range(0, run_index[-1] + 1, _RUNS_CHUNK_SIZE):
        chunk = slice(*np.searchsorted(run_index, [first_run, first_run + _RUNS_CHUNK_SIZE]))
        values = series.read_steps(series.times[chunk], rows, columns)
        yield from np.split(values, np.flatnonzero(np.diff(run_index[chunk])) + 1)


def _compute_insolation(days: pd.DatetimeIndex, latitude: np.ndarray) -> np.ndarray:
    """Return top-of-atmosphere daily means in W/m², shaped (days, *latitude.shape) (FAO 56, equation 21)."""
    year_angle = 2 * np.pi * days.day_of_year.to_numpy()[:, None, None] / 365
    declination = 0.409 * np.sin(year_angle - 1.39)
    latitude = np.radians(latitude)
    sunset_angle = np.arccos(np.clip(-np.tan(latitude) * np.tan(declination), -1, 1))
    exposure = sunset_angle * np.sin(latitude) * np.sin(declination)
    exposure += np.cos(latitude) * np.cos(declination) * np.sin(sunset_angle)
    return 1367 / np.pi * (1 + 0.033 * np.cos(year_angle)) * exposure


def _infer_daily_radiation_period(segment: FileSegment) -> AccumulationPeriod | None:
    """Distinguish hourly means from daily sums by the highest ratio to top-of-atmosphere insolation."""
    grid = segment.raster.grid
    series = StoredSeries([segment])
    for rows, columns in _iterate_windows(grid):
        row, column = np.meshgrid(
            np.arange(grid.shape[0])[rows], np.arange(grid.shape[1])[columns], indexing="ij"
        )
        insolation = _compute_insolation(series.times, grid.to_degrees(row + 0.5, column + 0.5)[1])
        ratio = series.read_steps(series.times, rows, columns) / np.where(insolation > 20, insolation, np.nan)
        max_ratio = np.nan_to_num(ratio).max()
        if 0.1 < max_ratio < 1.5:
            return AccumulationPeriod.HOUR
        if 0.2 < max_ratio / 24 < 1.5:
            return AccumulationPeriod.DAY
    return None


def _is_daily_rain_total(segments: Sequence[FileSegment]) -> bool:
    """Return whether the values, in mm, are too large to be hourly means. False is inconclusive."""
    series = StoredSeries(list(segments))
    for rows, columns in _iterate_windows(segments[0].raster.grid):
        values = 24 * series.read_steps(series.times, rows, columns)
        valid_values = values[np.isfinite(values)]
        if not valid_values.size:
            continue
        is_mean_too_high = len(values) >= MIN_DAYS_FOR_MEAN and valid_values.mean() > MAX_MEAN_DAILY_RAIN_MM
        if is_mean_too_high or valid_values.max() > MAX_DAILY_RAIN_MM:
            return True
    return False


def _resolve_file_period(name: str, file: AccumulatedSegment) -> AccumulationPeriod | None:
    """Return the period that one daily file determines without reference to other files, if any."""
    metadata = file.metadata
    if metadata.declared_period:
        return metadata.declared_period
    is_running_total = metadata.daily_period is AccumulationPeriod.SINCE_MIDNIGHT
    total_period = AccumulationPeriod.SINCE_MIDNIGHT if is_running_total else AccumulationPeriod.DAY
    if metadata.has_unit_setting:
        return total_period
    # The magnitude takes precedence over the attributes, which rescaling leaves out of date.
    if name == "solar_radiation":
        period = _infer_daily_radiation_period(file.segment)
        return total_period if period is AccumulationPeriod.DAY else period or metadata.daily_period
    if metadata.daily_period is AccumulationPeriod.HOUR and _is_daily_rain_total([file.segment]):
        return total_period
    return metadata.daily_period


def _resolve_fallback_period(
    name: str,
    unresolved: list[FileSegment],
    resolved_periods: set[AccumulationPeriod],
    accumulations: Accumulations,
) -> AccumulationPeriod:
    """Return the period of the daily segments in `unresolved`, using the other files and variables."""
    if name == "solar_radiation":
        # Files in the polar night have no magnitude to test.
        if len(resolved_periods) == 1:
            return next(iter(resolved_periods))
        raise _build_ambiguity_error(name, unresolved[0])
    if _is_daily_rain_total(unresolved):
        return AccumulationPeriod.DAY
    # Summed radiation implies summed rain, but averaged radiation is often stored with summed rain too.
    labels = {segment.raster.label for segment in unresolved}
    radiation_periods = [
        _resolve_file_period("solar_radiation", file)
        for file in accumulations.get("solar_radiation", [])
        if file.segment.raster.label in labels
    ]
    if radiation_periods == [AccumulationPeriod.DAY] * len(unresolved):
        return AccumulationPeriod.DAY
    raise _build_ambiguity_error(name, unresolved[0])


def _scale_to_day(name: str, segment: FileSegment, period: AccumulationPeriod) -> FileSegment:
    if period is AccumulationPeriod.SINCE_MIDNIGHT:
        # The value at 00 UTC is the total of the previous day.
        segment = replace(segment, times=(segment.times - HOUR).floor("D").as_unit("s"))
    if name == "precipitation":
        return replace(segment, scale=segment.scale * 24) if period is AccumulationPeriod.HOUR else segment
    return segment if period is AccumulationPeriod.HOUR else replace(segment, scale=segment.scale / 24)
