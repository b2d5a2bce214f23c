"""Daily rasters: local days, units and unreadable files."""

import numpy as np
import pytest

from hazecast import InputError

from support.rasters import HOURS, approximate_values, build_cube, read_daily_values, write_geotiff


def test_local_days_span_files_and_exclude_partial_days():
    cube = build_cube(273.15 + np.arange(96) / 10, unit="K").rename("T2M")
    daily = read_daily_values(cube[:24], cube[24:50], cube[48:], timezone="Asia/Shanghai")
    assert daily["temperature"] == approximate_values({"02": 2.75, "03": 5.15, "04": 7.55})
    assert (daily["temperature_min"]["02"], daily["temperature_max"]["02"]) == approximate_values((1.6, 3.9))


def test_daily_timestamps_are_dates_in_any_timezone():
    rain = build_cube([1, 2], HOURS[:48:24], "mm").rename("rain")
    assert read_daily_values(rain, timezone="America/Denver") == {"precipitation": {"01": 1, "02": 2}}


def test_radiation_is_converted_from_joules_to_watts():
    ssrd = build_cube([0, 720_000] * 48, unit="J m**-2").rename("ssrd")
    assert read_daily_values(ssrd)["solar_radiation"]["02"] == approximate_values(100)


def test_aod_is_scaled_exactly_once(tmp_path):
    raw_values = np.full((2, 3), 250, "i2")
    unscaled_path = write_geotiff(tmp_path / "20240101.tif", raw_values)
    scaled_path = write_geotiff(tmp_path / "20240102.tif", raw_values, scale_factor=0.001)
    with pytest.raises(InputError, match="AOD is typically 250, so it has not been scaled"):
        read_daily_values(unscaled_path, section="aod")
    daily = read_daily_values(unscaled_path, scaled_path, section="aod", units={"aod": "0.001"})
    assert daily["aod"] == approximate_values({"01": 0.25, "02": 0.25})


def test_corrupt_scene_is_skipped_with_warning(tmp_path, caplog):
    valid_path = write_geotiff(tmp_path / "20240101.tif", np.ones((2, 3)))
    corrupt_path = tmp_path / "20240102.tif"
    corrupt_path.write_bytes(b"<html>")
    assert read_daily_values(valid_path, corrupt_path, section="aod") == {"aod": {"01": 1}}
    assert "20240102.tif" in caplog.text


def test_real_merra_is_skipped_with_warning_when_it_covers_six_hours(shared_data, caplog):
    assert read_daily_values(next((shared_data / "reanalysis").glob("MERRA2*"))) == {}
    for name in ("temperature", "wind_speed", "boundary_layer_height"):
        assert f"skipped {name}, which covers under 18 hours of every local day" in caplog.text
