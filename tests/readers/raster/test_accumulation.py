"""The accumulation period of ERA5 precipitation and radiation."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from hazecast import InputError
from hazecast.core.config import Settings
from hazecast.readers.raster.gridded import open_daily_rasters

from support.rasters import approximate_values, read_daily_values

HOURS = pd.date_range("2024-03-01 01:00", periods=240, freq="h")
DAYS = pd.date_range("2024-03-01", periods=20)
DATE = pd.Timestamp("2024-03-08")


def build_array(name, values, times, *, resolution=0.25, size=2, **attributes):
    data = np.broadcast_to(np.reshape(values, (-1, 1, 1)), (len(times), size, size)).astype("f4")
    offsets = resolution * np.arange(size)
    coordinates = {"time": times, "latitude": 40 - offsets, "longitude": 116 + offsets}
    attributes = {"units": "m" if name == "tp" else "J m**-2"} | attributes
    return xr.DataArray(data, coordinates, name=name, attrs=attributes)


def read_day(*sources, name="precipitation", date=DATE, **units):
    rasters = open_daily_rasters(
        sources, "weather", Settings.from_keys(timezone="UTC", weather={"units": units})
    )
    [raster] = [raster for raster in rasters if raster.name == name]
    return pytest.approx(raster.read_day(date, slice(None), slice(None))[0, 0].item(), rel=1e-4)


def accumulate_runs(amounts):
    return amounts.reshape(-1, 24).cumsum(axis=1).ravel()


@pytest.fixture
def late_rain():
    """Hourly amounts in m: a dry week, then 6 mm on DATE."""
    amounts = np.zeros(len(HOURS))
    amounts[7 * 24 + 3 : 7 * 24 + 6] = [0.001, 0.003, 0.002]
    return amounts


@pytest.mark.parametrize("path", ["era5.nc", "x_daily-mean.nc", "daily-mean/x_daily-sum.nc"])
@pytest.mark.parametrize("seconds", [3600, 86_400])
def test_daily_radiation_is_independent_of_path(tmp_path, path, seconds):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    build_array("ssrd", 150 * seconds, DAYS).to_netcdf(tmp_path / path)
    assert read_day(tmp_path / path, name="solar_radiation") == 150


def test_daily_radiation_files_may_differ_in_period():
    means = build_array("ssrd", 150 * 3600, DAYS[:10])
    sums = build_array("ssrd", 120 * 86_400, DAYS[10:])
    assert read_day(means, sums, name="solar_radiation") == 150
    assert read_day(means, sums, name="solar_radiation", date=DAYS[15]) == 120


def test_daily_radiation_period_is_inferred_when_files_have_one_step():
    arrays = [build_array("ssrd", 150 * 86_400, DAYS[[index]]) for index in range(10)]
    assert read_day(*arrays, name="solar_radiation") == 150


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"history": "cdo daymean in.nc out.nc"}, 12),
        ({"history": "cdo -daysum in.nc out.nc"}, 0.5),
        ({"cell_methods": "time: mean"}, 12),
        ({"cell_methods": "time: sum"}, 0.5),
        ({"units": "m day**-1"}, 0.5),
    ],
)
def test_daily_rain_period_comes_from_attributes(attributes, expected):
    assert read_day(build_array("tp", 0.0005, DAYS, **attributes)) == expected


def test_daily_rain_is_a_total_when_too_large_for_hourly_means():
    assert read_day(build_array("tp", 0.004, DAYS)) == 4


def test_summed_radiation_implies_summed_rain():
    dataset = xr.merge([build_array("tp", 0.0005, DAYS), build_array("ssrd", 150 * 86_400, DAYS)])
    assert read_day(dataset) == 0.5


@pytest.mark.parametrize("resolution", [0.1, 0.25])
def test_ambiguous_daily_rain_raises_and_names_file_and_setting(tmp_path, resolution):
    path = tmp_path / "tp_daily-mean.nc"
    rain = np.where(DAYS == DATE, 0.0005, 0.0001)
    build_array("tp", rain, DAYS, resolution=resolution).to_netcdf(path)
    with pytest.raises(InputError, match=r'tp_daily-mean\.nc: .* of tp .*precipitation = "m/h"'):
        read_day(path)
    assert read_day(path, precipitation="m/h") == 12
    assert read_day(path, precipitation="m/day") == 0.5
    assert read_day(path, precipitation="m") == 0.5
    assert read_day(path, precipitation="m since 00 UTC", date=DAYS[6]) == 0.5


@pytest.mark.parametrize("resolution", [0.1, 0.25])
@pytest.mark.parametrize("is_running_total", [False, True])
def test_rain_period_is_independent_of_resolution_when_series_starts_dry(
    late_rain, resolution, is_running_total
):
    values = accumulate_runs(late_rain) if is_running_total else late_rain
    assert read_day(build_array("tp", values, HOURS, resolution=resolution)) == 6


def test_running_total_is_detected_when_grid_center_is_masked(late_rain):
    array = build_array("tp", accumulate_runs(late_rain), HOURS, size=60)
    array[:, 5:55, 5:55] = np.nan
    assert read_day(array) == 6


def test_running_total_is_detected_in_millimetres(late_rain):
    assert read_day(build_array("tp", 1000 * accumulate_runs(late_rain), HOURS, units="mm")) == 6


def test_rain_period_is_ambiguous_when_rain_falls_only_at_end_of_run():
    values = np.zeros(len(HOURS))
    values[8 * 24 - 2 : 8 * 24] = [0.001, 0.003]
    array = build_array("tp", values, HOURS)
    with pytest.raises(InputError, match="accumulation period of tp"):
        read_day(array)
    assert read_day(array, precipitation="m/h") == 4
    assert read_day(array, precipitation="m since 00 UTC") == 3
    radiation = build_array("ssrd", accumulate_runs(np.full(len(HOURS), 5e5)), HOURS)
    assert read_day(xr.merge([array, radiation])) == 3


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize(("statistic", "hour_count"), [("mean", 1), ("sum", 24)])
def test_era5_daily_means_and_sums_give_equal_values(tmp_path, statistic, hour_count, is_zipped):
    amounts = {
        "tp": build_array("tp", 0.001 * hour_count, DAYS[:4]),
        "ssrd": build_array("ssrd", 720e3 * hour_count, DAYS[:4]),
    }
    history = f"earthkit.transforms.aggregate.temporal.daily_reduce(amounts_0, how={statistic}, **{{}})"
    path = tmp_path / "amounts.nc"
    xr.Dataset(amounts, attrs={"history": history}).to_netcdf(path)
    if is_zipped:
        with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
            archive.write(path, path.name)
        path = tmp_path / "download.zip"
    daily = read_daily_values(path)
    assert (daily["precipitation"]["02"], daily["solar_radiation"]["02"]) == approximate_values((24, 200))
