"""Simulate a region: terrain, population, weather, PM2.5 and observations of them."""

from dataclasses import dataclass
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from affine import Affine
from pyproj import CRS
from scipy.ndimage import gaussian_filter, zoom

from hazecast.core.grid import Grid, add_georeference
from hazecast.study.study import Study

TIMEZONE = "Etc/GMT-3"


@dataclass(frozen=True)
class SyntheticRegion:
    """A simulated square region of 1 km cells whose true PM2.5 is available for validation.

    Parameters
    ----------
    side : int
        The edge length in km.
    days : int
        The number of days, from 2024-01-01.
    monitors : int
        The number of PM2.5 monitors.
    seed : int
        The random seed. Results do not depend on the order in which attributes are accessed.

    Examples
    --------
    >>> SyntheticRegion(side=30, days=10, monitors=5).pm25.shape
    (10, 30, 30)
    """

    side: int = 90
    days: int = 366
    monitors: int = 24
    seed: int = 0

    @cached_property
    def grid(self) -> Grid:
        """The grid of every raster, in UTM zone 38N."""
        transform = Affine(1000, 0, 450_000, 0, -1000, 4_000_000)
        return Grid(CRS.from_epsg(32638), transform, (self.side, self.side))

    @cached_property
    def outline(self) -> shapely.Polygon:
        """The boundary in the CRS of `grid`: a perturbed superellipse."""
        angle = np.linspace(0, 2 * np.pi, 120, endpoint=False)
        radius = 1000 * self.side * (0.455 + 0.025 * np.sin(3 * angle) + 0.015 * np.cos(7 * angle))
        radius *= (np.abs(np.cos(angle)) ** 4 + np.abs(np.sin(angle)) ** 4) ** -0.25
        x = self.grid.x.mean() + radius * np.cos(angle)
        y = self.grid.y.mean() + radius * np.sin(angle)
        return shapely.Polygon(np.column_stack([x, y]))

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        """The simulated days."""
        return pd.date_range("2024-01-01", periods=self.days)

    @cached_property
    def elevation(self) -> np.ndarray:
        """Elevation in m, shaped (side, side): lowland with hills, and a mountain range in the north."""
        rng = self._create_rng("terrain")
        northness = np.linspace(1, 0, self.side)[:, None]
        relief = self._draw_noise(rng, 9)[0] + 0.4 * self._draw_noise(rng, 2)[0]
        return (200 + 110 * np.logaddexp(0, 2 * relief + 16 * northness**3 - 2)).astype("f4")

    @cached_property
    def population(self) -> np.ndarray:
        """People per cell, shaped (side, side): a city, towns at low elevation, and a rural background."""
        rng = self._create_rng("towns")
        cells = np.indices(self.grid.shape)
        habitability = np.exp(-(self.elevation - 200) / 250).astype(float)
        population = 40 * habitability * np.exp(0.6 * self._draw_noise(rng, 2)[0])
        town_count = 4 + self.side**2 // 800
        town_cells = rng.choice(habitability.size, town_count, p=habitability.ravel() / habitability.sum())
        for rank, center in enumerate(np.transpose(np.unravel_index(town_cells, self.grid.shape)), 1):
            distance = np.hypot(*(cells - center[:, None, None]))
            population += 9000 / rank**0.7 * np.exp(-distance / (1 + 3 / rank**0.5)) * habitability
        return population.astype("f4")

    @cached_property
    def weather(self) -> dict[str, np.ndarray]:
        """Daily weather in canonical units, each variable shaped (days, side, side)."""
        rng = self._create_rng("weather")
        season = -np.cos(2 * np.pi * (self.dates.day_of_year.to_numpy() - 15) / 365)[:, None, None]

        def draw_anomaly(local_scale: float) -> np.ndarray:
            regional_anomaly = _apply_autocorrelation(rng.standard_normal((self.days, 1, 1)), 0.6)
            return regional_anomaly + local_scale * self._draw_noise(rng, 24, self.days, 0.4)

        wind_anomaly = draw_anomaly(0.35)
        moisture_anomaly = draw_anomaly(0.35)
        temperature_anomaly = draw_anomaly(0.3)
        return {
            "temperature": 15 + 11 * season + 2.5 * temperature_anomaly - 0.0065 * (self.elevation - 200),
            "humidity": (58 - 12 * season + 13 * moisture_anomaly).clip(8, 100),
            "pressure": (1015 - 4 * season - 4 * wind_anomaly) * np.exp(-self.elevation / 8400),
            "wind_speed": 2.4 * np.exp(0.4 * wind_anomaly),
            "precipitation": 6 * (moisture_anomaly - 0.9).clip(0),
        }

    @cached_property
    def _haze(self) -> np.ndarray:
        """The log of the aerosol load, which rises with humidity and falls with wind and rain."""
        rng = self._create_rng("haze")
        weather = self.weather
        forcing = -0.75 * np.log(weather["wind_speed"] / 2.4) + 0.006 * (weather["humidity"] - 58)
        forcing -= 0.15 * np.sqrt(weather["precipitation"])
        regional_noise = 0.12 * rng.standard_normal((self.days, 1, 1))
        forcing += regional_noise + 0.14 * self._draw_noise(rng, 15, self.days)
        static_effect = 0.1 * np.log(self.population / 100 + 0.3) - (self.elevation - 200) / 2200
        return (
            _apply_autocorrelation(forcing, 0.5) + static_effect + 0.06 * self._draw_noise(rng, 4, self.days)
        )

    @cached_property
    def pm25(self) -> xr.DataArray:
        """True daily PM2.5 in µg/m³. Cold days have a shallower boundary layer, and so higher values."""
        coldness = (15 - self.weather["temperature"].mean((1, 2), keepdims=True)) / 11
        return self._build_raster(24 * np.exp(self._haze + 0.35 * coldness), "pm25")

    @cached_property
    def true_aod(self) -> xr.DataArray:
        """True daily AOD, without noise or gaps."""
        return self._build_raster(0.25 * np.exp(self._haze + 0.004 * (self.weather["humidity"] - 58)), "aod")

    @cached_property
    def aod(self) -> xr.DataArray:
        """Retrieved AOD, with noise and with cloud gaps that increase with humidity and elevation."""
        rng = self._create_rng("clouds")
        cloudiness = self._draw_noise(rng, 7, self.days) + (self.weather["humidity"] - 58) / 14
        cloudiness = cloudiness + self.elevation / 1500
        return (self.true_aod * rng.lognormal(0, 0.08, cloudiness.shape).astype("f4")).where(cloudiness < 0.2)

    @cached_property
    def stations(self) -> pd.DataFrame:
        """The monitors and their cells, drawn with a preference for populated cells."""
        return self._draw_stations("M", self.monitors, self.population.astype(float) ** 0.9)

    @cached_property
    def readings(self) -> pd.DataFrame:
        """Hourly PM2.5 with outages, missing-value codes and a stuck instrument, and AOD at overpasses."""
        rng = self._create_rng("monitors")
        values = self._draw_hourly_pm25(rng)
        hour_count = len(values)
        values[100:130, 0] = values[100, 0]
        values[rng.random(values.shape) < 0.002] = -999
        for station_index in rng.integers(self.monitors, size=self.monitors * self.days // 90):
            start = rng.integers(hour_count)
            values[start : start + int(rng.exponential(90)), station_index] = np.nan
        times = self.dates[0] + pd.to_timedelta(np.arange(hour_count), "h")
        table = pd.DataFrame(values, times.rename("time"), self.stations["station"])
        rows = table.T.stack().dropna().rename("pm25").reset_index()
        return rows.merge(self._overpasses, how="left", on=["station", "time"])

    @cached_property
    def _overpasses(self) -> pd.DataFrame:
        """Two coarser AOD products at the monitors. The 3 km product has more noise and more gaps."""
        rng = self._create_rng("overpasses")

        def draw_product(pixel_km: int, noise_scale: float, retrieval_rate: float) -> np.ndarray:
            true_aod = self._average_monitor_pixels(self.true_aod.to_numpy(), pixel_km)
            clear_fraction = self._average_monitor_pixels(self.aod.notnull().to_numpy(), pixel_km)
            is_retrieved = (clear_fraction > 0.5) & (rng.random(len(true_aod)) < retrieval_rate)
            return np.where(
                is_retrieved, true_aod * rng.lognormal(0, noise_scale, len(true_aod)), np.nan
            ).round(3)

        index = pd.MultiIndex.from_product(
            [self.dates + pd.Timedelta(hours=13), self.stations["station"]], names=["time", "station"]
        )
        products = {"aod_10km": draw_product(10, 0.15, 1), "aod_3km": draw_product(3, 0.25, 0.4)}
        return pd.DataFrame(products, index).reset_index()

    @cached_property
    def weather_readings(self) -> pd.DataFrame:
        """Daily weather at uniformly distributed weather stations."""
        stations = self._draw_stations("W", 6 + self.side**2 // 900, np.ones(self.grid.shape))
        table = stations.merge(self.dates.to_frame(name="date"), how="cross")
        columns = {
            name: cube[:, stations["row"], stations["column"]].T.ravel().round(1)
            for name, cube in self.weather.items()
        }
        return table.drop(columns=["row", "column"]).assign(**columns)

    @cached_property
    def layers(self) -> dict[str, xr.DataArray]:
        """Elevation and population as georeferenced arrays."""
        return {
            "elevation": self._build_raster(self.elevation, "elevation"),
            "population": self._build_raster(self.population, "population"),
        }

    def build_study(self) -> Study:
        """Return an in-memory study of the simulated observations."""
        return Study(
            self.readings,
            self.stations[["station", "latitude", "longitude"]],
            weather=self.weather_readings,
            aod=self.aod,
            layers={
                "elevation": self.layers["elevation"],
                "population": (self.layers["population"], "count"),
            },
            boundary=gpd.GeoDataFrame(geometry=[self.outline], crs=self.grid.crs),
            timezone=TIMEZONE,
            simulated=True,
        )

    def _create_rng(self, stream_name: str) -> np.random.Generator:
        """Return an independent generator. `stream_name` is part of the seed."""
        return np.random.default_rng([self.seed, *stream_name.encode()])

    def _draw_noise(
        self, rng: np.random.Generator, length_scale_km: float, day_count: int = 1, autocorrelation: float = 0
    ) -> np.ndarray:
        """Return spatially smooth noise of unit variance, shaped (`day_count`, side, side)."""
        step = max(1, int(length_scale_km // 3))
        sigma = length_scale_km / step
        size = self.side // step + 2
        noise = _apply_autocorrelation(rng.standard_normal((day_count, size, size), "f4"), autocorrelation)
        noise = gaussian_filter(noise, (0, sigma, sigma), mode="wrap")
        noise /= noise.std()
        return np.stack([zoom(scene, step, order=1)[: self.side, : self.side] for scene in noise])

    def _draw_hourly_pm25(self, rng: np.random.Generator) -> np.ndarray:
        """Return PM2.5 with instrument bias and noise, shaped (hours, monitors)."""
        daily = self.pm25.to_numpy()[:, self.stations["row"], self.stations["column"]]
        daily = daily * rng.lognormal(0, 0.04, self.monitors) * rng.lognormal(0, 0.06, daily.shape)
        hours = np.arange(24 * self.days)
        trend = np.transpose([np.interp(hours, hours[12::24], series) for series in np.log(daily).T])
        # Without regional hourly noise, an evening would predict the next day's mean almost exactly.
        trend += _apply_autocorrelation(self._create_rng("swells").normal(0, 0.12, (len(hours), 1)), 0.9)
        profile = np.exp(trend + 0.15 * np.cos(hours * np.pi / 12)[:, None] + rng.normal(0, 0.1, trend.shape))
        profile = profile.reshape(self.days, 24, -1)
        return (daily[:, None] * profile / profile.mean(1, keepdims=True)).reshape(len(hours), -1).round(1)

    def _average_monitor_pixels(self, cube: np.ndarray, pixel_km: int) -> np.ndarray:
        """Return the mean of `cube` over each monitor's coarse pixel, flattened from (days, monitors)."""
        means = []
        for row, column in zip(self.stations["row"], self.stations["column"], strict=True):
            top = row - row % pixel_km
            left = column - column % pixel_km
            means.append(cube[:, top : top + pixel_km, left : left + pixel_km].mean((1, 2)))
        return np.stack(means, 1).ravel()

    def _draw_stations(self, prefix: str, count: int, weights: np.ndarray) -> pd.DataFrame:
        """Return `count` stations at distinct cell centres, drawn in proportion to `weights`."""
        rng = self._create_rng(prefix)
        cells = rng.choice(weights.size, count, replace=False, p=weights.ravel() / weights.sum())
        row, column = np.unravel_index(cells, self.grid.shape)
        longitude, latitude = np.round(self.grid.to_degrees(row + 0.5, column + 0.5), 5)
        names = [f"{prefix}{number:02}" for number in range(1, count + 1)]
        return pd.DataFrame(
            {"station": names, "latitude": latitude, "longitude": longitude, "row": row, "column": column}
        )

    def _build_raster(self, values: np.ndarray, name: str) -> xr.DataArray:
        dimensions = ("time", "y", "x")[-values.ndim :]
        dataset = xr.Dataset({name: (dimensions, values.astype("f4"), {"comment": "simulated"})})
        if "time" in dimensions:
            dataset = dataset.assign_coords(time=self.dates)
        return add_georeference(dataset, self.grid)[name]


def _apply_autocorrelation(noise: np.ndarray, autocorrelation: float) -> np.ndarray:
    """Return an AR(1) process along the first axis of `noise`, with the same variance."""
    series = noise.copy()
    for index in range(1, len(series)):
        series[index] = autocorrelation * series[index - 1] + (1 - autocorrelation**2) ** 0.5 * noise[index]
    return series
