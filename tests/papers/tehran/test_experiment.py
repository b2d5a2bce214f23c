import pytest

from hazecast import reproduce_tehran

from support.synthetic_town import build_study_with_driver


@pytest.fixture(scope="module")
def tables():
    """The results for PM2.5 that depends only on the wind speed of the same day."""
    return reproduce_tehran(build_study_with_driver("wind_speed", days=110, delay=0)).tables


def test_all_rankings_rank_causal_input_first(tables):
    ranking = tables["ranking"].set_index("input")
    assert ranking.loc["wind_speed", :"median"].tolist() == [1] * 5
    assert ranking["r2_so_far"].iloc[0] > 0.85
    for _, ranks in ranking.loc[:, :"xgboost_removal"].items():
        assert sorted(ranks) == list(range(1, len(ranking) + 1))


def test_permutation_lowers_r2_only_for_causal_input(tables):
    permuted_r2 = tables["permutation"].set_index("input")["r2"]
    baseline_r2 = tables["scores"].query("method == 'network'")["r2"].iloc[0]
    assert permuted_r2["wind_speed"] < 0 < baseline_r2 - 0.05 < permuted_r2["humidity"]


def test_forecast_has_no_skill_without_same_day_weather(tables):
    r2 = tables["flattery"].set_index("scored")["r2"]
    assert r2["xgboost, a later period"] > 0.85
    assert r2["xgboost, a later period, as a true forecast"] < 0.1


def test_shuffled_split_holds_out_30_percent_of_rows(tables):
    test_fractions = tables["scores"]["n"] / tables["scores"]["records"]
    assert test_fractions.tolist() == pytest.approx([0.3] * 6, abs=0.01)
