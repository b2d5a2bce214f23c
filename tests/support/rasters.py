"""Small rasters for the tests of the raster readers."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from hazecast.core.config import Settings
from hazecast.readers.raster.gridded import open_daily_rasters

FULL_SLICE = slice(None)
HOURS = pd.date_range("2024-01-01", periods=96, freq="h")


def build_cube(values, times=HOURS, unit=None, resolution=0.25, longitudes=None):
    """Return a (time, latitude, longitude) array that has `values[i]` in every cell at `times[i]`."""
    if longitudes is None:
        longitudes = 116 + resolution * np.arange(3)
    data = np.broadcast_to(np.reshape(values, (-1, 1, 1)), (len(times), 2, len(longitudes))).astype("f4")
    coordinates = {"time": times, "latitude": [40, 40 - resolution], "longitude": longitudes}
    return xr.DataArray(data, coordinates, attrs={"units": unit} if unit else {})


def write_geotiff(path, values, descriptions=None, **attributes):
    """Write `values`, shaped (2, 3) or (bands, 2, 3), and return `path`."""
    dimensions = ("band", "y", "x")[-np.ndim(values) :]
    bands = xr.DataArray(values, {"y": [40.0, 39], "x": [116.0, 117, 118]}, dimensions, attrs=attributes)
    if descriptions:
        bands.attrs["long_name"] = descriptions
    bands.rio.write_crs(4326).rio.to_raster(path)
    return path


def read_daily_values(*inputs, section="weather", timezone="UTC", **section_settings):
    """Return the first cell's values, by variable name and two-digit day of the month."""
    settings = Settings.from_keys(timezone=timezone, **{section: section_settings})
    return {
        raster.name: {
            f"{day:%d}": raster.read_day(day, FULL_SLICE, FULL_SLICE)[0, 0].item() for day in raster.days
        }
        for raster in open_daily_rasters(inputs, section, settings)
    }


def approximate_values(expected):
    """Return `pytest.approx` with a tolerance that covers float32 rounding."""
    return pytest.approx(expected, abs=2e-3)
