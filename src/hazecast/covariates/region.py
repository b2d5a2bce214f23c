"""The grid of a study, and the mask of its mapped cells."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from rasterio.features import geometry_mask

from hazecast.core import geodesy
from hazecast.core.errors import InputError
from hazecast.core.grid import Grid
from hazecast.covariates.locations import Locations

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

MARGIN_KM = 10
"""The margin around the monitors, for a region that has no configured extent."""
MAX_MONITOR_DISTANCE_KM = 200
"""The distance from the region up to which rasters are read for monitors outside it."""
_DEFAULT_RESOLUTION_KM = 1
_OUTLINE_SIZE_PIXELS = 1500

type _Bounds = tuple[float, float, float, float]


@dataclass(frozen=True)
class Region:
    """The area that a study maps.

    Attributes
    ----------
    grid : Grid
        The grid of the maps.
    mask : ndarray of bool, shape (rows, columns)
        The cells that `boundary` touches, or all cells if there is no boundary.
    boundary : GeoDataFrame or None
        The polygons of the region.
    extended_grid : Grid
        `grid`, extended to include the monitors within `MAX_MONITOR_DISTANCE_KM`.
    """

    grid: Grid
    mask: np.ndarray
    boundary: GeoDataFrame | None
    extended_grid: Grid

    @classmethod
    def from_extent(
        cls,
        stations: pd.DataFrame,
        boundary: GeoDataFrame | None,
        bounds: _Bounds | None,
        template_grid: Grid | None,
        resolution_km: float | None,
    ) -> Self:
        """Build a region on the extent of `template_grid`, or else `boundary`, `bounds` or `stations`.

        Parameters
        ----------
        stations : DataFrame
            The monitors, with columns `longitude` and `latitude`.
        boundary : GeoDataFrame or None
            Polygons in degrees.
        bounds : tuple of float, or None
            West, south, east and north, in degrees.
        template_grid : Grid or None
            The grid of the raster named by the study-file key `region.like`.
        resolution_km : float or None
            The cell size. The default is that of `template_grid`, or else 1 km.

        Returns
        -------
        Region
        """
        if template_grid:
            grid = template_grid.with_resolution(resolution_km) if resolution_km else template_grid
        else:
            grid = _build_grid(stations, boundary, bounds, resolution_km or _DEFAULT_RESOLUTION_KM)
        grid.check_size()
        mask = np.ones(grid.shape, bool) if boundary is None else _rasterize_boundary(boundary, grid)
        return cls(grid, mask, boundary, _extend_grid(grid, stations))

    @cached_property
    def grid_offset(self) -> tuple[int, int]:
        """The row and column of the first cell of `grid` in the extended grid."""
        first_cell_center = self.grid.to_crs_coordinates(np.array([0.5]), np.array([0.5]))
        row, column = self.extended_grid.to_cell_index(*first_cell_center)
        return int(row[0]), int(column[0])

    def get_cell_locations(self, row: np.ndarray, column: np.ndarray) -> Locations:
        """Return the centres of some cells.

        Parameters
        ----------
        row, column : ndarray of int, shape (cells,)
            Indices into `grid`.

        Returns
        -------
        Locations
            Points whose indices refer to the extended grid, as the sampler expects.
        """
        positions = geodesy.to_cartesian(*self.grid.to_degrees(row + 0.5, column + 0.5))
        return Locations(positions, row + self.grid_offset[0], column + self.grid_offset[1])

    @cached_property
    def outlines(self) -> list[np.ndarray]:
        """The rings of `boundary` as (column, row) points, simplified to the resolution of a figure."""
        if self.boundary is None:
            return []
        tolerance = abs(self.grid.transform.a) * max(self.grid.shape) / _OUTLINE_SIZE_PIXELS
        outlines = []
        for ring in self.boundary.to_crs(self.grid.crs).simplify(tolerance).boundary.explode():
            x, y = np.array(ring.coords).T[:2]
            row, column = self.grid.to_cell_index(x, y)
            outlines.append(np.column_stack([column, row]))
        return outlines


def _build_grid(
    stations: pd.DataFrame, boundary: GeoDataFrame | None, bounds: _Bounds | None, resolution_km: float
) -> Grid:
    if boundary is not None:
        from shapely import get_coordinates, segmentize

        vertices = get_coordinates(segmentize(boundary.geometry.to_numpy(), 0.1))
        return Grid.from_points(vertices[:, 0], vertices[:, 1], resolution_km)
    if bounds:
        west, south, east, north = bounds
        if east < west:  # the bounds cross the antimeridian
            east += 360
        longitude, latitude = np.meshgrid(np.linspace(west, east), np.linspace(south, north))
        return Grid.from_points(longitude.ravel(), latitude.ravel(), resolution_km)
    return Grid.from_points(stations["longitude"], stations["latitude"], resolution_km, MARGIN_KM)


def _rasterize_boundary(boundary: GeoDataFrame, grid: Grid) -> np.ndarray:
    polygons = boundary.to_crs(grid.crs).geometry
    mask = geometry_mask(polygons, grid.shape, grid.transform, all_touched=True, invert=True)
    if not mask.any():
        raise InputError("the boundary does not overlap the raster named by `like` under [region]")
    return mask


def _extend_grid(grid: Grid, stations: pd.DataFrame) -> Grid:
    """Extend `grid` to include the stations within `MAX_MONITOR_DISTANCE_KM` of it."""
    cells = np.floor(np.column_stack(grid.locate_points(stations["longitude"], stations["latitude"])))
    margin = MAX_MONITOR_DISTANCE_KM / grid.cell_km
    nearby_cells = cells[((cells >= -margin) & (cells <= np.add(grid.shape, margin))).all(axis=1)].astype(int)
    if not len(nearby_cells):
        raise InputError(
            f"no monitor is within {MAX_MONITOR_DISTANCE_KM} km of the region; "
            "check whether latitude and longitude are swapped"
        )
    start = np.minimum(nearby_cells.min(0), 0)
    stop = np.maximum(nearby_cells.max(0) + 1, grid.shape)
    return grid.select_window(int(start[0]), int(start[1]), tuple((stop - start).tolist()))
