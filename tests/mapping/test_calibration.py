import numpy as np
import pytest

from hazecast.mapping.calibration import IntervalCalibration


def test_intervals_cover_new_stations_for_days_and_period_means():
    rng = np.random.default_rng(8)
    predicted = rng.uniform(10, 100, (256, 600))
    observed = (np.sqrt(predicted) + rng.normal(0, 0.3, 600) + rng.normal(0, 0.5, predicted.shape)) ** 2
    intervals = IntervalCalibration.fit(observed[:, :300], predicted[:, :300], np.ones((256, 300)))
    for day_count in (1, 30, 256):
        truth = observed[:day_count, 300:].mean(0)
        lower, upper = intervals.compute_bounds(predicted[:day_count, 300:].mean(0), np.ones(300), day_count)
        assert 0.84 < np.mean((lower <= truth) & (truth <= upper)) < 0.96


def test_intervals_cover_new_stations_when_fitted_to_five():
    rng = np.random.default_rng(9)
    spread = np.ones((64, 45))
    coverages = []
    for _ in range(150):
        predicted = rng.uniform(30, 100, (64, 45))
        errors = rng.normal(0, 0.4, 45) + rng.lognormal(-0.7, 0.3, 45) * rng.normal(size=(64, 45))
        observed = (np.sqrt(predicted) + errors) ** 2
        intervals = IntervalCalibration.fit(observed[:, :5], predicted[:, :5], spread[:, :5])
        lower, upper = intervals.compute_bounds(predicted, spread)
        coverages.append(((lower <= observed) & (observed <= upper))[:, 5:].mean())
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.015)


def test_to_json_round_trips_the_format_stored_in_maps():
    text = '{"growth": 0.1, "days": [1.0, 2.0], "below": [1.5, 1.25], "above": [2.0, 1.75]}'
    intervals = IntervalCalibration.from_json(text)
    assert intervals.upper_factors.tolist() == [2.0, 1.75]
    assert intervals.to_json() == text
