"""Relate the pixels of a source raster to the cells of a target grid."""

from functools import cache

import numpy as np
from pyproj import CRS, Transformer
from scipy.sparse import csr_array

from hazecast.core.grid import Grid

_MAX_SAMPLES_PER_CELL_EDGE = 6


def find_overlap(source: Grid, target: Grid) -> tuple[slice, slice] | None:
    """Find the window of `source` that covers `target`, with a margin for interpolation.

    Parameters
    ----------
    source, target : Grid
        Grids in any CRS.

    Returns
    -------
    tuple of slice, or None
        Rows and columns of `source`, or None if the grids do not overlap.
    """
    row, column = np.meshgrid(np.linspace(0, target.shape[0], 129), np.linspace(0, target.shape[1], 129))
    source_indices = _transform_indices(source, target, row.ravel(), column.ravel())
    window = []
    for indices, size in zip(source_indices, source.shape, strict=True):
        indices = indices[np.isfinite(indices)]
        if not len(indices) or indices.max() <= 0 or indices.min() >= size:
            return None
        window.append(slice(max(int(indices.min()) - 2, 0), min(int(indices.max()) + 3, size)))
    return window[0], window[1]


def compute_resampling_weights(source: Grid, target: Grid, row: np.ndarray, column: np.ndarray) -> csr_array:
    """Compute weights that interpolate a coarser raster at cell centres, or average a finer one over cells.

    Parameters
    ----------
    source, target : Grid
        Grids in any CRS.
    row, column : ndarray of int, shape (cells,)
        Cells of `target`.

    Returns
    -------
    csr_array, shape (cells, pixels of `source`)
        Bilinear weights, summed over a lattice of sample points in each cell and not normalised.
    """
    lattice_size = int(np.clip(round(target.cell_km / source.cell_km), 1, _MAX_SAMPLES_PER_CELL_EDGE))
    row_offsets, column_offsets = (
        np.indices((lattice_size, lattice_size)).reshape(2, 1, -1) + 0.5
    ) / lattice_size
    y, x = _transform_indices(
        source, target, (row[:, None] + row_offsets).ravel(), (column[:, None] + column_offsets).ravel()
    )
    inside_mask = (y >= 0) & (y <= source.shape[0]) & (x >= 0) & (x <= source.shape[1])
    cell_indices = np.repeat(np.arange(len(row), dtype="i4"), lattice_size**2)[inside_mask]
    top, y_fraction = np.divmod((y[inside_mask] - 0.5).round(4), 1)
    left, x_fraction = np.divmod((x[inside_mask] - 0.5).round(4), 1)
    weights = csr_array((len(row), source.shape[0] * source.shape[1]), dtype="f4")
    for row_step, column_step in np.ndindex(2, 2):
        y_weight = y_fraction if row_step else 1 - y_fraction
        x_weight = x_fraction if column_step else 1 - x_fraction
        corner_weights = (y_weight * x_weight).astype("f4")
        corners = (top + row_step).astype("i4"), (left + column_step).astype("i4")
        pixel_indices = np.ravel_multi_index(corners, source.shape, mode="clip").astype("i4")
        nonzero_mask = corner_weights > 0
        coordinates = cell_indices[nonzero_mask], pixel_indices[nonzero_mask]
        weights += csr_array((corner_weights[nonzero_mask], coordinates), shape=weights.shape)
    return weights


def _transform_indices(
    source: Grid, target: Grid, row: np.ndarray, column: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Convert fractional indices of `target` to fractional indices of `source`."""
    x, y = target.to_crs_coordinates(row, column)
    if source.crs != target.crs:
        x, y = _get_transformer(target.crs, source.crs).transform(x, y)
    return source.to_cell_index(x, y)


@cache
def _get_transformer(input_crs: CRS, output_crs: CRS) -> Transformer:
    return Transformer.from_crs(input_crs, output_crs, always_xy=True)
