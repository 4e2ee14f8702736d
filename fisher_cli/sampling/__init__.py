"""Samples of rows, sampling units, and the assignment of rows to folds."""
