import pandas as pd
import pytest

from hazecast import InputError, Study


def build_readings(dates):
    return pd.DataFrame({"station": "A", "date": dates, "pm25": 20, "latitude": 35.7, "longitude": 51.4})


def test_constructor_raises_when_monitors_is_a_path():
    with pytest.raises(InputError, match=r"got the path 'hazecast.toml'.*Study.open"):
        Study("hazecast.toml")


def test_repr_shows_timezone_only_after_inference():
    study = Study(build_readings(["2024-01-01"]))
    assert repr(study) == "<Study of monitors; time zone not set, who-2021>"
    assert study.settings.timezone == "Asia/Tehran"
    assert repr(study) == "<Study of monitors; Asia/Tehran, who-2021>"


def test_assigning_settings_preserves_cached_monitors():
    study = Study(build_readings(["2024-01-01"]))
    monitors = study.monitors
    study.settings = study.settings.model_copy(update={"threshold": 55})
    assert study.threshold == 55
    assert study.monitors is monitors


@pytest.mark.parametrize("outlier", ["2004-01-02", "2024-01-02"])
def test_days_raises_when_end_date_is_an_outlier(outlier):
    study = Study(build_readings(["2014-01-01", "2014-01-02", outlier]))
    with pytest.raises(InputError, match=f"A has a reading dated {outlier}"):
        _ = study.days
