import pytest

from hazecast.demo.synthetic_region import SyntheticRegion
from hazecast.mapping.methods.guanzhong import FOREST_PARAMETERS, XGBOOST_PARAMETERS
from hazecast.papers.guanzhong import ensembles


@pytest.fixture(autouse=True)
def small_ensembles(monkeypatch):
    monkeypatch.setitem(FOREST_PARAMETERS, "n_estimators", 8)
    monkeypatch.setitem(XGBOOST_PARAMETERS, "n_estimators", 25)
    monkeypatch.setattr(ensembles, "TREE_COUNT", 10)


@pytest.fixture(scope="package")
def small_region():
    return SyntheticRegion(side=24, days=60, monitors=10)


@pytest.fixture(scope="package")
def small_study(small_region):
    return small_region.build_study()
