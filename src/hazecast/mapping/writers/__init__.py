"""Writers of daily maps: NetCDF, Zarr and GeoTIFF."""
