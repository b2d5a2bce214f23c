"""The HTML report, its map viewer and the pipeline that computes its results."""
