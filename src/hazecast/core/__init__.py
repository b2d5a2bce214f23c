"""Errors, configuration, variables, geometry, periods and I/O that every other package uses."""
