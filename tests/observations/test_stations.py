"""Validation of station coordinates: one name at two sites, and data-entry errors."""

import pandas as pd
import pytest

from hazecast import InputError, Study
from hazecast.study.reading import read_files

TEHRAN = [(35.7, 51.4), (35.75, 51.3), (35.65, 51.45), (35.8, 51.5), (35.6, 51.35)]
USA = [
    (40.7, -74.0),
    (34.0, -118.2),
    (41.9, -87.6),
    (29.8, -95.4),
    (47.6, -122.3),
    (39.7, -105.0),
    (33.7, -84.4),
]


def build_readings(locations, names=None):
    table = pd.DataFrame(locations, columns=["latitude", "longitude"])
    return table.assign(station=names or [f"S{i}" for i in table.index], date="2024-01-01", pm25=20.0)


@pytest.mark.parametrize("names", [["Central", "Central"], ["Central", "CENTRAL"]])
@pytest.mark.parametrize("second_location", [(31.2, 121.5), (39.92, 116.32)])
def test_reading_raises_when_one_name_has_two_sites(tmp_path, names, second_location):
    table = build_readings([(39.9, 116.3), second_location], names)
    with pytest.raises(InputError, match=r"(?i)'central' has two sites"):
        _ = Study(table).daily
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for index, path in enumerate(paths):
        table.iloc[[index]].to_csv(path, index=False)
    with pytest.raises(InputError, match=r"(?i)'central' has two sites"):
        read_files(paths)
    with pytest.raises(InputError, match=r"(?i)central"):
        _ = Study(table[["station", "date", "pm25"]], table[["station", "latitude", "longitude"]]).daily


def test_rounded_coordinates_are_treated_as_one_site():
    table = build_readings([(39.9049, 116.3049), (39.9, 116.3)], ["A", "A"]).assign(
        date=["2024-01-01", "2024-01-02"]
    )
    assert Study(table).stations.index.tolist() == ["A"]
    study = Study(table[["station", "date", "pm25"]], table[["station", "latitude", "longitude"]])
    assert study.daily["pm25"].tolist() == [20, 20]


@pytest.mark.parametrize(
    ("network", "location", "cause"),
    [
        (TEHRAN, (0, 0), "missing coordinates"),
        (TEHRAN, (51.42, 35.72), "swapped"),
        (TEHRAN[:1], (51.42, 35.72), "swapped"),
        (TEHRAN, (35.72, -51.42), "sign of longitude"),
        (TEHRAN, (-35.72, 51.42), "sign of latitude"),
        (TEHRAN, (35.72, 0), "longitude is probably missing"),
        (USA, (39.9, 75.2), "sign of longitude"),
    ],
)
def test_stations_raises_with_cause_when_coordinates_are_implausible(network, location, cause):
    with pytest.raises(InputError, match=rf"'S{len(network)}'.*{cause}"):
        _ = Study(build_readings([*network, location])).stations


@pytest.mark.parametrize(
    "locations",
    [
        [*USA, (21.3, -157.9), (61.2, -149.9), (13.4, 144.8), (18.4, -66.1)],
        [(39.9, 116.4), (39.1, 117.2), (38.0, 114.5), (40.0, 116.3), (43.8, 87.6)],
        [(51.5, -0.1), (51.52, -0.15), (51.48, -0.12), (51.5, 0.15)],
        [(30.05, 31.24), (30.1, 31.3), (29.87, 31.3), (31.2, 29.9)],
    ],
    ids=["hawaii", "urumqi", "greenwich", "alexandria"],
)
def test_real_remote_station_is_accepted(locations):
    assert len(Study(build_readings(locations)).stations) == len(locations)


def test_station_within_explicit_bounds_is_accepted():
    study = Study(build_readings([*TEHRAN, (51.42, 35.72)]), region={"bounds": [30, 30, 55, 55]})
    assert len(study.stations) == 6


def test_skip_unreadable_drops_and_records_invalid_stations(tmp_path):
    build_readings(TEHRAN).to_csv(tmp_path / "a.csv", index=False)
    build_readings([(0, 0), (35, 51), (36, 52)], ["X", "Y", "Y"]).to_csv(tmp_path / "b.csv", index=False)
    (tmp_path / "hazecast.toml").write_text('monitors.files = "*.csv"')
    study = Study.open(tmp_path, skip_unreadable=True)
    assert study.stations.index.tolist() == ["S0", "S1", "S2", "S3", "S4"]
    assert list(study.unreadable_files) == [tmp_path / "b.csv"]
