"""Compatibility of `Estimator` with scikit-learn."""

import pytest
import sklearn
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.utils.validation import check_is_fitted

from hazecast.core.errors import InputError
from hazecast.core.estimator import Estimator


class ExampleEstimator(Estimator):
    def __init__(self, method="default", seed=0):
        self.method = method
        self.seed = seed

    def fit(self, study):
        self.study_ = study
        return self

    def predict(self):
        self._check_fitted()
        return self.study_


def test_get_params_includes_nested_parameters_when_deep():
    method = Ridge(alpha=2)
    estimator = ExampleEstimator(method, seed=7)
    assert estimator.get_params(deep=False) == {"method": method, "seed": 7}
    assert estimator.get_params()["method__alpha"] == 2


def test_set_params_replaces_nested_estimator_before_its_parameters():
    estimator = ExampleEstimator()
    assert estimator.set_params(method__alpha=3, method=Ridge(), seed=1) is estimator
    assert (estimator.method.alpha, estimator.seed) == (3, 1)


def test_set_params_raises_when_name_is_unknown():
    with pytest.raises(InputError, match="unknown parameter 'sead'; did you mean 'seed'"):
        ExampleEstimator().set_params(sead=1)


def test_clone_copies_parameters_but_not_fitted_state():
    estimator = ExampleEstimator(Ridge(alpha=2), seed=7).fit("study")
    clone = sklearn.clone(estimator)
    assert (clone.seed, clone.method.alpha) == (7, 2) and clone.method is not estimator.method
    check_is_fitted(estimator)
    with pytest.raises(NotFittedError):
        check_is_fitted(clone)


def test_predict_raises_input_and_sklearn_error_before_fit():
    with pytest.raises(NotFittedError, match=r"call fit\(study\) first") as error_info:
        ExampleEstimator().predict()
    assert isinstance(error_info.value, InputError)
