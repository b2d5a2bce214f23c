"""Points at which covariates are sampled: monitors, addresses and cell centres."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from hazecast.core import geodesy
from hazecast.core.grid import Grid


@dataclass(frozen=True)
class Locations:
    """Points, and the grid cells that contain them. A raster gives a point the value of its cell.

    Attributes
    ----------
    positions : ndarray, shape (locations, 3)
        Cartesian coordinates in km.
    row, column : ndarray of int, shape (locations,)
        The cell of each point, which may be outside the grid.
    is_unmonitored : bool
        Whether to ignore a station at the point itself. Training data for maps need this, since mapped
        cells have no station.
    """

    positions: np.ndarray
    row: np.ndarray
    column: np.ndarray
    is_unmonitored: bool = False

    @classmethod
    def from_degrees(
        cls, grid: Grid, longitude: ArrayLike, latitude: ArrayLike, *, is_unmonitored: bool = False
    ) -> Self:
        """Locate points on a grid.

        Parameters
        ----------
        grid : Grid
            The grid that `row` and `column` refer to.
        longitude, latitude : array_like, shape (locations,)
            WGS 84 coordinates in degrees.
        is_unmonitored : bool
            Whether to ignore a station at the point itself.

        Returns
        -------
        Locations
        """
        # A point outside the domain of the projection has infinite indices.
        row, column = np.floor(np.clip(grid.locate_points(longitude, latitude), -1e9, 1e9)).astype(int)
        return cls(geodesy.to_cartesian(longitude, latitude), row, column, is_unmonitored)

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, index: np.ndarray) -> Self:
        return type(self)(self.positions[index], self.row[index], self.column[index], self.is_unmonitored)

    def compute_cell_weights(self, grid: Grid, rows: slice) -> csr_array:
        """Build the matrix that selects each point's cell from a range of rows.

        Parameters
        ----------
        grid : Grid
            The grid that `row` and `column` refer to.
        rows : slice
            The range of grid rows.

        Returns
        -------
        csr_array, shape (locations, cells in `rows`)
            1 at each point's cell. A point outside `rows` has an empty row.
        """
        column_count = grid.shape[1]
        cell_count = (rows.stop - rows.start) * column_count
        cell_indices = self.get_cell_indices(grid) - rows.start * column_count
        inside_mask = (cell_indices >= 0) & (cell_indices < cell_count)
        indptr = np.append(0, np.cumsum(inside_mask))
        data = np.ones(indptr[-1], "f4")
        return csr_array((data, cell_indices[inside_mask], indptr), shape=(len(self), cell_count))

    def get_cell_indices(self, grid: Grid) -> np.ndarray:
        """Return each point's index into the flattened `grid`, or -1 for a point outside it."""
        row_count, column_count = grid.shape
        inside_mask = (
            (self.row >= 0) & (self.row < row_count) & (self.column >= 0) & (self.column < column_count)
        )
        return np.where(inside_mask, self.row * column_count + self.column, -1)
