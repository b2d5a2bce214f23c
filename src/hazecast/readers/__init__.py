"""Readers that convert files to tables with canonical columns, and to lazy rasters."""
