"""Gradient boosting, by scikit-learn and by LightGBM."""
