"""The paper's four rankings of its inputs, and their median (Tables 6 and 7, Figures 6 to 8)."""

from collections.abc import Mapping, Sequence
from functools import partial
from logging import getLogger
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hazecast.core.parallel import map_parallel
from hazecast.forecasting.methods.tehran import Learner, TehranMethod
from hazecast.output import charts
from hazecast.output.findings import Findings
from hazecast.papers.tehran.runs import MethodsByLearner, ModelRun
from hazecast.papers.tehran.samples import TehranSamples

log = getLogger(__name__)
_TOP_INPUT_COUNT = 5


def rank_inputs(
    samples: TehranSamples, methods: MethodsByLearner, runs: Mapping[Learner, ModelRun]
) -> Findings:
    """Rank the inputs by built-in importance, permutation importance and backward elimination.

    Parameters
    ----------
    samples : TehranSamples
        The inputs of its main variant are ranked.
    methods, runs : mapping
        The method of each learner, and its run on the main variant.

    Returns
    -------
    Findings
        The tables `built_in`, `permutation`, `elimination` and `ranking`, with their figures.
    """
    inputs = samples.main_inputs
    importances = pd.DataFrame(
        {learner: run.model.feature_importances for learner, run in runs.items() if learner != "network"}
    )
    log.info(f"Training the network on its top 1 to {inputs.shape[1]} inputs.")
    permutation = _score_permuted_inputs(runs["network"])
    permutation["r2_so_far"] = _compute_cumulative_r2(
        methods["network"], inputs[permutation["input"]], samples.observed
    )
    log.info("Running backward elimination on the inputs of XGBoost.")
    elimination = _eliminate_inputs(methods["xgboost"], inputs, samples.observed)
    ranking = _combine_rankings(importances, permutation, elimination)
    ranking["r2_so_far"] = _compute_cumulative_r2(methods["xgboost"], inputs[ranking.index], samples.observed)

    tables = {
        "built_in": importances.reset_index(names="input"),
        "permutation": permutation,
        "elimination": elimination,
        "ranking": ranking.reset_index(),
    }
    figures = {
        f"built_in_{learner}": charts.draw_importance_bars(
            shares.sort_values(ascending=False).rename_axis("input").reset_index(name="importance"),
            f"Built-in importance: {learner}",
            "share",
        )
        for learner, shares in importances.items()
    }
    figures["permutation"] = _draw_score_curve(
        permutation["input"], permutation["r2_so_far"], "Network: inputs added by permutation rank", "R²"
    )
    figures["elimination"] = _draw_score_curve(
        elimination["removed"], elimination["mae"], "XGBoost: backward elimination", "MAE (µg/m³)"
    )
    figures["ranking"] = _draw_score_curve(
        ranking.index, ranking["r2_so_far"], "XGBoost: inputs added by median rank", "R²"
    )
    best_step = elimination.loc[elimination["mae"].idxmin()]
    notes = [
        f"The top inputs by median rank are {', '.join(ranking.index[:_TOP_INPUT_COUNT])}.",
        f"Backward elimination has its lowest MAE with {best_step['inputs']} inputs "
        f"(R² {best_step['r2']:.2f}, MAE {best_step['mae']:.3g} µg/m³), measured on the rows that were used "
        "to select them.",
    ]
    return Findings(tables, figures, notes)


def _score_permuted_inputs(run: ModelRun) -> pd.DataFrame:
    """Return the test scores with each input permuted, ranked from the lowest R² to the highest."""
    rng = np.random.default_rng(0)
    rows = []
    for name, values in run.test_inputs.items():
        permuted_inputs = run.test_inputs.assign(**{str(name): rng.permutation(values.to_numpy())})
        rows.append({"input": name, **run.score_predictions(run.model.predict(permuted_inputs))})
    table = pd.DataFrame(rows).drop(columns="n").sort_values("r2", ignore_index=True)
    return table.assign(rank=table.index + 1)


def _compute_cumulative_r2(method: TehranMethod, inputs: pd.DataFrame, observed: pd.Series) -> list[float]:
    """Return the test R² with the first 1, 2, ... columns of `inputs`."""
    return map_parallel(
        lambda count: ModelRun.fit(method, inputs.iloc[:, :count], observed).scores["r2"],
        range(1, inputs.shape[1] + 1),
    )


def _eliminate_inputs(method: TehranMethod, inputs: pd.DataFrame, observed: pd.Series) -> pd.DataFrame:
    """Repeatedly remove the input whose removal gives the lowest MAE, until one remains, to rank them all."""

    def score_removal(remaining: pd.DataFrame, name: str) -> dict[str, Any]:
        run = ModelRun.fit(method, remaining.drop(columns=name), observed)
        return {"removed": name, "inputs": remaining.shape[1] - 1, **run.scores}

    steps: list[dict[str, Any]] = [
        {"removed": "nothing", "inputs": inputs.shape[1], **ModelRun.fit(method, inputs, observed).scores}
    ]
    while inputs.shape[1] > 1:
        best_step = min(map_parallel(partial(score_removal, inputs), inputs.columns), key=itemgetter("mae"))
        steps.append(best_step)
        inputs = inputs.drop(columns=best_step["removed"])
    return pd.DataFrame(steps).drop(columns="n")


def _combine_rankings(
    importances: pd.DataFrame, permutation: pd.DataFrame, elimination: pd.DataFrame
) -> pd.DataFrame:
    """Return the four ranks of each input and their median, sorted by the median."""
    removal_order = elimination["removed"].tolist()[1:]  # the first step removes no input
    [last_input] = importances.index.difference(removal_order)
    elimination_ranks = pd.Series(range(1, len(importances) + 1), [last_input, *reversed(removal_order)])
    built_in_ranks = importances.rank(ascending=False, method="first").astype(int).add_suffix("_built_in")
    ranks = pd.DataFrame({"network_permuted": permutation.set_index("input")["rank"]})
    ranks = ranks.assign(**built_in_ranks, xgboost_removal=elimination_ranks)
    return ranks.assign(median=ranks.median(axis=1)).sort_values("median", kind="stable")


def _draw_score_curve(input_names: Sequence[str], scores: pd.Series, title: str, y_label: str) -> Figure:
    figure, [axes] = charts.create_panels(1, title, size=(8, 3.6))
    axes.plot(scores.to_numpy(), marker="o")
    axes.set_xticks(range(len(input_names)), input_names, rotation=45, ha="right", fontsize=9)
    axes.set_ylabel(y_label)
    return figure
