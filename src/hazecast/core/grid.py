"""The raster grid of a map, and conversions between cell indices and coordinates."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor
from typing import TYPE_CHECKING, Self

import numpy as np
from affine import Affine
from numpy.typing import ArrayLike
from pyproj import CRS, Transformer

from hazecast.core import geodesy
from hazecast.core.errors import InputError

if TYPE_CHECKING:
    from xarray import Dataset

MAX_CELL_COUNT = 50_000_000
_MAX_UTM_RADIUS_KM = 400
_MAX_UTM_LATITUDE = 80
_WGS84_EPSG = 4326


@dataclass(frozen=True)
class Grid:
    """A north-up raster grid.

    Row and column indices are fractional, with the centre of the first cell at (0.5, 0.5), and may lie
    outside `shape`.

    Attributes
    ----------
    crs : pyproj.CRS
    transform : Affine
        Maps (column, row) to (x, y) in `crs`.
    shape : tuple of int
        The numbers of rows and columns.
    """

    crs: CRS
    transform: Affine
    shape: tuple[int, int]

    @classmethod
    def from_points(
        cls, longitude: ArrayLike, latitude: ArrayLike, resolution_km: float, margin_km: float = 0
    ) -> Self:
        """Build a grid of square cells that covers a set of points.

        Parameters
        ----------
        longitude, latitude : array_like
            Degrees, shape (points,).
        resolution_km : float
            The cell size.
        margin_km : float
            The minimum distance from each point to the grid's edges.

        Returns
        -------
        Grid
            In UTM if the points lie within 400 km of their centre, else in an equal-area projection.
        """
        crs = _select_projection(longitude, latitude)
        x, y = Transformer.from_crs(_WGS84_EPSG, crs, always_xy=True).transform(longitude, latitude)
        step_m = resolution_km * 1000
        margin_m = margin_km * 1000
        # The edges are in cells from the origin of the CRS.
        west, south = (floor((np.min(values) - margin_m) / step_m) for values in (x, y))
        east, north = (ceil((np.max(values) + margin_m) / step_m) for values in (x, y))
        transform = Affine(step_m, 0, west * step_m, 0, -step_m, north * step_m)
        return cls(crs, transform, (north - south, east - west))

    def with_resolution(self, resolution_km: float) -> Self:
        """Return a grid that covers the same extent with cells of `resolution_km`."""
        ratio = resolution_km / self.cell_km
        row_count, column_count = (ceil(round(length / ratio, 6)) for length in self.shape)
        return type(self)(self.crs, self.transform @ Affine.scale(ratio), (row_count, column_count))

    def select_window(self, row: int, column: int, shape: tuple[int, int]) -> Self:
        """Return the window of `shape` whose first cell is (`row`, `column`).

        Parameters
        ----------
        row : int
            The index of the window's first row.
        column : int
            The index of the window's first column.
        shape : tuple[int, int]
            The window's size, (rows, columns).

        Returns
        -------
        Grid
            A grid with the same CRS and cell size.
        """
        return type(self)(self.crs, self.transform @ Affine.translation(column, row), shape)

    def select_rows(self, rows: slice) -> Self:
        """Return the full-width window from `rows.start` to `rows.stop`."""
        return self.select_window(rows.start, 0, (rows.stop - rows.start, self.shape[1]))

    def check_size(self) -> None:
        """Raise `InputError` if the grid exceeds `MAX_CELL_COUNT` cells or is smaller than 2 × 2."""
        row_count, column_count = self.shape
        if row_count * column_count > MAX_CELL_COUNT:
            raise InputError(
                f"the region needs {row_count * column_count:,} cells of {self.cell_km:g} km, over the limit "
                f"of {MAX_CELL_COUNT:,}; check the coordinates, or increase `region.resolution_km`"
            )
        if min(row_count, column_count) < 2:
            raise InputError(
                f"cells of {self.cell_km:g} km are as large as the region: expected at least 2 × 2 cells, "
                f"got {row_count} × {column_count}; decrease `region.resolution_km`"
            )

    @property
    def x(self) -> np.ndarray:
        """The x coordinate of each column's centre, in `crs`."""
        return self.transform.c + self.transform.a * (np.arange(self.shape[1]) + 0.5)

    @property
    def y(self) -> np.ndarray:
        """The y coordinate of each row's centre, in `crs`."""
        return self.transform.f + self.transform.e * (np.arange(self.shape[0]) + 0.5)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """The west, south, east and north edges, in `crs`."""
        row_count, column_count = self.shape
        x, y = self.to_crs_coordinates(np.array([0, row_count]), np.array([0, column_count]))
        return x[0], y[1], x[1], y[0]

    @property
    def cell_km(self) -> float:
        """The north-south size of a cell, in km."""
        # The conversion factor gives radians for a geographic CRS, and metres for a projected one.
        km_per_base_unit = geodesy.EARTH_RADIUS_KM if self.crs.is_geographic else 1e-3
        return abs(self.transform.e) * self.crs.axis_info[0].unit_conversion_factor * km_per_base_unit

    @cached_property
    def _wgs84_transformer(self) -> Transformer:
        return Transformer.from_crs(_WGS84_EPSG, self.crs, always_xy=True)

    def locate_points(self, longitude: ArrayLike, latitude: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Convert WGS 84 coordinates to cell indices.

        Parameters
        ----------
        longitude, latitude : array_like
            Degrees.

        Returns
        -------
        row, column : ndarray
            Fractional indices.
        """
        x, y = self._wgs84_transformer.transform(np.asarray(longitude), np.asarray(latitude))
        return self.to_cell_index(x, y)

    def to_cell_index(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Convert coordinates in `crs` to cell indices.

        Parameters
        ----------
        x, y : ndarray
            In a geographic CRS, `x` is wrapped to within 180° of the grid's centre.

        Returns
        -------
        row, column : ndarray
            Fractional indices.
        """
        if self.crs.is_geographic:
            center_x = self.transform.c + self.transform.a * self.shape[1] / 2
            x = (x - center_x + 180) % 360 - 180 + center_x
        return (y - self.transform.f) / self.transform.e, (x - self.transform.c) / self.transform.a

    def to_crs_coordinates(self, row: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Convert cell indices to coordinates in `crs`.

        Parameters
        ----------
        row, column : ndarray
            Fractional indices.

        Returns
        -------
        x, y : ndarray
        """
        return self.transform.c + self.transform.a * column, self.transform.f + self.transform.e * row

    def to_degrees(self, row: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Convert cell indices to WGS 84 coordinates.

        Parameters
        ----------
        row, column : ndarray
            Fractional indices.

        Returns
        -------
        longitude, latitude : ndarray
            Degrees.
        """
        x, y = self.to_crs_coordinates(row, column)
        return self._wgs84_transformer.transform(x, y, direction="INVERSE")


def add_georeference(dataset: Dataset, grid: Grid) -> Dataset:
    """Add the coordinates, CRS and transform that GDAL and the CF conventions require.

    Parameters
    ----------
    dataset : xarray.Dataset
        With the dimensions `y` and `x`, of the sizes `grid.shape`.
    grid : Grid

    Returns
    -------
    xarray.Dataset
        A georeferenced copy.
    """
    import rioxarray  # noqa: F401 (registers the `rio` accessor)

    dataset = dataset.assign_coords(y=grid.y, x=grid.x).rio.write_crs(grid.crs)
    return dataset.rio.write_transform(grid.transform).rio.write_coordinate_system()


def _select_projection(longitude: ArrayLike, latitude: ArrayLike) -> CRS:
    positions = geodesy.to_cartesian(longitude, latitude)
    corners = np.stack([positions.min(0), positions.max(0)])
    center_longitude, center_latitude = geodesy.compute_centroid(corners)
    center = geodesy.to_cartesian(center_longitude, center_latitude)
    radius_km = np.linalg.norm(positions - center, axis=1).max()
    if radius_km < _MAX_UTM_RADIUS_KM and abs(center_latitude) < _MAX_UTM_LATITUDE:
        first_zone_epsg = 32601 if center_latitude >= 0 else 32701
        return CRS.from_epsg(first_zone_epsg + int((center_longitude + 180) % 360 // 6))
    return CRS.from_dict(
        {"proj": "laea", "lon_0": round(center_longitude), "lat_0": round(center_latitude), "datum": "WGS84"}
    )
