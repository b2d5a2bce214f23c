"""Score the filling of AOD gaps on real scenes, by hiding real cloud shapes.

    python benchmarks/gap_filling.py SCENES.tif

SCENES.tif has one band a scene. Each mostly clear scene is hidden under the clouds of a partly cloudy
one. The long-term pattern is learned from the other scenes only.
"""

import sys

import numpy as np
import rasterio
from rasterio.fill import fillnodata
from scipy.ndimage import distance_transform_edt

from hazecast.stats import gap_filling


def fill_with_nearest_value(scene: np.ndarray) -> np.ndarray:
    return scene[tuple(distance_transform_edt(np.isnan(scene), return_distances=False, return_indices=True))]


def main(path: str) -> None:
    with rasterio.open(path) as file:
        scenes = file.read(masked=True).filled(np.nan)
    observed_mask = ~np.isnan(scenes)
    clear = observed_mask.sum((1, 2)) / observed_mask.any(0).sum()
    test_bands = np.flatnonzero(clear > 0.7)
    cloudy_bands = np.flatnonzero((clear > 0.15) & (clear < 0.7))
    pattern = gap_filling.estimate_long_term_pattern(np.delete(scenes, test_bands, axis=0))
    methods = {
        "hazecast": lambda scene: gap_filling.fill_gaps(scene, pattern)[0],
        "GDAL fillnodata": lambda scene: fillnodata(scene.copy(), ~np.isnan(scene), max_search_distance=1000),
        "nearest clear pixel": fill_with_nearest_value,
        "scene mean": lambda scene: np.full(scene.shape, np.nanmean(scene)),
    }
    random = np.random.default_rng(0)
    errors = {name: [] for name in methods}
    truth = []
    for band in test_bands.repeat(5):
        hidden = observed_mask[band] & ~observed_mask[random.choice(cloudy_bands)]
        cloudy = np.where(hidden, np.nan, scenes[band])
        if not np.isnan(cloudy).all():
            truth.append(scenes[band][hidden])
            for name, fill in methods.items():
                errors[name].append(fill(cloudy)[hidden] - truth[-1])
    truth = np.concatenate(truth)
    print(f"{len(test_bands)} scenes, {len(truth):,} hidden pixels, mean AOD {truth.mean():.3f}")
    for name, parts in errors.items():
        squared = np.nanmean(np.concatenate(parts) ** 2)
        print(f"{name:20} RMSE {squared**0.5:.4f}  R² {1 - squared / truth.var():.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
