"""The Guanzhong AOD forest uses the predictors of section 2.3.2: no coordinates and no day of year."""

import numpy as np
import pandas as pd
import pytest

from hazecast.mapping.methods.guanzhong import FOREST_PARAMETERS, AodGapFiller
from hazecast.papers.guanzhong.aod import fill_aod_gaps
from hazecast.papers.guanzhong.samples import GuanzhongSamples

SPACE_TIME_COLUMNS = ["longitude", "latitude", "day_of_year"]


@pytest.fixture
def features():
    """AOD depends only on coordinates and day of year; every fourth value is interpolated."""
    values = np.random.default_rng(0).random((400, 4), "f4")
    table = pd.DataFrame(values, columns=[*SPACE_TIME_COLUMNS, "humidity"])
    return table.assign(
        aod=table[SPACE_TIME_COLUMNS].sum(axis=1), aod_filled=np.float32(table.index % 4 == 0)
    )


def build_samples(features):
    clear_mask = features["aod_filled"] == 0
    return GuanzhongSamples(
        raw_inputs=features,
        inputs=features.drop(columns="aod_filled").assign(aod=features["aod"].where(clear_mask)),
        pollutants=features[[]],
        labels=clear_mask.to_frame("is_clear"),
        test_masks=pd.DataFrame(dict.fromkeys(["sample", "station", "day"], features.index % 5 == 0)),
        aod_column="aod",
    )


def test_gap_filler_excludes_space_time_columns_from_forest_only(features):
    gap_filler = AodGapFiller.fit(features, FOREST_PARAMETERS)
    assert gap_filler.input_columns == ["humidity"]
    assert list(gap_filler(features)) == [*SPACE_TIME_COLUMNS, "humidity", "aod"]


def test_fill_aod_gaps_does_not_learn_from_space_time_columns(features):
    scores = fill_aod_gaps(build_samples(features), tune=False).findings.tables["aod_scores"]
    assert (scores.query("part == 'test'")["r2"] < 0.1).all()


def test_interpolated_aod_is_retained_without_covariates(features):
    features = features.drop(columns="humidity")
    assert AodGapFiller.fit(features, FOREST_PARAMETERS)(features)["aod"].equals(features["aod"])
    assert fill_aod_gaps(build_samples(features), tune=True).samples.inputs["aod"].equals(features["aod"])
