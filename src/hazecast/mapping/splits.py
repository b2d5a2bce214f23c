"""Cross-validation splits: rules that assign each reading to a test fold."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hazecast.core.errors import build_unknown_name_error
from hazecast.mapping.methods.base import TrainingData
from hazecast.stats.folds import assign_folds, assign_spatial_blocks, group_collocated_stations

FOLD_COUNT = 5
_NO_FOLD = -1


@dataclass(frozen=True)
class Split:
    """A rule that assigns readings to test folds.

    Attributes
    ----------
    name : str
        The key in `SPLITS`.
    description : str
        The label in tables, figures and notes.
    assign_folds : callable
        Returns each reading's fold index, in an array that broadcasts to (days, stations). A reading with
        index -1 is never held out.
    is_spatial : bool
        Whether a fold holds out all readings of its stations.
    """

    name: str
    description: str
    assign_folds: Callable[[TrainingData], np.ndarray]
    is_spatial: bool = False

    def build_test_masks(self, training: TrainingData) -> list[np.ndarray]:
        """Build a mask of the held-out readings for each non-empty fold.

        Parameters
        ----------
        training : TrainingData

        Returns
        -------
        list of numpy.ndarray
            Boolean arrays shaped (days, stations).
        """
        fold_indices = np.where(np.isnan(training.observed), _NO_FOLD, self.assign_folds(training))
        return [fold_indices == index for index in np.unique(fold_indices[fold_indices != _NO_FOLD])]


def _assign_station_folds(training: TrainingData) -> np.ndarray:
    return assign_folds(group_collocated_stations(training.positions), FOLD_COUNT)


def _assign_block_folds(training: TrainingData) -> np.ndarray:
    return assign_spatial_blocks(training.positions, FOLD_COUNT)


def _assign_day_folds(training: TrainingData) -> np.ndarray:
    return assign_folds(np.arange(len(training.days)), FOLD_COUNT)[:, None]


def _assign_final_period_fold(training: TrainingData) -> np.ndarray:
    """Assign the last 1/`FOLD_COUNT` of the days that have readings to a single fold."""
    cumulative_day_count = np.cumsum(~np.isnan(training.observed).all(1))
    is_test_day = cumulative_day_count > cumulative_day_count[-1] * (1 - 1 / FOLD_COUNT)
    return np.where(is_test_day, 0, _NO_FOLD)[:, None]


def _assign_row_folds(training: TrainingData) -> np.ndarray:
    return assign_folds(np.arange(training.observed.size), FOLD_COUNT).reshape(training.observed.shape)


SPLITS = {
    split.name: split
    for split in [
        Split("stations", "stations left out", _assign_station_folds, is_spatial=True),
        Split("blocks", "areas left out", _assign_block_folds, is_spatial=True),
        Split("days", "days left out", _assign_day_folds),
        Split("later", "a later period", _assign_final_period_fold),
        Split("rows", "random rows", _assign_row_folds),
    ]
}


def get_split(name: str) -> Split:
    """Return the split in `SPLITS` called `name`, ignoring case, or raise `InputError`."""
    if name.lower() not in SPLITS:
        raise build_unknown_name_error("split", name, SPLITS)
    return SPLITS[name.lower()]
