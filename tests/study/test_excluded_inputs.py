"""hazecast's outputs, address lists and low-cost sensors are not read as monitors."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from hazecast import InputError, Mapper, Study
from hazecast.mapping.writers.job import write_maps
from hazecast.study.draft import draft_study
from hazecast.study.reading import read_files

STATIONS = ["S0", "S1", "S2", "S3", "S4"]
ADDRESSES = pd.DataFrame(
    {"participant": ["P1", "P2"], "latitude": [39.91, 39.93], "longitude": 116.33}
).assign(date="2024-01-02", age=[31, 47])


@pytest.fixture
def study_directory(tmp_path):
    generator = np.random.default_rng(0)
    dates = pd.date_range("2024-01-01", periods=30)
    regional_mean = generator.uniform(20, 60, len(dates))
    for index, name in enumerate(STATIONS):
        table = pd.DataFrame(
            {"station": name, "date": dates, "pm25": regional_mean + generator.normal(0, 2, 30)}
        )
        table = table.assign(latitude=39.9 + index / 50, longitude=116.3 + index % 2 / 20)
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    write_settings(tmp_path, "monitors.files = '*.csv'")
    return tmp_path


def write_settings(directory, text):
    (directory / "hazecast.toml").write_text(f"timezone = 'Asia/Shanghai'\n{text}")


def test_estimate_is_repeatable_when_output_matches_monitor_pattern(run_cli, study_directory):
    ADDRESSES.to_csv(study_directory / "homes.csv", index=False)
    for _ in range(2):
        result = run_cli("estimate", "--at", "homes.csv", "--method", "idw", "-o", "results.csv")
        assert result.code == 0, result.err
    assert "results.csv: contains hazecast's own estimates" in result.err
    assert Study.open(study_directory).stations.index.tolist() == STATIONS
    assert study_directory / "homes.csv" in Study.open(study_directory).files
    assert tomllib.loads(draft_study([study_directory], study_directory))["monitors"]["files"] == ["S*.csv"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("x.csv", {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}),
        ("x.txt", {"sep": "\t", "encoding": "utf-16"}),
        ("x.csv.gz", {}),
        ("x.zip", {"compression": {"method": "zip", "archive_name": "x.csv"}}),
        ("x.parquet", None),
    ],
)
def test_estimates_are_recognised_in_any_format(study_directory, name, options):
    estimates = Mapper("idw").fit(Study.open(study_directory)).estimate(ADDRESSES)
    path = study_directory / name
    if options is None:
        estimates.to_parquet(path)
    else:
        estimates.to_csv(path, **options)
    write_settings(study_directory, "monitors.files = ['S*.csv', 'x*']\nextra.files = 'x*'")
    study = Study.open(study_directory)
    assert (study.stations.index.tolist(), study.networks) == (STATIONS, {})
    write_settings(study_directory, f"monitors.files = ['S*.csv', '{name}']")
    for study in (Study.open(study_directory), Study(estimates)):
        with pytest.raises(InputError, match="own estimates"):
            _ = study.daily


@pytest.mark.parametrize(
    "text",
    [
        "station,date,lead_days,pm25,lower,upper,p_exceed\nS0,2024-01-31,1,90,80,99,0.5\n",
        "station,time,variable,value,reason\nS0,2024-01-31,pm25,999,spike\n",
        "district,date,pm25_area,pm25_people\nNorth,2024-01-31,90,91\n",
        "split,method,n,r2,rmse\nstations,idw,10,0.5,3\n",
        "split,method,station,date,observed,predicted\nstations,idw,S0,2024-01-31,90,91\n",
    ],
)
def test_other_output_tables_are_skipped(study_directory, caplog, text):
    (study_directory / "x.csv").write_text(text)
    assert len(Study.open(study_directory).daily) == 150
    assert "x.csv: contains hazecast's own" in caplog.text


def test_output_of_read_is_accepted_as_monitor_table(run_cli, study_directory):
    assert run_cli("read", "S*.csv", "-o", "daily.parquet").code == 0
    write_settings(study_directory, "monitors.files = '*.parquet'")
    assert len(Study.open(study_directory).daily) == 150


@pytest.mark.parametrize(("name", "pattern"), [("m.nc", "*.nc"), ("m.zarr", "*.zarr"), ("m", "m/*.tif")])
def test_maps_are_excluded_from_covariates(study_directory, name, pattern):
    maps = Mapper("idw").fit(Study.open(study_directory)).map("2024-01-01", "2024-01-02")
    write_maps(maps, study_directory / name)
    write_settings(study_directory, f"monitors.files = '*.csv'\nextra.files = '{pattern}'")
    assert not Study.open(study_directory).sampler.fields
    path = next(study_directory.glob(pattern))
    for setting in ("extra.files", "layers.mean"):
        write_settings(study_directory, f"monitors.files = '*.csv'\n{setting} = '{path}'")
        with pytest.raises(InputError, match="own maps"):
            _ = Study.open(study_directory).sampler


@pytest.mark.parametrize(
    ("column", "monitor", "sensor"),
    [
        ("isMonitor", "True", "False"),
        ("isMonitor", "", "FALSE"),
        ("is_monitor", "1", "0"),
        ("isMobile", "false", "true"),
        ("sensorType", "reference grade", "low-cost sensor"),
    ],
)
def test_read_files_skips_sensor_rows(tmp_path, caplog, column, monitor, sensor):
    header = f"location_id,date,parameter,value,{column}\n"
    monitor_row = f"1,2024-01-01,pm25,40,{monitor}\n"
    sensor_row = f"2,2024-01-01,pm25,90,{sensor}\n"
    mixed_path = tmp_path / "mixed.csv"
    sensors_path = tmp_path / "sensors.csv"
    mixed_path.write_text(header + monitor_row + sensor_row)
    sensors_path.write_text(header + sensor_row)
    assert read_files([mixed_path, sensors_path])[["station", "pm25"]].to_numpy().tolist() == [["1", 40]]
    assert "excluded 1 rows from low-cost" in caplog.text
    assert "sensors.csv" in caplog.text
    with pytest.raises(InputError, match="only low-cost or mobile sensors"):
        read_files([sensors_path])
