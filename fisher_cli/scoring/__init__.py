"""Applying a fitted model to new rows, block by block."""
