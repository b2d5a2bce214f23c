"""A reference implementation of zonal weights, by polygon intersection."""

import numpy as np
import shapely


def compute_cell_fractions(shape, x, y, cell_size):
    """Return the fraction of each square cell, centred on the axes `x` and `y`, that lies in `shape`."""
    x, y = np.meshgrid(x, y)
    half_size = cell_size / 2
    cells = shapely.box(x - half_size, y - half_size, x + half_size, y + half_size)
    intersects = shapely.intersects(shape, cells)
    fractions = np.zeros(x.shape)
    fractions[intersects] = shapely.area(shapely.intersection(shape, cells[intersects])) / cell_size**2
    return fractions
