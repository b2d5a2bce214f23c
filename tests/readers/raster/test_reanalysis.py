"""Variables derived from ERA5 and MERRA-2."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from hazecast.core.config import Settings
from hazecast.readers.raster.gridded import open_daily_rasters

from support.rasters import FULL_SLICE, HOURS, approximate_values, build_cube, read_daily_values


def test_wind_and_humidity_are_derived_before_daily_aggregation():
    era5 = xr.Dataset(
        {
            "u10": build_cube([3, -3] * 48, unit="m s**-1"),
            "v10": build_cube(-4, unit="m s**-1"),
            "t2m": build_cube(293.15, unit="K"),
            "d2m": build_cube(283.15, unit="K"),
        }
    )
    daily = read_daily_values(era5)
    assert daily["wind_speed"]["01"] == approximate_values(5)
    assert "u" not in daily
    assert np.cos(np.radians(daily["wind_direction"]["01"])) == approximate_values(1)
    # The tabulated saturation vapour pressures at 10 and 20 °C are 12.28 and 23.39 hPa.
    assert daily["humidity"]["01"] == pytest.approx(100 * 12.28 / 23.39, abs=0.1)


@pytest.mark.parametrize("resolution", [0.1, 0.25])
@pytest.mark.parametrize("is_running_total", [True, False])
def test_rain_is_deaccumulated_only_when_stored_as_running_total(resolution, is_running_total):
    rain = pd.Series(np.random.default_rng(0).exponential(1, 96), HOURS)
    stored = rain.groupby((HOURS - pd.Timedelta(hours=1)).floor("D")).cumsum() if is_running_total else rain
    tp = build_cube(stored.to_numpy() / 1000, unit="m", resolution=resolution).rename("tp")
    daily = read_daily_values(tp[:48], tp[48:], timezone="Asia/Shanghai")["precipitation"]
    assert (daily["02"], daily["03"]) == approximate_values((rain.iloc[17:41].sum(), rain.iloc[41:65].sum()))


def test_era5_land_midnight_total_is_assigned_to_previous_day():
    tp = build_cube([0.001, 0.002], HOURS[24:72:24], "m", resolution=0.1).rename("tp")
    tp.attrs["GRIB_iDirectionIncrementInDegrees"] = 0.1
    assert read_daily_values(tp)["precipitation"] == approximate_values({"01": 1, "02": 2})


def test_merra_variables_yield_pm25_precipitation_and_humidity():
    times = HOURS + pd.Timedelta(minutes=30)
    aerosols = dict.fromkeys(
        ["DUSMASS25", "OCSMASS", "BCSMASS", "SSSMASS25", "SO4SMASS"], build_cube(1e-8, times)
    )
    weather = {
        "T2M": build_cube(293.15, times, "K"),
        "QV2M": build_cube(0.00767, times),
        "PS": build_cube(1e5, times, "Pa"),
        "PRECTOT": build_cube(1 / 3600, times, "kg m-2 s-1"),
    }
    daily = read_daily_values(xr.Dataset(aerosols | weather), section="extra")
    assert (daily["model_pm25"]["01"], daily["precipitation"]["01"]) == approximate_values((53.756, 24))
    assert daily["humidity"]["01"] == pytest.approx(52.5, abs=0.2)
    assert "bcsmass" not in daily


def test_derived_raster_is_picklable():
    dataset = xr.Dataset({"u10": build_cube(3), "v10": build_cube(4)})
    [speed, _] = open_daily_rasters([dataset], "weather", Settings())
    assert pickle.loads(pickle.dumps(speed)).read_day(HOURS[0], FULL_SLICE, FULL_SLICE)[0, 0] == 5


def test_real_era5_land_matches_xarray_means(shared_data):
    path = shared_data / "reanalysis/era5land_2023_01.nc"
    daily = read_daily_values(path, timezone="Asia/Amman")
    with xr.open_dataset(path) as era5:
        day = era5.sel(valid_time=slice("2023-01-09T21", "2023-01-10T20")).isel(latitude=0, longitude=0)
        assert daily["temperature"]["10"] == approximate_values(day.t2m.mean().item() - 273.15)
        assert daily["wind_speed"]["10"] == approximate_values(np.hypot(day.u10, day.v10).mean().item())
    assert len(daily["humidity"]) == 31
    assert 30 < min(daily["humidity"].values()) < 100
