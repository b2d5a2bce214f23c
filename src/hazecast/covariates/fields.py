"""Daily variables that can be sampled at any location.

Sampling has two independent steps, so that each result can be reused: `load_days` reads values at the
field's sources (stations or pixels), and `compute_weights` maps those sources to locations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack
from scipy.spatial import KDTree

from hazecast.core.grid import Grid
from hazecast.core.variables import get_variable
from hazecast.covariates.locations import Locations
from hazecast.covariates.resampling import compute_resampling_weights, find_overlap
from hazecast.observations.network import Network
from hazecast.readers.raster.daily import SceneSource
from hazecast.stats import idw
from hazecast.stats.weighted_mean import compute_weighted_mean


class Field(Protocol):
    """A source of daily covariates."""

    @property
    def names(self) -> list[str]:
        """The names of the covariates."""

    @property
    def days(self) -> pd.DatetimeIndex:
        """The days that may have values."""

    def load_days(self, days: pd.DatetimeIndex, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Read values at the field's sources.

        Parameters
        ----------
        days : DatetimeIndex
            The days to read.
        names : sequence of str
            The requested covariates. The result may include others.

        Returns
        -------
        dict of str to ndarray, shape (sources, days)
            NaN where missing. Sampling is fastest if each day is contiguous in memory.
        """

    def compute_weights(self, locations: Locations) -> csr_array:
        """Compute the weight of each source at each location.

        Parameters
        ----------
        locations : Locations
            The points to sample.

        Returns
        -------
        csr_array, shape (locations, sources)
            Each row sums to 1, or is empty for a location that the field does not cover.
        """

    def restrict_rows(self, rows: slice) -> Field:
        """Return a field that loads only the sources needed in `rows` of the study's grid."""


def list_components(name: str) -> list[str]:
    """List the covariates that represent a variable.

    Parameters
    ----------
    name : str
        A canonical variable name.

    Returns
    -------
    list of str
        `[name]`, or the east and north components of a direction, since angles cannot be averaged.
    """
    return [f"{name}_east", f"{name}_north"] if get_variable(name).daily_aggregation == "vector" else [name]


