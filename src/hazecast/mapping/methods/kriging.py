"""The kriging baseline: the default model without covariates, station effects or adjacent days."""

from functools import partial

from hazecast.mapping.methods.base import MapMethod, TrainingData
from hazecast.mapping.methods.geostatistical import GeostatisticalModel
from hazecast.mapping.methods.local import fit_patches


def fit_kriging(training: TrainingData) -> GeostatisticalModel:
    """Fit a seasonal trend and daily kriging, with one nugget for all stations.

    Parameters
    ----------
    training : TrainingData

    Returns
    -------
    GeostatisticalModel
    """
    return GeostatisticalModel.fit(training, is_kriging_only=True)


METHOD = MapMethod("kriging", partial(fit_patches, fit_kriging), takes_covariates=False)
