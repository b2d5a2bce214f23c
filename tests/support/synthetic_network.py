"""A small seeded network of daily readings, for tests of periods and distances."""

import numpy as np
import pandas as pd

KM_PER_DEGREE = 111.2


def build_readings(first="2021-01-01", last="2022-12-31"):
    """Return daily readings of six stations within 20 km of 40°N 100°E."""
    rng = np.random.default_rng(0)
    days = pd.date_range(first, last, name="date")
    stations = pd.DataFrame(
        {
            "station": list("ABCDEF"),
            "latitude": [39.95, 39.95, 40.0, 40.0, 40.05, 40.05],
            "longitude": [99.95, 100.02, 99.98, 100.05, 99.95, 100.02],
        }
    )
    rows = stations.merge(days.to_frame(index=False), how="cross")
    level = np.tile(rng.uniform(10, 30, len(days)), len(stations))
    return rows.assign(pm25=(level + rng.normal(0, 1, len(rows))).round(1))


def add_station(readings, name, latitude, longitude, days):
    """Return `readings` with a station that copies station A on `days`."""
    copied = readings[(readings["station"] == "A") & readings["date"].isin(days)]
    added = copied.assign(station=name, latitude=latitude, longitude=longitude)
    return pd.concat([readings, added], ignore_index=True)
