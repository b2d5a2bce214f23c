"""Simulated station readings in which PM2.5 rises at low wind speed, and helpers to score forecasts."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from hazecast import Study

START = pd.Timestamp("2023-01-01")
DAY = pd.Timedelta(days=1)
HOUR = pd.Timedelta(hours=1)


def simulate_readings(days=120, stations=3, seed=0, start=START):
    """Return hourly `pm25`, `wind_speed` and `temperature` at stations S0, S1 and so on."""
    rng = np.random.default_rng(seed)
    hour_count = days * 24

    def simulate_ar1(autocorrelation):
        gain = (1 - autocorrelation**2) ** 0.5
        return lfilter([gain], [1, -autocorrelation], rng.standard_normal(hour_count))

    wind_anomaly = simulate_ar1(0.97)
    log_pm25 = 3.3 + 0.35 * simulate_ar1(0.99) - 0.6 * lfilter([0.2], [1, -0.8], wind_anomaly)
    shared_columns = {
        "time": pd.date_range(start, periods=hour_count, freq="h"),
        "longitude": 51.4,
        "wind_speed": 2 * np.exp(0.5 * wind_anomaly),
        "temperature": 15 + 5 * simulate_ar1(0.98),
    }
    return pd.concat(
        pd.DataFrame(shared_columns).assign(
            station=f"S{index}",
            latitude=35.7 + 0.05 * index,
            pm25=np.exp(log_pm25 + 0.1 * index + 0.15 * simulate_ar1(0.8)),
        )
        for index in range(stations)
    ).reset_index(drop=True)


def aggregate_daily(readings):
    """Return the daily means of hourly `readings`."""
    readings = readings.assign(time=readings["time"].dt.floor("D"))
    return readings.groupby(["station", "time"]).mean().reset_index()


def join_observations(study, table):
    """Return the rows of a forecast `table` that have an observation, which is added as `measured`."""
    observations = study.daily[["station", "date", "pm25"]].astype({"station": str})
    return table.merge(observations.rename(columns={"pm25": "measured"}))


def compute_forecast_rmse(study, table):
    """Return the RMSE of a forecast `table` against the study's daily means, in µg/m³."""
    rows = join_observations(study, table)
    return float(((rows["pm25"] - rows["measured"]) ** 2).mean() ** 0.5)


def compute_relative_width(table):
    """Return the mean ratio of interval width to `pm25` in a forecast `table`."""
    return ((table["upper"] - table["lower"]) / table["pm25"]).mean()


def build_study_with_driver(driver, days=330, delay=1):
    """Return a study whose PM2.5 rises 10 µg/m³ per standard deviation of `driver`, `delay` days later."""
    rng = np.random.default_rng(1)
    shape = (days, 3)
    mean_and_std = {"wind_speed": (5, 1), "humidity": (50, 10), "aod": (1, 0.2), "noise": (0, 1)}
    z_scores = {name: rng.standard_normal(shape).clip(-3, 3) for name in mean_and_std}
    columns = {name: mean + std * z_scores[name] for name, (mean, std) in mean_and_std.items()}
    columns["pm25"] = 50 + 10 * np.roll(z_scores[driver], delay, 0) + rng.normal(0, 2, shape)
    index = pd.MultiIndex.from_product(
        [pd.date_range("2023-01-01", periods=days), list("ABC")], names=["date", "station"]
    )
    readings = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index).reset_index()
    return Study(readings.assign(latitude=np.tile([35, 36, 37], days), longitude=51))


def write_study_files(readings, directory):
    """Write `readings` and a study file to `directory`, and return the study file's path."""
    readings.to_csv(directory / "monitors.csv", index=False)
    (directory / "hazecast.toml").write_text('threshold = 35\n[monitors]\nfiles = ["monitors.csv"]\n')
    return directory / "hazecast.toml"
