import numpy as np
import pytest
from scipy.spatial import KDTree

from hazecast.stats import idw

from support.gaussian_fields import draw_positions


def test_compute_weights_is_continuous_and_exact_at_sources():
    rng = np.random.default_rng(7)
    sources = draw_positions(rng, 60)
    values = rng.normal(size=60)
    tree = KDTree(sources)
    transect = np.linspace([0, 0, 0], [100, 100, 0], 100_000)
    assert np.abs(np.diff(idw.compute_weights(tree, transect) @ values)).max() < 0.005
    assert idw.compute_weights(tree, sources) @ values == pytest.approx(values, abs=1e-4)


def test_compute_weights_excludes_collocated_source_when_requested():
    sources = draw_positions(np.random.default_rng(7), 60)
    assert idw.compute_weights(KDTree(sources), sources, exclude_collocated=True).diagonal().max() < 1e-6
