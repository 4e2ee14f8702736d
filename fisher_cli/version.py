"""The version of the package. It is a separate module, since `__init__` imports the Python API."""

__version__ = "0.2.0"
