"""R's saved workspaces."""

from fisher_cli.io.formats.rds import open_table

__all__ = ["open_table"]
