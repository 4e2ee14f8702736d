"""Fitting a model to moments and rows, with any hyperparameter search and calibration."""
