"""Interpolation of station weather."""

import numpy as np
import pandas as pd
import pytest

from hazecast import Study
from hazecast.covariates.locations import Locations


def test_station_field_interpolates_by_inverse_distance_and_directions_as_vectors():
    rows = pd.DataFrame(
        {"station": ["A", "B"], "latitude": 40, "longitude": [116, 116.3], "date": "2024-01-01"}
    )
    study = Study(rows.assign(pm25=9), weather=rows.assign(temperature=[10, 20], wind_direction=[350, 10]))
    locations = Locations.from_degrees(study.sampler.grid, [116.1, 116.15], [40, 40])
    covariates = study.sampler.sample_daily_covariates(locations, study.days)
    assert covariates["temperature"][:, 0] == pytest.approx([12, 15], abs=0.01)
    assert covariates["wind_direction_east"][1, 0] == pytest.approx(0, abs=1e-4)
    assert covariates["wind_direction_north"][1, 0] == pytest.approx(np.cos(np.radians(10)))


def test_weather_station_uses_monitor_coordinates_when_it_has_none():
    rows = pd.DataFrame({"station": "A", "date": ["2024-01-01", "2024-01-02"]})
    study = Study(rows.assign(pm25=9, latitude=35.7, longitude=51.4), weather=rows.assign(humidity=40))
    assert study.networks["weather"].stations.loc["A", "longitude"] == 51.4
