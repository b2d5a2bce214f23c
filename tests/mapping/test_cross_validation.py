"""Folds are fitted without their held-out readings."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from hazecast.mapping.cross_validation import CrossValidator, Fold
from hazecast.mapping.methods import resolve_method
from hazecast.mapping.splits import SPLITS

from support.causal_input import build_study_with_causal_input


@pytest.fixture(scope="module")
def validator():
    return CrossValidator(build_study_with_causal_input())


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("method", ["default", LinearRegression()])
def test_fold_bounds_are_independent_of_held_out_readings(validator, split, method):
    method = resolve_method(method)
    inputs = validator.get_inputs(method)
    test_mask = SPLITS[split].build_test_masks(inputs.training)[0]

    def compute_bounds(training):
        fold = Fold.fit(method, replace(inputs, training=training), test_mask)
        return fold.spatial_model.intervals.compute_bounds(*fold.predict(inputs.training))

    corrupted = replace(inputs.training, observed=np.where(test_mask, 900, inputs.training.observed))
    np.testing.assert_array_equal(compute_bounds(corrupted), compute_bounds(inputs.training))
