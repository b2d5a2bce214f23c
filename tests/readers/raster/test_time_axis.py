"""Time axes from ERA5 versions, forecast lead times and GeoTIFF names."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from hazecast import InputError
from hazecast.core.config import Settings
from hazecast.readers.raster.gridded import open_daily_rasters

from support.rasters import (
    FULL_SLICE,
    HOURS,
    approximate_values,
    build_cube,
    read_daily_values,
    write_geotiff,
)


def test_era5_values_are_equal_in_old_new_and_zipped_layouts(tmp_path):
    era5 = xr.Dataset(
        {"sp": build_cube(1e5 + np.arange(96), unit="Pa"), "tp": build_cube([1e-3, 0] * 48, unit="m")}
    )
    is_preliminary = era5.time >= HOURS[30]
    old_layout = xr.concat(
        [era5.where(~is_preliminary), era5.where(is_preliminary)], pd.Index([1, 5], name="expver")
    )
    old_layout.transpose("time", ...).to_netcdf(tmp_path / "old.nc")
    new_layout = era5.rename(time="valid_time").assign_coords(number=0, expver=("valid_time", ["0001"] * 96))
    with zipfile.ZipFile(tmp_path / "zipped.nc", "w") as archive:
        for name in new_layout:
            new_layout[[name]].to_netcdf(tmp_path / "member.nc")
            archive.write(tmp_path / "member.nc", f"data_stream-oper_stepType-{name}.nc")
    expected = read_daily_values(new_layout)
    assert (expected["pressure"]["02"], expected["precipitation"]["02"]) == approximate_values((1000.355, 12))
    assert read_daily_values(tmp_path / "old.nc") == expected
    assert read_daily_values(tmp_path / "zipped.nc") == expected


def test_cams_uses_shortest_lead_time_for_each_valid_time():
    lead_times = pd.TimedeltaIndex(pd.to_timedelta([0, 6, 12], "h"), name="forecast_period")
    runs = xr.concat([build_cube(mass, HOURS[::12], "kg m**-3") for mass in (1e-8, 3e-8, 9e-8)], lead_times)
    daily = read_daily_values(runs.rename("pm2p5").rename(time="forecast_reference_time"), section="extra")
    assert daily["model_pm25"]["02"] == approximate_values(20)


def test_cams_europe_takes_start_date_from_long_name(tmp_path):
    hours = ("time", np.arange(48.0), {"units": "hours", "long_name": "ANALYSIS time from 20240105"})
    cube = build_cube(np.repeat([10, 30], 24), HOURS[:48], "µg/m3").assign_coords(time=hours)
    cube.rename("pm2p5_conc").to_netcdf(tmp_path / "ens.nc")
    daily = read_daily_values(tmp_path / "ens.nc", section="extra")
    assert daily == {"model_pm25": approximate_values({"05": 10, "06": 30})}


def test_geotiff_date_comes_from_file_name(tmp_path):
    paths = [
        write_geotiff(tmp_path / "x_2024-01-01.tif", np.full((2, 3), 0.25)),
        write_geotiff(tmp_path / "A2024002.tif", np.full((2, 3), 0.5)),
    ]
    assert read_daily_values(*paths, section="aod") == {"aod": {"01": 0.25, "02": 0.5}}


def test_geotiff_date_and_quality_come_from_band_descriptions(tmp_path):
    descriptions = tuple(
        f"2024_01_0{day}_{band}" for day in (1, 2) for band in ("Optical_Depth_055", "AOD_QA")
    )
    bands = np.stack([np.full((2, 3), value) for value in (0.25, 8193, 0.25, 865)])
    daily = read_daily_values(write_geotiff(tmp_path / "stack.tif", bands, descriptions), section="aod")
    assert daily["aod"] == pytest.approx({"01": 0.25, "02": np.nan}, nan_ok=True)


def test_geotiff_raises_when_it_has_no_date(tmp_path):
    with pytest.raises(InputError, match="no date in its name"):
        read_daily_values(write_geotiff(tmp_path / "aod.tif", np.full((2, 3), 0.25)), section="aod")


def test_real_cams_matches_xarray_mean(shared_data):
    path = shared_data / "reanalysis/cams_aod550.nc"
    [raster] = open_daily_rasters([path], "aod", Settings())
    with xr.open_dataset(path) as cams:
        expected = cams.aod550[0, :2].mean("forecast_reference_time")
    assert (raster.name, len(raster.days)) == ("aod", 1503)
    actual = raster.read_day(pd.Timestamp("2020-12-10"), FULL_SLICE, FULL_SLICE)
    np.testing.assert_allclose(actual, expected, rtol=1e-5)
