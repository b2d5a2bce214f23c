"""Resample static rasters to a study's grid, by a method that suits their kind."""

from dataclasses import dataclass

import numpy as np
from rasterio.enums import Resampling
from rasterio.warp import reproject
from scipy import ndimage

from hazecast.core.config import LayerKind
from hazecast.core.errors import InputError
from hazecast.core.grid import Grid
from hazecast.covariates.resampling import find_overlap
from hazecast.readers.raster.sources import Raster

MAX_CLASS_COUNT = 8
"""A categorical layer gives one covariate for each of this many most frequent classes."""
_MIN_SAMPLES_PER_CELL_EDGE = 12
"""A fine raster is subsampled to no fewer than this many pixels along the edge of a cell."""


@dataclass(frozen=True)
class StaticLayer:
    """A covariate that is constant, or changes at most once a year.

    Attributes
    ----------
    name : str
        The name of the covariate.
    kind : {"continuous", "count", "classes"}
        Whether cells get means, sums or class fractions.
    rasters_by_year : dict of int to Raster
        The raster of each year. A constant layer has the single key 0.
    """

    name: str
    kind: LayerKind
    rasters_by_year: dict[int, Raster]

    def get_nearest_year(self, year: int) -> int:
        """Return the available year that is nearest to `year`."""
        return min(self.rasters_by_year, key=lambda available_year: abs(available_year - year))

    def get_raster(self, year: int) -> Raster:
        """Return the raster of the available year that is nearest to `year`."""
        return self.rasters_by_year[self.get_nearest_year(year)]

    def compute_totals(self, grid: Grid, year: int) -> np.ndarray:
        """Distribute a count among cells by area, preserving its total.

        Parameters
        ----------
        grid : Grid
            The target grid.
        year : int
            The year whose nearest raster is used.

        Returns
        -------
        ndarray, shape (rows, columns)
            The count in each cell, 0 where the raster has no value.
        """
        values, source_grid = self._read_pixels(self.get_raster(year), grid)
        return np.nan_to_num(_warp_values(values, source_grid, grid, Resampling.sum))

    def compute_covariates(self, grid: Grid, year: int) -> dict[str, np.ndarray]:
        """Resample the layer to means, counts or class fractions, smoothing the pixels of a coarser raster.

        Parameters
        ----------
        grid : Grid
            The target grid.
        year : int
            The year whose nearest raster is used.

        Returns
        -------
        dict of str to ndarray, shape (rows, columns)
            One covariate, or one named `<name>_<code>` per class. NaN outside the raster's extent.
        """
        raster = self.get_raster(year)
        values, source_grid = self._read_pixels(raster, grid)
        pixel_size = source_grid.cell_km / grid.cell_km  # in cells
        covariates = {}
        if self.kind == "count":
            covariates[self.name] = _warp_values(np.nan_to_num(values), source_grid, grid, Resampling.sum)
        elif self.kind == "classes":
            for code in self._find_frequent_classes(grid):
                indicator = np.where(np.isnan(values), np.nan, values == code)
                covariates[f"{self.name}_{code:g}"] = _warp_values(
                    indicator, source_grid, grid, Resampling.average
                )
        else:
            method = Resampling.bilinear if pixel_size > 1 else Resampling.average
            covariates[self.name] = _warp_values(values, source_grid, grid, method)
        if any(np.isnan(cells).all() for cells in covariates.values()):
            raise _build_no_overlap_error(raster)
        sigma = 0.0
        if pixel_size > 1.5:
            sigma = pixel_size * (0.3 if self.kind == "continuous" else 0.7)
        extent_mask = ~np.isnan(_warp_values(np.ones_like(values), source_grid, grid, Resampling.nearest))
        return {name: _fill_and_smooth_cells(cells, extent_mask, sigma) for name, cells in covariates.items()}

    def _find_frequent_classes(self, grid: Grid) -> np.ndarray:
        """Return the sorted codes of the latest year's most frequent classes, which apply to every year."""
        raster = self.rasters_by_year[max(self.rasters_by_year)]
        values, _ = self._read_pixels(raster, grid)
        codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        fractional_codes = codes[codes % 1 != 0]
        if len(fractional_codes):
            raise InputError(
                f"{raster.label}: expected integer class codes, got {fractional_codes[0]:g}; "
                'set kind = "continuous" for this layer'
            )
        return np.sort(codes[np.argsort(-counts, kind="stable")[:MAX_CLASS_COUNT]])

    def _read_pixels(self, raster: Raster, grid: Grid) -> tuple[np.ndarray, Grid]:
        """Return the pixels of `raster` that cover `grid`, and their grid."""
        window = find_overlap(raster.grid, grid)
        if window is None:
            raise _build_no_overlap_error(raster)
        rows, columns = window
        # A subsample of a fine raster estimates a cell's mean, but a total needs every pixel.
        pixels_per_cell_edge = grid.cell_km / raster.grid.cell_km
        step = 1 if self.kind == "count" else max(1, int(pixels_per_cell_edge / _MIN_SAMPLES_PER_CELL_EDGE))
        values = raster.read_window(
            slice(rows.start, rows.stop, step), slice(columns.start, columns.stop, step)
        )
        # Mask fill values that the file does not declare.
        values[values < 0 if self.kind == "count" else values <= -9999] = np.nan
        transform = raster.grid.select_window(rows.start, columns.start, values.shape).transform
        return values, Grid(raster.grid.crs, transform @ transform.scale(step), values.shape)


def _build_no_overlap_error(raster: Raster) -> InputError:
    return InputError(
        f"{raster.label}: has no value in the region; check whether latitude and longitude are swapped"
    )


def _warp_values(values: np.ndarray, source: Grid, target: Grid, method: Resampling) -> np.ndarray:
    cells = np.full(target.shape, np.nan, "f4")
    reproject(
        values.astype("f4"),
        cells,
        src_transform=source.transform,
        src_crs=source.crs,
        dst_transform=target.transform,
        dst_crs=target.crs,
        src_nodata=np.nan,
        dst_nodata=np.nan,
        resampling=method,
    )
    return cells


def _fill_and_smooth_cells(cells: np.ndarray, extent_mask: np.ndarray, sigma: float) -> np.ndarray:
    """Fill gaps inside `extent_mask`, such as lakes, from the nearest cell, then blur by `sigma` cells."""
    gap_mask = np.isnan(cells)
    if gap_mask.any():
        nearest = ndimage.distance_transform_edt(gap_mask, return_distances=False, return_indices=True)
        cells = cells[tuple(nearest)]
    return np.where(extent_mask | ~gap_mask, ndimage.gaussian_filter(cells, sigma), np.nan)
