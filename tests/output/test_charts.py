"""The content of the shared charts."""

import numpy as np

from hazecast.output import charts


def test_density_scatter_shows_regression_line_and_counts_every_point():
    x = np.linspace(0, 100, 1000)
    pairs = {"large": (x, 0.5 * x + 4), "small": (x[:9], x[:9]), "empty": ([], [])}
    axes = charts.draw_density_scatter(pairs, "").axes[0]
    assert "y = 0.50x +4.00" in axes.texts[0].get_text()
    assert np.nansum(axes.collections[0].get_array()) == 1000
