from pathlib import Path

import pandas as pd
import pytest
from matplotlib.text import Text

from hazecast import Study, reproduce_guanzhong
from hazecast.demo.synthetic_region import SyntheticRegion
from hazecast.papers.guanzhong import aod, ensembles, selection


def test_reproduce_guanzhong_tunes_both_stages_and_detects_leakage_from_pm10(monkeypatch):
    monkeypatch.setattr(aod, "PARAMETER_GRID", {"n_estimators": [10], "max_depth": [1, None]})
    monkeypatch.setattr(selection, "PARAMETER_GRID", {"learning_rate": [0.001, 0.2]})
    monkeypatch.setattr(ensembles, "find_spec", lambda name: None)
    region = SyntheticRegion(side=24, days=200, monitors=10)
    study = Study(
        region.readings.assign(pm10=1.7 * region.readings["pm25"].clip(0)),
        region.stations[["station", "latitude", "longitude"]],
        aod=region.aod,
        timezone="Etc/GMT-3",
    )
    findings = reproduce_guanzhong(study, tune=True)
    tables = findings.tables
    rmse_with_pm10, rmse_without_pm10 = tables["flattery"].query("question == 'AOD filling'")["rmse"]
    assert rmse_with_pm10 < 0.9 * rmse_without_pm10
    assert tables["xgboost_search"]["learning_rate"].tolist() == [0.2, 0.001]
    assert tables["forest_search"]["max_depth"].isna().tolist() == [True, False]
    assert tables["pm25_scores"]["r2"][0] > 0.9
    assert "LightGBM" not in tables["ensembles"]["model"].tolist()
    assert any("install lightgbm" in note for note in findings.notes)
    assert "temperature" in findings.notes[0]
    assert "pm10" not in findings.notes[0]


def test_reproduce_guanzhong_labels_each_figure_once_when_data_are_simulated(small_study):
    figures = reproduce_guanzhong(small_study).figures
    label_counts = {
        name: sum(text.get_text().count("simulated data") for text in figure.findobj(Text))
        for name, figure in figures.items()
    }
    assert "annual_maps" in figures
    assert label_counts == dict.fromkeys(figures, 1)


def write_monitor_study(day_count):
    """Write a study with only monitor readings to the working directory."""
    region = SyntheticRegion(side=20, days=day_count, monitors=5)
    readings = region.readings.merge(region.stations[["station", "latitude", "longitude"]])
    readings.to_csv("monitors.csv", index=False)
    Path("hazecast.toml").write_text('[monitors]\nfiles = ["monitors.csv"]')


def test_reproduce_command_succeeds_with_only_monitor_readings(run_cli, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda self, path, **_: path.touch())
    write_monitor_study(731)
    result = run_cli("reproduce", "guanzhong")
    assert result.code == 0
    assert "missing from this study: aod" in result.out
    assert "2025-01-01 to 2025-12-31" in result.out
    means = pd.read_csv("output/guanzhong/period_means.csv")["mean"]
    change = pd.read_csv("output/guanzhong/change.csv")["mean"]
    assert change[0] == pytest.approx(means[1] - means[0], abs=1e-3)


def test_reproduce_command_fails_when_record_is_too_short(run_cli):
    write_monitor_study(19)
    result = run_cli("reproduce", "guanzhong")
    assert result.code == 2
    assert "the Guanzhong experiment requires at least 200" in result.err
