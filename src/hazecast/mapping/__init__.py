"""Daily maps and estimates at addresses, with their evaluation, plots and writers."""
