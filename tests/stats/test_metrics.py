"""Regression and event metrics, checked against scikit-learn and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import linregress
from sklearn import metrics as sklearn_metrics

from hazecast.stats import event_metrics, metrics


@pytest.mark.parametrize("seed", range(3))
def test_regression_scores_match_sklearn_and_scipy(seed):
    rng = np.random.default_rng(seed)
    observed = rng.gamma(2, 20, 200)
    predicted = 5 + 0.8 * observed + rng.normal(0, 9, 200)
    regression = linregress(observed, predicted)
    expected = {
        "n": 200,
        "r2": sklearn_metrics.r2_score(observed, predicted),
        "rmse": sklearn_metrics.root_mean_squared_error(observed, predicted),
        "mae": sklearn_metrics.mean_absolute_error(observed, predicted),
        "mape": 100 * sklearn_metrics.mean_absolute_percentage_error(observed, predicted),
        "bias": predicted.mean() - observed.mean(),
        "slope": regression.slope,
        "intercept": regression.intercept,
    }
    scores = [*metrics.REGRESSION_METRICS, metrics.mape, metrics.bias]
    assert metrics.compute_scores(observed=observed, predicted=predicted, scores=scores) == pytest.approx(
        expected
    )


def test_event_scores_match_sklearn():
    rng = np.random.default_rng(0)
    probability = rng.random(200)
    observed = rng.random(200) < probability
    predicted = probability > 0.6
    scores = event_metrics.compute_contingency_scores(observed_event=observed, predicted_event=predicted)
    scores |= event_metrics.compute_brier_scores(observed_event=observed, probability=probability)
    expected = {
        "hit_rate": sklearn_metrics.recall_score(observed, predicted),
        "false_alarm_ratio": 1 - sklearn_metrics.precision_score(observed, predicted),
        "f1": sklearn_metrics.f1_score(observed, predicted),
        "brier": sklearn_metrics.brier_score_loss(observed, probability),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_scores_are_nan_when_undefined():
    scores = metrics.compute_scores(
        observed=[0.1] * 3, predicted=[1, 2, 3], scores=metrics.REGRESSION_METRICS
    )
    assert np.isnan([scores["r2"], scores["slope"]]).all() and scores["mae"] == pytest.approx(1.9)
    assert np.isnan(metrics.compute_scores(observed=[], predicted=[])["rmse"])


def test_grouped_scores_include_coverage_of_each_group():
    rows = pd.DataFrame({"key": list("aabb"), "observed": [1, 2, 3, 9], "predicted": [1, 2, 4, 4]})
    table = metrics.compute_grouped_scores(rows.assign(lower=0, upper=5), ["key"])
    assert table[["key", "mae", "coverage"]].to_numpy().tolist() == [["a", 0, 1], ["b", 3, 0.5]]
