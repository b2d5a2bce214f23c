"""Cleaning retains local plumes and removes values that have an instrument fault's signature."""

import numpy as np
import pandas as pd
import pytest

from hazecast import Study

from support.tables import build_hourly_table, build_varying_values

BASELINE = [20, 21, 19]
PLUMES = {
    "twelve_hours": [650, 800, 900, 950, 920, 850, 780, 700, 720, 810, 880, 910],
    "three_hours": [500, 450, 300],
    "one_hour": [700],
    "above_1000": [600, 1300, 1800, 1400, 500],
    "saturated_at_code": [400, *[985] * 12, 600],
    "saturated_at_range_limit": [200, *[500] * 12, 300],
}


def build_table(values, neighbor_count=4, affected_stations="A"):
    neighbors = {name: build_varying_values(len(values), 20) for name in "BCDE"[:neighbor_count]}
    return build_hourly_table(**neighbors | dict.fromkeys(affected_stations, values))


def list_removed_values(table):
    return Study(table).monitors.removed.sort_values("time")["value"].tolist()


@pytest.mark.parametrize("plume", PLUMES)
@pytest.mark.parametrize(("neighbor_count", "affected_stations"), [(0, "A"), (1, "A"), (4, "A"), (4, "AB")])
def test_plume_is_retained(plume, neighbor_count, affected_stations):
    table = build_table(BASELINE + PLUMES[plume] + BASELINE, neighbor_count, affected_stations)
    assert list_removed_values(table) == []


def test_recurring_plumes_are_retained():
    rng = np.random.default_rng(0)
    values = np.concatenate(
        [np.r_[build_varying_values(36, 20), rng.integers(650, 950, 12)] for _ in range(6)]
    )
    assert list_removed_values(build_table(values)) == []


@pytest.mark.parametrize(("peak", "expected"), [(250, []), (976, []), (985, [985]), (3000, [3000])])
def test_daily_mean_is_removed_only_with_a_signature(peak, expected):
    table = build_table([*BASELINE, peak, *BASELINE])
    table["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table["time"].dt.hour, "D")
    assert list_removed_values(table.rename(columns={"time": "date"})) == expected


@pytest.mark.parametrize("neighbor_count", [0, 4])
@pytest.mark.parametrize("length", [1, 12])
@pytest.mark.parametrize("value", [985, 999.9, 1000, 1590])
def test_jump_to_saturation_code_or_impossible_value_is_removed(value, length, neighbor_count):
    table = build_table(BASELINE + [value] * length + BASELINE, neighbor_count)
    assert list_removed_values(table) == pytest.approx([value] * length)


def test_only_first_reading_is_removed_when_plume_onset_is_impossible():
    assert list_removed_values(build_table([*BASELINE, 1200, 1100, 900, 700])) == [1200]


def test_value_stuck_below_the_range_limit_is_removed():
    assert list_removed_values(build_table([*BASELINE, 400, 800, *[700] * 8])) == [700] * 3


def test_unsupported_values_after_an_over_range_value_are_removed():
    assert list_removed_values(build_table([*BASELINE, 7000, 900, 800, 20])) == [7000, 900, 800]


def test_exact_value_is_removed_from_its_third_episode():
    assert list_removed_values(build_table([*build_varying_values(24, 20), 750] * 4)) == [750, 750]


def test_unsupported_values_are_removed_after_three_fault_episodes():
    def build_faults_then_plume(faults):
        return np.concatenate([np.r_[build_varying_values(48, 20), value] for value in [*faults, 700]])

    assert list_removed_values(build_table(build_faults_then_plume([1500, 2500]))) == [1500, 2500]
    assert list_removed_values(build_table(build_faults_then_plume([1500, 2500, 985]))) == [
        1500,
        2500,
        985,
        700,
    ]


def test_unsupported_values_above_1000_are_removed_after_two_fault_episodes():
    values = [
        *build_varying_values(48, 20),
        1500,
        *build_varying_values(48, 20),
        2500,
        *build_varying_values(48, 20),
        800,
        1600,
        900,
    ]
    assert list_removed_values(build_table(values)) == [1500, 2500, 1600]


def test_zero_in_clean_air_is_retained_when_neighbors_are_in_plume():
    table = build_hourly_table(A=[2, 1, 0], B=[3, 2, 3], C=[5, 300, 400], D=[4, 280, 350])
    assert list_removed_values(table) == []
