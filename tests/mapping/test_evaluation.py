"""The tables, notes and commands of map evaluation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

from hazecast import InputError, Mapper, Study, evaluate_map
from hazecast.demo.study_files import write_study
from hazecast.demo.synthetic_region import SyntheticRegion
from hazecast.mapping.cross_validation import CrossValidator
from hazecast.mapping.methods import METHODS
from hazecast.mapping.splits import SPLITS

from support.causal_input import build_study_with_causal_input

LINEAR_QUERY = "split == 'stations' and method == 'linear'"
BASELINE_QUERY = "split == 'stations' and method == 'idw'"


@pytest.fixture(scope="module")
def validator():
    return CrossValidator(build_study_with_causal_input())


@pytest.fixture(scope="module")
def evaluation(validator):
    return evaluate_map(validator, {"linear": LinearRegression(), "mean": DummyRegressor()})


def test_idw_predictions_and_distances_equal_direct_calculation(validator, evaluation):
    study = validator.study
    predictions = evaluation.tables["predictions"].query(BASELINE_QUERY).set_index(["station", "date"])
    readings = study.daily.pivot(index="date", columns="station", values="pm25").to_numpy()
    positions = study.monitors.positions
    for test_mask in SPLITS["stations"].build_test_masks(validator.get_inputs(METHODS["idw"]).training):
        train_mask = ~test_mask[0]
        for station_index in np.flatnonzero(test_mask[0]):
            distances = np.linalg.norm(positions[train_mask] - positions[station_index], axis=1)
            rows = predictions.loc[study.stations.index[station_index]]
            expected = np.average(readings[:, train_mask], 1, distances**-2)
            np.testing.assert_allclose(rows["predicted"], expected, rtol=1e-4)
            np.testing.assert_allclose(rows["monitor_distance"], distances.min())


def test_score_tables_agree_with_predictions(evaluation):
    tables = {
        name: table.query(LINEAR_QUERY) for name, table in evaluation.tables.items() if "split" in table
    }
    predictions = tables["predictions"]
    errors = predictions["predicted"] - predictions["observed"]
    tail_index = predictions["observed"].nlargest(45).index
    scores = tables["scores"].squeeze()
    long_term = tables["long_term"].squeeze()
    baseline = evaluation.tables["scores"].query(BASELINE_QUERY).squeeze()
    assert scores["rmse"] == pytest.approx(np.sqrt((errors**2).mean())) == pytest.approx(3, abs=0.3)
    assert scores["skill_lower"] < scores["skill"] == pytest.approx(1 - scores["rmse"] / baseline["rmse"])
    assert 0.85 < scores["coverage"] < 0.95
    assert long_term["rmse"] ** 2 + long_term["daily_rmse"] ** 2 == pytest.approx(scores["rmse"] ** 2)
    assert tables["worst_days"]["bias"].item() == pytest.approx(errors[tail_index].mean())
    assert tables["by_season"].set_index("season")["n"].to_dict() == {"spring": 465, "winter": 435}
    assert tables["by_distance"]["n"].sum() == 900


def test_monthly_mae_agrees_with_predictions(evaluation):
    rows = evaluation.tables["predictions"].query(LINEAR_QUERY)
    errors = (rows["predicted"] - rows["observed"]).groupby([rows["station"], rows["date"].dt.month]).mean()
    monthly = evaluation.tables["by_period"].query(f"{LINEAR_QUERY} and period == 'month'")
    assert monthly["mae"].item() == pytest.approx(errors.abs().mean(), rel=1e-4)


def test_validation_table_agrees_with_scores(evaluation):
    scores = evaluation.tables["scores"].iloc[0]
    text = evaluation.tables["validation"]["RMSE, µg/m³ (90% CI)"][0]
    assert text.startswith(f"{scores['rmse']:.2f} ({scores['rmse_lower']:.2f} to")
    assert scores["r2_lower"] < scores["r2"] < scores["r2_upper"]


def test_evaluation_renders_in_a_notebook(evaluation):
    assert "<table" in evaluation._repr_html_()
    assert evaluation.figures["splits"]._repr_png_().startswith(b"\x89PNG")


def test_constant_predictor_has_no_spatial_or_temporal_skill(evaluation):
    scores = evaluation.tables["long_term"].query("method == 'mean'")
    assert (scores["r2"] < 0).all()
    assert scores["daily_r2"].tolist() == pytest.approx([0, 0], abs=1e-6)


def test_evaluate_map_numbers_regressors_of_the_same_class(validator):
    regressors = [DummyRegressor(strategy=strategy) for strategy in ("mean", "median")]
    regressors.append(DummyRegressor(strategy="constant", constant=5))
    labels = evaluate_map(validator, regressors, "later").tables["scores"]["method"].tolist()
    assert labels == ["DummyRegressor", "DummyRegressor 2", "DummyRegressor 3", "idw"]


def test_evaluate_map_raises_when_a_fold_has_too_few_sites():
    with pytest.raises(InputError, match="too few readings"):
        evaluate_map(SyntheticRegion(side=20, days=10, monitors=3).build_study())


def test_held_out_prediction_equals_address_estimate_when_covariate_has_gaps():
    """The `cmaq` raster covers three days, while the monitor table has a `cmaq` value on every day."""
    simulation = SyntheticRegion(side=60, days=40, monitors=20)
    study = simulation.build_study()
    rows = study.daily[["station", "date", "pm25"]].merge(simulation.stations)
    day_indices = (rows["date"] - simulation.dates[0]).dt.days
    rows["cmaq"] = simulation.pm25.to_numpy()[day_indices, rows.pop("row"), rows.pop("column")]
    settings = {"extra": simulation.pm25[:3].rename("cmaq"), "boundary": study.region.boundary}
    findings = evaluate_map(Study(rows, **settings), splits="stations")
    predictions = findings.tables["predictions"].query("method == 'default' and fold == 1")
    test_mask = rows["station"].isin(predictions["station"])
    points = rows.loc[test_mask, ["latitude", "longitude", "date"]]
    estimates = Mapper().fit(Study(rows[~test_mask], **settings)).estimate(points)
    # On other days, a non-reporting monitor's covariates are imputed once for all folds, from all stations.
    is_complete_day = (rows.groupby("date")["pm25"].transform("size") == 20)[test_mask].to_numpy()
    np.testing.assert_allclose(
        predictions[is_complete_day][["predicted", "upper"]],
        estimates[is_complete_day][["pm25", "upper"]],
        rtol=1e-3,
    )
    assert is_complete_day.sum() > 10
    assert any("cmaq (8%)" in note for note in findings.notes)


def test_evaluate_and_explain_commands_write_tables(run_cli, tmp_path):
    write_study(SyntheticRegion(side=24, days=30, monitors=8), tmp_path)
    result = run_cli("evaluate", "map", "--method", "kriging,idw", "--split", "stations")
    assert result.code == 0 and "simulated data" in result.out and "the kriging method" in result.out
    by_sky = pd.read_csv("output/evaluate-map/by_sky.csv").query("method == 'idw'")
    assert by_sky["sky"].tolist() == ["clear", "cloudy"]
    assert by_sky["n"].sum() == pd.read_csv("output/evaluate-map/scores.csv")["n"][0]
    result = run_cli("explain", "map", "--method", "idw", "-o", "explanation")
    assert result.code == 0 and pd.read_csv("explanation/importance.csv")["input"].tolist() == ["location"]


def test_evaluate_and_explain_commands_exit_2_on_invalid_arguments(run_cli, tmp_path):
    write_study(SyntheticRegion(side=24, days=30, monitors=8), tmp_path)
    for command, expected_message in {
        "evaluate map --split station": "did you mean 'stations'",
        "explain map --method guanzong": "did you mean 'guanzhong'",
        "evaluate map -o monitors": "would replace the input",
        "evaluate map -o scores.csv": "several files",
    }.items():
        result = run_cli(*command.split())
        assert result.code == 2 and expected_message in result.err
