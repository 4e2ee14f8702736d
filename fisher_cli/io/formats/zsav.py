"""Compressed SPSS data files."""

from fisher_cli.io.formats.sav import open_table

__all__ = ["open_table"]
