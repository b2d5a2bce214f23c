"""The extent and grid of a study region."""

import numpy as np
import pytest

from hazecast import InputError, Study
from hazecast.core.grid import Grid


def test_grid_stays_compact_when_region_crosses_antimeridian():
    grid = Grid.from_points([179.7, -179.7], [-17, -16.5], 1)
    assert max(grid.shape) < 70
    coordinates = [[179.9, -179.9], [-16.8, -16.8]]
    assert np.allclose(grid.to_degrees(*grid.locate_points(*coordinates)), coordinates)


@pytest.mark.parametrize(
    ("region", "message"),
    [
        ({"resolution_km": 1000}, "as large as the region"),
        ({"resolution_km": 0.001}, "cells of 0.001 km, over the limit"),
        ({"bounds": [35, 44, 36, 45]}, "swapped"),
    ],
)
def test_region_raises_when_settings_are_invalid(simulation, region, message):
    study = Study(simulation.readings, simulation.stations, region=region)
    with pytest.raises(InputError, match=message):
        _ = study.region
