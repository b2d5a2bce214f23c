"""Scores of station means measure spatial skill only."""

import numpy as np
import pandas as pd
import pytest

from hazecast.mapping.spatial_scores import StationDays

STATION_EFFECTS = np.array([-3.0, -1, 0, 1, 3])


def build_rows(first="2021-01-01", last="2022-12-31", skill=0.0):
    """Return predictions with the exact daily level and `skill` times each station's effect."""
    days = pd.date_range(first, last, name="date")
    level = 40 + 20 * (days.year - 2021) + 15 * np.cos(2 * np.pi * days.day_of_year / 365)
    rows = pd.DataFrame({"station": list("ABCDE"), "effect": STATION_EFFECTS}).merge(
        pd.DataFrame({"date": days, "level": level, "day": range(len(days))}), how="cross"
    )
    return rows.assign(
        observed=rows["level"] + rows["effect"], predicted=rows["level"] + skill * rows["effect"]
    )


def score_periods(rows):
    return StationDays.from_rows(rows).score_periods().set_index("period")


@pytest.mark.parametrize(("skill", "expected_r2"), [(-0.5, -1.25), (0, 0), (0.5, 0.75)])
def test_period_r2_excludes_variance_between_periods(skill, expected_r2):
    scores = score_periods(build_rows(skill=skill))
    assert scores["r2"].tolist() == pytest.approx([expected_r2] * 3, abs=1e-6)
    assert scores["periods"].to_dict() == {"year": 2, "season": 7, "month": 24}


def test_partial_periods_are_not_scored():
    scores = score_periods(build_rows("2021-12-17", "2022-01-31"))
    assert scores[["periods", "n"]].to_dict("index") == {"month": {"periods": 1, "n": 5}}
    assert score_periods(build_rows("2021-02-07", "2021-02-21")).empty


def test_scheduled_samplers_are_complete_and_short_records_are_not():
    rows = build_rows(last="2021-12-31").query(
        "(station != 'A' or day % 6 == 2) and (station != 'B' or day % 3 == 0) "
        "and (station != 'C' or day < 200)"
    )
    year = score_periods(rows).loc["year"]
    assert (year["n"], year["r2"]) == (4, pytest.approx(0, abs=1e-6))


def test_long_term_r2_excludes_differences_between_station_periods():
    rows = build_rows().query(
        "(station != 'A' or day < 365) and (station != 'E' or day >= 365) and (station != 'C' or day < 40)"
    )
    station_days = StationDays.from_rows(rows)
    means = station_days.compute_long_term_means().set_index("station")
    assert means.index.tolist() == list("ABDE")
    np.testing.assert_allclose(means["observed"], 50 + STATION_EFFECTS[[0, 1, 3, 4]], atol=1e-4)
    assert means["sampling_offset"].tolist() == pytest.approx([-10, 0, 0, 10], abs=1e-4)
    scores = station_days.score_long_term_means().iloc[0]
    assert (scores["r2"], scores["daily_r2"]) == pytest.approx((0, 1), abs=1e-4)
