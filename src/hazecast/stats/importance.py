"""Model-agnostic explanation: permutation importance and accumulated local effects."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, linkage

from hazecast.stats.bootstrap import bootstrap_rmse_change

Columns = Mapping[str, np.ndarray]
"""A model's inputs by name."""
PredictFunction = Callable[[Columns], np.ndarray]

MIN_GROUP_CORRELATION = 0.7
"""Inputs with this mean absolute rank correlation can substitute for each other, so they are grouped."""


def group_correlated_inputs(inputs: Columns) -> dict[str, list[str]]:
    """Group inputs by average-linkage clustering of their absolute Spearman correlations.

    Parameters
    ----------
    inputs : mapping of str to ndarray
        Arrays of equal shape.

    Returns
    -------
    dict
        The input names of each group, by a label that joins them with " + ".

    Examples
    --------
    >>> x = np.arange(9.0)
    >>> list(group_correlated_inputs({"a": x, "b": x % 2, "c": -(x**2)}))
    ['a + c', 'b']
    """
    if len(inputs) < 2:
        return {name: [name] for name in inputs}
    ranks = pd.DataFrame({name: np.ravel(values) for name, values in inputs.items()}).rank()
    distances = 1 - ranks.corr().abs().fillna(0).clip(upper=1).to_numpy()
    tree = linkage(distances[np.triu_indices(len(inputs), 1)], "average")
    names_by_cluster: dict[int, list[str]] = {}
    for name, cluster in zip(inputs, fcluster(tree, 1 - MIN_GROUP_CORRELATION, "distance"), strict=True):
        names_by_cluster.setdefault(cluster, []).append(name)
    return {" + ".join(names): names for names in names_by_cluster.values()}


def compute_permutation_importance(
    predict: PredictFunction,
    inputs: Columns,
    *,
    observed: np.ndarray,
    blocks: ArrayLike,
    groups: Mapping[str, Sequence[str]],
    repeats: int = 5,
) -> pd.DataFrame:
    """Compute the increase in RMSE when each group of inputs is permuted.

    Parameters
    ----------
    predict : callable
        Maps inputs to predictions in the shape of `observed`.
    inputs : mapping of str to ndarray
        Samples that were held out from training.
    observed : ndarray
        The target values.
    blocks : array_like
        Each observation's block label, for the block bootstrap.
    groups : mapping of str to sequence of str
        The input names of each group. They have equal shapes, and share a permutation of the last axis.
    repeats : int
        The number of permutations over which the squared errors are averaged.

    Returns
    -------
    pandas.DataFrame
        The group label `input`, and its `importance` with the 90% bounds `lower` and `upper`, in
        decreasing order of importance.
    """
    rng = np.random.default_rng(0)
    baseline_errors = np.ravel(predict(inputs) - observed) ** 2
    rows = []
    for label, names in groups.items():
        permuted_errors = np.zeros(len(baseline_errors))
        for _ in range(repeats):
            permutation = rng.random(inputs[names[0]].shape).argsort()
            permuted_inputs = {name: np.take_along_axis(inputs[name], permutation, -1) for name in names}
            permuted_errors += np.ravel(predict({**inputs, **permuted_inputs}) - observed) ** 2 / repeats
        change = bootstrap_rmse_change(
            squared_errors=permuted_errors, reference=baseline_errors, blocks=np.ravel(blocks)
        )
        rows.append((label, change.value, change.lower, change.upper))
    table = pd.DataFrame(rows, columns=["input", "importance", "lower", "upper"])
    return table.sort_values("importance", ascending=False, ignore_index=True)


def compute_local_effects(
    predict: PredictFunction, inputs: Columns, names: Sequence[str], bin_count: int = 12
) -> pd.DataFrame:
    """Compute accumulated local effects (Apley and Zhu).

    Each sample is perturbed only within its quantile bin, so the model is not evaluated at implausible
    combinations of correlated inputs.

    Parameters
    ----------
    predict : callable
        Maps inputs to predictions.
    inputs : mapping of str to ndarray
        Arrays that broadcast to the shape of the predictions.
    names : sequence of str
        The inputs to evaluate. Those that are constant or all NaN are skipped.
    bin_count : int
        The maximum number of bins between the 1st and 99th percentiles.

    Returns
    -------
    pandas.DataFrame
        One row per bin edge: `input`, its `value`, and the `effect` relative to the mean effect.
    """
    rows = []
    for name in names:
        values = inputs[name]
        if np.isnan(values).all():
            continue
        edges = np.unique(np.nanquantile(values, np.linspace(0.01, 0.99, bin_count + 1), method="nearest"))
        if len(edges) < 2:
            continue
        effects = _accumulate_effects(predict, inputs, name, edges)
        rows += [(name, edge, effect) for edge, effect in zip(edges.tolist(), effects.tolist(), strict=True)]
    return pd.DataFrame(rows, columns=["input", "value", "effect"])


def _accumulate_effects(
    predict: PredictFunction, inputs: Columns, name: str, edges: np.ndarray
) -> np.ndarray:
    """Return the centred effect of the input `name` at each of `edges`."""
    values = inputs[name]
    bin_count = len(edges) - 1
    bin_indices = np.searchsorted(edges, values).clip(1, bin_count) - 1
    differences = predict({**inputs, name: edges[bin_indices + 1]}) - predict(
        {**inputs, name: edges[bin_indices]}
    )
    valid_mask = (values >= edges[0]) & (values <= edges[-1]) & ~np.isnan(differences)
    valid_bins = np.broadcast_to(bin_indices, differences.shape)[valid_mask]
    sample_counts = np.bincount(valid_bins, minlength=bin_count)
    mean_differences = np.bincount(valid_bins, differences[valid_mask], bin_count) / sample_counts.clip(1)
    effects = np.r_[0, np.cumsum(mean_differences)]
    mean_effect = (effects[1:] + effects[:-1]) / 2 @ sample_counts / max(sample_counts.sum(), 1)
    return effects - mean_effect
