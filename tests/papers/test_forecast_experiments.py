"""Behaviour that the Tehran and Mashhad experiments share."""

import pandas as pd
import pytest

from hazecast import Study, reproduce_mashhad, reproduce_tehran
from hazecast.core.errors import InsufficientDataError

from support.synthetic_town import aggregate_daily, simulate_readings, write_study_files


@pytest.mark.parametrize("reproduce", [reproduce_tehran, reproduce_mashhad])
def test_reproduce_raises_when_record_is_too_short(reproduce):
    with pytest.raises(InsufficientDataError, match=r"experiment requires .*at least \d+ complete"):
        reproduce(Study(aggregate_daily(simulate_readings(50))))


@pytest.mark.parametrize(("paper", "day_count"), [("tehran", 210), ("mashhad", 110)])
def test_reproduce_command_succeeds_with_only_pm25_at_one_station(run_cli, tmp_path, paper, day_count):
    readings = aggregate_daily(simulate_readings(day_count, stations=1))
    study_file = write_study_files(readings.drop(columns=["wind_speed", "temperature"]), tmp_path)
    result = run_cli("reproduce", paper, "-s", study_file)
    assert result.code == 0
    assert "missing from this study" in result.out
    assert "wind_speed" in result.out
    assert set(pd.read_csv(f"output/{paper}/flattery.csv")["way"]) == {"paper", "sound"}
