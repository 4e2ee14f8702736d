"""Presenting results as pages, figures and SQL. This package reads no input."""
