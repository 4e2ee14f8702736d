"""Typed rows, their hashes and their locations in the input."""
