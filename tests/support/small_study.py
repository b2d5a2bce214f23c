"""A minimal study on disk, for tests of what the writers replace and preserve."""

import numpy as np
import pandas as pd

from hazecast import Study

STUDY_TOML = 'timezone = "UTC"\n[monitors]\nfiles = ["monitors.csv"]\n'


def write_small_study(directory, day_count=12, station_count=4, name_prefix="S"):
    """Write daily readings from 26 January 2024 and a study file to `directory`, and open the study."""
    rng = np.random.default_rng(0)
    dates = pd.date_range("2024-01-26", periods=day_count)
    level = rng.uniform(20, 60, day_count)
    tables = [
        pd.DataFrame({"date": dates, "pm25": level + rng.normal(0, 2, day_count)}).assign(
            station=f"{name_prefix}{index}", latitude=40 + index // 2 / 20, longitude=116 + index % 2 / 20
        )
        for index in range(station_count)
    ]
    directory.mkdir(exist_ok=True)
    pd.concat(tables).to_csv(directory / "monitors.csv", index=False)
    (directory / "hazecast.toml").write_text(STUDY_TOML)
    return Study.open(directory)


def read_tree(directory):
    """Return the content of every file under `directory`, by relative path."""
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}