def split_components(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Convert a variable to the covariates that represent it.

    Parameters
    ----------
    name : str
        A canonical variable name.
    values : ndarray
        Values of the variable. Directions are in degrees.

    Returns
    -------
    dict of str to ndarray
        An array shaped like `values` for each element of `list_components(name)`.
    """
    component_names = list_components(name)
    if len(component_names) == 1:
        return {name: values}
    east_name, north_name = component_names
    radians = np.radians(values)
    return {east_name: np.sin(radians), north_name: np.cos(radians)}


def apply_weights(weights: csr_array, values: np.ndarray) -> np.ndarray:
    """Compute weighted means, with a single matrix product if nothing is missing.

    Parameters
    ----------
    weights : csr_array, shape (locations, sources)
        Rows that sum to 1 or are empty.
    values : ndarray, shape (sources,) or (sources, days)
        NaN where missing.

    Returns
    -------
    ndarray, shape (locations,) or (locations, days)
        NaN where no source of a location has a value.
    """
    if not np.isnan(values).any() and np.diff(weights.indptr).all():
        return weights @ values
    return compute_weighted_mean(weights, values)


@dataclass(frozen=True, eq=False)
class StationField:
    """A `Field` that interpolates station readings by inverse distance.

    Attributes
    ----------
    network : Network
        The stations and their daily values.
    variables : list of str
        The variables of `network` to interpolate.
    """

    network: Network
    variables: list[str]

    @property
    def names(self) -> list[str]:
        """The components of every variable."""
        return [component for name in self.variables for component in list_components(name)]

    @cached_property
    def days(self) -> pd.DatetimeIndex:
        """The days on which any station has any of the variables."""
        return pd.DatetimeIndex(self.network.daily.dropna(subset=self.variables, how="all")["date"].unique())

    @cached_property
    def _station_tree(self) -> KDTree:
        return KDTree(self.network.positions)

    def load_days(self, days: pd.DatetimeIndex, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Return values with shape (stations, days), with gaps interpolated from other stations."""
        covariates = {}
        for name in self.variables:
            if set(list_components(name)).isdisjoint(names):
                continue
            for component, matrix in split_components(
                name, self.network.get_daily_matrix(name, days)
            ).items():
                covariates[component] = idw.fill_missing_values(matrix, self.network.positions).T
        return covariates

    def compute_weights(self, locations: Locations) -> csr_array:
        """Return inverse-distance weights with shape (locations, stations)."""
        return idw.compute_weights(
            self._station_tree, locations.positions, exclude_collocated=locations.is_unmonitored
        )

    def restrict_rows(self, rows: slice) -> Self:
        """Return this field, since a location in any row may need any station."""
        return self


@dataclass(frozen=True, eq=False)
class RasterField:
    """A `Field` of one variable, from rasters that may differ in their days and grids.

    Attributes
    ----------
    name : str
        The canonical name of the variable.
    sources : list of SceneSource
        The rasters.
    grid : Grid
        The study's grid.
    subgrid : Grid, optional
        The part of `grid` for which pixels are read. The default is all of it.
    """

    name: str
    sources: list[SceneSource]
    grid: Grid
    subgrid: Grid | None = None

    @property
    def names(self) -> list[str]:
        """The components of the variable."""
        return list_components(self.name)

    @cached_property
    def days(self) -> pd.DatetimeIndex:
        """The union of the sources' days."""
        return pd.DatetimeIndex(np.unique(np.concatenate([source.days for source in self.sources])))

    @cached_property
    def windows(self) -> dict[Grid, tuple[slice, slice]]:
        """The rows and columns to read from each source grid that overlaps the study's grid."""
        source_grids = dict.fromkeys(source.grid for source in self.sources)
        windows = {grid: find_overlap(grid, self.subgrid or self.grid) for grid in source_grids}
        return {grid: window for grid, window in windows.items() if window}

    @cached_property
    def _sources_by_grid_and_day(self) -> dict[tuple[Grid, pd.Timestamp], list[SceneSource]]:
        sources: dict[tuple[Grid, pd.Timestamp], list[SceneSource]] = {}
        for source in self.sources:
            for day in source.days:
                sources.setdefault((source.grid, day), []).append(source)
        return sources

    def read_pixels(self, day: pd.Timestamp) -> np.ndarray:
        """Read the pixels of one day, averaging the sources that share a grid.

        Parameters
        ----------
        day : Timestamp
            Any local day.

        Returns
        -------
        ndarray, shape (pixels,)
            The flattened `windows`, concatenated in order. NaN where missing.
        """
        blocks = [np.empty(0, "f4")]
        for grid, (rows, columns) in self.windows.items():
            sources = self._sources_by_grid_and_day.get((grid, day), [])
            scenes = [source.read_day(day, rows, columns) for source in sources]
            if not scenes:
                scene = np.full(_get_window_shape(rows, columns), np.nan, "f4")
            elif len(scenes) == 1:
                scene = scenes[0]
            else:
                scene = np.ma.masked_invalid(scenes).mean(0).filled(np.nan).astype("f4")
            blocks.append(scene.ravel())
        return np.concatenate(blocks)

    def load_days(self, days: pd.DatetimeIndex, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Return values with shape (pixels, days)."""
        return split_components(self.name, np.stack([self.read_pixels(day) for day in days]).T)

    def compute_weights(self, locations: Locations) -> csr_array:
        """Return the weights of each location's cell, with shape (locations, pixels)."""
        return self.compute_pixel_weights(locations.row, locations.column)

    def restrict_rows(self, rows: slice) -> Self:
        """Return a field that reads only the pixels that cover `rows`."""
        return replace(self, subgrid=self.grid.select_rows(rows))

    def compute_pixel_weights(self, row: np.ndarray, column: np.ndarray) -> csr_array:
        """Compute the weights that resample the result of `read_pixels` to cells.

        Parameters
        ----------
        row, column : ndarray of int, shape (cells,)
            Cells of `grid`.

        Returns
        -------
        csr_array, shape (cells, pixels)
            Each row sums to 1, or is empty for a cell that no source covers.
        """
        blocks = [csr_array((len(row), 0), dtype="f4")]
        for grid, (rows, columns) in self.windows.items():
            window_grid = grid.select_window(rows.start, columns.start, _get_window_shape(rows, columns))
            blocks.append(compute_resampling_weights(window_grid, self.grid, row, column))
        weights = csr_array(hstack(blocks, format="csr"))
        weights.data /= np.repeat(weights.sum(1), np.diff(weights.indptr))
        return weights


def _get_window_shape(rows: slice, columns: slice) -> tuple[int, int]:
    return rows.stop - rows.start, columns.stop - columns.start
