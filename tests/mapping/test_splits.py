"""Assignment of readings to cross-validation folds."""

import numpy as np
import pandas as pd
import pytest

from hazecast.core import geodesy
from hazecast.mapping.cross_validation import CrossValidator
from hazecast.mapping.methods import METHODS
from hazecast.mapping.splits import SPLITS
from hazecast.stats.folds import assign_spatial_blocks, group_collocated_stations

from support.causal_input import build_study_with_causal_input


@pytest.fixture(scope="module")
def training():
    return CrossValidator(build_study_with_causal_input()).get_inputs(METHODS["idw"]).training


@pytest.mark.parametrize("name", SPLITS)
def test_build_test_masks_partitions_readings_along_the_split_axis(training, name):
    masks = np.array(SPLITS[name].build_test_masks(training))
    expected_fold_count = np.arange(60)[:, None] >= 48 if name == "later" else 1
    assert (masks.sum(0) == expected_fold_count).all()
    assert (masks.any(1) == masks.all(1)).all() == SPLITS[name].is_spatial
    assert (masks.any(2) == masks.all(2)).all() == (name in ("days", "later"))


def test_spatial_blocks_are_compact_and_group_collocated_stations():
    longitudes = np.random.default_rng(0).permutation(20) / 10
    positions = geodesy.to_cartesian(np.r_[longitudes, longitudes[0], longitudes[1] + 1e-4], np.zeros(22))
    sites = group_collocated_stations(positions)
    assert sites[20:].tolist() == sites[:2].tolist()
    folds = assign_spatial_blocks(positions, 5)
    assert folds[20:].tolist() == folds[:2].tolist()
    assert pd.Series(longitudes).groupby(folds[:20]).agg(np.ptp).tolist() == pytest.approx([0.3] * 5)
