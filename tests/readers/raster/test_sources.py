"""Opening and georeferencing rasters and boundaries."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
import xarray as xr

from hazecast import InputError
from hazecast.core.config import Settings
from hazecast.readers.boundaries import read_boundary
from hazecast.readers.raster.gridded import open_daily_rasters
from hazecast.readers.raster.sources import open_layer

from support.rasters import FULL_SLICE, HOURS, approximate_values, build_cube, read_daily_values


def test_open_layer_orients_north_up_when_stored_transposed():
    raster = open_layer(xr.DataArray(np.arange(6.0).reshape(3, 2), {"lon": [10, 11, 12], "lat": [50, 51]}))
    assert raster.read_window(FULL_SLICE, FULL_SLICE).tolist() == [[1, 3, 5], [0, 2, 4]]
    assert raster.grid.locate_points(12, 50) == (1.5, 2.5)


def test_open_layer_converts_projected_coordinates_in_kilometres():
    array = xr.DataArray(np.ones((2, 2)), {"y": [1.0, 0], "x": [500.0, 501]}).rio.write_crs(32631)
    array.x.attrs["units"] = "km"
    assert open_layer(array).grid.locate_points(3, 0) == approximate_values((1.5, 0.5))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (xr.DataArray(np.ones((2, 2)), {"y": [0, 1], "x": [0, 1]}), "no coordinate reference system"),
        (xr.DataArray(np.ones((2, 3)), {"lat": [0, 1], "lon": [0, 1, 5]}), "unevenly spaced"),
        (build_cube(1), "several bands"),
        (xr.DataArray([1, 2]), "no variable on a regular grid"),
    ],
)
def test_open_layer_raises_when_array_is_invalid(array, message):
    with pytest.raises(InputError, match=message):
        open_layer(array)


@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_64BIT"])
def test_open_raises_when_netcdf_is_truncated(tmp_path, file_format):
    path = tmp_path / "t.nc"
    build_cube(280, unit="K").rename("t2m").to_netcdf(path, format=file_format)
    path.write_bytes(path.read_bytes()[:-1200])
    with pytest.raises(InputError, match=r"t\.nc.*truncated"):
        read_daily_values(path)


@pytest.mark.parametrize(
    "longitudes", [np.arange(360.0), np.r_[0:3, 357:360.0], np.r_[357:360.0, 0:3], np.r_[-3:3.0]]
)
def test_longitudes_are_contiguous_across_greenwich(longitudes):
    signed_longitudes = xr.DataArray((longitudes + 180) % 360 - 180, {"longitude": longitudes})
    cube = build_cube(0, HOURS[:1], longitudes=longitudes, resolution=1) + signed_longitudes
    [raster] = open_daily_rasters([cube.rename("gradient")], "extra", Settings())
    _, column = raster.grid.locate_points([-1, 0, 1], [40] * 3)
    assert np.diff(column).tolist() == [1, 1]
    assert raster.read_day(HOURS[0], FULL_SLICE, FULL_SLICE)[0, column.astype(int)].tolist() == [-1, 0, 1]


def test_read_boundary_returns_degrees_and_rejects_invalid_input(tmp_path):
    square = gpd.GeoDataFrame(geometry=[shapely.box(116, 39, 117, 40)], crs=4326)
    square.to_crs(32650).to_file(tmp_path / "b.gpkg")
    assert read_boundary(tmp_path / "b.gpkg").total_bounds == approximate_values([116, 39, 117, 40])
    (tmp_path / "b.geojson").write_text("{")
    for boundary, message in [
        (tmp_path / "b.geojson", "cannot be read as a boundary"),
        (square.set_geometry(square.boundary), "no polygons"),
        (square.set_crs(None, allow_override=True), "no coordinate reference system"),
        (square.set_geometry([shapely.box(39, 116, 40, 117)]), "swapped"),
    ]:
        with pytest.raises(InputError, match=message):
            read_boundary(boundary)
