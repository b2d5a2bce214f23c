"""Daily forecasts at stations, with their alert rules, evaluation and explanation."""
