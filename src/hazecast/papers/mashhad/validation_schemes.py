"""The paper's validation scheme, compared with schemes that do not leak test data."""

from collections.abc import Mapping

import pandas as pd

from hazecast.core.parallel import map_parallel
from hazecast.forecasting.backtest import find_holdout_start
from hazecast.forecasting.methods.mashhad import MashhadMethod
from hazecast.output.findings import Findings
from hazecast.papers.comparison import build_comparison_table, summarize_comparisons
from hazecast.papers.mashhad.samples import MashhadSamples
from hazecast.papers.mashhad.search import NetworkSearch
from hazecast.papers.mashhad.validation import compute_exceedance_scores
from hazecast.stats.metrics import compute_scores, mae, r2, rmse

# Labels of the subsets of days, as they appear in the output tables.
ALL_DAYS = "all days"
TEST_DAYS = "the test days"
HOLDOUT_PERIOD = "a later period"


def predict_holdout_period(samples: MashhadSamples) -> pd.DataFrame:
    """Fit the forecast method `mashhad` to the earlier complete days, and predict the later ones.

    Parameters
    ----------
    samples : MashhadSamples
        The screening is repeated on the earlier days of its `candidates`.

    Returns
    -------
    pandas.DataFrame
        `station` and `date`, with `observed`, `predicted` and `persistence` in µg/m³.
    """
    inputs = samples.candidates.loc[samples.inputs.index]
    observed = samples.observed[samples.inputs.index]
    dates = inputs.index.get_level_values("date")
    test_mask = dates >= find_holdout_start(dates)
    # `map_parallel` applies the BLAS thread limit under which the method is fitted for a forecast.
    [model] = map_parallel(
        lambda mask: MashhadMethod().fit(inputs[mask], observed[mask].to_numpy()), [~test_mask]
    )
    table = pd.DataFrame({"observed": observed[test_mask], "predicted": model.predict(inputs[test_mask])})
    return table.assign(persistence=inputs["pm25"][test_mask]).reset_index()


def compare_validation_schemes(
    searches: list[NetworkSearch], subsets: Mapping[str, pd.DataFrame], threshold: float
) -> Findings:
    """Measure the effects of shuffling days, of selecting on test days, and of scoring training days.

    Parameters
    ----------
    searches : list of NetworkSearch
        One per station.
    subsets : mapping of str to pandas.DataFrame
        The predictions for `ALL_DAYS`, `TEST_DAYS` and `HOLDOUT_PERIOD`.
    threshold : float
        The exceedance threshold, in µg/m³.

    Returns
    -------
    Findings
        The table `flattery`, with one note per comparison.
    """
    test_scores = _score_predictions(subsets[TEST_DAYS])
    time_comparison = build_comparison_table(
        "time",
        paper={"shuffled days": test_scores},
        unbiased={
            HOLDOUT_PERIOD: _score_predictions(subsets[HOLDOUT_PERIOD]),
            f"persistence, {HOLDOUT_PERIOD}": _score_predictions(subsets[HOLDOUT_PERIOD], "persistence"),
        },
    )
    selected_on_test = pd.concat(search.select_predictions("test") for search in searches)
    size_comparison = build_comparison_table(
        "neurons",
        paper={"chosen on the test days": _score_predictions(selected_on_test.query("phase == 'test'"))},
        unbiased={"chosen on the validation days": test_scores},
    )
    exceedance_comparison = build_comparison_table(
        "exceedances",
        paper={ALL_DAYS: _score_events(subsets[ALL_DAYS], threshold)},
        unbiased={label: _score_events(subsets[label], threshold) for label in (TEST_DAYS, HOLDOUT_PERIOD)},
    )
    return summarize_comparisons([time_comparison, size_comparison, exceedance_comparison])


def _score_predictions(predictions: pd.DataFrame, column: str = "predicted") -> dict[str, float]:
    return compute_scores(
        observed=predictions["observed"], predicted=predictions[column], scores=(r2, mae, rmse)
    )


def _score_events(predictions: pd.DataFrame, threshold: float) -> dict[str, float]:
    scores = compute_exceedance_scores(predictions, threshold)
    return {name: scores[name] for name in ("n", "hit_rate", "false_alarm_ratio", "f1")}
