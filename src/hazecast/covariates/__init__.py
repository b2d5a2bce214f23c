"""The study region, and covariates sampled at any location."""
