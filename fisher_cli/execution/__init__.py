"""Mapping a function over blocks, on threads or on a Dask cluster."""
