import pytest

from hazecast import reproduce_mashhad

from support.synthetic_town import build_study_with_driver


@pytest.fixture(scope="module")
def tables():
    study = build_study_with_driver("wind_speed", days=200)
    study.settings = study.settings.model_copy(update={"threshold": 55})
    return reproduce_mashhad(study).tables


def test_reproduce_mashhad_splits_days_70_15_15(tables):
    assert tables["scores"]["n"].tolist() == [140, 30, 29] * 3


@pytest.mark.parametrize(
    ("table_name", "column", "candidate_count"), [("trainers", "trainer", 5), ("neurons", "neurons", 11)]
)
def test_reproduce_mashhad_selects_candidate_with_lowest_validation_rmse(
    tables, table_name, column, candidate_count
):
    candidates = tables[table_name].query("phase == 'validation'")
    assert candidates[column].nunique() == candidate_count
    expected = candidates.loc[candidates.groupby("station")["rmse"].idxmin(), column]
    assert tables["networks"][column].tolist() == expected.tolist()


def test_reproduce_mashhad_compares_validation_schemes(tables):
    scores = tables["flattery"].set_index(["question", "scored"])
    assert scores["r2"]["neurons", "chosen on the validation days"] > 0.85
    assert scores["rmse"]["neurons"].is_monotonic_increasing
    assert scores["n"]["exceedances"].tolist() == [597, 87, 201]
    assert scores["f1"]["exceedances"].min() > 0.7
