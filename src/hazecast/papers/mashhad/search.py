"""The selection of a training algorithm, and then of the hidden layer's size, at one station."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hazecast.forecasting.methods.mashhad import MIN_NEURON_COUNT, StationNetwork
from hazecast.papers.mashhad.trainers import TRAINERS

PHASES = ("training", "validation", "test")


@dataclass(frozen=True)
class NetworkSearch:
    """The predictions of each candidate network: station, date, phase, observed and predicted.

    Attributes
    ----------
    by_trainer : dict of str to pandas.DataFrame
        For each training algorithm, with `MIN_NEURON_COUNT` neurons.
    by_neuron_count : dict of int to pandas.DataFrame
        For each size, with the best training algorithm.
    """

    by_trainer: dict[str, pd.DataFrame]
    by_neuron_count: dict[int, pd.DataFrame]

    @classmethod
    def fit(cls, inputs: pd.DataFrame, observed: pd.Series, max_neuron_count: int) -> Self:
        """Fit all candidates on days that are shuffled and split 70/15/15 into `PHASES`.

        Parameters
        ----------
        inputs : pandas.DataFrame
            The complete days of one station.
        observed : pandas.Series
            PM2.5 in µg/m³, for at least the rows of `inputs`.
        max_neuron_count : int
            The largest hidden layer to fit.

        Returns
        -------
        NetworkSearch
            The predictions of the candidates for all days.
        """
        quantiles = np.random.default_rng(0).permutation(len(inputs)) / len(inputs)
        phases = pd.Categorical.from_codes(np.digitize(quantiles, [0.7, 0.85]), PHASES)
        outcome = observed[inputs.index].to_numpy()
        days = inputs.index.to_frame(index=False).assign(phase=phases, observed=outcome)
        fit_mask = phases != "test"
        validation_mask = phases[fit_mask] == "validation"

        def fit_and_predict(trainer: str, neuron_count: int) -> pd.DataFrame:
            network = StationNetwork.fit(
                inputs[fit_mask], outcome[fit_mask], validation_mask, neuron_count, TRAINERS[trainer]
            )
            return days.assign(predicted=network.predict(inputs))

        by_trainer = {trainer: fit_and_predict(trainer, MIN_NEURON_COUNT) for trainer in TRAINERS}
        best_trainer = _find_best_candidate(by_trainer, "validation")
        by_neuron_count = {MIN_NEURON_COUNT: by_trainer[best_trainer]}
        for neuron_count in range(MIN_NEURON_COUNT + 1, max_neuron_count + 1):
            by_neuron_count[neuron_count] = fit_and_predict(best_trainer, neuron_count)
        return cls(by_trainer, by_neuron_count)

    def select_predictions(self, phase: str = "validation") -> pd.DataFrame:
        """Return the predictions, `trainer` and `neurons` of the size with the lowest error in `phase`."""
        trainer = _find_best_candidate(self.by_trainer, "validation")
        neuron_count = _find_best_candidate(self.by_neuron_count, phase)
        return self.by_neuron_count[neuron_count].assign(trainer=trainer, neurons=neuron_count)


def _find_best_candidate[Key](predictions: Mapping[Key, pd.DataFrame], phase: str) -> Key:
    def compute_mse(key: Key) -> float:
        days = predictions[key][predictions[key]["phase"] == phase]
        return ((days["predicted"] - days["observed"]) ** 2).mean()

    return min(predictions, key=compute_mse)
