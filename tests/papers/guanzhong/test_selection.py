import numpy as np
import pandas as pd
import pytest

from hazecast.papers.guanzhong.selection import compute_correlations, eliminate_inputs


@pytest.fixture
def inputs():
    values = np.random.default_rng(1).normal(size=(600, 3))
    return pd.DataFrame(values, columns=["noise", "strong", "weak"]).assign(constant=1)


@pytest.fixture
def observed(inputs):
    return 50 + 20 * inputs["strong"] + 8 * inputs["weak"]


def test_compute_correlations_retains_only_significant_inputs(inputs, observed):
    table = compute_correlations(inputs, observed).set_index("input")
    assert set(table.index[table["kept"]]) == {"strong", "weak"}
    assert table["r"]["weak"] == pytest.approx(inputs["weak"].corr(observed))


def test_eliminate_inputs_removes_inputs_in_order_of_effect_size(inputs, observed):
    importance, steps = eliminate_inputs(inputs, observed)
    assert importance["input"][0] == "strong"
    assert steps["weakest"].tolist() == ["constant", "noise", "weak", "strong"]
