"""The paper's validation scheme, compared with a temporal split and with AOD variants on identical rows."""

from collections.abc import Mapping

import pandas as pd

from hazecast.core.parallel import map_parallel
from hazecast.forecasting.backtest import find_holdout_start
from hazecast.forecasting.methods.tehran import Learner, TehranMethod
from hazecast.output.findings import Findings
from hazecast.papers.comparison import build_comparison_table, summarize_comparisons
from hazecast.papers.tehran.runs import MethodsByLearner, ModelRun
from hazecast.papers.tehran.samples import TehranSamples


def compare_validation_schemes(
    samples: TehranSamples, methods: MethodsByLearner, shuffled_runs: Mapping[Learner, ModelRun]
) -> Findings:
    """Measure the effects of shuffling rows, and of comparing AOD variants on different rows.

    Parameters
    ----------
    samples : TehranSamples
        AOD variants are compared only if it has an AOD product.
    methods, shuffled_runs : mapping
        The method of each learner, and its run on the shuffled split of the main variant.

    Returns
    -------
    Findings
        The table `flattery`, with one note per comparison.
    """
    comparisons = [_compare_splits(samples, methods, shuffled_runs)]
    if samples.aod_products:
        comparisons.append(_compare_aod_row_sets(samples, methods["xgboost"]))
    return summarize_comparisons(comparisons)


def _compare_splits(
    samples: TehranSamples, methods: MethodsByLearner, shuffled_runs: Mapping[Learner, ModelRun]
) -> pd.DataFrame:
    """Compare a temporal split with the shuffled one, which leaks each test day through other stations."""
    inputs = samples.main_inputs
    dates = inputs.index.get_level_values("date")
    test_mask = dates >= find_holdout_start(dates)
    jobs = {f"{learner}, a later period": (method, inputs) for learner, method in methods.items()}
    forecast_inputs = samples.forecast_inputs.loc[inputs.index]
    jobs["xgboost, a later period, as a true forecast"] = (methods["xgboost"], forecast_inputs)
    runs = map_parallel(lambda job: ModelRun.fit(*job, samples.observed, test_mask), jobs.values())
    holdout_scores = {label: run.scores for label, run in zip(jobs, runs, strict=True)}
    persistence = runs[0].test_inputs["pm25 lag 1"]
    holdout_scores["persistence, a later period"] = runs[0].score_predictions(persistence)
    shuffled_scores = {f"{learner}, shuffled": run.scores for learner, run in shuffled_runs.items()}
    return build_comparison_table("time", paper=shuffled_scores, unbiased=holdout_scores)


def _compare_aod_row_sets(samples: TehranSamples, method: TehranMethod) -> pd.DataFrame:
    """Compare the AOD variants on different rows and on identical rows.

    Rows with AOD are fewer and all cloud-free, which changes the scores regardless of the value of AOD.
    """

    def score_variants(row_label: str, min_required_count: int) -> dict[str, dict[str, float]]:
        def score_variant(product_count: int) -> dict[str, float]:
            inputs = samples.select_inputs(product_count, max(product_count, min_required_count))
            return ModelRun.fit(method, inputs, samples.observed).scores

        labels = [f"{variant}, on {row_label}" for variant in samples.aod_variants]
        return dict(zip(labels, map_parallel(score_variant, samples.aod_variants.values()), strict=True))

    return build_comparison_table(
        "AOD, with xgboost",
        paper=score_variants("its own rows", min_required_count=0),
        unbiased=score_variants("the same rows", min_required_count=len(samples.aod_products)),
    )
