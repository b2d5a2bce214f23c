"""The scores of the candidate networks and of the selected ones (Tables 2, 3 and 5, Figures 3 and 4)."""

from collections.abc import Iterable, Mapping
from itertools import batched, product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hazecast.output import charts
from hazecast.output.findings import Findings
from hazecast.papers.mashhad.search import PHASES, NetworkSearch
from hazecast.stats.event_metrics import compute_contingency_scores
from hazecast.stats.metrics import compute_grouped_scores, mae, mape, r2, rmse

_METRICS = {"R²": r2, "RMSE (µg/m³)": rmse, "MAE (µg/m³)": mae, "MAPE (%)": mape}
_STATIONS_PER_FIGURE = 3
_BAR_WIDTH = 0.27


def score_candidates(searches: list[NetworkSearch], predictions: pd.DataFrame) -> Findings:
    """Score each training algorithm and each size (Tables 2 and 3).

    Parameters
    ----------
    searches : list of NetworkSearch
        One per station.
    predictions : pandas.DataFrame
        The predictions of the selected networks.

    Returns
    -------
    Findings
        The tables `trainers`, `neurons` and `networks`.
    """
    networks = predictions.groupby(["station", "trainer", "neurons"]).size().reset_index(name="days")
    tables = {
        "trainers": _score_by_candidate("trainer", [search.by_trainer for search in searches]),
        "neurons": _score_by_candidate("neurons", [search.by_neuron_count for search in searches]),
        "networks": networks,
    }
    counts = ", ".join(f"{name} at {count}" for name, count in networks["trainer"].value_counts().items())
    return Findings(tables, notes=[f"Trainer with the lowest validation error, by station count: {counts}."])


def _score_by_candidate(column: str, stations: Iterable[Mapping[Any, pd.DataFrame]]) -> pd.DataFrame:
    rows = pd.concat(
        predictions.assign(**{column: candidate})
        for by_candidate in stations
        for candidate, predictions in by_candidate.items()
    )
    return compute_grouped_scores(rows, ["station", column, "phase"], [*_METRICS.values()])


def score_selected_networks(predictions: pd.DataFrame) -> Findings:
    """Return the scores of `predictions` by station and phase, with Figures 3 and 4."""
    scores = compute_grouped_scores(predictions, ["station", "phase"], [*_METRICS.values()])
    figures = {"performance": _draw_score_bars(scores)}
    pairs = {
        key: (days["observed"], days["predicted"]) for key, days in predictions.groupby(["station", "phase"])
    }
    station_batches = batched(scores["station"].unique(), _STATIONS_PER_FIGURE, strict=False)
    for number, stations in enumerate(station_batches, 1):
        panels = {
            f"{station}, {phase}": pairs[station, phase] for station, phase in product(stations, PHASES)
        }
        figures[f"regression_{number}"] = charts.draw_density_scatter(panels, "Next-day forecasts", columns=3)
    test_scores = scores[scores["phase"] == "test"]
    note = (
        f"On the shuffled test days, R² by station ranges from {test_scores['r2'].min():.2f} to "
        f"{test_scores['r2'].max():.2f}, and RMSE from {test_scores['rmse'].min():.3g} to "
        f"{test_scores['rmse'].max():.3g} µg/m³."
    )
    return Findings({"scores": scores, "predictions": predictions}, figures, [note])


def _draw_score_bars(scores: pd.DataFrame) -> Figure:
    station_labels = [charts.format_plot_text(name, 16) for name in scores["station"].unique()]
    figure, panels = charts.create_panels(
        len(_METRICS), "Scores by station and phase", columns=2, size=(5, 2.8)
    )
    for axes, (label, metric) in zip(panels, _METRICS.items(), strict=True):
        for index, (phase, phase_scores) in enumerate(scores.groupby("phase", sort=False)):
            positions = np.arange(len(phase_scores)) + _BAR_WIDTH * (index - 1)
            axes.bar(positions, phase_scores[metric.__name__], _BAR_WIDTH, label=phase)
        axes.set_xticks(range(len(station_labels)), station_labels, rotation=45, ha="right", fontsize=8)
        axes.set_ylabel(label)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def compute_exceedance_scores(predictions: pd.DataFrame, threshold: float) -> dict[str, float]:
    """Return the contingency scores of `predictions` for exceedances of `threshold`, in µg/m³.

    Parameters
    ----------
    predictions : pandas.DataFrame
        The `observed` and `predicted` PM2.5, in µg/m³.
    threshold : float
        The concentration above which a value is an exceedance.

    Returns
    -------
    dict[str, float]
        The scores by name.
    """
    return compute_contingency_scores(
        observed_event=predictions["observed"] > threshold,
        predicted_event=predictions["predicted"] > threshold,
    )


def score_exceedances(subsets: Mapping[str, pd.DataFrame], threshold: float) -> Findings:
    """Score the forecasts of exceedances at each station (Table 5, which in the paper covers all days).

    Parameters
    ----------
    subsets : mapping of str to pandas.DataFrame
        The predictions for each labelled subset of days.
    threshold : float
        In µg/m³.

    Returns
    -------
    Findings
        The table `exceedances`.
    """
    table = pd.DataFrame(
        {"days": label, "station": station, "threshold": threshold}
        | compute_exceedance_scores(days, threshold)
        for label, predictions in subsets.items()
        for station, days in predictions.groupby("station")
    )
    return Findings({"exceedances": table})
