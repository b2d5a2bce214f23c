"""Read what units and attributes state about the accumulation period of ECMWF variables."""

import re
from dataclasses import dataclass
from enum import Enum

import xarray as xr

from hazecast.core.grid import Grid

_ECMWF_NAMES = ("tp", "ssrd", "total_precipitation", "surface_solar_radiation_downwards")


class AccumulationPeriod(Enum):
    """The interval that one value accumulates over. The value is the suffix that declares it in a unit."""

    HOUR = "/h"
    DAY = "/day"
    SINCE_MIDNIGHT = " since 00 UTC"


_UNIT_SUFFIX_PATTERNS = {
    AccumulationPeriod.HOUR: r"(/ ?| )(h|hr|hour)(\*\*|\^)?(-1)?",
    AccumulationPeriod.DAY: r"(/ ?| )(d|day)(\*\*|\^)?(-1)?",
    AccumulationPeriod.SINCE_MIDNIGHT: r" since 00 ?UTC",
}
_PERIOD_BY_STATISTIC = {
    "mean": AccumulationPeriod.HOUR,
    "avg": AccumulationPeriod.HOUR,
    "sum": AccumulationPeriod.DAY,
}


@dataclass(frozen=True)
class AccumulationMetadata:
    """What the settings and attributes of one file state about an accumulated variable.

    Attributes
    ----------
    declared_period : AccumulationPeriod or None
        The period in the suffix of the unit.
    has_unit_setting : bool
        Whether the unit comes from the study file.
    daily_period : AccumulationPeriod or None
        The period that the attributes imply if the time step is one day.
    """

    declared_period: AccumulationPeriod | None
    has_unit_setting: bool
    daily_period: AccumulationPeriod | None


def is_ecmwf_accumulation(name: str, array: xr.DataArray) -> bool:
    """Return whether `array`, with the canonical name `name`, is ECMWF's `tp` or `ssrd`.

    Parameters
    ----------
    name : str
        The canonical variable name.
    array : xarray.DataArray
        The variable, with its source name and attributes.

    Returns
    -------
    bool
        True if the array's name or `GRIB_shortName` identifies it.
    """
    source_names = {str(array.name).lower(), str(array.attrs.get("GRIB_shortName"))}
    return name in ("precipitation", "solar_radiation") and not source_names.isdisjoint(_ECMWF_NAMES)


def split_unit(unit: str) -> tuple[str, AccumulationPeriod | None]:
    """Split `unit` into the unit of the amount and the period that its suffix declares.

    Examples
    --------
    >>> split_unit("J/m²/day"), split_unit("m")
    (('J/m²', <AccumulationPeriod.DAY: '/day'>), ('m', None))
    """
    for period, pattern in _UNIT_SUFFIX_PATTERNS.items():
        if match := re.fullmatch(f"(.+?){pattern}", unit.strip(), re.IGNORECASE):
            return match[1], period
    return unit, None


def read_metadata(
    array: xr.DataArray, grid: Grid, unit: str, *, has_unit_setting: bool
) -> AccumulationMetadata:
    """Read what the unit and the attributes state about the accumulation period.

    Parameters
    ----------
    array : DataArray
        The accumulated variable, with its dataset's `history` attribute.
    grid : Grid
        The grid of `array`.
    unit : str
        The unit of `array`.
    has_unit_setting : bool
        Whether `unit` comes from the study file.

    Returns
    -------
    AccumulationMetadata
    """
    return AccumulationMetadata(split_unit(unit)[1], has_unit_setting, _read_daily_period(array, grid))


def _read_daily_period(array: xr.DataArray, grid: Grid) -> AccumulationPeriod | None:
    """Return the period that the attributes of `array` imply for a time step of one day."""
    history = str(array.attrs.get("history", ""))
    # The GRIB increment is that of the download, so it survives regridding. The old layout has none.
    is_old_download = "grib_to_netcdf" in history and grid.crs.is_geographic
    increment = array.attrs.get(
        "GRIB_iDirectionIncrementInDegrees", grid.transform.a if is_old_download else 0
    )
    is_era5_land = abs(float(increment) - 0.1) < 1e-3
    # The Climate Data Store records its daily statistic in `history`, as CDO does.
    statistics = set(re.findall(r"daily_reduce\([^\n]*?how=['\"]?(\w+)", history))
    if not statistics:
        statistics = set(re.findall(r"\bday(mean|avg|sum|min|max)\b", history))
        statistics |= set(re.findall(r"time: (\w+)", str(array.attrs.get("cell_methods", "")))) - {"point"}
        if is_era5_land:
            # A daily mean or sum of running totals does not determine the daily amount.
            return None if statistics else AccumulationPeriod.SINCE_MIDNIGHT
    periods = {_PERIOD_BY_STATISTIC.get(statistic) for statistic in statistics}
    return periods.pop() if len(periods) == 1 else None
