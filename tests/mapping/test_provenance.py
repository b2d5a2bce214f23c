"""`summarise` rejects maps whose inputs have changed."""

import numpy as np
import pandas as pd
import pytest

from hazecast import InputError, Mapper, Study, summarise, write_maps
from hazecast.demo.synthetic_region import SyntheticRegion
from hazecast.mapping.writers.stored_dataset import open_maps

from support.synthetic_network import build_readings

READINGS = build_readings(last="2021-02-28")


def build_study(readings=READINGS, **settings):
    return Study(readings, timezone="UTC", region={"bounds": [99.9, 39.9, 100.1, 40.1]}, **settings)


@pytest.fixture(scope="module", params=["maps.nc", "maps.zarr"])
def january(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("stale") / request.param
    write_maps(Mapper("idw").fit(build_study()).map("2021-01"), path)
    with open_maps(path) as maps:
        yield maps


@pytest.mark.parametrize("day", ["2021-01-10", "2021-02-10"])
@pytest.mark.parametrize("change", [0.1, np.nan])
def test_summarise_raises_when_one_reading_changed(january, day, change):
    edited = READINGS.copy()
    edited.loc[(edited["station"] == "B") & (edited["date"] == day), "pm25"] += change
    with pytest.raises(InputError, match=r"changed since they were generated: PM2\.5 readings\."):
        summarise(build_study(edited), january.isel(time=slice(20, None)))


def test_summarise_raises_when_monitor_moved(january):
    moved = READINGS.assign(latitude=READINGS["latitude"] + 0.01 * (READINGS["station"] == "C"))
    with pytest.raises(InputError, match="monitor coordinates"):
        summarise(build_study(moved), january)


def test_summarise_accepts_reordered_and_appended_readings(january, caplog):
    expected = summarise(build_study(), january).periods["pm25_area"]
    appended = pd.concat([READINGS, build_readings("2021-03-01", "2021-03-20")])
    for study in (build_study(READINGS[::-1]), build_study(appended), build_study(threshold=12)):
        pd.testing.assert_series_equal(summarise(study, january).periods["pm25_area"], expected)
    assert "cannot be verified" not in caplog.text


def test_summarise_warns_when_maps_have_no_digests(january, caplog):
    maps = january.copy()
    maps.attrs = {
        name: value for name, value in maps.attrs.items() if name not in ("input_digests", "mapped_period")
    }
    assert len(summarise(build_study(), maps).daily) == 31
    assert "cannot be verified" in caplog.text


def test_summarise_names_changed_covariate():
    simulation = SyntheticRegion(side=24, days=12, monitors=8)
    elevation = simulation.layers["elevation"]
    weather = simulation.weather_readings
    inputs = {"weather": weather, "aod": simulation.aod, "layers": {"elevation": elevation}}
    stations = simulation.stations[["station", "latitude", "longitude"]]
    maps = Mapper().fit(Study(simulation.readings, stations, **inputs)).map()
    summarise(Study(simulation.readings, stations, **inputs), maps)
    for name, changed_inputs in (
        ("elevation", {"layers": {"elevation": elevation + 50}}),
        ("elevation", {"layers": {}}),
        ("aod", {"aod": simulation.aod * 1.1}),
        ("temperature", {"weather": weather.assign(temperature=weather["temperature"] + 1)}),
    ):
        with pytest.raises(InputError, match=rf"generated: covariate {name}\."):
            summarise(Study(simulation.readings, stations, **inputs | changed_inputs), maps)
