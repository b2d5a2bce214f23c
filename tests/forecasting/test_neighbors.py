import numpy as np
import pytest

from hazecast.core import geodesy
from hazecast.forecasting.neighbors import NeighborWeights


def test_gradient_points_towards_higher_values_across_antimeridian():
    positions = geodesy.to_cartesian([179.9, -179.9, 180, 180, 180], [40, 40, 39.9, 40.1, 40])
    values = np.array([[0, 2, 1, 1, 1], [1, 1, 2, 0, np.nan]])
    east, north = NeighborWeights(positions, positions).compute_gradient(values, 30)
    assert east[0, -1] > 0.1
    assert north[1, -1] < -0.1
    assert [north[0, -1], east[1, -1]] == pytest.approx([0, 0], abs=0.01)
