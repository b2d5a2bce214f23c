"""Seasonal, annual and change maps (section 3.5), from daily maps and from the paper's averaged inputs."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from hazecast.core.parallel import map_parallel
from hazecast.core.seasons import assign_seasons
from hazecast.covariates.region import Region
from hazecast.covariates.sampler import LoadedFields
from hazecast.mapping.inputs import MapInputs
from hazecast.mapping.methods.regression import build_feature_table
from hazecast.mapping.plots import draw_map_panels
from hazecast.mapping.target_covariates import TargetCovariates
from hazecast.output.findings import Findings
from hazecast.papers.guanzhong.pipeline import GuanzhongPipeline

if TYPE_CHECKING:
    from hazecast.study.study import Study

_ANNUAL_LIMIT = 35
"""The annual limit, in µg/m³, with which the paper compares its maps."""
_CELL_CHUNK_SIZE = 4096
_DAYS_PER_YEAR = 365

type DaysByPeriod = dict[str, pd.DatetimeIndex]


class PeriodMaps(NamedTuple):
    """Two estimates of a period's mean PM2.5 in µg/m³, with the shape of the grid.

    Attributes
    ----------
    from_daily_maps : numpy.ndarray
        The mean of the daily predictions.
    from_mean_inputs : numpy.ndarray
        The prediction from the mean inputs, as in the paper.
    """

    from_daily_maps: np.ndarray
    from_mean_inputs: np.ndarray


def select_periods(days: pd.DatetimeIndex, latitude: float) -> tuple[DaysByPeriod, DaysByPeriod]:
    """Select the two calendar years with the most days, preferring later ones, and their seasons.

    Parameters
    ----------
    days : pandas.DatetimeIndex
        The days of the record.
    latitude : float
        In degrees; its sign determines the names of the seasons.

    Returns
    -------
    years, seasons : dict of str to pandas.DatetimeIndex
        The days of each period, by label. A season belongs to the year in which it ends, and the label of an
        incomplete period ends in "(part)".
    """
    day_counts = days.year.value_counts().clip(upper=_DAYS_PER_YEAR).sort_index().sort_values(kind="stable")
    selected_years = sorted(day_counts.index[-2:])
    years = {
        _format_label(str(year), is_partial=day_counts[year] < _DAYS_PER_YEAR): days[days.year == year]
        for year in selected_years
    }
    seasons = {}
    quarters = days.to_period("Q-NOV")
    for quarter in quarters.unique():
        if quarter.qyear in selected_years:
            season_days = days[quarters == quarter]
            name = f"{assign_seasons(season_days, latitude)[0]} {quarter.qyear}"
            is_partial = season_days[0] > quarter.start_time or season_days[-1] < quarter.end_time.floor("D")
            seasons[_format_label(name, is_partial=is_partial)] = season_days
    return years, seasons


def _format_label(name: str, *, is_partial: bool) -> str:
    return f"{name} (part)" if is_partial else name


def compute_period_maps(
    pipeline: GuanzhongPipeline, inputs: MapInputs, region: Region, periods: DaysByPeriod
) -> dict[str, PeriodMaps]:
    """Map the mean PM2.5 of each period, from daily maps and from averaged inputs.

    Parameters
    ----------
    pipeline : GuanzhongPipeline
        The fitted model.
    inputs : MapInputs
        The source of the covariates.
    region : Region
        The cells to map; others are NaN.
    periods : dict of str to pandas.DatetimeIndex
        The days of each period. A period must contain all or none of the record's days in a month.

    Returns
    -------
    dict of str to PeriodMaps
        The maps of each period.
    """
    record_days = inputs.training.days
    cells = np.argwhere(region.mask)
    # A k-d tree orders neighbouring cells consecutively, which makes tree inference faster.
    rows, columns = cells[KDTree(cells).indices].T
    chunks = [slice(start, start + _CELL_CHUNK_SIZE) for start in range(0, len(cells), _CELL_CHUNK_SIZE)]
    targets = [
        TargetCovariates(inputs, region.get_cell_locations(rows[chunk], columns[chunk])) for chunk in chunks
    ]

    def sum_over_days(fields: LoadedFields, day_slice: slice, target: TargetCovariates) -> np.ndarray:
        """Return the sum of each input and then of the prediction, with shape (inputs + 1, cells)."""
        daily, _ = target.sample_daily_covariates(fields, day_slice)
        features = pipeline.gap_filler(
            build_feature_table(record_days[day_slice], target.positions, target.static, daily)
        )
        values = np.vstack([features.to_numpy().T, pipeline.predict(features).clip(0)])
        return values.reshape(len(values), -1, len(target.positions)).sum(1, dtype=float)

    input_count = len(pipeline.gap_filler.output_columns)
    means = {label: np.zeros((input_count + 1, len(cells)), "f4") for label in periods}
    months = record_days.to_period("M")
    for month in months.unique():
        day_slice = slice(*months.searchsorted([month, month + 1]))
        labels = [label for label, days in periods.items() if record_days[day_slice.start] in days]
        if not labels:
            continue
        sums = np.hstack(
            map_parallel(partial(sum_over_days, inputs.load_days(day_slice), day_slice), targets)
        )
        for label in labels:
            means[label] += sums / len(periods[label])

    def scatter_to_grid(values: np.ndarray) -> np.ndarray:
        grid_values = np.full(region.grid.shape, np.nan)
        grid_values[rows, columns] = values
        return grid_values

    return {
        label: PeriodMaps(
            from_daily_maps=scatter_to_grid(values[input_count]),
            from_mean_inputs=scatter_to_grid(pipeline.predict(values[:input_count].T).clip(0)),
        )
        for label, values in means.items()
    }


def map_periods(pipeline: GuanzhongPipeline, inputs: MapInputs, study: Study) -> Findings:
    """Draw Figure 9 from daily maps, and the error that the paper's averaged inputs introduce.

    Parameters
    ----------
    pipeline : GuanzhongPipeline
        The fitted model.
    inputs : MapInputs
        The source of the covariates.
    study : Study
        The region and the days to map. If its data are simulated, the figures are labelled so.

    Returns
    -------
    Findings
        `period_means` and the maps; with two complete calendar years, also `change` and `change_map`.
    """
    years, seasons = select_periods(study.days, study.stations["latitude"].mean())
    maps = compute_period_maps(pipeline, inputs, study.region, years | seasons)
    annual_maps = {label: maps[label].from_daily_maps for label in years}
    seasonal_maps = {label: maps[label].from_daily_maps for label in seasons}
    differences = {label: maps[label].from_mean_inputs - seasonal_maps[label] for label in seasons}
    tables = {"period_means": _summarize_maps(maps, years | seasons, study.region.mask)}
    draw_panels = partial(draw_map_panels, study.region, is_simulated=study.settings.simulated)
    figures = {
        "annual_maps": draw_panels(annual_maps, "Annual means of the daily maps"),
        "seasonal_maps": draw_panels(seasonal_maps, "Seasonal means of the daily maps"),
        "averaged_inputs_maps": draw_panels(
            differences,
            "Prediction from mean inputs minus the mean of the daily maps",
            is_diverging=True,
        ),
    }
    if len(years) < 2 or any(len(days) < _DAYS_PER_YEAR for days in years.values()):
        return Findings(tables, figures, ["The change map requires two complete calendar years."])

    first_year, second_year = years
    change = annual_maps[second_year] - annual_maps[first_year]
    values = change[study.region.mask]
    summary = {
        "from": first_year,
        "to": second_year,
        "mean": values.mean(),
        "lowest": values.min(),
        "highest": values.max(),
        "share_falling": np.mean(values < 0),
    }
    tables["change"] = pd.DataFrame([summary])
    figures["change_map"] = draw_panels(
        {f"{first_year} to {second_year}": change}, "Change in the annual mean", is_diverging=True
    )
    return Findings(tables, figures)


def _summarize_maps(maps: Mapping[str, PeriodMaps], periods: DaysByPeriod, mask: np.ndarray) -> pd.DataFrame:
    rows = []
    for label, days in periods.items():
        values = maps[label].from_daily_maps[mask]
        rows.append(
            {
                "period": label,
                "days": len(days),
                "mean": values.mean(),
                "sd": values.std(),
                "highest": values.max(),
                f"share_over_{_ANNUAL_LIMIT}": np.mean(values > _ANNUAL_LIMIT),
                "mean_from_averaged_inputs": maps[label].from_mean_inputs[mask].mean(),
            }
        )
    return pd.DataFrame(rows)
