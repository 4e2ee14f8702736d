"""Errors and warnings as data, and the formatting of values in their text."""
