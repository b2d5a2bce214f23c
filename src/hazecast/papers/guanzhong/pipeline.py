"""The two stages of the mapping method `guanzhong`, without the calibration of its intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hazecast.mapping.methods.guanzhong import AodGapFiller, GuanzhongMethod, build_xgboost
from hazecast.stats.tree_inference import compile_predictor


@dataclass(frozen=True)
class GuanzhongPipeline:
    """A fitted RF-XGBoost.

    Attributes
    ----------
    gap_filler : AodGapFiller
        The first stage.
    predict : callable
        The second stage, which maps the output of `gap_filler` to PM2.5 in µg/m³.
    """

    gap_filler: AodGapFiller
    predict: Callable[[pd.DataFrame], np.ndarray]

    @classmethod
    def fit(cls, method: GuanzhongMethod, features: pd.DataFrame, observed: pd.Series) -> Self:
        """Fit both stages of `method` to a table from `build_feature_table` and its `observed` PM2.5.

        Parameters
        ----------
        method : GuanzhongMethod
            The hyperparameters of both stages.
        features : pandas.DataFrame
            The feature table, one row per sample.
        observed : pandas.Series
            The PM2.5 of each row, in µg/m³.

        Returns
        -------
        GuanzhongPipeline
            The fitted pipeline.
        """
        gap_filler = AodGapFiller.fit(features, method.forest, method.excluded_columns)
        regressor = build_xgboost(**method.xgboost).fit(gap_filler(features), observed)
        return cls(gap_filler, compile_predictor(regressor))
