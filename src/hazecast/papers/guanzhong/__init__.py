"""The Guanzhong paper: PM2.5 maps from RF-XGBoost, in Remote Sensing 14, 5239 (2022)."""
