"""A study in which PM2.5 depends linearly on one known covariate."""

import numpy as np
import pandas as pd

from hazecast import Study

_DAYS = pd.date_range("2024-02-01", periods=60)
_STATION_COUNT = 15


def build_study_with_causal_input(driver_name="driver"):
    """Return a study where PM2.5 is a daily level plus 30 times the covariate `driver_name`.

    The covariates `driver`, `noise` and `aod` are independent and uniform on [0, 1].
    """
    rng = np.random.default_rng(0)
    stations = pd.DataFrame({"station": [f"S{index:02}" for index in range(_STATION_COUNT)]})
    stations[["latitude", "longitude"]] = rng.uniform(40, 40.4, (_STATION_COUNT, 2))
    rows = stations.merge(_DAYS.to_frame(name="date"), how="cross")
    rows[["driver", "noise", "aod"]] = rng.uniform(0, 1, (len(rows), 3))
    level = np.tile(rng.uniform(20, 30, len(_DAYS)), _STATION_COUNT)
    rows["pm25"] = level + 30 * rows[driver_name] + rng.normal(0, 1, len(rows))
    # Covariates are measured 100 m from each monitor, because a map ignores collocated measurements.
    offset_rows = rows.assign(latitude=rows["latitude"] + 0.001)
    keys = [*stations, "date"]
    return Study(
        rows[[*keys, "pm25"]], extra=offset_rows[[*keys, "driver", "noise"]], aod=offset_rows[[*keys, "aod"]]
    )
