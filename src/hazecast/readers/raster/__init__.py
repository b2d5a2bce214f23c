"""Raster readers: static layers, gridded time series and satellite granules."""
