"""Permutation importance and accumulated local effects of an additive function."""

import numpy as np
import pytest

from hazecast.stats.importance import (
    compute_local_effects,
    compute_permutation_importance,
    group_correlated_inputs,
)


@pytest.fixture
def inputs():
    rng = np.random.default_rng(0)
    linear, quadratic, noise = rng.normal(size=(3, 4000))
    return {
        "noise": noise,
        "linear": linear,
        "correlated": linear + rng.normal(0, 0.1, 4000),
        "quadratic": quadratic,
    }


def predict_additive(inputs):
    return 2 * inputs["linear"] + 2 * inputs["correlated"] + inputs["quadratic"] ** 2


def test_permutation_importance_matches_analytic_values(inputs):
    table = compute_permutation_importance(
        predict_additive,
        inputs,
        observed=predict_additive(inputs),
        blocks=np.arange(4000) // 40,
        groups=group_correlated_inputs(inputs),
    )
    assert table["input"].tolist() == ["linear + correlated", "quadratic", "noise"]
    assert table["importance"].tolist() == pytest.approx([4 * 2**0.5, 2, 0], rel=0.06)
    assert table["importance"].between(table["lower"], table["upper"]).all()


def test_local_effects_recover_each_term_when_inputs_are_correlated(inputs):
    terms = {"linear": lambda values: 2 * values, "quadratic": np.square, "noise": np.zeros_like}
    curves = compute_local_effects(predict_additive, inputs, list(terms)).set_index("input")
    for name, term in terms.items():
        residuals = curves.loc[name, "effect"] - term(curves.loc[name, "value"])
        assert np.ptp(residuals) < 1e-9
        assert residuals.mean() == pytest.approx(-term(inputs[name]).mean(), abs=0.1)
