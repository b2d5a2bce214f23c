"""Agency table formats: one module per agency, listed in `registry`."""
