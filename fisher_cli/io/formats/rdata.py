"""R's saved workspaces, under the longer suffix."""

from fisher_cli.io.formats.rds import open_table

__all__ = ["open_table"]
