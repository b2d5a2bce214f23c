"""Write a simulated region as the input files of a study."""

from pathlib import Path

import geopandas as gpd
import shapely

from hazecast.core.errors import InputError
from hazecast.demo.synthetic_region import TIMEZONE, SyntheticRegion

_MARKER = "# Simulated by `hazecast demo`. Nothing in this folder was measured."
"""Identifies a demo directory that may be overwritten. Existing directories depend on this exact text."""
_STUDY_FILE_TEXT = f"""{_MARKER}
simulated = true
timezone = "{TIMEZONE}"
standard = "eu-2030"

[monitors]
files = ["monitors/*.csv"]
stations = "stations.csv"

[weather]
files = ["weather.csv"]

[aod]
files = ["aod.nc"]

[layers]
elevation = "elevation.tif"
population = {{ file = "population.tif", kind = "count" }}

[region]
boundary = "districts.geojson"
"""
_AOD_ENCODING = {"dtype": "int16", "scale_factor": 0.001, "_FillValue": -28672, "grid_mapping": "spatial_ref"}
_MAX_DISTRICT_COUNT = 7


def write_study(region: SyntheticRegion, directory: Path) -> Path:
    """Write the inputs of a simulated study, its study file, and the true PM2.5 as `truth.nc`.

    Parameters
    ----------
    region : SyntheticRegion
        The simulation.
    directory : Path
        A new or empty directory, or one that this function wrote before.

    Returns
    -------
    Path
        The study file.

    Raises
    ------
    InputError
        If `directory` is a file or has other contents.
    """
    study_file = directory / "hazecast.toml"
    is_demo = study_file.is_file() and study_file.read_bytes().startswith(_MARKER.encode())
    if directory.exists() and not is_demo and (directory.is_file() or any(directory.iterdir())):
        raise InputError(f"{directory}: already exists and is not a demo; expected a new or empty directory")
    monitor_directory = directory / "monitors"
    monitor_directory.mkdir(parents=True, exist_ok=True)
    study_file.write_text(_STUDY_FILE_TEXT, encoding="utf-8")
    for station, readings in region.readings.groupby("station"):
        readings.drop(columns="station").to_csv(monitor_directory / f"{station}.csv", index=False)
    region.stations[["station", "latitude", "longitude"]].to_csv(directory / "stations.csv", index=False)
    region.weather_readings.to_csv(directory / "weather.csv", index=False)
    aod = region.aod.copy()
    aod.encoding |= _AOD_ENCODING
    aod.to_netcdf(directory / "aod.nc", engine="netcdf4")
    region.pm25.to_netcdf(directory / "truth.nc", engine="netcdf4")
    for name, layer in region.layers.items():
        layer.rio.to_raster(directory / f"{name}.tif")
    _build_districts(region).to_file(directory / "districts.geojson")
    return study_file


def _build_districts(region: SyntheticRegion) -> gpd.GeoDataFrame:
    """Partition the region into the Voronoi polygons of its first monitors, in degrees."""
    grid = region.grid
    outline = region.outline
    centers = shapely.points(grid.x[region.stations["column"]], grid.y[region.stations["row"]])
    centers = centers[shapely.contains(outline, centers)][:_MAX_DISTRICT_COUNT]
    polygons = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(centers), extend_to=outline))
    names = [f"District {number}" for number in range(1, len(polygons) + 1)]
    districts = gpd.GeoDataFrame(
        {"name": names}, geometry=shapely.intersection(polygons, outline), crs=grid.crs
    )
    return districts.to_crs(4326)
