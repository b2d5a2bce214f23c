"""The experiments of three published papers, run on a study's data."""
