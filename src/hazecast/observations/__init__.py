"""Station networks: quality control and daily aggregation of readings."""
