"""Resampling of static layers."""

import numpy as np
import pytest
import xarray as xr
from affine import Affine
from pyproj import CRS

from hazecast import InputError
from hazecast.core.grid import Grid, add_georeference
from hazecast.covariates.static_layers import StaticLayer
from hazecast.readers.raster.sources import open_layer

GRID = Grid.from_points([116.2, 116.8], [39.7, 40.2], 1)


def build_geographic_array(resolution, function):
    """Return `function(longitude, latitude)` on a 2° square that contains `GRID`."""
    size = round(2 / resolution)
    grid = Grid(CRS.from_epsg(4326), Affine(resolution, 0, 115.5, 0, -resolution, 41), (size, size))
    values = function(*np.meshgrid(grid.x, grid.y)).astype("f4")
    return add_georeference(xr.Dataset({"layer": (("y", "x"), values)}), grid)["layer"]


def build_layer(kind, array):
    return StaticLayer("layer", kind, {0: open_layer(array)})


@pytest.mark.parametrize("resolution", [0.002, 0.01, 0.1])
def test_continuous_layer_preserves_gradient_at_any_resolution(resolution):
    layer = build_layer("continuous", build_geographic_array(resolution, lambda x, y: 100 * x + 50 * y))
    longitude, latitude = GRID.to_degrees(*np.indices(GRID.shape) + 0.5)
    expected = 100 * longitude + 50 * latitude
    interior = np.s_[10:-10, 10:-10]
    assert layer.compute_covariates(GRID, 2020)["layer"][interior] == pytest.approx(
        expected[interior], abs=0.3
    )


@pytest.mark.parametrize("resolution", [0.002, 0.01, 0.1])
def test_count_layer_preserves_total_at_any_resolution(resolution):
    population = build_geographic_array(
        resolution, lambda x, y: 7.0 * ((abs(x - 116.5) < 0.1) & (abs(y - 40) < 0.1))
    )
    layer = build_layer("count", population)
    expected = float(population.sum())
    assert layer.compute_totals(GRID, 2020).sum() == pytest.approx(expected, rel=2e-3)
    assert layer.compute_covariates(GRID, 2020)["layer"].sum() == pytest.approx(expected, rel=0.01)


def test_class_layer_yields_one_fraction_per_class():
    codes = build_geographic_array(0.001, lambda x, y: np.where(np.indices(x.shape)[0] % 4, 13, 2))
    covariates = build_layer("classes", codes).compute_covariates(GRID, 2020)
    assert set(covariates) == {"layer_2", "layer_13"}
    assert covariates["layer_2"].mean() == pytest.approx(0.25, abs=0.01)
    assert covariates["layer_2"] + covariates["layer_13"] == pytest.approx(1)


def test_compute_covariates_raises_when_layer_is_outside_grid():
    distant_grid = Grid.from_points([10, 10.5], [50, 50.5], 1)
    with pytest.raises(InputError, match="no value in the region"):
        build_layer("continuous", build_geographic_array(0.1, np.add)).compute_covariates(distant_grid, 2020)
