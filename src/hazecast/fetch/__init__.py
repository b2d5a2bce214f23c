"""Downloads of readings, weather and satellite granules for a region and a date range."""
