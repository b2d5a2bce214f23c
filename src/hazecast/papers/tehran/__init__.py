"""The Tehran paper: PM2.5 from a random forest, XGBoost and a deep network, with feature ranking."""
